# autodd BUNDLE and autodd -- PROGRAM, against the mock driver, where the exported program cannot run.
. "$KERF_SOURCE/tests/replay/mock.sh"

test_a_program_becomes_one_block_with_the_value_that_matters() {
    need jq
    expect_status 0 autodd -j 2 --timeout 60 --json out.json -- kerf-mock-program "$kernels" small
    expect_stderr '^keeping: Invalid __global__ read .* in block \(41, 0, 0\), 1 bytes after an allocation of 4000'
    expect_stderr 'launch.min.cu is not confirmed'
    expect_match 'put<int>\(buffer3 \+ 164, \{1000\}\)' launch.min.cu
    expect_match 'ld.volatile.global.f32 .* // faults here' launch.min.cu
    expect_equal "$(jq -c '[.after.blocks, .after.data_bytes, .after.code_lines < 25]' out.json)" '[1,12,true]'
    expect_status 3 kerf-replay run launch.kerf
}

test_the_block_is_written_into_a_cubin_too() {
    nvcc -arch=sm_90 -cubin "$KERF_SOURCE/tests/replay/mock/kernels.cu" -o bare.cubin
    kernels=bare.cubin record 5 fault
    expect_status 0 autodd launch.kerf --timeout 60
    expect_stdout '64 -> 1 blocks, .* the code as a cubin'
    expect_match 'stands for block \(41, 0, 0\)' launch.min.cu
}

test_without_the_sanitizer_the_grid_and_the_data_shrink() {
    record 5 fault
    mkdir refusing
    printf '#!/bin/sh\necho "Device not supported"\nexit 1\n' >refusing/compute-sanitizer
    chmod +x refusing/compute-sanitizer
    PATH=$PWD/refusing:$PATH expect_status 0 autodd launch.kerf -j 2 --timeout 60 -o small.cu
    expect_stderr 'only the grid and the data shrink'
    expect_stdout '^small.cu: 64 -> 42 blocks, 4.4 KB -> 12 bytes of data'
}

test_a_launch_that_does_not_fault_is_no_failure() {
    record 0 clean --launch 1
    expect_status 1 autodd launch.kerf
    expect_stderr 'does not fault when it is replayed, and memcheck finds nothing'
    expect_status 1 autodd -- kerf-mock-program "$kernels" clean
    expect_status 2 autodd launch.kerf --hang 3
    expect_stderr '--hang does not apply to a launch'
    expect_status 2 autodd launch.kerf -o launch.kerf
}

run_tests
