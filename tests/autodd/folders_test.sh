# Several files and folders as the input, with the host compiler.
source "$KERF_SOURCE/tests/autodd/helpers.sh"
need gcc

# Clang's checks would take most of the time.
shrink() { reduce --valid-with true "$@"; }

# Two definitions of one variable, which only the linker notices.
write_clash() {
    mkdir -p src include
    printf '#pragma once\nint helper(int x);\nextern int limit;\n' >include/api.h
    printf '#include "api.h"\nint limit = 1;\nint main(void) { return helper(limit); }\n' >src/main.c
    printf '#include "api.h"\nint limit = 2;\nint helper(int x) { return x + limit; }\n' >src/helper.c
    padding 1 >src/idle.c
}

listing() { find "$@" -type f -exec cksum {} + | sort; }

test_a_link_error_gives_a_folder_in_which_the_command_fails() {
    write_clash
    echo private >diary.txt
    listing src include >"$CAPTURE/before"
    expect_status 0 reduce src/main.c src/helper.c src/idle.c -o out --report bug.md -- gcc "-I$PWD/include" "$PWD/src/helper.c" {}
    listing src include | diff - "$CAPTURE/before"
    expect_at_most 16
    [ -e out/src/idle.c ] && [ ! -s out/src/idle.c ] && [ ! -s out/include/api.h ] || fail "needless files are not empty"
    [ ! -e out/diary.txt ] && [ "$(result merged)" = null ] || fail "more than is needed"
    expect_match '^## `src/main.c`' bug.md
    expect_match '^## `src/helper.c`' bug.md
    expect_match '^src/idle.c' bug.md
    rm -r src include
    expect_status 1 sh -c "$(sed -n 's|^// Command: ||p' out/REDUCED.txt)"
    expect_stderr 'multiple definition'
}

test_a_folder_keeps_its_makefile_and_earlier_results() {
    need make
    write_clash
    printf 'app: src/main.c src/helper.c\n\tgcc -Iinclude $^ -o app\n' >Makefile
    echo notes >README
    expect_status 0 shrink . -o out --report "$CAPTURE/bug.md" -- make
    expect_at_most 16
    expect_match 'gcc -Iinclude' "$CAPTURE/bug.md"
    [ ! -e out/README ] && [ ! -L out/Makefile ] || fail "the wrong files came along"
    expect_status 2 make -C out
    expect_stderr 'multiple definition'
    echo mine >out/added
    expect_status 0 shrink . -o out --time-limit 0.1 -- make
    expect_stderr 'kept as out.earlier1'
    expect_match mine out.earlier1/added
    expect_status 2 reduce src/main.c src/helper.c -o include -- make
    mkdir other && touch other/file
    expect_status 2 reduce src -o other -- make
    expect_stderr 'neither empty nor an earlier result'
}

test_a_cmake_tree_builds_the_copies() {
    need cmake
    need ninja
    mkdir 'a project' && cd 'a project' || exit
    write_clash
    printf 'cmake_minimum_required(VERSION 3.16)\nproject(p C)\nadd_executable(app src/main.c src/helper.c)\ntarget_include_directories(app PRIVATE include)\n' >CMakeLists.txt
    cmake -G Ninja -B build >/dev/null
    listing src include build >"$CAPTURE/before"
    expect_status 0 shrink src -p "$PWD/build"
    listing src include build | diff - "$CAPTURE/before"
    expect_at_most 16
    rm -r src include build
    expect_status 1 cmake --build src.min/build
    expect_stdout 'multiple definition'
}

test_a_file_that_may_not_be_empty_keeps_one_declaration() {
    printf 'int gone(void);\nint main(void) { return gone(); }\n' >main.c
    printf 'static int b(int x) { return x; }\nstatic int (*c)(int) = b;\nint d(int y) { return c(y); }\n' >idle.c
    expect_status 0 shrink main.c idle.c --keep-flags --trace -- gcc -pedantic -Wall -Wextra -Werror {}
    expect_stderr 'KEPT .* stub-files'
    expect_no_match return main.min/idle.c
}

test_a_program_of_several_files_is_run() {
    need g++
    printf '#pragma once\nint checked(int n);\n' >api.h
    printf '#include <assert.h>\n#include "api.h"\nint checked(int n) { assert(n < 5); return n; }\n' >check.cpp
    { echo '#include "api.h"' && padding 1 && echo 'int main() { int n = pad1(3); return checked(n * 2); }'; } >main.cpp
    expect_status 0 shrink main.cpp check.cpp --run --no-guards -- g++ {}
    expect_stderr '^Failure: the program died of SIGABRT'
    expect_no_match pad1 main.min/main.cpp
    g++ main.min/main.cpp main.min/check.cpp
    expect_status 134 ./a.out
    expect_stderr Assertion
}

test_standalone_inlines_the_headers_of_each_source() {
    mkdir lib
    printf '#include <stddef.h>\n' >lib/sizes.h
    printf '#include "lib/sizes.h"\nint main(void) { return 0; }\nchar clash[sizeof(max_align_t)] = {1};\n' >main.c
    printf '#include <iso646.h>\nint clash = 1 and 2;\n' >lib/other.c
    # The frozen lines need their headers.
    sed -i '$s|$| // autodd: freeze|' main.c lib/other.c
    expect_status 0 shrink main.c lib/other.c --standalone -- gcc {} ./lib/other.c
    expect_stderr 'Inlined the library headers'
    cat main.min/main.c main.min/lib/* >all
    expect_no_match '# *include' all
    expect_status 1 gcc main.min/main.c main.min/lib/other.c
    expect_stderr 'multiple definition of .clash'
}

test_it_says_when_one_file_would_do() {
    printf 'struct S;\nint unused;\n' >a.txt
    printf 'int other;\nunion S;\n' >b.txt
    expect_status 0 shrink a.txt b.txt --language cuda --err-msg 'wrong kind of tag' -- 'cat a.txt b.txt | gcc -xc -fsyntax-only -'
    expect_stdout 'One merged file fails too: a.min.merged.txt'
    expect_status 1 gcc -xc -fsyntax-only a.min.merged.txt
    expect_stderr 'wrong kind of tag'
}

test_a_project_resumes() {
    write_haystack a.cu
    { padding 6 && echo 'int g() { return thread; }'; } >b.cu
    write_script check.sh <<SCRIPT
grep -q needle a.cu && grep -q thread b.cu || exit 1
[ -e '$PWD/go' ] || [ "\$(cat a.cu b.cu | wc -c)" -gt 100 ] || { touch '$PWD/stuck'; sleep 60; }
SCRIPT
    autodd a.cu b.cu -j1 --no-libclang --test check.sh --samples 1 2>/dev/null &
    wait_until test -e stuck
    kill -INT $!
    wait $! || true
    expect_match '"autodd_state": 2' a.min.resume
    touch go
    expect_status 0 reduce a.cu b.cu --test check.sh --resume
    expect_stderr 'Resuming from'
    expect_at_most 16
    (cd a.min && ../check.sh)
}

test_bad_inputs_are_named() {
    mkdir empty
    touch a.cu
    expect_status 2 autodd empty -- true
    expect_stderr 'holds no file in a language'
    expect_status 2 autodd a.cu nvcc
    expect_stderr 'no file or folder nvcc; a command or flags go after --'
    expect_status 2 autodd . --to-ptx
    expect_stderr 'takes one file'
}

run_tests
