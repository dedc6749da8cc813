#include "kernels/cli/suite/cost.h"

#include <math.h>

#include "kernels/reference/element.h"
#include "kernels/reference/reference.h"

// The first and last key of a query's range, as doubles for the sums that follow.
static void visible_range(const struct attn_case *c, int64_t position, int32_t keys, double range[2]) {
    range[0] = c->left < 0 ? 0 : fmax(0, (double)(position - c->left));
    range[1] = c->right < 0 ? keys - 1 : fmin(keys - 1, (double)(position + c->right));
    if (c->mask == SEES_WINDOW)
        range[0] = fmax(range[0], (double)(position - c->reach));
    if (c->causal || c->mask == SEES_CAUSAL || c->mask == SEES_WINDOW)
        range[1] = fmin(range[1], (double)position);
    if (c->chunk) {
        double start = floor((double)position / c->chunk) * c->chunk;
        range[0] = fmax(range[0], start);
        range[1] = fmin(range[1], start + c->chunk - 1);
    }
}

struct cost shape_cost(const struct shape *shape, const struct attn_case *c) {
    const kerf_attn_problem *problem = &shape->problem;
    double pairs = 0, keys_read = 0;
    for (int32_t b = 0; b < shape->batch; b++) {
        int32_t queries = shape->lens_q[b], keys = shape->lens_k[b];
        int32_t blocks = (keys + c->block_k - 1) / c->block_k;
        double share = c->sparse && blocks ? (double)kept_blocks(c, blocks) / blocks : 1;
        double range[2] = {0, -1}, first_key = keys;
        for (int32_t row = 0; row < queries; row++) {
            visible_range(c, (int64_t)row + keys - queries, keys, range);
            pairs += share * fmax(0, range[1] - range[0] + 1);
            first_key = fmin(first_key, range[0]);
        }
        keys_read += (c->block_q ? 1 : share) * fmax(0, range[1] - first_key + 1);
    }
    double dim = problem->head_dim, dim_v = problem->head_dim_v;
    double key_width = problem->head_dim == REF_MAX_DIM ? dim : dim + dim_v;
    double query_bytes =
        dim * (double)element_size(problem->dtype) + dim_v * (double)element_size(problem->out_dtype);
    struct cost cost = {
        .flops = 2 * pairs * problem->heads * (dim + dim_v),
        .bytes = keys_read * problem->kv_heads * key_width * (double)element_size(problem->kv_dtype) +
                 query_bytes * shape->total_q * problem->heads,
    };
    return c->backward ? (struct cost){BACKWARD_FLOPS_FACTOR * cost.flops, 2 * cost.bytes} : cost;
}
