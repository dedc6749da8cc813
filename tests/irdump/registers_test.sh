# Loops, live registers, the causes of spills, and profiles.
# shellcheck source=tests/irdump/lib.sh
. "$KERF_SOURCE/tests/irdump/lib.sh"

need_nvdisasm

test_loops_nest_and_tell_widths_apart() {
    cat >k.cu <<'CUDA'
extern "C" __global__ void k(const float4 *wide, const unsigned short *narrow, float *out, int n) {
    float sum = 0;
#pragma unroll 1
    for (int i = 0; i < n; i++) {
        sum += narrow[i + threadIdx.x];
#pragma unroll 1
        for (int j = 0; j < n; j++) {
            float4 v = wide[i * j + threadIdx.x];
            sum += v.x * v.y + v.z * v.w;
        }
        __syncthreads();
    }
    out[threadIdx.x] = sum;
}
CUDA
    quick_dump k.cu
    expect_status 0 irdump loops k.cu --json -
    expect_json '.kernels[0].loops | map([.depth, .line, .main]) == [[1, 4, false], [2, 7, true]]'
    expect_json '.kernels[0].loops | map(.instructions.loads) == [{"LDG.128": 1, "LDG.U16": 1}, {"LDG.128": 1}]'
    expect_json '.kernels[0].loops | map(.instructions.barriers | length) == [1, 0] and .[1].peak_live_registers > 5'
    expect_status 0 irdump loops k.cu --stage ptx
    expect_stdout '^      main loop at k.cu:7  for \(int j'
    expect_stdout 'loads +1 ld.global.v4.[fb]32$'
    expect_status 0 irdump show sass k.cu --live --json -
    expect_equal "$(jq '.lines[].live_registers // empty' "$CAPTURE/stdout" | head -n 20)" \
        "$(nvdisasm -c -plr -lrm count k.cu.irdump/build/sm_90a.cubin | grep -oP '/\*.*// \| +\K\d+' | head -n 20)"
}

# write_hungry_kernel VALUES ATTRIBUTES [FIRST_STATEMENT]
write_hungry_kernel() {
    cat >k.cu <<CUDA
extern "C" __global__ void $2 k(float *p, int n) {
    ${3:-}
    float kept[$1];
#pragma unroll
    for (int i = 0; i < $1; i++) kept[i] = p[i * 1024 + threadIdx.x];
#pragma unroll 1
    for (int round = 0; round < n; round++)
#pragma unroll
        for (int i = 0; i < $1; i++) kept[i] = kept[i] * kept[(i + 7) % $1] + 1;
#pragma unroll
    for (int i = 0; i < $1; i++) p[i * 1024 + threadIdx.x] = kept[i];
}
CUDA
}

expect_spill() {
    expect_status 0 irdump stats "$1" --json -
    expect_json ".kernels[0].findings | length == 1 and (.[0] | $2)"
}

test_a_spill_names_its_cause_and_what_is_live() {
    write_hungry_kernel 48 '__launch_bounds__(512, 4)'
    quick_dump k.cu
    expect_spill k.cu '.cause == "launch_bound" and .register_limit == 32 and .wanted_is_exact and .wanted_registers > 48
        and .live_at_peak[0].line == 9 and .live_at_peak[0].registers >= 40 and (.message | test("4 blocks of 512.*main loop at k.cu:7"))'
    local bytes
    bytes=$(jq -c '.kernels[0] | [.spill_store_bytes, .spill_load_bytes]' "$CAPTURE/stdout")
    expect_match "$(jq -r '"\(.[0]) bytes spill stores, \(.[1]) bytes spill loads"' <<<"$bytes")" k.cu.irdump/build/sm_90a.ptxas_log
    if cuda_is_at_least 12.9; then
        expect_spill k.cu.irdump/build/sm_90a.cubin '.cause == "launch_bound" and (.wanted_registers | IN(range(48; 64)))'
        expect_json ".kernels[0] | [.spill_store_bytes, .spill_load_bytes] == $bytes"
    fi

    write_hungry_kernel 48 ''
    quick_dump k.cu -- -maxrregcount=40
    expect_spill k.cu '.cause == "maxrregcount" and .register_limit == 40 and .wanted_is_exact'
    write_hungry_kernel 280 ''
    quick_dump k.cu
    expect_spill k.cu '.cause == "hardware" and .register_limit == 255 and (.wanted_registers | IN(range(280; 300)))'
    write_hungry_kernel 48 '__launch_bounds__(384, 1)' 'asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");'
    quick_dump k.cu
    expect_spill k.cu '.cause == "setmaxnreg" and .register_limit == 40 and .wanted_registers > 48'
}

test_a_profile_is_laid_over_the_code_that_ran() {
    local profile=$cases/matmul.ncu-rep
    expect_status 0 irdump show sass "$cases/triton" --profile "$profile" --live --json -
    expect_json '[.lines[].samples] | add == 4178' # as `ncu --page source` sums them
    expect_json '[.lines[] | select(.text | startswith("HGMMA")).live_registers] | min > 32' # a cubin of CUDA 12
    expect_status 0 irdump loops "$profile" --json -
    expect_json '.kernels[0] | .launch_threads == 128 and .loops[0].samples.fraction > 0.8'
    expect_json '.kernels[0].loops | .[0].samples.count == 3985 and (.[0].samples.count / .[0].samples.fraction | round) == 4178'
    expect_status 2 irdump loops "$cases/row_sum.cu" --nvrtc --profile "$profile"
    expect_stderr 'has the instructions of one shown'
    head -c 100000 "$profile" >cut.ncu-rep
    expect_status 2 irdump loops "$cases/triton" --profile cut.ncu-rep
    expect_stderr 'damaged or cut short'
}

run_tests
