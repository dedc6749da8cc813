# Reductions of Python programs, against a small library that reads its kernels' source as Triton does.
source "$KERF_SOURCE/tests/autodd/helpers.sh"
python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' || skip "there is no Python 3.10 or later"
# A launcher such as pyenv's would take most of the time.
PATH=$(python3 -c 'import os, sys; print(os.path.dirname(sys.executable))'):$PATH

install_library() {
    export PYTHONPATH=$CAPTURE/site-packages
    mkdir "$PYTHONPATH"
    cat >"$PYTHONPATH/dsl.py" <<EOF
import inspect, os, sys
open("$CAPTURE/imports", "a").write("dsl\n")
def jit(function):
    function.source = inspect.getsource(function)
    return function
def build(kernel, signature, arch):
    names, source = inspect.signature(kernel).parameters, kernel.source
    if set(names) != set(signature) or arch < 90:
        raise TypeError("bad request")
    os.makedirs(os.environ["TRITON_CACHE_DIR"], exist_ok=True)
    if "dsl.crash" in source:
        sys.exit("dsl: pass.cpp:7: void run(): Assertion \`isLocal()' failed.")
    if "dsl.gather(" in source:
        raise ValueError(f"cannot gather on line {source.count(chr(10))}")
    raise ValueError("nothing to build")
EOF
}

write_program() {
    cat >bug.py <<'EOF'
"""A kernel behind the usual layers."""
import argparse
from dataclasses import dataclass

import dsl


@dataclass
class Config:
    arch: int = 80
    pointers: tuple = ("source", "target")


@dsl.jit
def kernel(source, target, count):
    lanes = dsl.arange(0, 32) + count  # one warp
    for step in range(count):
        dsl.store(target + lanes, dsl.gather(source, lanes * step))


class Builder:
    def __init__(self, config):
        self.config = config

    def add(self, function, **scalars):
        signature = {name: "*fp32" for name in self.config.pointers} | scalars
        return dsl.build(function, signature, self.config.arch)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--arch", type=int, required=True)
    print(Builder(Config(parser.parse_args().arch)).add(kernel, count="i32"))
EOF
}

test_a_program_shrinks_to_its_kernel_in_forks() {
    install_library
    write_program
    export TRITON_CACHE_DIR=$PWD/cache
    expect_status 0 reduce bug.py -- --arch 90
    expect_stderr 'Failure: .*ValueError: cannot gather on line N \(in dsl.py, build\)'
    expect_at_most 30
    expect_match '^# Toolchain: Python 3\.' bug.min.py
    [ ! -e cache ] || fail "the user's cache was filled"
    [ $(($(wc -l <"$CAPTURE/imports") * 3)) -lt "$(result tests)" ] || fail "most tests imported the library"
    expect_status 1 python3 bug.min.py
    expect_stderr 'cannot gather'
}

test_a_native_assertion_is_the_failure() {
    install_library
    printf 'import dsl\n@dsl.jit\ndef k():\n    dsl.gather(1)\n    dsl.crash\ndsl.build(k, {}, 90)\n' >bug.py
    expect_status 0 reduce bug.py
    expect_stderr 'Failure: .*Assertion .isLocal'
    expect_no_match gather bug.min.py
}

# The server has done both imports, so a fork alone would let the first go.
test_an_import_for_its_effect_stays() {
    install_library
    echo 'import dsl; dsl.patched = lambda: {}["key"]' >"$PYTHONPATH/patch.py"
    printf 'import patch\nimport dsl\nx = 1\ndsl.patched()\n' >bug.py
    expect_status 0 reduce bug.py
    expect_match '^import patch' bug.min.py
    expect_no_match 'disagree|x = 1' "$CAPTURE/stderr"
}

# The library fails as wanted only once a server has imported it too.
test_the_servers_import_during_the_first_run() {
    install_library
    cat >"$PYTHONPATH/meeting.py" <<PYTHON
import os, time
open(f"$CAPTURE/guest{os.getpid()}", "w").close()
def meet():
    for _ in range(600):
        if sum(name.startswith("guest") for name in os.listdir("$CAPTURE")) > 1:
            raise KeyError("met")
        time.sleep(0.1)
    raise ValueError("alone")
PYTHON
    printf 'import meeting\nx = 1\nmeeting.meet()\n' >bug.py
    expect_status 0 reduce bug.py -j 2
    expect_stderr 'Failure: .*KeyError'
}

test_an_endless_loop_costs_little() {
    printf 'n = 3\nwhile n:\n    n = n - 1\n    last = [n]\nlast[5]\n' >bug.py
    expect_status 0 reduce bug.py --timeout 500
    expect_at_most 6
}

test_frozen_code_and_windows_files() {
    printf '\xef\xbb\xbfa = "é"\r\nb = [a, 2]\r\nprint( len(b) )  # autodd: freeze\r\nc = 3\r\nint(a)\r\n' >bug.py
    expect_status 0 reduce bug.py
    expect_match '^print\( len\(b\) \)  # autodd: freeze' bug.min.py
    expect_no_match 'c = 3' bug.min.py
    expect_status 1 python3 bug.min.py
    expect_stderr 'invalid literal'
}

test_a_file_that_does_not_parse_is_text() {
    printf 'a = 1\nb = 2\nprint "old"\nc = 3\n' >bug.py
    expect_status 0 reduce bug.py
    expect_stderr 'does not parse as Python, so it is reduced as text: line 3'
    expect_no_match 'a = 1' bug.min.py
}

test_a_program_that_succeeds() {
    echo 'print(1)' >fine.py
    expect_status 1 reduce fine.py --samples 1
    expect_stderr 'succeeds, so there is no failure'
}

test_names_are_followed_across_files() {
    mkdir tools
    touch tools/__init__.py
    printf 'SCALE = 4\ndef unused():\n    return 1\ndef pick(table, key, spare=0):\n    return table[key * SCALE]\n' >tools/tables.py
    printf 'from tools.tables import pick, unused\nimport tools.tables as t\nunused()\npick([1], t.SCALE, spare=2)\n' >main.py
    expect_status 0 reduce main.py tools/tables.py -o small -- python3 main.py
    expect_at_most 8
    expect_status 1 env -C small python3 main.py
    expect_stderr 'list index out of range'
}

run_tests
