# Bad usage, odd files, and the ways to name a test.
source "$KERF_SOURCE/tests/autodd/helpers.sh"

refuses() {
    local message=$1
    shift
    expect_status 2 autodd "$@"
    expect_stderr "^autodd: error: .*$message"
}

test_bad_usage_names_the_cause() {
    write_haystack a.cu
    refuses 'name the file'
    refuses 'missing.cu: No such file' missing.cu
    refuses 'after --' a.cu nvcc
    refuses '--jobs' a.cu -j0
    refuses 'do not go together' a.cu --hang 1 --err-msg x
    refuses 'runner or subproc' a.cu --nvrtc --backend fast
    refuses 'need --differs-from' a.cu --rtol 1
    refuses 'err-regex' a.cu --err-regex '(' -- cat {}
    refuses 'no such program' a.cu -- no-such-compiler {}
    refuses 'not executable' a.cu --test a.cu
    refuses 'cannot write' a.cu -o no/folder/b.cu -- cat {}
    KERF_CUDA=$PWD PATH=$KERF_BIN refuses_without_cuda
    expect_equal "$(ls)" a.cu
}

refuses_without_cuda() {
    local status=0
    autodd a.cu 2>"$CAPTURE/stderr" || status=$?
    [[ $status == 2 && $(<"$CAPTURE/stderr") == *"cannot find nvcc"* ]] || exit 1
}

test_a_lone_carriage_return_ends_a_line() {
    printf '// a comment\rint unused;\r#define N 2\rstatic_assert(N == 3, "odd");\rint more;\r' >a.cu
    expect_status 0 reduce a.cu --keep-flags --err-msg 'failed: odd' -- g++ -x c++ -fsyntax-only {}
    expect_no_match 'unused|more' a.min.cu
    expect_match '^static_assert' a.min.cu
}

test_binary_and_bottomless_files_are_refused() {
    printf 'int a;\0' >binary.cu
    refuses 'binary file' binary.cu
    printf '(%.0s' $(seq 5000) >deep.cu
    refuses 'nest deeper' deep.cu
}

test_no_failure_is_status_1_and_leaves_nothing() {
    write_haystack a.cu
    echo earlier >kept.cu
    expect_status 1 autodd a.cu --samples 1 -- true {}
    expect_stderr 'the command succeeds'
    echo 'int fine;' >"$CAPTURE/fine.cu"
    expect_status 1 autodd "$CAPTURE/fine.cu" -- g++ -x c++ -fsyntax-only {}
    expect_stderr 'the file compiles.*-std='
    expect_status 1 autodd a.cu --samples 1 -o kept.cu --err-msg absent -- cat {}
    expect_stderr "does not hold 'absent'"
    expect_status 1 autodd a.cu -- false
    expect_stderr 'an empty file fails the same way'
    expect_status 1 autodd a.cu -j16 -- false
    expect_stderr 'an empty file fails the same way'
    expect_equal "$(cat kept.cu) $(echo *)" "earlier a.cu kept.cu"
}

test_a_script_gets_only_the_file() {
    mkdir src
    write_haystack src/a.cu
    cp src/a.cu before
    write_script check.sh <<'SCRIPT'
[ $# = 0 ] && [ "$(ls)" = src ] && [ -z "$(ls "$TMPDIR")" ] || exit 1
touch litter "$TMPDIR/litter"
grep -q needle src/a.cu
SCRIPT
    expect_status 0 reduce src/a.cu --test ./check.sh
    expect_at_most 8
    expect_match needle src/a.min.cu
    expect_match '^// Command: .*check.sh' src/a.min.cu
    cmp src/a.cu before
}

test_a_test_that_dislikes_comments_gets_none() {
    write_haystack a.cu
    write_script check.sh <<<'grep -q needle a.cu && ! grep -q // a.cu'
    expect_status 0 reduce a.cu --test check.sh
    expect_no_match // a.min.cu
}

test_a_build_line_sees_the_folder_and_changes_nothing() {
    mkdir -p work/build data
    cd work
    write_haystack "it's a \$file.cu"
    echo needle >../data/pattern
    echo mine | tee build/out >log
    expect_status 0 reduce "it's a \$file.cu" --err-regex '^found$' -- \
        'cp {} build/out && echo ran >>log && grep -qf ../data/pattern build/out && echo found'
    expect_at_most 8
    expect_equal "$(cat build/out log | xargs)" "mine mine"
}

test_ordinary_oddities() {
    {
        printf '\xef\xbb\xbf// caf\xe9\r\n'
        padding 3 | sed 's/$/\r/'
        printf 'auto s = R"x(})")x";\r\nvoid f() { ) needle(1]; '
    } >a.cu
    expect_status 0 reduce a.cu --err-msg needle -- grep -ao needle a.cu
    expect_at_most 10
    expect_match needle <(grep -av '^.*//' a.min.cu)
}

test_many_jobs_merge_their_successes_and_leave_nothing_to_remove() {
    { padding 30 && echo 'int f() { return pad7(1) + pad21(2); }'; } >a.cu
    write_script check.sh <<'SCRIPT'
text=$(<"$(echo ./*.cu)")
[[ $text == *'x * 7'* && $text == *'x * 21'* && $text == *'return pad7'* ]]
SCRIPT
    expect_status 0 reduce a.cu -j12 --test check.sh
    expect_at_most 40
    mv a.min.cu b.cu
    expect_status 0 reduce b.cu -j1 --test check.sh
    expect_equal "$(result tokens_after)" "$(result tokens_before)"
}

test_frozen_code_stays() {
    { padding 3 && printf '// autodd: freeze-start\nint  checker = 1 + 2;\n// autodd: end-freeze\nint needle;\n'; } >a.cu
    expect_status 0 reduce a.cu --err-msg needle -- grep -o needle {}
    expect_match 'int  checker = 1 \+ 2;' a.min.cu
    expect_no_match pad a.min.cu
}

test_reports_keep_text_as_text() {
    printf 'int a;\nconst char *s = "```needle";\n' >a.cu
    expect_status 0 autodd a.cu --no-libclang --json - --report bug.md --err-msg '```needle' -- cat {}
    expect_equal "$(head -n 1 "$CAPTURE/stdout")" '{'
    expect_stdout '"tokens_before": 10'
    expect_match '^````cuda$' bug.md
    expect_match '^cat a.min.cu$' bug.md
    expect_match '^autodd [0-9]' bug.md
}

run_tests
