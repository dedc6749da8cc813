"""A Triton matmul. With a GPU it runs once; with an architecture's number, such as 90, it is only compiled."""

import sys

import triton
import triton.language as tl


@triton.jit
def matmul(a, b, c, n, tile: tl.constexpr):  # noqa: ANN001, ANN201
    rows = tl.program_id(0) * tile + tl.arange(0, tile)
    columns = tl.program_id(1) * tile + tl.arange(0, tile)
    steps = tl.arange(0, tile)
    total = tl.zeros((tile, tile), tl.float32)
    for k in range(0, n, tile):
        left = tl.load(a + rows[:, None] * n + (k + steps)[None, :])
        right = tl.load(b + (k + steps)[:, None] * n + columns[None, :])
        total = tl.dot(left, right, total)
    tl.store(c + rows[:, None] * n + columns[None, :], total.to(tl.float16))


def compile_only(capability: int) -> None:
    signature = {"a": "*fp16", "b": "*fp16", "c": "*fp16", "n": "i32", "tile": "constexpr"}
    aligned = {(i,): [["tt.divisibility", 16]] for i in range(4)}
    source = triton.compiler.ASTSource(matmul, signature, {"tile": 64}, aligned)
    triton.compile(source, target=triton.backends.compiler.GPUTarget("cuda", capability, 32))


def run(n: int) -> None:
    import torch

    a, b, c = (torch.randn(n, n, device="cuda", dtype=torch.float16) for _ in range(3))
    matmul[(n // 64, n // 64)](a, b, c, n, 64)
    torch.cuda.synchronize()


if len(sys.argv) > 1:
    compile_only(int(sys.argv[1]))
else:
    run(2048)
