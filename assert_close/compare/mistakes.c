#include "assert_close/compare/mistakes.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "assert_close/compare/sample.h"
#include "assert_close/minifloat.h"
#include "common/base/alloc.h"
#include "common/base/rng.h"

enum {
    ELEMENTS_PER_MISMATCH = 50, // a mistake of the whole tensor spoils more than this
    MAX_PERMUTED_AXES = 6,
    EVERY_SHIFT_UP_TO = 2048, // and then powers of two
    EVERY_COSTLY_SHIFT_UP_TO = 64,
    MAX_SHUFFLED_EXTENT = 64,
    SHOWN_INDICES = 8,
};

struct inquiry {
    struct sample sample;
    struct mistake best;
    int best_score;
};

// Of equally good guesses, the first wins.
static bool is_best(struct inquiry *inquiry, struct guess guess) {
    if (inquiry->best_score == inquiry->sample.count)
        return false;
    int score = sample_score(&inquiry->sample, &guess);
    if (score <= inquiry->best_score)
        return false;
    inquiry->best_score = score;
    return true;
}

static void conclude(struct inquiry *inquiry, const char *kind, char *text) {
    free(inquiry->best.text);
    inquiry->best = (struct mistake){kind, text};
}

static double ratio(const struct probe *probe) {
    return probe->actual / probe->expected;
}

static double difference(const struct probe *probe) {
    return probe->actual - probe->expected;
}

// Enough to tell the factor from 1.
static int digits_of(double factor) {
    return 4 + (int)fmin(12, fmax(0, -log10(fabs(factor - 1)) - 1));
}

static void try_factor_or_offset(struct inquiry *inquiry) {
    double factor = sample_median(&inquiry->sample, ratio),
           offset = sample_median(&inquiry->sample, difference);
    if (factor != 0 && is_best(inquiry, (struct guess){.factor = factor}))
        conclude(inquiry, "factor",
                 xformat("actual is expected times a factor of %.*g", digits_of(factor), factor));
    if (is_best(inquiry, (struct guess){.factor = 1, .offset = offset}))
        conclude(inquiry, "offset", xformat("actual is expected plus an offset of %.4g", offset));
}

// By least squares.
static void try_factor_and_offset(struct inquiry *inquiry) {
    double count = 0, mean_actual = 0, mean_expected = 0, covariance = 0, variance = 0;
    for (int i = 0; i < inquiry->sample.count; i++) {
        const struct probe *probe = &inquiry->sample.probes[i];
        if (!isfinite(difference(probe)))
            continue;
        double step = probe->expected - mean_expected;
        mean_actual += (probe->actual - mean_actual) / ++count;
        mean_expected += step / count;
        covariance += step * (probe->actual - mean_actual);
        variance += step * (probe->expected - mean_expected);
    }
    double factor = covariance / variance, offset = mean_actual - factor * mean_expected;
    bool actual_varies = fabs(factor) * sqrt(variance / count) > 4 * inquiry->sample.noise;
    if (actual_varies && is_best(inquiry, (struct guess){.factor = factor, .offset = offset}))
        conclude(inquiry, "factor_and_offset",
                 xformat("actual is expected times a factor of %.*g, plus an offset of %.4g",
                         digits_of(factor), factor, offset));
}

// One tensor is the other with its axes in a new order, and then perhaps given another shape.
struct permutation {
    struct walk walk; // of the other, along the new order
    bool of_actual;   // whether the other is `actual`
};

static int64_t position_along(const struct walk *walk, const int64_t *index) {
    int64_t position = 0;
    for (int i = 0; i < walk->depth; i++)
        position = position * walk->shape.extents[walk->axes[i]] + index[walk->axes[i]];
    return position;
}

static int64_t permuted_source(const void *context, int64_t position) {
    const struct permutation *permutation = context;
    struct walk plain = walk_in_index_order(&permutation->walk.shape);
    int64_t index[MAX_DIMS];
    walk_index(permutation->of_actual ? &plain : &permutation->walk, position, index);
    return position_along(permutation->of_actual ? &permutation->walk : &plain, index);
}

static char *describe_permutation(const struct permutation *permutation, const struct shape *result) {
    const struct shape *shape = &permutation->walk.shape;
    struct shape permuted = *shape;
    int64_t order[MAX_DIMS];
    int moved[MAX_DIMS] = {0}, count = 0;
    for (int axis = 0, i = 0; axis < shape->ndim; axis++) {
        order[axis] = shape->extents[axis] > 1 ? permutation->walk.axes[i++] : axis;
        permuted.extents[axis] = shape->extents[order[axis]];
        if (order[axis] != axis)
            moved[count++] = axis;
    }
    struct strbuf text = {0};
    strbuf_add_str(&text, permutation->of_actual ? "expected is actual" : "actual is expected");
    if (count == 2) {
        strbuf_addf(&text, " with axes %d and %d transposed", moved[0], moved[1]);
    } else {
        strbuf_add_str(&text, " with its axes permuted to ");
        format_indices(&text, order, shape->ndim);
    }
    if (!shape_equal_squeezed(&permuted, result)) {
        strbuf_add_str(&text, ", then reshaped from ");
        format_indices(&text, permuted.extents, permuted.ndim);
    }
    return strbuf_detach(&text);
}

// Tries every order of the axes from `settled` on.
static void try_orders(struct inquiry *inquiry, struct permutation permutation, int settled) {
    int *axes = permutation.walk.axes;
    const struct tensor *result = permutation.of_actual ? inquiry->sample.expected : inquiry->sample.actual;
    if (settled == permutation.walk.depth &&
        is_best(inquiry, (struct guess){.source = permuted_source, .context = &permutation}))
        conclude(inquiry, "permutation", describe_permutation(&permutation, &result->shape));
    for (int i = settled; i < permutation.walk.depth; i++) {
        int axis = axes[i];
        axes[i] = axes[settled];
        axes[settled] = axis;
        try_orders(inquiry, permutation, settled + 1);
    }
}

static void try_permutations(struct inquiry *inquiry) {
    struct permutation both[] = {{walk_in_index_order(&inquiry->sample.expected->shape), false},
                                 {walk_in_index_order(&inquiry->sample.actual->shape), true}};
    for (size_t i = 0; i < COUNT_OF(both); i++)
        if (both[i].walk.depth <= MAX_PERMUTED_AXES)
            try_orders(inquiry, both[i], 0);
}

// A new order of the indices along one axis.
struct reordering {
    int axis;
    int64_t extent, stride;
    int64_t (*source)(const struct reordering *along, int64_t index);
    int64_t shift;
    int64_t table[MAX_SHUFFLED_EXTENT];
};

static int64_t index_along(const struct reordering *along, int64_t position) {
    return position / along->stride % along->extent;
}

static int64_t reordered_source(const void *context, int64_t position) {
    const struct reordering *along = context;
    int64_t index = index_along(along, position), source = along->source(along, index);
    return source < 0 || source >= along->extent ? -1 : position + (source - index) * along->stride;
}

static bool is_best_order(struct inquiry *inquiry, const struct reordering *along) {
    return is_best(inquiry, (struct guess){.source = reordered_source, .context = along});
}

static int64_t swapped_halves(const struct reordering *along, int64_t index) {
    return (index + along->extent / 2) % along->extent;
}

static int64_t interleaved(const struct reordering *along, int64_t index) {
    return index / 2 + index % 2 * (along->extent / 2);
}

static int64_t deinterleaved(const struct reordering *along, int64_t index) {
    return index % (along->extent / 2) * 2 + index / (along->extent / 2);
}

static int64_t swapped_pairs(const struct reordering *along, int64_t index) {
    (void)along;
    return index ^ 1;
}

static int64_t reversed(const struct reordering *along, int64_t index) {
    return along->extent - 1 - index;
}

static const struct classic_order {
    const char *kind, *words;
    int64_t (*source)(const struct reordering *along, int64_t index);
    int64_t multiple; // that the extent must be
} classic_orders[] = {
    {"swapped_halves", "its halves swapped", swapped_halves, 2},
    {"interleaved", "its halves interleaved", interleaved, 2},
    {"deinterleaved", "its even indices first and then the odd ones (de-interleaved)", deinterleaved, 2},
    {"swapped_pairs", "each pair of neighbours swapped", swapped_pairs, 2},
    {"reversed", "its indices reversed", reversed, 1},
};

static void try_classic_orders(struct inquiry *inquiry, struct reordering *along) {
    for (size_t i = 0; i < COUNT_OF(classic_orders); i++) {
        const struct classic_order *order = &classic_orders[i];
        along->source = order->source;
        if (along->extent % order->multiple == 0 && is_best_order(inquiry, along))
            conclude(inquiry, order->kind,
                     xformat("actual is expected with %s along axis %d", order->words, along->axis));
    }
}

static int64_t shifted(const struct reordering *along, int64_t index) {
    return index - along->shift;
}

static int64_t rolled(const struct reordering *along, int64_t index) {
    return (index - along->shift + along->extent) % along->extent;
}

static void try_shift(struct inquiry *inquiry, struct reordering *along, int64_t shift, bool wraps) {
    along->shift = shift;
    along->source = wraps ? rolled : shifted;
    if (is_best_order(inquiry, along))
        conclude(inquiry, "shift",
                 xformat("actual is expected shifted by %" PRId64
                         " along axis %d%s: actual[i] is expected[i %c %lld]",
                         shift, along->axis, wraps ? ", wrapping around" : "", shift > 0 ? '-' : '+',
                         llabs(shift)));
}

static void try_shifts(struct inquiry *inquiry, struct reordering *along) {
    int64_t every = inquiry->sample.is_large ? EVERY_COSTLY_SHIFT_UP_TO : EVERY_SHIFT_UP_TO;
    for (int64_t shift = 1; shift <= along->extent / 2; shift += shift < every ? 1 : shift) {
        for (int wraps = 0; wraps < 2; wraps++) {
            try_shift(inquiry, along, shift, wraps);
            try_shift(inquiry, along, -shift, wraps);
        }
    }
}

static int64_t looked_up(const struct reordering *along, int64_t index) {
    return along->table[index];
}

// Whether the probes at `index`, of which there must be several, have the values that belong at `source`.
static bool comes_from(struct sample *sample, const struct reordering *along, int64_t index, int64_t source) {
    int found = 0;
    for (int i = 0; i < sample->count && found < SHOWN_INDICES; i++) {
        const struct probe *probe = &sample->probes[i];
        if (index_along(along, probe->position) != index)
            continue;
        if (!sample_finds_at(sample, probe, probe->position + (source - index) * along->stride))
            return false;
        found++;
    }
    return found > 1;
}

// Any other order of a short axis, such as that of the heads.
static void try_shuffle(struct inquiry *inquiry, struct reordering *along) {
    if (along->extent > MAX_SHUFFLED_EXTENT || inquiry->best.text)
        return;
    bool taken[MAX_SHUFFLED_EXTENT] = {0};
    for (int64_t index = 0; index < along->extent; index++) {
        int64_t source = index;
        while (taken[source] || !comes_from(&inquiry->sample, along, index, source))
            if ((source = (source + 1) % along->extent) == index)
                return;
        along->table[index] = source;
        taken[source] = true;
    }
    along->source = looked_up;
    if (!is_best_order(inquiry, along))
        return;
    int first = 0;
    while (along->extent - first > SHOWN_INDICES && along->table[first] == first)
        first++;
    struct strbuf text = {0};
    strbuf_addf(&text, "actual is expected with axis %d permuted: from index %d on, it has expected's ",
                along->axis, first);
    format_indices(&text, along->table + first,
                   along->extent < SHOWN_INDICES ? (int)along->extent : SHOWN_INDICES);
    conclude(inquiry, "shuffled", strbuf_detach(&text));
}

static void try_each_axis(struct inquiry *inquiry,
                          void (*try)(struct inquiry *inquiry, struct reordering *along)) {
    const struct shape *shape = &inquiry->sample.expected->shape;
    int64_t stride = 1;
    for (int axis = shape->ndim - 1; axis >= 0; stride *= shape->extents[axis--])
        if (shape->extents[axis] > 1)
            try(inquiry,
                &(struct reordering){.axis = axis, .extent = shape->extents[axis], .stride = stride});
}

// The same for any order of the same values.
static uint64_t fingerprint(const struct tensor *tensor) {
    struct walk walk = walk_in_memory_order(tensor);
    struct reader reader = reader_open(tensor, &walk);
    double scratch[BLOCK], values[BLOCK];
    uint64_t sum = 0;
    for (int64_t done = 0, total = shape_elements(&tensor->shape); done < total; done += BLOCK) {
        size_t count = total - done < BLOCK ? (size_t)(total - done) : BLOCK;
        tensor->type->to_double(reader_fetch(&reader, done, count, scratch), values, count);
        for (size_t i = 0; i < count; i++)
            sum += rng_next(&(struct rng){double_to_bits(values[i])});
        if ((done + BLOCK) % CHUNK == 0)
            reader_drop(&reader, done + BLOCK - CHUNK, CHUNK);
    }
    return sum;
}

// This one reads both tensors again, but only if they differ plainly and yet have one norm.
static void try_any_order(struct inquiry *inquiry, struct sums sums) {
    bool is_likely =
        sums.error > 1e-4 * sums.expected && fabs(sums.actual - sums.expected) < 1e-6 * sums.expected;
    if (!inquiry->best.text && is_likely &&
        fingerprint(inquiry->sample.actual) == fingerprint(inquiry->sample.expected))
        conclude(inquiry, "same_values",
                 xstrdup("actual has the same values as expected, permuted into another order"));
}

static bool are_real(const struct tensor *actual, const struct tensor *expected) {
    return !dtype_is_complex(actual->type) && !dtype_is_complex(expected->type);
}

struct mistake mistake_find(const struct tensor *actual, const struct tensor *expected,
                            const struct rule *rule, const struct tally *tally) {
    if (!are_real(actual, expected) ||
        tally->mismatches < (uint64_t)shape_elements(&actual->shape) / ELEMENTS_PER_MISMATCH)
        return (struct mistake){0};
    struct inquiry inquiry = {0};
    sample_take(&inquiry.sample, actual, expected, rule);
    try_factor_or_offset(&inquiry);
    try_permutations(&inquiry);
    try_each_axis(&inquiry, try_classic_orders);
    try_each_axis(&inquiry, try_shifts);
    try_each_axis(&inquiry, try_shuffle);
    try_factor_and_offset(&inquiry);
    try_any_order(&inquiry, tally->sums);
    return inquiry.best;
}

struct mistake mistake_find_in_layout(const struct tensor *actual, const struct tensor *expected,
                                      const struct rule *rule) {
    int64_t elements = shape_elements(&actual->shape);
    if (!are_real(actual, expected) || !elements || elements != shape_elements(&expected->shape))
        return (struct mistake){0};
    struct inquiry inquiry = {0};
    sample_take(&inquiry.sample, actual, expected, rule);
    if (!inquiry.sample.wrong)
        return (struct mistake){"reshaped", xstrdup("actual is expected reshaped")};
    try_permutations(&inquiry);
    return inquiry.best;
}
