# The ways in which people write a compiler's command.
source "$KERF_SOURCE/tests/autodd/helpers.sh"

write_failure() { printf 'int pad;\nstatic_assert(sizeof(int) == 3, "odd");\n' >a.cu; }
command_line() { sed -n 's|^// Command: ||p' a.min.cu; }

test_no_spelling_lets_the_compiler_write_the_users_files() {
    write_failure
    echo mine | tee a.d b.d c.d a.o >report
    echo "-MD '-MFc.d' a.cu" >flags
    for flags in '-MD -MFa.d -oa.o' '-Wp,-DX,-MD,b.d -fopt-info=report' @flags; do
        # shellcheck disable=SC2086
        expect_status 0 reduce a.cu --keep-flags -- g++ -x c++ -c $flags
        expect_no_match pad a.min.cu
        expect_equal "$(sort -u a.d b.d c.d a.o report)" mine
    done
    expect_equal "$(command_line)" 'g++ -x c++ -c -MD -MFc.d a.min.cu'
}

test_flags_go_unless_the_failure_needs_them() {
    write_failure
    expect_status 0 reduce a.cu --valid-with true -- g++ -x c++ -c -DONE -DTWO
    expect_equal "$(command_line)" 'g++ -x c++ -c a.min.cu'
    printf 'int pad;\nstatic_assert(TWO == 3, "odd");\n' >a.cu
    expect_status 0 reduce a.cu --valid-with true -- g++ -x c++ -c -DONE -DTWO=2
    expect_equal "$(command_line)" 'g++ -x c++ -DTWO=2 -c a.min.cu'
}

test_each_of_several_inputs_keeps_its_own_output() {
    write_failure
    echo 'int other;' >b.cc
    echo mine >b.o
    expect_status 0 reduce a.cu --keep-flags -- g++ -c b.cc -x c++ a.cu
    expect_match 'Failure: .*odd' a.min.cu
    expect_equal "$(cat b.o)" mine
}

test_nvcc_with_threads_values_and_variables() {
    need nvcc
    mkdir bin one two
    write_script bin/nvcc <<SCRIPT
[[ "\$*" == *--dryrun* || "\$*" == *--version* ]] || echo "\$* \$NVCC_APPEND_FLAGS" >>$PWD/calls
exec $(command -v nvcc) "\$@"
SCRIPT
    { padding 3 && echo 'static_assert(sizeof(int) == SIZE, "odd");'; } >two/h.h
    echo '#include <h.h>' >a.cu
    echo mine >a.d
    NVCC_APPEND_FLAGS='--threads 2 -MD -MF=a.d -DSIZE=3' \
        expect_status 0 reduce a.cu --valid-with true -- bin/nvcc -t 2 -ftz true -I one,two -Xptxas -v -ptx
    expect_no_match 'pad|include' a.min.cu
    expect_equal "$(command_line)" 'NVCC_APPEND_FLAGS=-DSIZE=3 bin/nvcc -ptx a.min.cu'
    expect_equal "$(cat a.d)" mine
    expect_no_match '-t 2|--threads' calls
    [ "$(result real_tests)" -lt "$(result tests)" ] || fail "every test ran the whole command"
}

test_a_script_needs_no_first_line() {
    echo 'int pad; int odd;' >a.cu
    echo 'grep -q odd a.cu' >test.sh
    chmod +x test.sh
    expect_status 0 reduce a.cu --test test.sh
    expect_no_match pad a.min.cu
    printf '\177ELF\0' >test.sh
    expect_status 2 reduce a.cu --test test.sh
    expect_stderr 'Exec format error'
}

run_tests
