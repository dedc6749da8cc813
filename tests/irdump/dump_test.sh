# Making dumps: the ways in, failures, and care for the user's files.
# shellcheck source=tests/irdump/lib.sh
. "$KERF_SOURCE/tests/irdump/lib.sh"
# shellcheck source=tests/irdump/instructions.sh
. "$KERF_SOURCE/tests/irdump/instructions.sh"

test_all_eight_stages_with_the_code_of_a_plain_build() {
    need_nvdisasm
    cp "$cases/row_sum.cu" .
    expect_status 0 irdump row_sum.cu --all -- -arch=sm_90a
    expect_stdout '^cicc +compute_90a +[0-9.]+ s +[0-9.]+ kB'
    expect_stdout '^ +[0-9]+ +256 +0 +0 +0  row_sum<float, 4>$'
    if cuda_is_at_least 12.6; then
        expect_stdout 'stages: ii host templates device nvvm mir ptx sass$'
    else # 12.1 has no time trace
        expect_stdout 'stages: ii host (templates )?device nvvm mir ptx sass$'
    fi

    mkdir plain
    nvcc -arch=sm_90a -cubin row_sum.cu --keep --keep-dir plain -o plain/out.cubin
    irdump show ptx row_sum.cu --raw >dumped.ptx
    expect_match 'fma' dumped.ptx
    expect_equal "$(ptx_instructions <dumped.ptx)" "$(ptx_instructions <plain/row_sum.ptx)"
    expect_equal "$(irdump show sass row_sum.cu --raw | sass_instructions)" \
        "$(nvdisasm -c plain/out.cubin | sass_instructions)"

    # A full dump needs neither CUDA nor the source.
    cp -r row_sum.cu.irdump mailed
    rm -r row_sum.cu row_sum.cu.irdump
    export KERF_CUDA=$PWD/plain
    expect_status 0 irdump show ii mailed
    expect_stdout '^ +5 +return \(\(x\) \* \(x\)\);'
    expect_stdout 'lines from system and library headers'
    expect_no_stdout cudaMalloc
    expect_status 0 irdump show ii mailed --host --system
    expect_stdout cudaMalloc
    expect_status 0 irdump show ii mailed --kernel row_sum
    expect_stdout '__syncthreads'
    expect_no_stdout 'T square'
    expect_status 0 irdump show host mailed
    expect_stdout '__wrapper__device_stub_row_sum'
    expect_status 0 irdump show device mailed --kernel 'row_sum<int'
    expect_stdout 'i < 2'
    expect_stdout '==== int square<int>\(int\)'
    expect_no_stdout 'float'
    local stage
    for stage in nvvm mir ptx sass; do
        expect_status 0 irdump show $stage mailed --line 13
        expect_stdout 'row_sum.cu:13  sums\[threadIdx.x\] = sum;'
        expect_no_stdout 'row_sum.cu:12'
    done
    expect_status 2 irdump passes mailed --at 3
    expect_stderr 'runs no commands from a copy'
}

test_a_mailed_dump_has_the_templates_and_their_bodies() {
    need_template_arguments
    expect_status 0 irdump show templates "$cases/row_sum.cu" -o dump -- -cubin
    cp -r dump mailed
    expect_status 0 irdump show templates mailed --json -
    expect_json '[.instantiations[] | select(.name | test("^square<(int|float)>")).depth] == [1, 1]'
    local number
    number=$(jq '.instantiations[] | select(.name | startswith("row_sum<float")).number' "$CAPTURE/stdout")
    expect_status 0 irdump show templates mailed --body "$number"
    expect_stdout 'i < 4'
    expect_no_stdout 'i < 2'
}

test_a_database_with_two_architectures_and_a_path_with_a_space() {
    mkdir -p "my src" build/include
    echo '#define FACTOR 1234.0f' >build/include/factor.h
    printf '#include "factor.h"\n__global__ void k(float *p) { *p *= FACTOR; }\n' >"my src/k.cu"
    jq -n --arg dir "$PWD/build" '[{directory: $dir, file: "../my src/k.cu", command: "ccache nvcc -Iinclude
        -gencode=arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90 -MD -MF k.d -fatbin
        \"../my src/k.cu\" -o k.fatbin"}]' >build/compile_commands.json
    expect_status 0 irdump "my src/k.cu" --project build --json -
    expect_json '[.targets[].arch] == ["sm_80", "sm_90"]'
    expect_equal "$(ls build)" "$(printf 'compile_commands.json\ninclude')"
    expect_status 0 irdump show ptx "my src/k.cu" --arch sm_90 --compile-commands build
    expect_stdout '^.target sm_90'
    expect_stdout '0f449A4000'
    expect_status 0 irdump show host k.cu.irdump
    expect_stdout '1234'
    expect_status 2 irdump show ptx k.cu.irdump --arch sm_75
    expect_stderr 'has no code for sm_75; it has sm_80, sm_90'
}

test_a_failed_compile_keeps_the_earlier_stages() {
    echo '__global__ void k() { asm volatile("frobnicate;"); }' >bad.cu
    expect_status 1 irdump bad.cu -- -arch=sm_80 -cubin
    expect_stdout '^ptxas +sm_80 .*FAILED'
    expect_stdout '^fatbinary +not run'
    expect_stderr 'the compile failed: ptxas for sm_80 exited with status'
    expect_stderr '^  autodd bad.cu -- .*nvcc -arch=sm_80 -fatbin \{\}$'
    expect_status 0 irdump show ptx bad.cu
    expect_stdout 'frobnicate;'
    expect_status 2 irdump show sass bad.cu
    expect_stderr 'failed earlier, in ptxas'
    expect_status 2 irdump stats bad.cu
}

test_the_suggested_command_fails_too_whatever_the_extension() {
    echo '__global__ void k() { asm volatile("frobnicate;"); }' >bad.cpp
    expect_status 1 irdump bad.cpp -- -cubin
    local command
    command=$(sed -n 's/^  autodd bad.cpp -- //p' "$CAPTURE/stderr")
    expect_status 255 eval "${command/'{}'/bad.cpp}"
    expect_stderr frobnicate
}

test_starting_from_ptx_or_a_cubin() {
    quick_dump "$cases/findings.cu" -o first
    cp first/build/sm_90a.ptx k.ptx
    cp first/build/sm_90a.cubin k.cubin
    local resources='[.targets[0].kernels[] | [.name, .registers, .shared_bytes, .stack_bytes, .launch_bound]] | sort'
    expect_equal "$(irdump k.ptx --json - | jq "$resources")" "$(jq "$resources" first/manifest.json)"
    expect_equal "$(irdump k.cubin --json - | jq "$resources")" "$(jq "$resources" first/manifest.json)"
    mv k.ptx K.PTX
    expect_status 2 irdump show nvvm K.PTX
    expect_stderr 'starts from PTX'
    head -c 900 k.cubin >cut.cubin
    expect_status 2 irdump cut.cubin
    expect_stderr 'not a cubin, or is damaged'
}

test_a_dump_is_reused_until_a_header_or_the_flags_change() {
    echo '#define VALUE 111' >value.h
    printf '#include "value.h"\n__global__ void k(int *p) { *p = VALUE + MORE; }\n' >k.cu
    quick_dump k.cu -- -DMORE=1000
    touch k.cu.irdump/build/witness k.cu.irdump/notes.txt
    expect_status 0 irdump show ptx k.cu
    expect_stdout 1111
    [ -e k.cu.irdump/build/witness ] || fail "compiled again"
    echo '#define VALUE 2222' >value.h
    expect_status 2 irdump show nvvm k.cu.irdump
    expect_stderr 'value.h has changed'
    expect_status 0 irdump show ptx k.cu
    expect_stdout 3222
    expect_status 0 irdump show ptx k.cu --nvrtc -- -DMORE=5000
    expect_stdout 7222
    [ -e k.cu.irdump/notes.txt ] || fail "the user's file is gone"
}

test_only_a_dump_is_written_over() {
    cp "$cases/row_sum.cu" .
    mkdir -p mine/build
    echo precious >mine/build/file
    expect_status 2 irdump row_sum.cu --nvrtc -o mine
    expect_stderr 'will not write over mine'
    echo '{"name": "a web app"}' >mine/manifest.json
    expect_status 2 irdump row_sum.cu --nvrtc -o mine
    expect_stderr 'not an irdump manifest'
    expect_match precious mine/build/file
    expect_status 2 irdump row_sum.cu --nvrtc -o row_sum.cu
    quick_dump row_sum.cu -o dump
    expect_status 2 irdump stats dump --json ./row_sum.cu
    expect_stderr 'is the input'
    cmp row_sum.cu "$cases/row_sum.cu"
    expect_status 2 irdump dump/build/sm_90a.ptx -o dump
    expect_stderr 'holds the input'
}

test_a_damaged_or_newer_manifest_is_named() {
    quick_dump "$cases/row_sum.cu" -o dump
    cp dump/manifest.json good.json
    local edit message
    while IFS='|' read -r edit message; do
        jq "$edit" good.json >dump/manifest.json
        expect_status 2 irdump show ptx dump
        expect_stderr "$message"
    done <<'CASES'
.version = 99|format version 99, but this irdump reads up to 2
del(.targets)|damaged: "targets"
.targets[0].files.ptx = "../good.json"|damaged: "ptx"
.targets[0].kernels[0].registers = "many"|damaged: "registers"
.targets[0].files.ptx = "gone.ptx"|cannot read .*gone.ptx
.complete = false|unfinished
CASES
    head -c 100 good.json >dump/manifest.json
    expect_status 2 irdump dump
    expect_stderr 'manifest.json is damaged at line'
}

test_without_nvdisasm_only_sass_is_lost() {
    quick_dump "$cases/findings.cu" -o dump
    mkdir no_cuda
    export KERF_CUDA=$PWD/no_cuda
    expect_status 2 irdump show sass dump
    expect_stderr 'cannot find nvdisasm.*nvidia-cuda-nvdisasm'
    expect_status 0 irdump stats dump --kernel widens
    expect_stdout 'instructions +[0-9]+ in PTX'
    expect_stdout '\[double\]'
}

test_as_a_launcher_the_build_is_unchanged() {
    printf '__global__ void k(int *p) {\n int unused; *p = 7; }\n' >k.cu
    mkdir out
    local command=(nvcc -arch=sm_80 -MD -MT k -MF out/k.d -x cu -cubin k.cu -o out/k.cubin)
    "${command[@]}" 2>plain.err
    mv out plain
    mkdir out
    expect_status 0 irdump "${command[@]}"
    cmp out/k.cubin plain/k.cubin
    cmp out/k.d plain/k.d
    expect_match 'never referenced' plain.err
    cmp "$CAPTURE/stderr" plain.err
    expect_no_stdout .
    expect_status 0 irdump show ptx out/k.cubin.irdump
    expect_stdout 'st.global'
    expect_status 1 irdump nvcc --no-such-flag
}

test_bad_usage_names_the_cause() {
    local words message
    touch k.cu
    while IFS='|' read -r words message; do
        # shellcheck disable=SC2086 # the words are meant to be split
        expect_status 2 irdump $words
        expect_stderr "^irdump: error: .*$message"
    done <<'CASES'
|name a file
missing.cu|cannot read missing.cu
show asm k.cu|'asm' is not a stage
show ptx k.cu --line 0|--line
show ptx k.cu --kernel (|--kernel
show ptx k.cu --find x|not an option of `irdump show`
stats k.cu --fail-on spills|not 'spills'
k.cu --arch hopper|such as sm_90a
k.cu -- gcc -c k.cu|must be nvcc or clang
k.cu -- -arch=sm_1|sm_1
diff k.cu|two files
CASES
}

run_tests
