# kerf-attn check --library, on the CPU: with the emulator's library, and with one that has only plan and run.
. "$KERF_SOURCE/tests/support/lib.sh"

need gcc
emulator=(--library "$KERF_BIN/../tests/emulator/libkerf_attention.so" --device cpu)

test_a_right_library_passes_and_a_wrong_one_is_explained() {
    expect_status 0 kerf-attn check "$KERF_SOURCE/tests/kernels/planted/small.cases" "${emulator[@]}" --case dim=520
    expect_stdout '^30 passed, 0 failed, 1 skipped'
    KERF_EMULATED_BUG=stray_write expect_status 1 kerf-attn check "${emulator[@]}" --case 'dim=8 lens=9,90 causal sinks'
    expect_stdout '^Finding: it writes outside its results only when the mask is causal and seq_k is more than 40$'
    expect_stdout 'smallest case: batch=1 heads=1 dim=8 seq_q=1 seq_k=41 causal$'
    expect_match 'subprocess.run' kerf-failures/test_*.py
}

test_two_causes_get_two_findings_and_crashes_stop_nothing() {
    cat >mine.c <<'END'
#include <kerf/attention.h>
#include <signal.h>
// With one key, out is v.
kerf_status kerf_attn_plan_create(const kerf_attn_problem *problem, kerf_attn_plan **plan) {
    static kerf_attn_problem kept;
    kept = *problem;
    *plan = (kerf_attn_plan *)&kept;
    return problem->max_seq_k == 1 && !problem->features ? KERF_OK : KERF_UNSUPPORTED;
}
kerf_status kerf_attn_run(const kerf_attn_plan *plan, const kerf_attn_args *a, void *w, size_t n, struct CUstream_st *s) {
    const kerf_attn_problem *p = (const kerf_attn_problem *)plan;
    if (p->dtype == KERF_FP16)
        raise(SIGKILL);
    for (int b = 0; b < a->batch && b < 2; b++)
        for (int i = 0; i < a->seq_q; i++)
            for (int h = 0; h < p->heads; h++)
                for (int d = 0; d < p->head_dim && d < 64; d++)
                    ((short *)a->out.data)[b * a->out.batch_stride + i * a->out.row_stride + h * a->out.head_stride + d] =
                        ((short *)a->v.data)[b * a->v.batch_stride + h * p->kv_heads / p->heads * a->v.head_stride + d];
    return KERF_OK;
}
END
    gcc -shared -fPIC -I"$KERF_SOURCE/kernels/include" mine.c -o mine.so
    local options=(--library mine.so --device cpu --lse none --with 'seq_k=1 dim=16')
    expect_status 1 kerf-attn check "${options[@]}" --no-save --case 'seq_q={1|5|9} {batch=1|batch=4|dim=96|dtype=fp16|causal}'
    expect_stdout '^3 passed, 9 failed, 3 skipped in'
    expect_stdout '^Finding: out is wrong when batch is more than 2$'
    expect_stdout '^Finding: out is wrong when dim is more than 64$'
    expect_stdout '^Finding: it crashes only when dtype is fp16$'
    expect_status 0 kerf-attn bench "${options[@]}" --case seq_q=9
    expect_stdout ' ok '
}

test_a_file_that_is_no_such_library_is_refused() {
    expect_status 2 kerf-attn check --library "$KERF_BIN/../lib/libkerf_assert_close.so"
    expect_stderr 'does not export kerf_attn_plan_create'
    expect_status 2 kerf-attn check --library nowhere.so
    expect_stderr 'cannot load nowhere.so'
}

run_tests
