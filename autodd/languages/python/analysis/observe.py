"""Runs one of the user's files with a note taken at each statement and expression, for autodd's passes.

autodd puts a call of observe() in place of the file. Only the compiled code changes, and its source is a real file,
so a library that reads a kernel's source finds what it expects. Each note is written at once, since the program may
crash, as the line: KIND LINE COLUMN END_LINE END_COLUMN TEXT.

    S  a statement is watched       V  an expression has the value TEXT; "" if that cannot be written down
    R  it ran                       C  a call starts, and TEXT would make the same call; its V says that it returned
    F  the exception that ended the run went through these lines

A value is written as a literal, as a global's name, or as the expression that made it, written in the same way.
"""

from __future__ import annotations

import ast
import builtins
import gc
import json
import math
import os
import sys
import traceback
from collections.abc import Callable
from types import CodeType
from typing import Any

MAX_NOTES = 1000  # for each expression
MAX_TEXT = 2000
MAX_ITEMS = 100
BRACKETS: dict[type, str] = {tuple: "()", list: "[]", set: "{}", dict: "{}"}
COMPOSED = (ast.Call, ast.Attribute, ast.Subscript, ast.BinOp, ast.UnaryOp)
PURE = (ast.Name, ast.Attribute, ast.Subscript, ast.BinOp, ast.UnaryOp, ast.Compare, ast.BoolOp, ast.IfExp, ast.Tuple)
LOAD = ast.Load()
UNWATCHED = ("annotation", "returns", "pattern", "type_params")


class Unwritable(Exception):
    pass


class Notes:
    """What the watched code calls."""

    def __init__(self, path: str, namespace: dict[str, Any]) -> None:
        self.file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self.namespace = namespace
        self.sites: list[Any] = []
        self.counts: dict[int, int] = {}
        self.written: dict[int, tuple[str, str]] = {}
        self.latest: dict[ast.AST, str] = {}
        self.made: dict[int, tuple[object, str]] = {}  # holds the object, so that its id stays its own

    def write(self, kind: str, site: int, text: str = "") -> None:
        if self.written.get(site) != (kind, text):
            self.written[site] = kind, text
            node = self.sites[site]
            place = f"{node.lineno} {node.col_offset} {node.end_lineno} {node.end_col_offset}"
            os.write(self.file, f"{kind} {place} {text}\n".encode(errors="replace"))

    def spell(self, value: Any, depth: int = 0) -> str:
        kind = type(value)
        if kind is str and len(value) < MAX_TEXT:
            return json.dumps(value) if value.isascii() else ascii(value)
        if value is None or kind is bool or kind is int and value.bit_length() < 256:
            return repr(value)
        if kind is float and math.isfinite(value):
            return repr(value)
        if kind in BRACKETS and len(value) <= MAX_ITEMS and depth < 4 and (value or kind is not set):
            items = [self.spell(item, depth + 1) for item in value]
            if kind is dict:
                items = [
                    f"{key}: {self.spell(item, depth + 1)}" for key, item in zip(items, value.values(), strict=True)
                ]
            return ", ".join(items).join(BRACKETS[kind]) if len(items) != 1 or kind is not tuple else f"({items[0]},)"
        if id(value) in self.made:
            return self.made[id(value)][1]
        raise Unwritable

    def with_values(self, node: Any, is_top: bool = True) -> Any:
        """A copy of the expression, with the latest value of each operand in its place."""
        if isinstance(node, list):
            return [self.with_values(item, False) for item in node]
        if not isinstance(node, (ast.expr, ast.keyword)) or isinstance(node, ast.Constant):
            return node
        if not is_top and has_value(node):
            if not self.latest.get(node):
                raise Unwritable
            return ast.Name(self.latest[node])
        return type(node)(**{name: self.with_values(value, False) for name, value in ast.iter_fields(node)})

    def describe(self, node: ast.AST, value: object) -> str:
        is_global = isinstance(node, ast.Name) and value is self.namespace.get(node.id, vars(builtins).get(node.id))
        try:
            return self.spell(value)
        except Unwritable:
            if is_global or isinstance(node, ast.Lambda) and not getattr(value, "__closure__", None):
                text = ast.unparse(node)
            elif isinstance(node, COMPOSED):
                text = ast.unparse(self.with_values(node))
            else:
                raise
        text = f"({text})" if isinstance(node, (ast.BinOp, ast.UnaryOp, ast.Lambda)) else text
        if len(text) < MAX_TEXT and type(value) not in BRACKETS:
            self.made[id(value)] = value, text
        return text

    def value(self, site: int, value: Any) -> Any:
        self.counts[site] = count = self.counts.get(site, 0) + 1
        if count <= MAX_NOTES + 1:
            node = self.sites[site]
            self.latest[node] = attempt(lambda: self.describe(node, value)) if count <= MAX_NOTES else ""
            self.write("V", site, self.latest[node])
        return value

    def call(self, site: int, last_operand: Any) -> Any:
        if self.counts.get(site, 0) < MAX_NOTES:
            self.write("C", site, attempt(lambda: ast.unparse(self.with_values(self.sites[site]))))
        return last_operand

    def ran(self, site: int) -> None:
        self.write("R", site)

    def raised(self, error: BaseException, path: str) -> None:
        for frame, line in traceback.walk_tb(error.__traceback__):
            if frame.f_code.co_filename == path:
                os.write(self.file, f"F {line} 0 {line + 1} 0 \n".encode())

    def peek(self, site: int, evaluate: Callable[[], object]) -> None:
        self.write("V", site, attempt(lambda: self.spell(evaluate())))


def attempt(make_text: Callable[[], str]) -> str:
    try:
        text = make_text()
    except Exception:
        return ""
    return text if len(text) < MAX_TEXT else ""


def has_value(node: ast.AST) -> bool:
    if isinstance(node, ast.Tuple) and any(isinstance(item, ast.Slice) for item in node.elts):
        return False
    is_read = isinstance(getattr(node, "ctx", LOAD), ast.Load)
    return isinstance(node, ast.expr) and is_read and not isinstance(node, (ast.Constant, ast.Starred, ast.Slice))


def place_of(node: Any) -> dict[str, Any]:
    return {
        "lineno": node.lineno,
        "col_offset": node.col_offset,
        "end_lineno": node.end_lineno,
        "end_col_offset": node.end_col_offset,
    }


def as_read(target: ast.expr) -> ast.expr:
    """A loop's target as an expression."""
    place = place_of(target)
    if isinstance(target, ast.Tuple):
        return ast.Tuple([as_read(item) for item in target.elts], LOAD, **place)
    return ast.Name(target.id, LOAD, **place) if isinstance(target, ast.Name) else ast.Constant(..., **place)


def as_statement(expression: ast.expr) -> ast.stmt:
    return ast.Expr(expression, **place_of(expression))


class Watcher:
    """Makes the watched copy of a tree."""

    def __init__(self, notes: Notes, name: str) -> None:
        self.notes, self.name = notes, name

    def site(self, node: ast.AST) -> int:
        self.notes.sites.append(node)
        return len(self.notes.sites) - 1

    def note(self, method: str, site: int, *operands: ast.expr) -> ast.expr:
        place = place_of(self.notes.sites[site])
        callee = ast.Attribute(ast.Name(self.name, LOAD, **place), method, LOAD, **place)
        return ast.Call(callee, [ast.Constant(site, **place), *operands], [], **place)

    def peeks(self, function: ast.FunctionDef) -> list[ast.stmt]:
        """A kernel never runs as Python, so what it takes from outside is looked at when it is defined."""
        inside = list(ast.walk(function))
        own = {node.arg for node in inside if isinstance(node, ast.arg)}
        own |= {node.id for node in inside if isinstance(node, ast.Name) and not has_value(node)}
        outer: set[ast.AST] = set()
        for node in reversed(inside):
            operands = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
            is_pure = isinstance(node, PURE) and has_value(node) and getattr(node, "id", None) not in own
            if is_pure and all(child in outer or isinstance(child, ast.Constant) for child in operands):
                outer.add(node)
        nothing = ast.arguments([], [], None, [], [], None, [])
        return [
            as_statement(self.note("peek", self.site(node), ast.Lambda(nothing, node, **place_of(node))))
            for node in inside
            if node in outer and isinstance(node, ast.expr)
        ]

    def statement(self, node: ast.stmt) -> list[ast.stmt]:
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if is_docstring or isinstance(node, ast.ImportFrom) and node.module == "__future__":
            return [node]
        site = self.site(node)
        self.notes.write("S", site)
        watched = self.watch(node)
        if isinstance(node, ast.For):
            watched.body.insert(0, as_statement(self.note("value", self.site(node.target), as_read(node.target))))
        peeks = self.peeks(node) if isinstance(node, ast.FunctionDef) and node.decorator_list else []
        return [as_statement(self.note("ran", site)), *peeks, watched]

    def watch(self, node: Any) -> Any:
        if isinstance(node, list):
            if node and isinstance(node[0], ast.stmt):
                return [part for statement in node for part in self.statement(statement)]
            return [self.watch(item) for item in node]
        if not isinstance(node, ast.AST) or not node._fields:
            return node
        watched = node
        if not isinstance(node, (ast.Name, ast.Constant, ast.JoinedStr)):
            fields = {name: value if name in UNWATCHED else self.watch(value) for name, value in vars(node).items()}
            watched = type(node)(**fields)
        if not has_value(node):
            return watched
        site = self.site(node)
        if isinstance(watched, ast.Call):
            last = (watched.keywords or watched.args or [None])[-1]
            if isinstance(last, (ast.keyword, ast.Starred)):
                last.value = self.note("call", site, last.value)
            elif last:
                watched.args[-1] = self.note("call", site, last)
            else:
                watched.func = self.note("call", site, watched.func)
        return self.note("value", site, watched)  # type: ignore[arg-type]


def compile_watched(path: str, watcher: Watcher) -> CodeType:
    """Looking for cycles among so many new nodes would take longer than making them."""
    collects = gc.isenabled()
    gc.disable()
    try:
        with open(path, "rb") as file:
            return compile(watcher.watch(ast.parse(file.read(), path)), path, "exec", dont_inherit=True)
    finally:
        if collects:
            gc.enable()


def observe(namespace: dict[str, Any], source_path: str, index: int) -> None:
    name = f"_autodd_{index}"
    notes = Notes(source_path + ".notes", namespace)
    setattr(builtins, name, notes)
    code = compile_watched(source_path, Watcher(notes, name))
    try:
        exec(code, namespace)
    except BaseException as error:
        notes.raised(error, source_path)
        if namespace["__name__"] != "__main__":
            raise
    # This run must not pass for the failure, which would be worth a slow confirmation.
    if namespace["__name__"] == "__main__":
        sys.exit(0)
