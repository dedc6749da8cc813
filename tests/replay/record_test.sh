# kerf-replay record, against the mock driver.
. "$KERF_SOURCE/tests/replay/mock.sh"

test_finds_the_launch_that_faults_and_leaves_the_program_its_output_and_status() {
    record 5 fault
    expect_stderr '^kerf-replay: launch 8, of gather, faults: an illegal memory access'
    expect_stderr "saved launch.kerf: .* 4.4 KB of the program's data"
    expect_equal "$(grep -c 'the program failed' "$CAPTURE/stderr")" 1
    expect_equal "$(ls)" launch.kerf
    expect_status 3 kerf-replay run launch.kerf
    expect_stdout '^gather: faults as recorded'
}

test_saves_only_what_the_arguments_reach() {
    record 5 fault
    expect_no_match 'a secret' launch.kerf
    expect_status 0 kerf-replay show launch.kerf
    expect_stdout '^gain: 4 bytes .* a global'
    expect_stdout '^buffer 1: 4000 bytes' # through a table of pointers
    expect_stdout 'argument 0: 16 bytes; at 0: buffer 2; at 8: buffer 3'
    expect_stdout 'code +cubin .*, PTX'
}

test_follows_child_processes() {
    expect_status 7 kerf-replay record -- sh -c 'kerf-mock-program "$0" fault; exit 7' "$kernels"
    expect_status 3 kerf-replay run launch.kerf
}

test_fences_show_an_overrun_that_stays_in_its_page() {
    record 0 small --fences never
    expect_stderr "nothing was saved: none of the program's 10 launches faults"
    record 0 small
    expect_stdout '^out\[1\] is 45$'
    expect_stderr 'launch 8, of gather, faults'
    expect_status 3 kerf-replay run launch.kerf
    MOCK_REFUSES_ADDRESSES=1 expect_status 3 kerf-replay run launch.kerf
    expect_status 1 kerf-replay run launch.kerf --apart
    expect_stdout 'ran without the recorded fault'
}

test_names_the_kernel_in_a_graph_and_runs_each_node_once() {
    record 5 graph
    expect_stderr 'launch 16, of gather, faults'
    expect_status 0 kerf-replay show launch.kerf
    expect_stdout '^launch 16, in a graph: gather'
    expect_status 3 kerf-replay run launch.kerf
}

test_says_when_a_graph_cannot_be_taken_apart() {
    MOCK_CONDITIONAL_NODES=1 record 5 graph
    expect_stderr 'error: a CUDA graph faults .* conditional nodes'
    [ ! -e launch.kerf ] || fail "there is a bundle"
}

test_catches_a_fault_that_moves() {
    record 5 early
    expect_stderr 'saved launch.kerf: launch 6,'
    rm runs
    record 5 early --kernel gather --launch faulting
    expect_equal "$(cat runs)" .
    expect_status 3 kerf-replay run launch.kerf
}

test_says_when_the_fault_does_not_come_back() {
    expect_status 5 kerf-replay record -- \
        sh -c '[ -e ran ] && exec kerf-mock-program "$0"; touch ran; kerf-mock-program "$0" fault' "$kernels"
    expect_stderr 'error: the fault did not come back'
    expect_equal "$(ls)" ran
}

test_takes_the_launches_that_are_named() {
    record 0 noisy --kernel 'nois|nothing' -o one.kerf
    expect_stderr 'saved one.kerf: launch 11, of noisy'
    record 0 clean --launch 9-
    expect_equal "$(echo launches/*)" 'launches/000009.kerf launches/000010.kerf'
    record 0 clean --launch 11
    expect_stderr 'there is no launch 11: the program made 10'
    record 0 clean --kernel absent
    expect_stderr "none of the program's 10 launches is of a kernel that matches 'absent'"
}

test_says_why_there_is_nothing_to_save() {
    expect_status 4 kerf-replay record -- sh -c 'exit 4'
    expect_stderr 'the program never started CUDA'
    record 0 idle
    expect_stderr 'the program launched no kernel'
    KERF_CUPTI=/absent/libcupti.so record 5 fault
    expect_stderr 'error: cannot load CUPTI from KERF_CUPTI'
    expect_status 2 kerf-replay record -- ./absent
    expect_stderr 'cannot run ./absent: No such file'
}

test_refuses_a_bad_request_before_it_runs_anything() {
    for options in '--launch 0' '--launch 3-2' '--kernel (' '--fences maybe' '-o absent/a.kerf' '-o /dev/null' --apart; do
        # shellcheck disable=SC2086
        expect_status 2 kerf-replay record $options -- touch ran
    done
    cp "$kernels" k.cubin
    expect_status 2 kerf-replay record -o k.cubin -- kerf-mock-program k.cubin fault
    expect_equal "$(ls)" k.cubin
}

test_a_bundle_that_does_not_fit_leaves_the_old_one() {
    echo old >launch.kerf
    expect_status 0 kerf-replay record --launch 1 -- \
        bash -c 'trap "" XFSZ; ulimit -f $(($(stat -c %s "$0") / 1024 + 2)); exec kerf-mock-program "$0"' "$kernels"
    expect_stderr 'error: cannot .*File too large'
    expect_equal "$(cat ./*)" old
}

test_a_program_that_is_killed_leaves_no_draft() {
    MOCK_DIES=1 record 137 clean --launch 1
    expect_equal "$(ls)" ''
    mkdir launches
    touch launches/notes.1-2-3.tmp
    MOCK_DIES=1 record 137 clean --launch 1-3
    expect_equal "$(ls launches)" notes.1-2-3.tmp
}

test_names_the_line_of_python_and_takes_a_tensor_out_of_its_segment() {
    need python3
    ! is_sanitized || skip "Python cannot load a driver built with ASan"
    cat >train.py <<'END'
import ctypes as c, sys, types
cuda, module, kernel, segment = c.CDLL("libcuda.so.1"), c.c_void_p(), c.c_void_p(), c.c_uint64()
cuda.cuInit(0)
cuda.cuModuleLoadData(c.byref(module), open(sys.argv[1], "rb").read())
cuda.cuModuleGetFunction(c.byref(kernel), module, b"noisy")
cuda.cuMemAlloc_v2(c.byref(segment), c.c_size_t(8192))
blocks = [dict(size=512, requested_size=n, state="active_allocated") for n in (100, 200, 300)]
sys.modules["torch"] = types.SimpleNamespace(cuda=types.SimpleNamespace(
    is_initialized=lambda: True, get_allocator_backend=lambda: "native",
    memory_snapshot=lambda: [dict(address=segment.value, total_size=8192, blocks=blocks)]))
tensor, config = c.c_uint64(segment.value + 512), (c.c_uint * 16)(4, 1, 1, 1, 1, 1)
cuda.cuLaunchKernelEx(config, kernel, (c.c_void_p * 1)(c.addressof(tensor)), None)
END
    expect_status 0 kerf-replay record --launch 1 -- python3 train.py "$kernels"
    expect_stderr 'of noisy, from .*train.py:12\.'
    expect_status 0 kerf-replay show launch.kerf
    expect_stdout '^buffer [01]: 200 bytes .* written'
    expect_no_match 8192.bytes "$CAPTURE/stdout"
}

test_keeps_what_nvrtc_compiled_with_its_options() {
    source=$KERF_SOURCE/tests/replay/mock/kernels.cu
    expect_status 5 kerf-replay record -- kerf-mock-program "$source" fault
    expect_status 0 kerf-replay show launch.kerf --code source -o fix.cu
    cmp fix.cu "$source"
    sed -i 's/^struct Job/#ifdef FROM_THE_PROGRAM\n#error as recorded\n#endif\n&/; s/job.tables.*;/1;/' fix.cu
    expect_status 2 kerf-replay run launch.kerf --with fix.cu
    expect_stderr 'fix.cu.* as recorded'
    sed -i '/^#/d' fix.cu
    expect_status 0 kerf-replay run launch.kerf --with fix.cu
}

run_tests
