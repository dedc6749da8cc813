// Writes new keys and values into the cache, and rotates the keys and a copy of the queries on the way.
// It runs in front of any forward kernel. A thread takes APPEND_CHUNK elements of a row.
#include "kernels/device/ptx/basics.cuh"
#include "kernels/device/shared/append_params.h"
#include "kernels/device/shared/e4m3.h"
#include "kernels/device/shared/sequence.h"

template <int TYPE> struct Element {
    unsigned short bits;

    DEVICE float get() const {
        return unpack_pair<TYPE>(bits).x;
    }
    DEVICE void set(float value) {
        bits = pack_pair<TYPE>(value, 0);
    }
};

template <> struct Element<TYPE_E4M3> {
    unsigned char bits;

    DEVICE float get() const {
        return e4m3_decode(bits);
    }
    DEVICE void set(float value) {
        bits = e4m3_encode(value);
    }
};

template <int TYPE> struct alignas((UNALIGNED_TENSORS ? 1 : APPEND_CHUNK) * sizeof(Element<TYPE>)) Chunk {
    Element<TYPE> elements[APPEND_CHUNK];
};

using Input = Element<DTYPE>;

struct Place {
    int batch, token, head, element;
};

// This thread's place in a tensor [batch, tokens, heads, dim]. The batch may lie past the end.
DEVICE Place place_in(int tokens, int heads, int dim) {
    u32 chunks = dim / APPEND_CHUNK, index = blockIdx.x * APPEND_THREADS + threadIdx.x, row = index / chunks;
    return {int(row / heads / tokens), int(row / heads % tokens), int(row % heads),
            int(index % chunks * APPEND_CHUNK)};
}

// Copies a chunk of a row, rotating the row's first `rotary_dim` elements to `position`.
template <int TYPE>
DEVICE void copy_rotated(const append_params &a, char *to, const char *from, int first, int rotary_dim,
                         int position, float descale) {
    Chunk<DTYPE> given = *(const Chunk<DTYPE> *)(from + first * sizeof(Input));
    Chunk<TYPE> stored;
    long long angles = (long long)min(position, a.rotary_rows - 1) * (rotary_dim / 2);
    UNROLL
    for (int i = 0; i < APPEND_CHUNK; i++) {
        float value = given.elements[i].get();
        if (first + i < rotary_dim) {
            rotary_pair pair = rotary_pair_of(first + i, rotary_dim, a.interleaved);
            float cos = ((const Input *)a.cos)[angles + pair.angle].get();
            float sin = ((const Input *)a.sin)[angles + pair.angle].get();
            value = value * cos + pair.sign * ((const Input *)from)[pair.partner].get() * sin;
        }
        stored.elements[i].set(TYPE == DTYPE ? value : value / descale);
    }
    *(Chunk<TYPE> *)(to + first * sizeof(Element<TYPE>)) = stored;
}

// A sequence's rows of k_new and v_new.
DEVICE extent new_rows(const attention_params &p, const append_params &a, int batch) {
    return a.cu_seqlens ? packed_extent(a.cu_seqlens, batch, a.total, p.max_seq_k)
                        : extent{batch, 0, p.seq_new};
}

DEVICE int first_new_position(const attention_params &p, const append_params &a, int batch) {
    int count = new_rows(p, a, batch).length;
    extent keys = cache_extent(&p, batch, count);
    return a.rotary_seqlens ? int_clamp(a.rotary_seqlens[batch], 0, a.rotary_rows)
                            : keys.start + max(keys.length - count, 0);
}

DEVICE void rotate_queries(const attention_params &p, const append_params &a) {
    Place at = place_in(max(p.max_seq_q, 1), p.heads, p.head_dim);
    if (at.batch >= p.batch)
        return;
    extent queries = query_extent(&p, at.batch);
    int first = first_new_position(p, a, at.batch);
    NO_UNROLL
    for (int token = at.token; token < queries.length; token += p.max_seq_q) {
        int row = queries.start + token;
        copy_rotated<DTYPE>(a, tensor_row(&a.rotated_q, sizeof(Input), queries.slot, row, at.head),
                            tensor_row(&p.q, sizeof(Input), queries.slot, row, at.head), at.element,
                            a.rotary_rows ? a.rotary_dim : 0, first + (a.queries_advance ? token : 0), 1);
    }
}

DEVICE void append_rows(const attention_params &p, const append_params &a, bool is_key) {
    const tensor &fresh = is_key ? a.k_new : a.v_new;
    int tokens = a.cu_seqlens ? a.total : p.seq_new;
    if (!fresh.data || !tokens)
        return;
    Place at = place_in(tokens, p.kv_heads, is_key ? p.head_dim : p.head_dim_v);
    if (at.batch >= (a.cu_seqlens ? 1 : p.batch))
        return;
    int batch = a.cu_seqlens ? packed_sequence_of_row(a.cu_seqlens, p.batch, at.token) : at.batch;
    extent rows = new_rows(p, a, batch), keys = cache_extent(&p, batch, rows.length);
    int token = at.token - rows.start, key = keys.length - rows.length + token;
    // A sequence with a bad slot has length 0, and a full one must not lose its last keys.
    if (token < 0 || token >= rows.length || keys.length < rows.length ||
        (p.cache_seqlens && p.cache_seqlens[batch] > p.max_seq_k - rows.length))
        return;
    cache_row place = p.block_table ? paged_row(&p, keys, key) : cache_row{keys.slot, keys.start + key};
    if (place.page < 0)
        return;
    copy_rotated<KV_DTYPE>(
        a, tensor_row(is_key ? &p.k : &p.v, sizeof(Element<KV_DTYPE>), place.page, place.row, at.head),
        tensor_row(&fresh, sizeof(Input), rows.slot, at.token, at.head), at.element,
        is_key ? a.rotary_dim : 0, first_new_position(p, a, batch) + token,
        head_value(is_key ? &p.k_descale : &p.v_descale, batch, at.head, 1));
}

// With these, the kernel that attends need not know that sequences grew by different numbers of keys.
DEVICE void write_grown_lengths(const attention_params &p, const append_params &a) {
    int batch = blockIdx.x * APPEND_THREADS + threadIdx.x;
    if (batch >= p.batch)
        return;
    extent keys = cache_extent(&p, batch, new_rows(p, a, batch).length);
    a.grown_seqlens[batch] = keys.start + keys.length;
}

extern "C" __global__ void __launch_bounds__(APPEND_THREADS)
    KERNEL_NAME(const __grid_constant__ attention_params p, const __grid_constant__ append_params a) {
    let_next_kernel_start();
    if (a.cu_seqlens && blockIdx.y == APPEND_KEYS)
        write_grown_lengths(p, a);
    if (blockIdx.y == APPEND_QUERIES)
        rotate_queries(p, a);
    else
        append_rows(p, a, blockIdx.y == APPEND_KEYS);
}
