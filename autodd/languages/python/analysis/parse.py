"""Serves Python's own syntax trees to autodd.

The arguments list the kinds of node and the roles that autodd knows. A request is a line with a length, and that
many bytes of source. The reply ends with a NUL. It is "!" and an error, or one line for each node, parents first and
siblings in the order of the source: DEPTH KIND ROLE STORES LINE COLUMN END_LINE END_COLUMN.
"""

from __future__ import annotations

import ast
import sys
import warnings
from collections.abc import Iterator
from typing import Any

KINDS = {name: index for index, names in enumerate(sys.argv[1].split()) for name in names.split("|")}
ROLES = {name: index for index, names in enumerate(sys.argv[2].split()) for name in names.split("|")}


def children(node: Any) -> Iterator[tuple[str, Any]]:
    """Nodes that have no place in the source give way to their own children."""
    if isinstance(node, ast.arguments):
        positional = node.posonlyargs + node.args
        pairs = [*zip(positional[::-1], node.defaults[::-1], strict=False)]
        for parameter, default in pairs + [*zip(node.kwonlyargs, node.kw_defaults, strict=True)]:
            parameter.default = default  # type: ignore[attr-defined]
    elif getattr(node, "default", None):
        yield "default", node.default
    for role, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if role in ("defaults", "kw_defaults") or not isinstance(child, ast.AST):
                continue
            if hasattr(child, "lineno"):
                yield role, child
            elif child._fields:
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
        if kind not in (KINDS["Name"], KINDS["Constant"], KINDS["JoinedStr"]):
            inner = sorted(children(node), key=lambda pair: (pair[1].lineno, pair[1].col_offset), reverse=True)
            pending += [(depth + 1, *pair) for pair in inner]
    return "".join(lines)


def answer(source: bytes) -> str:
    if sys.hexversion < 0x030A0000:
        return "!its passes need Python 3.10 or later"
    try:
        return dump(ast.parse(source))
    except SyntaxError as error:
        return f"!line {error.lineno}: {error.msg}"
    except (ValueError, RecursionError, MemoryError) as error:
        return f"!{error}"


warnings.simplefilter("ignore")
for length in sys.stdin.buffer:
    sys.stdout.buffer.write(answer(sys.stdin.buffer.read(int(length))).encode(errors="replace") + b"\0")
    sys.stdout.buffer.flush()
