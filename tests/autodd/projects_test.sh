# Headers, build systems and running programs, with the host compiler.
source "$KERF_SOURCE/tests/autodd/helpers.sh"
need g++

write_project() {
    mkdir -p src include build
    printf '#pragma once\nstruct Packet { char tag; int body; };\nint unrelated();\n' >include/packet.h
    printf '#include <packet.h>\n#if STRICT\nstatic_assert(sizeof(Packet) == 5, "padded");\n#endif\n' >src/check.h
    { echo '#include "check.h"' && echo '#include "packet.h"' && padding 3; } >src/a.cpp
    cat >build/compile_commands.json <<JSON
[{"directory": "$PWD/build", "file": "$PWD/src/a.cpp",
  "command": "g++ -I../include -DSTRICT=1 -O2 -Wall -MD -MF a.d -o a.o -c $PWD/src/a.cpp"}]
JSON
}

test_a_project_becomes_one_file_and_few_flags() {
    write_project
    find . -type f | sort | xargs cksum >"$CAPTURE/before"
    expect_status 0 autodd src/a.cpp -p build --no-libclang -o "$CAPTURE/small.cpp"
    find . -type f | sort | xargs cksum | diff - "$CAPTURE/before"
    expect_no_match '#include|unrelated|pad[0-9]|-O2|-Wall|-I' "$CAPTURE/small.cpp"
    expect_status 1 g++ -DSTRICT=1 -fsyntax-only "$CAPTURE/small.cpp"
    expect_stderr 'static assertion failed: padded'
}

test_standalone_includes_nothing() {
    printf '#include <stdlib.h>\nint f(div_t d) { return d.quot + d.missing; }\n' >a.cpp
    expect_status 0 reduce a.cpp --standalone -- g++ -c {}
    expect_stderr 'Inlined the library headers'
    expect_no_match '# *include' a.min.cpp
    expect_at_most 25
    expect_status 1 g++ -c a.min.cpp
    expect_stderr 'no member named'
}

test_valid_with_keeps_the_code_valid() {
    { padding 2 && echo 'int f(int x) { if (int y = x; y) return 1; return 0; }'; } >a.cpp
    expect_status 0 reduce a.cpp --keep-flags --err-msg 'init-statement in selection' \
        --valid-with 'g++ -std=c++17 -fsyntax-only {}' -- g++ -std=c++11 -fsyntax-only {}
    expect_at_most 20
    g++ -std=c++17 -fsyntax-only a.min.cpp
    expect_status 1 reduce a.cpp --err-msg init-statement --valid-with false -- g++ -std=c++11 -fsyntax-only {}
    expect_stderr 'must accept the input'
}

test_run_keeps_the_same_assertion() {
    cat >a.c <<'SOURCE'
#include <assert.h>
int limit = 3;
int main(void) { int n = limit * 2; assert(limit); /* autodd: freeze */ assert(n < 5); return 0; }
SOURCE
    expect_status 0 reduce a.c --run -- gcc {}
    expect_stderr '^Failure: the program died of SIGABRT: Assertion `n < '
    gcc a.min.c
    expect_status 134 ./a.out
    expect_stderr 'n < 5'
}

test_each_gpu_takes_one_run_at_a_time() {
    # A run notes an overlap if its GPU's file is locked. A lock ends with a run that is cancelled.
    cat >a.c <<SOURCE
// autodd: freeze-start
int system(const char *);
int main(void) { return system("d=$PWD/gpu\$CUDA_VISIBLE_DEVICES; flock -w 0.03 \$d.used sleep 0.1 || touch $PWD/overlap") + 3; }
// autodd: end-freeze
int a, b, c, d;
SOURCE
    CUDA_VISIBLE_DEVICES=4,7 expect_status 0 reduce a.c -j4 --samples 8 --run -- gcc {}
    [ -e gpu4.used ] && [ -e gpu7.used ] && [ ! -e gpu.used ] || fail "the runs did not go to the two GPUs"
    [ ! -e overlap ] || fail "two runs shared a GPU"
}

write_wrong_result() {
    cat >a.c <<'SOURCE'
int printf(const char *, ...);
volatile float big = 1e8f;
int unrelated(int x) { return x + 1; }
int main(void) {
    float x = big;
    // autodd: freeze-start
    printf("%f\n", (x + 1) - x);
    // autodd: end-freeze
}
SOURCE
}

test_a_wrong_result_stays_defined() {
    write_wrong_result
    expect_status 0 reduce a.c --differs-from '-O0 -fno-fast-math' -- gcc -O2 -ffast-math {}
    expect_no_match unrelated a.min.c
    gcc -O2 -ffast-math a.min.c -o fast
    gcc -O1 -Werror=uninitialized a.min.c -o exact
    [ "$(./fast)" != "$(./exact)" ] || fail "the builds agree"
    expect_status 1 reduce a.c --differs-from '-O0 -fno-fast-math' --atol 2 --samples 1 -- gcc -O2 -ffast-math {}
    expect_stderr 'print the same'
}

test_an_unsound_reference_is_refused() {
    printf 'int printf(const char *, ...), getpid(void);\nint main(void) { printf("%%d\\n", getpid()); }\n' >a.c
    expect_status 1 reduce a.c --differs-from -O0 -- gcc -O2 {}
    expect_stderr 'prints something else each time'
    printf 'int printf(const char *, ...);\nvolatile int m = 2147483647;\nint main(void) { int x = m + 1; printf("%%d\\n", SIGN * (x < 0)); }\n' >b.c
    expect_status 1 reduce b.c --differs-from '-USIGN -DSIGN=2' -- gcc -DSIGN=1 {}
    expect_stderr 'undefined behaviour'
}

run_tests
