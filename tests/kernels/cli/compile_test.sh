# What can be known of the kernels without a GPU.
. "$KERF_SOURCE/tests/support/lib.sh"

need nvcc
need jq
! is_sanitized || skip "the sanitizers add nothing to what the compiler makes"
export KERF_CACHE_DIR=$KERF_BIN/../tests/kernel-cache

# expect_fits ARCH KIB TABLE...: the kernels compile without spills, within that much shared memory.
expect_fits() {
    expect_status 0 kerf-attn traits --arch "$1" "${@:3}" --json traits.json
    expect_no_match . "$CAPTURE/stderr"
    expect_equal "$(jq --argjson limit $(($2 * 1024)) -r '.kernels[] | select(.registers == 0 or .spill_bytes > 0 or
        .wgmma_serialized or .shared_bytes > $limit) | .name' traits.json)" ""
}

test_sm_80() { expect_fits sm_80 163 covering; }
test_sm_89() { expect_fits sm_89 99 largest; }
test_sm_90a() { expect_fits sm_90a 227 covering hopper; }
test_sm_120() { expect_fits sm_120 99 largest; }

test_sm_100_with_cluster_launch_control() {
    export FA4_CLC=1
    expect_fits sm_100 227 largest
    expect_equal "$(jq -r '.kernels[0].scheduler' traits.json)" clc
    make_ptx clc --arch sm_100
    expect_match 'clusterlaunchcontrol\.try_cancel' clc.ptx
}

test_traits_sees_a_spill() {
    expect_status 0 kerf-attn traits --arch sm_80 --head-dim 128 --tuning tile_k=32,blocks_per_sm=4 --json -
    expect_equal "$(jq '.kernels[0].spill_bytes > 0' "$CAPTURE/stdout")" true
}

# make_ptx NAME --arch ARCH EMIT_OPTION...: small tiles compile quickly. Every kernel gets the same name.
make_ptx() {
    expect_status 0 kerf-attn emit "${@:2}" -o "$1.cu"
    sed -i 's/^#define KERNEL_NAME .*/#define KERNEL_NAME attention/' "$1.cu"
    expect_status 0 nvcc -std=c++17 -arch="$3" -ptx "$1.cu" -o "$1.ptx"
}

test_each_flag_changes_the_code() {
    local tuning=kernel=portable,tile_q=64,warps=4,tile_k=32,flags=0 words='dim=128 heads=4 kv_heads=2'
    make_ptx 0 --arch sm_80 --case "$words" --tuning $tuning
    make_ptx again --arch sm_80 --case "$words" --tuning $tuning
    cmp -s 0.ptx again.ptx || fail "the same flags gave different PTX, so a difference proves nothing"
    rm again.ptx
    for flag in 1 2 4 8 32 128 256 4096 8192; do
        make_ptx $flag --arch sm_80 --case "$words" --tuning $tuning,flags+=$flag
    done
    make_ptx 2048 --arch sm_80 --case "$words softcap=30" --tuning $tuning
    expect_equal "$(md5sum ./*.ptx | cut -d' ' -f1 | sort -u | wc -l)" 11
    for reserved in 16 512; do
        expect_status 2 kerf-attn emit --arch sm_80 --tuning flags+=$reserved
        expect_stderr reserved
    done
}

test_device_prints_are_absent_below_their_level() {
    for level in 1 2 3; do
        FA_LOG_LEVEL=$level make_ptx $level --arch sm_90a --head-dim 64 --tuning tile_k=32
    done
    expect_no_match vprintf 1.ptx
    # PTX spells strings in bytes: these are "[FA]" and "[CLC]".
    expect_match '91, 70, 65, 93' 2.ptx
    expect_no_match '91, 67, 76, 67, 93' 2.ptx
    expect_match '91, 67, 76, 67, 93' 3.ptx
}

test_nvcc_compiles_what_emit_prints() {
    kerf-attn emit --arch sm_90a --dtype bf16 --head-dim 128 --causal >kernel.cu
    expect_status 0 nvcc -std=c++17 -arch=sm_90a -cubin -Xptxas -v kernel.cu
    expect_stderr ' 0 bytes spill stores'
    expect_no_match 'serialized|[1-9][0-9]* bytes spill' "$CAPTURE/stderr"
}

test_nvcc_builds_a_repro() {
    expect_status 0 kerf-attn repro 'dim=64 lens=3,70 causal' --no-shrink --arch sm_90a --tuning tile_k=32
    expect_match 'encode\(\{argument[0-9_]+ .*, buffer[0-9], ' repro.cu
    expect_status 0 nvcc -std=c++17 -arch=compute_90a -code=sm_90a repro.cu -o repro
    CUDA_VISIBLE_DEVICES='' expect_status 1 ./repro
    expect_stderr '^CUDA error'
}

test_precompile_fills_the_cache_once() {
    export KERF_CACHE_DIR=$PWD/cache
    expect_status 0 kerf-attn precompile --arch sm_80 --head-dim 64 --tuning tile_k=16
    expect_stdout '1 were compiled'
    expect_status 0 kerf-attn precompile --arch sm_80 --head-dim 64 --tuning tile_k=16
    expect_stdout '^1 kernels .* 0 were compiled'
    expect_status 2 kerf-attn precompile --arch sm_75
}

run_tests
