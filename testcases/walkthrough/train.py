"""Trains on batches of token ids. The last batch is short, and is padded with an id that the table lacks."""
import torch
import triton
import triton.language as tl

PAD = 2**31 - 1


@triton.jit
def embed(table, ids, out, WIDTH: tl.constexpr):
    token, columns = tl.program_id(0), tl.arange(0, WIDTH)
    row = tl.load(ids + token)
    values = tl.load(table + row * WIDTH + columns)
    tl.store(out + token * WIDTH + columns, values)


torch.manual_seed(0)
table, model = torch.randn(50, 32, device="cuda"), torch.nn.Linear(32, 1).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for batch in torch.randint(50, (1000,), device="cuda").split(48):
    ids = torch.nn.functional.pad(batch, (0, 48 - len(batch)), value=PAD)
    x = torch.empty(48, 32, device="cuda")
    embed[(48,)](table, ids, x, WIDTH=32)
    optimizer.zero_grad()
    model(x).square().mean().backward()
    optimizer.step()
torch.cuda.synchronize()
