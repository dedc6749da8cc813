"""Serves Python's own syntax trees to autodd.

The arguments list the kinds of node and the roles that autodd knows. A request is the line LENGTH WANTS_NODES, and
that many bytes of source. The reply ends with a NUL. It is "!" and an error, or one line for each node that is wanted,
parents first and siblings in the order of the source: DEPTH KIND ROLE STORES LINE COLUMN END_LINE END_COLUMN.
"""

from __future__ import annotations

import ast
import gc
import sys
import warnings
from collections.abc import Iterator
from typing import Any

KINDS = {name: index for index, names in enumerate(sys.argv[1].split()) for name in names.split("|")}
ROLES = {name: index for index, names in enumerate(sys.argv[2].split()) for name in names.split("|")}
LEAVES = {KINDS["Name"], KINDS["Constant"], KINDS["JoinedStr"]}
LEFT_OUT = {"defaults", "kw_defaults", "ctx", "op", "ops"}


def children(node: Any) -> Iterator[tuple[str, Any]]:
    """Nodes that have no place in the source give way to their own children."""
    if isinstance(node, ast.arguments):
        positional = node.posonlyargs + node.args
        pairs = [*zip(positional[::-1], node.defaults[::-1], strict=False)]
        for parameter, default in pairs + [*zip(node.kwonlyargs, node.kw_defaults, strict=True)]:
            parameter.default = default  # type: ignore[attr-defined]
    elif getattr(node, "default", None):
        yield "default", node.default
    for role in node._fields:
        if role in LEFT_OUT:
            continue
        value = getattr(node, role, None)
        for child in value if type(value) is list else (value,):
            if hasattr(child, "lineno"):
                yield role, child
            elif isinstance(child, ast.AST):
                yield from children(child)


def dump(module: ast.Module) -> str:
    lines = []
    pending: list[tuple[int, str, Any]] = [(1, "body", statement) for statement in reversed(module.body)]
    while pending:
        depth, role, node = pending.pop()
        kind = KINDS.get(type(node).__name__) or KINDS.get(type(node).__mro__[1].__name__, 0)
        stores = isinstance(getattr(node, "ctx", None), ast.Store)
        lines.append(
            f"{depth} {kind} {ROLES.get(role, 0)} {stores:d} "
            f"{node.lineno} {node.col_offset} {node.end_lineno} {node.end_col_offset}\n"
        )
        if kind not in LEAVES:
            inner = sorted(children(node), key=lambda pair: (pair[1].lineno, pair[1].col_offset), reverse=True)
            pending += [(depth + 1, *pair) for pair in inner]
    return "".join(lines)


def answer(source: bytes, wants_nodes: bool) -> str:
    if sys.hexversion < 0x030A0000:
        return "!its passes need Python 3.10 or later"
    try:
        module = ast.parse(source)
        return dump(module) if wants_nodes else ""
    except SyntaxError as error:
        return f"!line {error.lineno}: {error.msg}"
    except (ValueError, RecursionError, MemoryError) as error:
        return f"!{error}"


warnings.simplefilter("ignore")
gc.disable()  # trees have no cycles, and looking for some takes as long as parsing
for request in sys.stdin.buffer:
    length, wants_nodes = map(int, request.split())
    sys.stdout.buffer.write(answer(sys.stdin.buffer.read(length), bool(wants_nodes)).encode(errors="replace") + b"\0")
    sys.stdout.buffer.flush()
