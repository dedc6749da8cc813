# kerf-replay run, show and export, against the mock driver.
. "$KERF_SOURCE/tests/replay/mock.sh"

test_matches_at_the_same_addresses_and_at_others() {
    need jq
    record 0 clean --launch 3
    expect_status 0 kerf-replay run launch.kerf --json -
    expect_equal "$(jq -r '"\(.verdict) \(.relocated) \(.runs)"' "$CAPTURE/stdout")" 'identical 0 11'
    expect_status 0 kerf-replay run launch.kerf --apart
    expect_stdout 'matches the recording byte for byte'
    expect_stdout 'buffers were relocated'
}

test_tolerates_outputs_that_vary() {
    MOCK_DRIFT=1e-6 record 0 noisy --kernel noisy
    expect_status 0 kerf-replay run launch.kerf
    expect_stdout 'within tolerance'
    expect_stdout 'read as float32 \(a guess'
    expect_stdout 'vary from run to run'
}

test_does_not_pass_off_a_steady_difference_as_a_match() {
    MOCK_DRIFT=0 record 0 noisy --kernel noisy
    MOCK_DRIFT=1e-6 expect_status 1 kerf-replay run launch.kerf
    expect_stdout 'does not match the recording'
    MOCK_DRIFT=1e-6 expect_status 0 kerf-replay run launch.kerf --dtype float32
    MOCK_DRIFT=0.1 expect_status 1 kerf-replay run launch.kerf --dtype float32
}

test_edited_code_takes_the_place_of_the_recorded() {
    record 5 fault
    expect_status 0 kerf-replay show launch.kerf --code ptx -o same.ptx
    sed '1s/^/\xef\xbb\xbf/; s/$/\r/' same.ptx >'from windows.PTX'
    expect_status 3 kerf-replay run launch.kerf --with 'from windows.PTX'
    sed 's/ld.global.u32\s*\(%r[0-9]*\).*/mov.u32 \1, 0;/; s/ld.global.f32\s*\(%f[0-9]*\).*/mov.f32 \1, 0f00000000;/' \
        same.ptx >fixed.ptx
    expect_status 0 kerf-replay run launch.kerf --with fixed.ptx
    expect_stdout 'ran without the recorded fault'
    sed 's/gather_param_0\[16\]/gather_param_0[24]/' same.ptx >wider.ptx
    expect_status 2 kerf-replay run launch.kerf --with wider.ptx
    expect_stderr 'parameters are not the recorded ones'
    sed s/gather/other/ same.ptx >other.ptx
    expect_status 2 kerf-replay run launch.kerf --with other.ptx
    expect_stderr 'no kernel gather'
    expect_status 2 kerf-replay show launch.kerf --code source
    expect_stderr 'holds no source'
}

test_a_damaged_bundle_is_refused() {
    record 0 clean --launch 1
    head -c 5000 launch.kerf >short.kerf
    expect_status 2 kerf-replay show short.kerf
    expect_stderr 'short.kerf is damaged: it is cut short'
    expect_status 2 kerf-replay run "$kernels"
    expect_stderr 'is not a bundle'
}

test_a_bundle_of_format_1_from_a_real_gpu_opens() {
    expect_status 0 kerf-replay show "$KERF_SOURCE/testcases/replay/format1.kerf"
    expect_stdout '^launch 3, in a graph: add$'
    expect_stdout '^buffer 0: 4 bytes at 0x7f3707e00000, written$'
    expect_status 0 kerf-replay export "$KERF_SOURCE/testcases/replay/format1.kerf" -o add.cu
    expect_match 'put<int>\(buffer0, \{1\}\)' add.cu
}

test_nvcc_builds_an_export() {
    record 0 clean --launch 2
    expect_status 0 kerf-replay export launch.kerf
    expect_match 'put<char \*>\(buffer2, \{buffer1\}\)' launch.cu
    expect_match 'put<int>\(buffer0, \{1056964608\}\); // or 0.5f' launch.cu
    expect_match 'same_bytes\("buffer4"' launch.cu
    expect_equal "$(stat -c %s launch.data)" $((4000 + 256))
    expect_status 0 nvcc -c launch.cu
    expect_status 2 kerf-replay export launch.kerf -o launch.kerf
}

run_tests
