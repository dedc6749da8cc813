"""Compiling ahead of time, so that no request to a server waits for it."""

import ctypes
from collections.abc import Callable

from . import _call
from ._describe import int32, planned_size
from ._library import Problem, check, library


def warm_up(run: Callable[[], object], *, max_batch: int, max_seqlen_q: int, max_seqlen_k: int) -> int:
    """Loads every kernel that the attention calls in run() can need at any sizes up to these. Returns how many.

    run() may use the smallest inputs, but must make each kind of call once, such as a prefill and a decode step.
    """
    limits = {"max_batch": max_batch, "max_seqlen_q": max_seqlen_q, "max_seqlen_k": max_seqlen_k}
    sizes = [planned_size(int32(name, limit, 1)) for name, limit in limits.items()]
    _call.forget_calls()
    run()
    warmed: dict[tuple[bytes, bytes], int] = {}
    for call in list(_call.calls.values()):
        problem = Problem.from_buffer_copy(call.plan.problem)
        problem.max_batch, problem.max_seq_q, problem.max_seq_k = sizes
        problem.max_total_q = problem.max_total_k = 0
        kind = bytes(problem)[: Problem.tuning.offset], call.plan.tuning.value
        if kind not in warmed:
            kernels = ctypes.c_size_t()
            check(library().kerf_attn_warm_up(ctypes.byref(problem), ctypes.byref(kernels)))
            warmed[kind] = kernels.value
    return sum(warmed.values())
