// A program written against the first release's headers. It runs on the emulator, whose device memory is the
// host's. Each struct ends where its memory does, so a library that reads the fields added since then faults.
#include <kerf/assert_close.h>
#include <kerf/attention.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SEQ = 5, DIM = 16, COUNT = SEQ * DIM };

static const DLDataType half = {kDLFloat, 16, 1};

static void *at_end_of_memory(const void *value, size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory + page, page, PROT_NONE);
    return memcpy(memory + page - size, value, size);
}

static void require(kerf_status status) {
    if (status != KERF_OK) {
        printf("%s: %s\n", kerf_status_name(status), kerf_last_error());
        exit(1);
    }
}

static kerf_tensor rows_of(uint16_t *data) {
    return (kerf_tensor){data, COUNT, DIM, DIM};
}

static void run(const kerf_attn_problem *problem, const kerf_attn_args *args) {
    problem = at_end_of_memory(problem, sizeof *problem);
    args = at_end_of_memory(args, sizeof *args);
    kerf_attn_plan *plan;
    size_t bytes;
    require(kerf_attn_stride_features(problem, args) ? KERF_UNSUPPORTED : KERF_OK);
    require(kerf_attn_plan_create(problem, &plan));
    require(kerf_attn_workspace_size(plan, &bytes));
    void *workspace = malloc(bytes);
    require(kerf_attn_check_indices(plan, args, NULL));
    require(kerf_attn_run(plan, args, workspace, bytes, NULL));
    kerf_attn_plan_destroy(plan);
    free(workspace);
}

static void compare(const char *name, uint16_t *actual, double *expected) {
    int64_t shape[] = {SEQ, DIM};
    DLTensor a = {actual, {kDLCPU, 0}, 2, half, shape, NULL, 0};
    DLTensor b = {expected, {kDLCPU, 0}, 2, {kDLFloat, 64, 1}, shape, NULL, 0};
    kerf_close_options options = KERF_CLOSE_DEFAULTS;
    options.atol = 0.01;
    kerf_close_report *report;
    kerf_assert_close(&a, &b, at_end_of_memory(&options, sizeof options), &report);
    printf("%s: verdict %d, %d of %d, worst in row %d\n", name, report->verdict, (int)report->mismatches,
           (int)report->elements, report->mismatches ? (int)report->max_absolute.index[0] : -1);
    kerf_close_report_free(report);
}

// With queries of 0, a causal row is the mean of the values up to it.
int main(void) {
    static _Alignas(16) uint16_t zeros[COUNT], v[COUNT], out[COUNT], dq[COUNT], dk[COUNT], dv[COUNT];
    static _Alignas(16) float lse[SEQ];
    static double values[COUNT], means[COUNT], gradients[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = sin(i);
    for (int i = 0; i < COUNT; i++) {
        for (int row = i / DIM; row < SEQ; row++) {
            means[row * DIM + i % DIM] += values[i] / (row + 1);
            gradients[i] += values[row * DIM + i % DIM] / (row + 1);
        }
    }
    kerf_from_double(half, values, v, COUNT);

    kerf_attn_problem problem = KERF_ATTN_PROBLEM_INIT;
    problem.dtype = KERF_FP16;
    problem.features = KERF_ATTN_CAUSAL;
    problem.max_batch = problem.heads = 1;
    problem.max_seq_q = problem.max_seq_k = SEQ;
    problem.head_dim = DIM;
    kerf_attn_args args = KERF_ATTN_ARGS_INIT;
    args.batch = 1;
    args.seq_q = args.seq_k = SEQ;
    args.q = args.k = rows_of(zeros);
    args.v = rows_of(v);
    args.out = rows_of(out);
    args.lse = lse;
    run(&problem, &args);
    compare("out", out, means);

    problem.features |= KERF_ATTN_BACKWARD;
    args.dout = rows_of(v);
    args.dq = rows_of(dq);
    args.dk = rows_of(dk);
    args.dv = rows_of(dv);
    run(&problem, &args);
    compare("dv", dv, gradients);

    out[3L * DIM] = 0x5000;
    compare("spoilt", out, means);
    return 0;
}
