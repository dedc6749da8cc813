"""Finding the function under test, and its varlen and cache forms."""

import functools
import importlib
import inspect
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

# By form: FlashAttention's name, and what may follow the name of another function.
USUAL_NAMES = {"dense": "flash_attn_func", "varlen": "flash_attn_varlen_func", "cache": "flash_attn_with_kvcache"}
SUFFIXES = {"varlen": ("_varlen_func", "_varlen"), "cache": ("_with_kvcache", "_kvcache")}


class NotOffered(Exception):
    """The case needs something that the function does not have."""


class Function:
    def __init__(self, module: Any, name: str) -> None:
        self.name = name
        self.call: Callable[..., Any] = functools.reduce(getattr, name.split("."), module)
        if not callable(self.call):
            raise TypeError(f"{name} is not a function")
        try:
            parameters = list(inspect.signature(self.call).parameters.values())
        except ValueError:  # as for a function in C++, which then refuses keywords by itself
            parameters = [inspect.Parameter("keywords", inspect.Parameter.VAR_KEYWORD)]
        self.names = [each.name for each in parameters]
        self.defaults = {each.name: each.default for each in parameters}
        self.takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)

    def form(self) -> str:
        if "k_cache" in self.names or self.name == USUAL_NAMES["cache"]:
            return "cache"
        return "varlen" if "max_seqlen_k" in self.names or self.name == USUAL_NAMES["varlen"] else "dense"

    def spelling(self, *names: str) -> str:
        """The function's own name for a keyword that libraries spell differently."""
        for name in names:
            if name in self.names:
                return name
        if self.takes_any:
            return names[0]
        raise NotOffered(f"{self.name} has no keyword {names[0]}")


class Target:
    """MODULE[:FUNCTION], where MODULE may be the path of a file."""

    def __init__(self, text: str) -> None:
        self.module_name, _, name = text.partition(":")
        self.folder = Path.cwd()
        if self.module_name.endswith(".py"):
            path = Path(self.module_name).absolute()
            if not path.is_file():
                raise FileNotFoundError(f"there is no file {self.module_name}")
            self.folder, self.module_name = path.parent, path.stem
        sys.path.insert(0, str(self.folder))
        module = importlib.import_module(self.module_name)
        self.file = str(getattr(module, "__file__", None) or "")
        name = name or next((usual for usual in USUAL_NAMES.values() if hasattr(module, usual)), USUAL_NAMES["dense"])
        named = Function(module, name)
        self.conventions: dict[str, str] = dict(getattr(module, "KERF_CONVENTIONS", {}))
        self.skipped_errors = re.compile(self.conventions.pop("skip-errors", "(?!)"))
        self.forms = {named.form(): named}
        for form, suffixes in SUFFIXES.items() if named.form() == "dense" else ():
            names = [name.removesuffix("_func") + suffix for suffix in suffixes] + [USUAL_NAMES[form]]
            if found := next((each for each in names if hasattr(module, each)), None):
                self.forms[form] = Function(module, found)

    def skips(self, error: BaseException) -> bool:
        return bool(self.skipped_errors.search(f"{type(error).__name__}: {error}"))

    def function(self, form: str) -> Function:
        if form not in self.forms:
            raise NotOffered(f"there is no {USUAL_NAMES[form]}")
        return self.forms[form]
