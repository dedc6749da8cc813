// Kerf's attention kernels: out = softmax(scale * q k^T) v, and its gradients.
//
//     kerf_attn_problem problem = KERF_ATTN_PROBLEM_INIT;    describe the features and the largest sizes
//     kerf_attn_plan_create(&problem, &plan);                the only step that may compile
//     kerf_attn_workspace_size(plan, &bytes);
//     kerf_attn_run(plan, &args, workspace, bytes, stream);  never compiles, allocates or synchronises
//
// Every function is thread-safe, and many threads may run one plan at once, each with its own workspace.
// Structs start with their size so that they can grow: start from the _INIT macros.
#ifndef KERF_ATTENTION_H
#define KERF_ATTENTION_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KERF_ATTN_API __attribute__((visibility("default")))

struct CUstream_st; // a CUstream or cudaStream_t points to one

typedef enum kerf_status {
    KERF_OK = 0,
    KERF_INVALID_ARGUMENT = 1, // the arguments contradict each other or the plan
    KERF_UNSUPPORTED = 2,      // they make sense, but no kernel covers them
    KERF_UNAVAILABLE = 3,      // the driver, a GPU or NVRTC is missing
    KERF_COMPILE_FAILED = 4,
    KERF_CUDA_ERROR = 5,
} kerf_status;

// Why this thread's last failed call failed. Valid until its next failure.
KERF_ATTN_API const char *kerf_last_error(void);
KERF_ATTN_API const char *kerf_status_name(kerf_status status);

// 0 silent, 1 host decisions, 2 a line from each block, 3 scheduler traces. FA_LOG_LEVEL sets the first
// value. Device prints are compiled into the plans that are created afterwards.
KERF_ATTN_API kerf_status kerf_set_log_level(int level);
KERF_ATTN_API int kerf_get_log_level(void);

typedef enum kerf_dtype {
    KERF_DTYPE_DEFAULT = 0,
    KERF_FP16 = 1,
    KERF_BF16 = 2,
    KERF_FP8_E4M3 = 3,
} kerf_dtype;

// Each feature names the fields of kerf_attn_args that it reads.
enum kerf_attn_feature {
    KERF_ATTN_CAUSAL = 1 << 0,        // aligned bottom-right
    KERF_ATTN_VARLEN_Q = 1 << 1,      // cu_seqlens_q, total_q
    KERF_ATTN_VARLEN_K = 1 << 2,      // cu_seqlens_k, total_k
    KERF_ATTN_ALIBI = 1 << 3,         // alibi_slopes
    KERF_ATTN_SINKS = 1 << 4,         // sinks
    KERF_ATTN_CACHE = 1 << 5,         // the cache_ arrays; block_table if page_size is set
    KERF_ATTN_APPEND = 1 << 6,        // k_new, v_new, seq_new; rotary_cos and rotary_sin if rotary_dim is set
    KERF_ATTN_BLOCK_INDICES = 1 << 7, // block_indices, max_selected
    KERF_ATTN_BLOCK_MASK = 1 << 8,    // block_mask
    KERF_ATTN_BACKWARD = 1 << 9,      // reads dout, out and lse; writes dq, dk, dv and dsinks
    KERF_ATTN_DETERMINISTIC = 1 << 10,      // gradients are bit-identical from run to run
    KERF_ATTN_ROTARY_INTERLEAVED = 1 << 11, // pairs are (2i, 2i + 1), not (i, i + rotary_dim / 2)
    KERF_ATTN_ANY_STRIDES = 1 << 12,        // see kerf_attn_stride_features()
};

typedef enum kerf_qkv_layout {
    KERF_QKV_SEPARATE = 0,
    // In the packed layouts args.q is the whole tensor; its head stride, args.k and args.v are ignored.
    KERF_QKV_PACKED = 1,             // a row is all query heads, all key heads, all value heads
    KERF_QKV_PACKED_INTERLEAVED = 2, // a row is [heads, 3, dim]
} kerf_qkv_layout;

typedef struct kerf_attn_problem {
    size_t size;
    uint64_t features;    // kerf_attn_feature bits
    kerf_dtype dtype;     // of q
    kerf_dtype kv_dtype;  // default: dtype. FP8 under a 16-bit q is an FP8 cache.
    kerf_dtype out_dtype; // default: dtype, or bf16 for FP8
    kerf_qkv_layout qkv_layout;
    int32_t max_batch, max_seq_q, max_seq_k;
    int32_t max_total_q, max_total_k; // bound the workspace for packed lengths; default: batch * seq
    int32_t heads;
    int32_t kv_heads;   // default: heads. Query head h reads KV head h / (heads / kv_heads).
    int32_t head_dim;   // a multiple of 8 up to 256, or 576 with head_dim_v 512 for MLA decode
    int32_t head_dim_v; // default: head_dim
    // Query i sits at position p = i + seq_k - seq_q, and sees keys p - left to p + right. -1 is open.
    int32_t window_left, window_right;
    int32_t chunk;     // if set, a query sees only the keys j with j / chunk == p / chunk
    int32_t page_size; // if set, k and v are [pages, page_size, kv_heads, dim]
    // Keys in a block of block_indices or block_mask, and queries in a block of block_mask.
    // With sparse_block_q == 0, all queries of a sequence and KV head share one selection.
    int32_t sparse_block_k, sparse_block_q;
    int32_t rotary_dim;
    int32_t device;     // the GPU's ordinal, or -1 for the one that is current on this thread
    float scale;        // default: 1 / sqrt(head_dim)
    float softcap;      // if set, a score becomes softcap * tanh(score / softcap)
    float dropout;      // the probability of dropping a weight
    const char *tuning; // NULL, or choices to force, as in "kernel=portable,tile_k=64"; see docs/attention.md
} kerf_attn_problem;

#define KERF_ATTN_PROBLEM_INIT                                                                               \
    { .size = sizeof(kerf_attn_problem), .window_left = -1, .window_right = -1, .device = -1 }

// [batch, rows, heads, dim] in device memory, with dim contiguous and strides counted in elements.
// Packed lengths ignore batch_stride; in a paged cache it leads from one page to the next.
typedef struct kerf_tensor {
    void *data;
    int64_t batch_stride, row_stride, head_stride;
} kerf_tensor;

// float32 [batch, heads] in device memory. A stride of 0 repeats the values.
typedef struct kerf_head_values {
    const float *data;
    int64_t batch_stride, head_stride;
} kerf_head_values;

// Every pointer is to device memory, and arrays without strides are contiguous.
typedef struct kerf_attn_args {
    size_t size;
    int32_t batch;
    int32_t seq_q, seq_k;     // the lengths; where those are on the device, a bound on them
    int32_t total_q, total_k; // rows of the packed tensors
    int32_t cache_slots;      // the first dimension of a cache, sequences or pages; default: batch
    kerf_tensor q, k, v, out;
    // Natural log; [batch, heads, seq_q], or [heads, total_q] when packed. Optional in a forward run.
    // A row that sees no key has out = 0 and lse = -inf (with a sink, lse = the sink).
    float *lse;

    const int32_t *cu_seqlens_q, *cu_seqlens_k; // [batch + 1]
    kerf_head_values alibi_slopes;              // by query head; adds -slope * |p - j| after the softcap
    const float *sinks;                         // [heads]: one more logit in each denominator
    kerf_head_values q_descale, k_descale, v_descale; // by KV head, for FP8 tensors; NULL means 1

    const int32_t *cache_seqlens;     // [batch], before appending; NULL means seq_k - seq_new
    const int32_t *cache_batch_index; // [batch]: the slot of each sequence; optional, not with pages
    const int32_t *block_table;       // [batch, ceil(seq_k / page_size)]
    int64_t block_table_stride;       // default: contiguous

    kerf_tensor k_new, v_new;            // [batch, seq_new, kv_heads, dim] of dtype, written into k and v
    const void *rotary_cos, *rotary_sin; // [rotary_rows, rotary_dim / 2] of dtype; they rotate q and k_new
    int32_t seq_new, rotary_rows;

    const int32_t *block_indices; // [batch, kv_heads, max_selected] in any order; negatives are skipped
    // [batch, kv_heads, ceil(seq_k / sparse_block_k)], or with sparse_block_q
    // [batch, heads, ceil(seq_q / sparse_block_q), ceil(seq_k / sparse_block_k)]; 0 hides a block
    const uint8_t *block_mask;
    int64_t max_selected;

    uint64_t dropout_seed, dropout_offset;
    const uint64_t *dropout_state; // optional {seed, offset} on the device, added to the two above

    kerf_tensor dout, dq, dk, dv; // dq, dk and dv are separate views under every qkv_layout
    float *dsinks;                // [heads]; optional

    // [batch]: rows of padding before each sequence's keys, which cache_seqlens counts; optional, not with
    // pages
    const int32_t *cache_leftpad;
} kerf_attn_args;

#define KERF_ATTN_ARGS_INIT                                                                                  \
    { .size = sizeof(kerf_attn_args) }

typedef struct kerf_attn_plan kerf_attn_plan;

KERF_ATTN_API kerf_status kerf_attn_plan_create(const kerf_attn_problem *problem, kerf_attn_plan **plan);
// Work that was already launched or captured in a graph stays valid.
KERF_ATTN_API void kerf_attn_plan_destroy(kerf_attn_plan *plan);
// The name of the plan's main kernel, as a profiler shows it. Valid as long as the plan.
KERF_ATTN_API const char *kerf_attn_plan_kernel_name(const kerf_attn_plan *plan);

// The workspace is 16-byte aligned device memory whose contents never matter. The size may be 0.
KERF_ATTN_API kerf_status kerf_attn_workspace_size(const kerf_attn_plan *plan, size_t *bytes);
KERF_ATTN_API kerf_status kerf_attn_run(const kerf_attn_plan *plan, const kerf_attn_args *args,
                                        void *workspace, size_t workspace_bytes, struct CUstream_st *stream);

// The fast kernels need addresses and strides that are multiples of 16 bytes, and no negative stride.
// Returns KERF_ATTN_ANY_STRIDES if these tensors break that rule, else 0: add it to the problem's features.
KERF_ATTN_API uint64_t kerf_attn_stride_features(const kerf_attn_problem *problem,
                                                 const kerf_attn_args *args);

// The kernels never follow a bad length, slot, page number or block index outside a tensor, but neither do
// they report one. This waits for `stream`, reads those arrays back, and fails with KERF_INVALID_ARGUMENT and
// a message that names the first bad entry. With KERF_CHECK_INDICES=1, every run that is not being captured
// starts with it.
KERF_ATTN_API kerf_status kerf_attn_check_indices(const kerf_attn_plan *plan, const kerf_attn_args *args,
                                                  struct CUstream_st *stream);

// Results for the same queries over disjoint sets of keys. For packed queries, batch is 1 and seq_q is
// total_q.
typedef struct kerf_attn_merge_args {
    size_t size;
    kerf_dtype dtype; // of every tensor: fp16 or bf16
    int32_t device;   // as in kerf_attn_problem
    int32_t batch, seq_q, heads, head_dim_v;
    int32_t parts;                // from 1 to 16
    const kerf_tensor *part_out;  // [parts] in host memory; addresses and strides are multiples of 8 bytes
    const float *const *part_lse; // [parts] in host memory, each to [batch, heads, seq_q] on the device
    kerf_tensor out;              // may be one of the parts
    float *lse;                   // optional; may be one of the parts
} kerf_attn_merge_args;

#define KERF_ATTN_MERGE_ARGS_INIT                                                                            \
    { .size = sizeof(kerf_attn_merge_args), .device = -1 }

// Gives the result over all the keys. Where a part's lse is -inf, its out is ignored. Give sinks to one part
// only. The first call for a dtype and GPU may compile; a call with batch = 0 does only that.
KERF_ATTN_API kerf_status kerf_attn_merge(const kerf_attn_merge_args *args, struct CUstream_st *stream);

#ifdef __cplusplus
}
#endif

#endif
