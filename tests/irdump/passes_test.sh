# irdump passes, with NVRTC, nvcc and clang.
# shellcheck source=tests/irdump/lib.sh
. "$KERF_SOURCE/tests/irdump/lib.sh"

unrolled='(?s)(fmul.*){4}'

test_find_names_the_unroller_in_few_compiles() {
    quick_dump "$cases/row_sum.cu" -o dump
    expect_status 0 irdump passes dump --kernel float --find "$unrolled" --json -
    expect_json '.pass.name == "Unroll loops" and .appears and .pass_count > 100'
    expect_json '.compiles <= (.pass_count | log2 | ceil) + 2'
    local pass
    pass=$(jq .pass.number "$CAPTURE/stdout")

    expect_status 0 irdump passes dump --kernel float
    expect_stdout 'not the IR in mid-pipeline'
    expect_stdout "^ *$pass .*Unroll loops +row_sum<float, 4>"
    expect_no_stdout 'row_sum<int'
    expect_status 0 irdump passes dump --kernel float --json -
    expect_json '[.passes[] | select(.name == "Global Value Numbering").machine] | unique == [false]'
    expect_json '[.passes[] | select(.name | startswith("Machine")).machine] | unique == [true]'
    expect_status 0 irdump passes dump --kernel float --diff "$pass"
    expect_stdout '^- .* = phi '
    expect_status 0 irdump passes dump --kernel float --at $((pass - 1)) --line 5
    expect_equal "$(grep -c fmul "$CAPTURE/stdout")" 1
    expect_status 0 irdump passes dump --kernel float --find ' phi ' --range "$((pass - 1))-$((pass + 4))"
    expect_stdout 'The pattern vanishes at'
    expect_status 0 irdump passes dump --kernel float --exact --range "$((pass - 3))-$pass" --json -
    expect_json "[.passes[] | select(.changed).number] == [$pass]"
    expect_status 1 irdump passes dump --find 'no such text'
    expect_stdout 'in neither snapshot 0 nor'
    expect_status 2 irdump passes dump --at 99999

    # shellcheck disable=SC2016 # for the test's own shell
    expect_status 0 irdump passes dump --range "$((pass - 4))-$((pass + 4))" --json - \
        --test 'test -s {} && test "$(grep -c ld.global.f32 "$IRDUMP_PTX")" -lt 4'
    expect_json ".pass.number == $pass and .breaks"
    expect_status 1 irdump passes dump --test 'echo always wrong; false'
    expect_stdout 'fails both with 0 passes on'
    expect_stdout '^always wrong$'
}

test_the_list_marks_passes_or_says_that_it_cannot() {
    quick_dump "$cases/row_sum.cu" -o dump
    expect_status 0 irdump passes dump --kernel float --changed
    if [ "$cuda_release" = 13.0 ]; then
        expect_stdout '^ *[0-9]+ \* .*Unroll loops +row_sum<float, 4>'
    else
        expect_stdout '\* .*Unroll loops|only --exact can mark them'
    fi
}

test_nvcc_in_a_test_command_obeys_the_limit() {
    cp "$cases/row_sum.cu" .
    expect_status 0 irdump passes row_sum.cu --kernel float --find "$unrolled" --json - -- -arch=sm_90 -cubin
    local pass
    pass=$(jq .pass.number "$CAPTURE/stdout")
    # shellcheck disable=SC2016 # for the test's own shell
    expect_status 0 irdump passes row_sum.cu --range "$((pass - 1))-$pass" \
        --test 'nvcc -arch=sm_90 -ptx row_sum.cu && test "$(grep -c ld.global.f32 row_sum.ptx)" -lt 4'
    expect_stdout "The test fails from pass $pass, Unroll loops, on row_sum<float, 4>"
}

test_the_newer_pipeline_says_what_it_lacks() {
    nvcc --list-gpu-code | grep -q sm_100 || skip "the toolkit has no sm_100"
    irdump "$cases/row_sum.cu" --nvrtc --arch sm_100 -o dump >/dev/null
    expect_status 0 irdump passes dump
    expect_stdout "only the back end's passes can be switched off"
    expect_stdout 'Global Value Numbering| gvn '
    expect_status 0 irdump passes dump --json -
    expect_json '(.passes[0].machine | not) and .passes[-1].machine'
    expect_status 0 irdump show mir dump --line 13
    expect_stdout 'store .* addrspace 3'
}

test_clang_gives_true_snapshots() {
    local clang
    clang=$(command -v clang++-19 clang++-20 clang++-21 | head -n 1) || true
    [ -n "$clang" ] || skip "clang 19 or later is not installed"
    cat >k.cu <<'CUDA'
template <int N> __attribute__((global)) void dot(float *p) {
    float sum = 0;
    for (int i = 0; i < N; i++)
        sum += p[i] * p[i];
    *p = sum;
}
template __attribute__((global)) void dot<4>(float *);
CUDA
    expect_status 0 irdump passes k.cu --find "$unrolled" -- \
        "$clang" -nocudainc -nocudalib -Wno-unknown-cuda-version --cuda-gpu-arch=sm_80 -O3 -c k.cu
    expect_stdout "clang's true IR"
    expect_stdout 'appears at pass [0-9]+, LoopFullUnrollPass, on dot<4>'
    expect_status 0 irdump passes k.cu --at 0
    expect_stdout ' = alloca float'
    expect_status 0 irdump show templates k.cu
    expect_stdout 'function dot<4>'
    expect_status 0 irdump show ptx k.cu --line 5
    expect_stdout 'st.global.[fb]32'
}

run_tests
