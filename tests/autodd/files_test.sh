# Nothing of the user's is lost, and what a result says of itself is true.
source "$KERF_SOURCE/tests/autodd/helpers.sh"

test_no_output_lands_on_an_input() {
    local option input
    mkdir -p include/cub
    { echo '#include "own.h"' && echo 'int needle;'; } >a.cu
    echo '#include <cub/outer.h>' >own.h
    echo '#include "inner.h"' >include/cub/outer.h
    echo '#include "other.h"' >other.cc
    echo -Iinclude >flags
    echo '[{"directory": ".", "file": "a.cu", "command": "g++ @flags a.cu other.cc"}]' >compile_commands.json
    touch include/cub/inner.h other.h
    write_script check.sh <<<true
    ln -s a.cu soft.cu
    ln a.cu hard.cu
    for option in -o --json --report; do
        for input in soft.cu hard.cu own.h include/cub/inner.h other.cc other.h flags compile_commands.json check.sh; do
            expect_status 2 autodd a.cu $option $input -p . --valid-with './check.sh {}'
            expect_stderr 'is the input'
        done
        expect_status 2 autodd a.cu $option check.sh --test check.sh
        expect_stderr 'is the input'
    done
}

test_no_output_lands_on_another() {
    local options
    write_haystack a.cu
    for options in '--json a.min.cu' '--report a.min.cu.resume' '--json x --report ./x'; do
        # shellcheck disable=SC2086
        expect_status 2 autodd a.cu $options -- cat {}
        expect_stderr 'would both write'
    done
}

# Sticks once an edit has been saved, while `stall` exists.
write_stalling_test() {
    write_haystack a.cu
    touch stall
    write_script check.sh <<SCRIPT
[ ! -e "$PWD/stall" ] || [ "\$(grep -c 'y > 3' "$PWD/a.min.cu")" = 8 ] || { touch "$PWD/stuck" && exec sleep 100; }
grep -q needle a.cu
SCRIPT
}

test_a_second_run_is_refused_and_a_new_one_keeps_the_unfinished() {
    write_stalling_test
    autodd a.cu -q -j1 --no-libclang --timeout 100 --test check.sh &
    wait_until test -e stuck
    expect_status 2 autodd a.cu --test check.sh
    expect_stderr 'another run is writing .*a.min.cu'
    kill -TERM $!
    wait $! || true
    cp a.min.cu before
    rm stall
    expect_status 0 reduce a.cu -q --test check.sh
    expect_stderr 'a.min.cu was unfinished, and is kept as a.min.unfinished1.cu'
    cmp before a.min.unfinished1.cu
    expect_status 0 reduce a.cu --test check.sh -o a.min.unfinished1.cu --resume
    expect_stderr '^Resuming from'
}

# reproduces RESULT MESSAGE
reproduces() {
    (cd "$(sed -n 's|^// Folder: ||p' "$1")" && TMPDIR=$CAPTURE bash -c "$(sed -n 's|^// Command: ||p' "$1")") >"$CAPTURE/stdout" 2>&1 || true
    expect_stdout "$2"
    expect_no_match 'No such file|unreduced' "$CAPTURE/stdout"
}

test_the_command_shows_the_results_failure() {
    local command
    mkdir src build
    printf 'int unreduced;\nint needle;\n' >src/a.cu
    touch src/other
    write_script show.sh <<<'cat src/a.cu'
    for command in 'cat src/other {}' $'true\ncat {} # \033' 'true; cat src/a.cu' ./show.sh; do
        expect_status 0 reduce src/a.cu --err-regex '^[^/]*needle' -- "$command"
        reproduces "$PWD/src/a.min.cu" '^[^/]*needle'
    done
    write_script check.sh <<<'grep "^[^/]*needle" src/a.cu && cat src/a.cu'
    expect_status 0 reduce src/a.cu --test check.sh -o b.cu
    reproduces "$PWD/b.cu" '^[^/]*needle'
    echo '[{"directory": "build", "file": "../src/a.cu", "command": "cat ../src/other ../src/a.cu"}]' >compile_commands.json
    expect_status 0 reduce src/a.cu -p . --err-regex '^[^/]*needle' -o c.cu
    reproduces "$PWD/c.cu" '^[^/]*needle'
    expect_equal "$(result format)" 1
}

test_the_time_limit_holds_from_the_start() {
    write_haystack a.cu
    expect_status 1 timeout 60 autodd a.cu --time-limit 0.1 -- 'sleep 100; cat {}'
    expect_stderr 'time-limit passed before a.cu had shown its failure'
    [ ! -e a.min.cu ] || fail "there is a result"
    expect_status 0 reduce a.cu --time-limit 0.001 --test true
    expect_match '^// Failure: ' a.min.cu
}

test_a_script_that_cannot_start_is_explained() {
    write_haystack a.cu
    printf '#!/bin/sh\r\ntrue\r\n' >direct.sh
    printf '#!/usr/bin/env sh\r\ntrue\r\n' >env.sh
    printf '#!/no/such/shell\ntrue\n' >missing.sh
    chmod +x ./*.sh
    expect_status 2 reduce a.cu --test direct.sh
    expect_stderr CRLF
    expect_status 1 reduce a.cu --test env.sh --samples 1
    expect_stderr CRLF
    expect_status 2 reduce a.cu -- ./missing.sh {}
    expect_stderr "interpreter in its line '#!/no/such/shell' is missing"
}

test_a_message_is_found_in_the_middle_of_a_long_output() {
    echo needle >a.cu
    expect_status 0 reduce a.cu --samples 1 --time-limit 0.001 --err-msg needle -- 'seq 300000; cat {}; seq 300000'
}

test_a_hang_is_one_steps() {
    echo 'int a;' >a.cu
    write_script cc.sh <<<'for _ in 1 2 3 4 5 6; do timeout 0.1 sh -c "while :; do :; done"; done; cat "$1"'
    expect_status 1 reduce a.cu --hang 0.2 --samples 1 -- ./cc.sh {}
    expect_stderr 'no step of the command uses the 0.2 s'
}

test_control_characters_and_stray_bytes_reach_no_report() {
    local name=$'caf\xe9\033.cu'
    printf 'const char *s = "needle \033]0;title\a caf\xe9";\n' >"$name"
    expect_status 0 reduce "$name" --report bug.md --trace -- '! sed -n "s/.*needle/error: &/p" {} | grep -a .'
    cat "$CAPTURE/stdout" "$CAPTURE/stderr" bug.md result.json <(grep -a '^//' ./*.min.cu) >shown
    expect_match 'needle \?]0;title\?' shown
    iconv -f utf8 -t utf8 shown >/dev/null
    expect_no_match $'\033' shown
}

run_tests
