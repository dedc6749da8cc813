// A case's tensors in host memory. Every byte that the kernels may not read, or must write, is POISON.
#pragma once

#include "common/base/rng.h"
#include "common/base/vec.h"
#include "kernels/cli/suite/shape.h"
#include "kernels/reference/reference.h"

// Bytes of this are NaN in every floating-point type, and -1 as an integer.
enum { POISON = 0xff };

struct buffer {
    const char *name;
    size_t bytes;  // on the device
    size_t stored; // how many of them are in `host`
    size_t period; // of the device's contents in bytes, if not all are stored; 0: they are POISON
    unsigned char *host;
    bool is_output;
};

enum { MAX_BUFFERS = 32 };

struct workload {
    const struct attn_case *words;
    struct shape shape;
    kerf_attn_args args; // pointing into the buffers
    kerf_extra_value extras[KERF_MAX_EXTRAS];
    struct ref_input input; // the same for the reference
    struct buffer buffers[MAX_BUFFERS];
    size_t buffer_count;
    bool huge;    // the big tensors repeat a pattern, and have no POISON between their rows
    bool sampled; // only some rows are compared
    // The kernel's gradients start from an out of its own, which may be this far from the reference's.
    double own_out_error;
    bool without_key_gradients; // dk and dv are not compared
    struct rng rng;
};

// Whether comparing every row would take too long.
bool shape_needs_sampling(const struct shape *shape, const struct attn_case *c);

// The case must outlive the workload. `sample` asks for sampled rows however small it is.
bool workload_init(struct workload *work, const struct attn_case *c, bool sample, struct error *error);
void workload_release(struct workload *work);

// Adds a buffer of POISON, of which the host keeps the first `stored` bytes.
struct buffer *workload_add_buffer(struct workload *work, const char *name, size_t bytes, size_t stored);
float *workload_add_floats(struct workload *work, const char *name, size_t count, bool is_output);
// The index of the buffer that a pointer of `args` leads into.
size_t workload_buffer_index(const struct workload *work, const void *pointer);

typedef VEC(struct ref_row) row_vec;

// Every query, or every key, by sequence, head and row.
row_vec workload_all_rows(const struct workload *work, bool keys);
