// kerf_attn_merge(): the host side of device/decode/merge_parts.cu.
#include "kernels/device/shared/merge_params.h"
#include "kernels/host/decode/decode.h"
#include "kernels/host/params.h"
#include "kernels/host/problem.h"
#include "kernels/host/status.h"

// Where the struct ended in its first release; every later one is longer.
#define FIRST_MERGE_ARGS_SIZE (offsetof(kerf_attn_merge_args, lse) + sizeof(float *))

enum { VECTOR_ELEMENTS = 4, VECTOR_BYTES = 8 };

const struct kernel_family merge_family = {.source = "decode/merge_parts.cu"};

static double row_count(const kerf_attn_merge_args *a) {
    return (double)a->batch * a->seq_q * a->heads;
}

static bool check_tensor(const kerf_attn_merge_args *a, const kerf_tensor *t, struct error *error) {
    int64_t strides = (a->batch > 1 ? t->batch_stride : 0) | (a->seq_q > 1 ? t->row_stride : 0) |
                      (a->heads > 1 ? t->head_stride : 0);
    if (!t->data)
        return error_set(error, "data is NULL");
    return ((uintptr_t)t->data % VECTOR_BYTES == 0 && strides % VECTOR_ELEMENTS == 0) ||
           error_set(error, "an address or stride is not a multiple of %d bytes", VECTOR_BYTES);
}

static bool check_sizes(const kerf_attn_merge_args *a, struct error *error) {
    if (a->dtype != KERF_FP16 && a->dtype != KERF_BF16)
        return error_set(error, "dtype must be fp16 or bf16");
    if (a->device < -1)
        return error_set(error, "device is %d, but must be -1 or a GPU's ordinal", a->device);
    if (a->batch < 0 || a->seq_q < 0 || a->heads < 0 || row_count(a) > INT32_MAX)
        return error_set(error,
                         "batch, seq_q and heads must not be negative, and their product must fit an int");
    return true;
}

static bool check_parts(const kerf_attn_merge_args *a, struct error *error) {
    if (a->head_dim_v < 1 || a->head_dim_v % VECTOR_ELEMENTS)
        return error_set(error, "head_dim_v is %d, but must be a positive multiple of %d", a->head_dim_v,
                         VECTOR_ELEMENTS);
    if (a->parts < 1 || a->parts > MERGE_MAX_PARTS)
        return error_set(error, "parts is %d, but must be from 1 to %d", a->parts, MERGE_MAX_PARTS);
    if (!a->part_out || !a->part_lse)
        return error_set(error, "%s is NULL", a->part_out ? "part_lse" : "part_out");
    for (int i = 0; i < a->parts; i++) {
        if (!check_tensor(a, &a->part_out[i], error))
            return error_prefix(error, "part_out[%d]", i);
        if (!a->part_lse[i] || (uintptr_t)a->part_lse[i] % sizeof(float))
            return error_set(error, "part_lse[%d] is NULL or not aligned to its type", i);
    }
    if ((uintptr_t)a->lse % sizeof(float))
        return error_set(error, "lse is not aligned to its type");
    return check_tensor(a, &a->out, error) || error_prefix(error, "out");
}

static kerf_status launch(const kerf_attn_merge_args *a, const struct gpu *gpu, cu_stream stream,
                          struct error *error) {
    struct kernel_spec spec = {.kernel = KERNEL_MERGE, .arch = gpu->arch, .dtype = (int)a->dtype};
    const struct module *module;
    kerf_status status = module_get(&spec, gpu, &module, error);
    if (status != KERF_OK || row_count(a) == 0)
        return status;

    struct merge_params params = {
        .out = tensor_of(a->out),
        .lse = a->lse,
        .parts = a->parts,
        .batch = a->batch,
        .seq_q = a->seq_q,
        .heads = a->heads,
        .head_dim_v = a->head_dim_v,
    };
    for (int i = 0; i < a->parts; i++) {
        params.part_out[i] = tensor_of(a->part_out[i]);
        params.part_lse[i] = a->part_lse[i];
    }
    struct launch kernel = {
        .kernel = module->main,
        .grid = {(unsigned)ceil_div((int)row_count(a), MERGE_PARTS_THREADS / 32)},
        .threads = MERGE_PARTS_THREADS,
        .stream = stream,
    };
    return module_launch(&kernel, (const void *[]){&params}, error) ? KERF_OK : KERF_CUDA_ERROR;
}

static kerf_status merge(const kerf_attn_merge_args *given, cu_stream stream, struct error *error) {
    kerf_attn_merge_args args;
    if (!sized_struct_copy(&args, sizeof args, FIRST_MERGE_ARGS_SIZE, given, "args", error) ||
        !check_sizes(&args, error) || (row_count(&args) > 0 && !check_parts(&args, error)))
        return KERF_INVALID_ARGUMENT;
    struct gpu gpu;
    bool pushed;
    if (!gpu_open(args.device, &gpu, error))
        return KERF_UNAVAILABLE;
    if (!gpu_is_supported(&gpu, error))
        return KERF_UNSUPPORTED;
    if (!gpu_enter(&gpu, &pushed, error))
        return KERF_CUDA_ERROR;
    kerf_status status = launch(&args, &gpu, stream, error);
    gpu_leave(pushed);
    return status;
}

kerf_status kerf_attn_merge(const kerf_attn_merge_args *args, struct CUstream_st *stream) {
    struct error error;
    return status_report(merge(args, stream, &error), &error);
}
