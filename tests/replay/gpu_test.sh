# Recording, replaying and reducing on a real GPU, with its driver and CUPTI.
. "$KERF_SOURCE/tests/support/lib.sh"
need nvcc
nvidia-smi -L 2>/dev/null | grep -q ^GPU || skip "there is no GPU"

programs=$(mktemp -d)
nvcc -arch=native "$KERF_SOURCE/testcases/replay/lookup.cu" -o "$programs/lookup"

test_a_graph_runs_once_and_fenced_memory_can_be_freed() {
    expect_status 0 kerf-replay record --fences always -- "$programs/lookup" graph
    expect_stdout '^sum 30, no error$'
    expect_stderr "none of the program's 10 launches faults"
}

test_a_launch_replays_and_exports_byte_for_byte() {
    expect_status 0 kerf-replay record --launch 3 -- "$programs/lookup" graph
    expect_status 0 kerf-replay run launch.kerf
    expect_status 0 kerf-replay run launch.kerf --apart
    expect_status 0 kerf-replay export launch.kerf
    expect_status 0 nvcc launch.cu -o repro
    expect_status 0 ./repro
}

test_an_export_keeps_the_stack_and_the_carveout() {
    nvcc -arch=native "$KERF_SOURCE/testcases/replay/recursion.cu" -o recursion
    expect_status 0 kerf-replay record --launch 1 -- ./recursion
    expect_status 0 kerf-replay export launch.kerf
    expect_match 'prefer_shared_memory\(.*, 25\)' launch.cu
    expect_status 0 nvcc launch.cu -o repro
    expect_status 0 ./repro
    sed -i /cudaLimitStackSize/d launch.cu
    expect_status 0 nvcc launch.cu -o repro
    expect_status 1 ./repro
}

test_a_small_overrun_is_found_and_reduced() {
    need compute-sanitizer
    expect_status 0 autodd --time-limit 60 -- "$programs/lookup" overrun
    expect_match '^// Result: +Invalid __global__ read .* after an allocation of 4096 bytes' launch.min.cu
    expect_match 'put<int>\(buffer[0-9] \+ 2800, \{1024\}\)' launch.min.cu
    expect_match 'dim3\(1\), dim3\(128\)' launch.min.cu
}

(run_tests)
status=$?
rm -r "$programs"
exit $status
