// The values that the fields of a kernel spec take.
#pragma once

#define TYPE_FP16 1
#define TYPE_BF16 2
#define TYPE_E4M3 3

#define MAX_HEAD_DIM 512
// MLA: the values are the first 512 columns of the keys.
#define IS_LATENT(head_dim) ((head_dim) > MAX_HEAD_DIM)
// The widest sums for 16 rows that a warp's registers hold. Wider ones are divided in two.
#define MAX_SUM_COLUMNS 256

#define MASK_NONE 0
#define MASK_CAUSAL 1 // bounded on the right alone
#define MASK_LOCAL 2  // a window or chunks

#define SCHEDULER_SINGLE 0  // a block for each tile
#define SCHEDULER_STATIC 1  // persistent blocks, tiles dealt out in advance
#define SCHEDULER_DYNAMIC 2 // persistent blocks that steal through an atomic counter
#define SCHEDULER_CLC 3     // stealing by cluster launch control, sm_100 and later
#define SCHEDULER_LINE 4    // the sequences end to end, cut into equal parts

#define SPARSE_NONE 0
#define SPARSE_INDICES 1
#define SPARSE_HEAD_MASK 2  // one row of the mask for each KV head
#define SPARSE_QUERY_MASK 3 // one for each query head and block of queries

// The entries of a block mask.
#define BLOCK_HIDDEN 0
#define BLOCK_MIXED 1
#define BLOCK_VISIBLE 2 // the user's mask function need not be asked

// Kernel traits, numbered as in TensorRT-LLM's fmha_v2. 16 and 512 are reserved.
#define FLAG_ASYNC_Q 1
#define FLAG_ASYNC_K 2
#define FLAG_ASYNC_V 4
#define FLAG_SHARE_KV 8
#define FLAG_HEADS_NOT_INTERLEAVED 32
#define FLAG_LIMIT_QK_FRAGMENTS 128
#define FLAG_LIMIT_V_FRAGMENTS 256
#define FLAG_SOFTCAP 2048
#define FLAG_TILED_HEAD_DIM 4096
#define FLAG_MULTI_TOKEN 8192

// Shared memory that a forward kernel keeps after its tiles, for barriers and the description of its work.
#define CONTROL_BYTES 1024
