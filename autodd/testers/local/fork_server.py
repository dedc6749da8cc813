"""Runs a Python command many times, each in a fork of a process that has done its leading imports.

autodd starts this in the user's own interpreter, so it keeps to what Python 3.9 has.

    fork_server.py plan PLAN ROOT ARG...     writes the leading imports of the program to PLAN
    fork_server.py serve PLAN ROOT ARG...    does them, then runs `python ARG...` for each request

forks.h has the requests and replies. A run's remark is 0 if the program's leading imports still come to those in
PLAN, and else a hash of them. Modules below ROOT are the user's, and never preloaded.
"""

from __future__ import annotations

import ast
import atexit
import builtins
import contextlib
import gc
import importlib
import importlib.util
import json
import os
import runpy
import select
import signal
import sys
import types
import zlib
from collections.abc import Iterator
from typing import Any, NoReturn

STANDARD = getattr(sys, "stdlib_module_names", ())
# A statement that starts with one of these may say how, or from where, a library is to be imported.
SETTINGS = ("os.environ", "os.putenv", "sys.path")
# Functions whose results a library keeps for the life of the process. This one hashes all of Triton.
WARM_UPS = (("triton.runtime.cache", "triton_key"), ("triton.compiler.compiler", "triton_key"))


def own_file(module: str, root: str) -> str | None:
    """Where the module would be if it is the user's; None for a library."""
    top, *rest = module.split(".")
    with contextlib.suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(top)
        place = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None))
        if place and place.startswith(root) and "-packages/" not in place:
            folder = os.path.dirname(place) if spec and spec.origin else place
            return os.path.join(folder, *rest) + ".py" if rest else place
    return None


def lineage(module: str) -> list[str]:
    """The packages that hold the module, and the module."""
    parts = module.split(".")
    return [".".join(parts[: count + 1]) for count in range(len(parts))]


def import_steps(module: str, root: str, seen: set[str]) -> Iterator[list[str]]:
    own = own_file(module, root)
    yield from leading_steps(own, root, seen) if own else [["import", module]]


def leading_steps(path: str, root: str, seen: set[str]) -> Iterator[list[str]]:
    """Yields ["import", module] and ["set", statement, path] for what a file does before its own work."""
    if os.path.abspath(path) in seen:
        return
    seen.add(os.path.abspath(path))
    try:
        with open(path, "rb") as file:
            source = importlib.util.decode_source(file.read())
        pending = ast.parse(source).body[::-1]
    except (OSError, SyntaxError, ValueError, RecursionError):
        return
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Try):
            pending += node.body[::-1]
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            if isinstance(node, ast.Import):
                modules = [alias.name for alias in node.names]
            else:
                modules = [node.module] if node.module and not node.level else []
            for module in modules:
                yield from import_steps(module, root, seen)
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            text = ast.get_source_segment(source, node) or ""
            if not text.startswith(SETTINGS):
                return
            yield ["set", text, path]


class Server:
    def __init__(self, root: str, args: list[str]) -> None:
        self.root, self.args = root, args
        self.is_module = args[0] == "-m"
        self.loaders: dict[str, str] = {}  # for each module: the import that brought it in
        self.requests: dict[str, set[str]] = {}  # for each import: the modules that it asked for in turn
        sys.argv = args[1:] if self.is_module else args
        sys.path[0] = os.getcwd() if self.is_module else os.path.dirname(os.path.realpath(args[0]))

    def steps(self) -> list[list[str]]:
        seen: set[str] = set()
        paths = [] if self.is_module else self.args[:1]
        paths += [path for arg in self.args[1:] if (path := arg.split("::")[0]).endswith(".py")]
        steps = [*import_steps(self.args[1].split(".")[0], self.root, seen)] if self.is_module else []
        return steps + [step for path in paths for step in leading_steps(path, self.root, seen)]

    def load(self, module: str) -> None:
        requests = self.requests.setdefault(module, set())
        plain = builtins.__import__

        def noting(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
            if not level:
                requests.add(name)
            return plain(name, globals, locals, fromlist, level)

        builtins.__import__ = noting
        try:
            importlib.import_module(module)
        finally:
            if builtins.__import__ is noting:
                builtins.__import__ = plain
        self.loaders = dict.fromkeys(sys.modules, module) | self.loaders

    def preload(self, steps: list[list[str]]) -> None:
        for kind, text, *path in steps:
            # The test will meet the same error, and report it properly.
            with contextlib.suppress(Exception):
                if kind == "set":
                    exec(text, {"os": os, "sys": sys, "__file__": os.path.abspath(path[0])})
                    continue
                for module in lineage(text):
                    self.load(module)
        for module, function in WARM_UPS:
            with contextlib.suppress(Exception):
                getattr(sys.modules[module], function)()

    def fingerprint(self, steps: list[list[str]]) -> int:
        """Is the same with and without an import of what another import brings in anyway."""
        effects = {text for kind, text, *_ in steps if kind == "set"}
        pending = [module for kind, text, *_ in steps[::-1] if kind == "import" for module in lineage(text)[::-1]]
        while pending:
            module = pending.pop()
            if module.split(".")[0] not in STANDARD and self.loaders.get(module, module) not in effects:
                effects.add(module)
                pending += sorted(self.requests.get(module, set()) & self.requests.keys() - effects, reverse=True)
        return zlib.crc32(repr(sorted(effects)).encode())

    def run_program(self) -> int:
        """Does what the interpreter does with its arguments, and returns the exit status."""
        main = sys.modules["__main__"] = types.ModuleType("__main__")
        try:
            if self.is_module:
                runpy.run_module(self.args[1], run_name="__main__", alter_sys=True)
            else:
                main.__file__ = os.path.abspath(self.args[0])
                with open(main.__file__, "rb") as file:
                    code = compile(file.read(), main.__file__, "exec", dont_inherit=True)
                exec(code, main.__dict__)
        except SystemExit as stop:
            if stop.code is None or isinstance(stop.code, int):
                return (stop.code or 0) & 255
            print(stop.code, file=sys.stderr)
            return 1
        except BaseException as error:
            frames = error.__traceback__.tb_next if error.__traceback__ else None
            sys.excepthook(type(error), error.with_traceback(frames), frames)
            return 1
        return 0

    def be_test(self, output: int, news: int) -> NoReturn:
        status = 1
        try:
            os.setpgid(0, 0)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(output, 1)
            os.dup2(output, 2)
            atexit._clear()  # a library's handlers may remove what later tests need
            importlib.invalidate_caches()
            known = set(sys.modules)
            status = self.run_program()
            if "threading" in sys.modules:
                sys.modules["threading"]._shutdown()
            atexit._run_exitfuncs()
            sys.stderr.flush()
            sys.stdout.flush()
            late = [name for name in sys.modules if name not in known and name.split(".")[0] in known]
            os.write(news, " ".join(late).encode()[: select.PIPE_BUF * 8])
        finally:
            os._exit(status)

    def test(self) -> int:
        """Returns the wait status. Later runs are spared the parts of loaded packages that this one imported."""
        output, output_end = os.pipe()
        news, news_end = os.pipe()
        gc.freeze()  # or each fork's collector would copy every page
        child = os.fork()
        if not child:
            self.be_test(output_end, news_end)
        os.close(output_end)
        os.close(news_end)
        status = relay(child, output)
        late = os.read(news, 1 << 16).decode().split() if select.select([news], [], [], 0)[0] else []
        os.close(output)
        os.close(news)
        for module in late:
            with contextlib.suppress(Exception):
                importlib.import_module(module)
        return status

    def serve(self, plan: list[list[str]]) -> None:
        self.preload(plan)
        planned = self.fingerprint(plan)
        sys.stdout.flush()
        write_all(b"\0")
        while request := os.read(0, 1):
            if request == b"!":  # any other was meant for a run that had ended by itself
                imports = self.fingerprint(self.steps()) ^ planned
                write_all(f"\n{self.test()} {imports}\0".encode())


def write_all(data: bytes) -> None:
    while data:
        data = data[os.write(1, data) :]


def relay(child: int, output: int) -> int:
    """Passes the child's output on until it ends. Returns its wait status."""
    watched = [0, output]
    ended = status = 0
    while True:
        ready = select.select(watched, [], [], 0 if ended else 0.05 if output in watched else 0.0005)[0]
        if 0 in ready and not ended:
            os.read(0, 1)
            watched.remove(0)
            os.kill(child, signal.SIGKILL)
        if output in ready:
            chunk = os.read(output, 1 << 16)
            write_all(chunk.replace(b"\0", b" "))
            if not chunk:
                watched.remove(output)
        elif ended:
            return status
        if not ended:
            ended, status = os.waitpid(child, os.WNOHANG)
            if ended:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(child, signal.SIGKILL)


def main() -> None:
    action, plan_path, root, *args = sys.argv[1:]
    server = Server(root, args)
    if action == "plan":
        with open(plan_path, "w") as file:
            json.dump(server.steps(), file)
    else:
        with open(plan_path) as file:
            plan = json.load(file)
        server.serve(plan)


if __name__ == "__main__":
    main()
