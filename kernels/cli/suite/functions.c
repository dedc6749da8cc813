#include "kernels/cli/suite/functions.h"

#include <math.h>

#include "common/base/alloc.h"
#include "kernels/host/functions/functions.h"
#include "kernels/reference/element.h"

// Where each function finds its extras.
enum { OF_MASK, OF_SCORE, SECOND_OF_SCORE, EXTRA_SLOTS };
enum { SIGMOID_HEIGHT = 9 };

static double read_real(const struct ref_input *input, int slot, kerf_dtype dtype, int64_t place) {
    double value;
    if (!dtype)
        return ((const float *)input->extras[slot].data)[place];
    elements_load(dtype, input->extras[slot].data, place, &value, 1);
    return value;
}

static void add_derivative(const struct ref_sums *sums, int slot, int64_t place, double derivative) {
    if (sums && sums->of_extra[slot])
        sums->of_extra[slot][place] += sums->factor * derivative;
}

// Negative distances count from the end of the table.
static struct ref_logit relative(const struct ref_input *input, struct ref_pair at, double score,
                                 const struct ref_sums *sums) {
    int64_t length = input->extras[OF_SCORE].sizes[1], distance = at.query - at.key;
    int64_t place = at.head * length + (distance < 0 ? distance + length : distance);
    add_derivative(sums, OF_SCORE, place, 1);
    return (struct ref_logit){score + read_real(input, OF_SCORE, KERF_DTYPE_DEFAULT, place), 1};
}

static struct ref_logit sigmoid(const struct ref_input *input, struct ref_pair at, double score,
                                const struct ref_sums *sums) {
    (void)at, (void)sums;
    double height = input->extras[OF_SCORE].number, share = 1 / (1 + exp(-score / 2));
    return (struct ref_logit){height * share, height * share * (1 - share) / 2};
}

// Its slope has either sign, and it reads two tensors.
static struct ref_logit gated(const struct ref_input *input, struct ref_pair at, double score,
                              const struct ref_sums *sums) {
    int64_t place = at.batch * input->extras[OF_SCORE].sizes[1] + at.query;
    double gate = read_real(input, OF_SCORE, KERF_BF16, place), root = sqrt(1 + score * score);
    double bend = read_real(input, SECOND_OF_SCORE, KERF_DTYPE_DEFAULT, at.head);
    add_derivative(sums, OF_SCORE, place, score);
    add_derivative(sums, SECOND_OF_SCORE, at.head, 1 / root);
    return (struct ref_logit){score * gate + bend / root, gate - bend * score / (root * root * root)};
}

// It hides single scores and whole rows, and its bias broadcasts over the batch.
static struct ref_logit holed(const struct ref_input *input, struct ref_pair at, double score,
                              const struct ref_sums *sums) {
    const int64_t *sizes = input->extras[OF_SCORE].sizes;
    int64_t place = (at.head * sizes[2] + at.query) * sizes[3] + at.key;
    if ((at.query + 3 * at.key + at.head) % 5 == 0 || at.query % 37 == 5)
        return (struct ref_logit){-INFINITY, 0};
    add_derivative(sums, OF_SCORE, place, 1);
    return (struct ref_logit){score + read_real(input, OF_SCORE, KERF_FP16, place), 1};
}

static const struct {
    const char *text;
    __typeof__(relative) *reference;
    kerf_extra extras[EXTRA_SLOTS - OF_SCORE];
} scores[] = {
    [SCORE_RELATIVE] = {"return score + table(h, q - k);",
                        relative,
                        {{"table", KERF_ELEMENT_FLOAT32, .dims = 2}}},
    [SCORE_SIGMOID] = {"return height * sigmoid(score / 2);",
                       sigmoid,
                       {{"height", KERF_ELEMENT_FLOAT32, .dims = 0}}},
    [SCORE_GATED] = {"return score * gate(b, q) + bend(h) * rsqrt(1 + score * score);",
                     gated,
                     {{"gate", KERF_ELEMENT_BFLOAT16, .dims = 2}, {"bend", KERF_ELEMENT_FLOAT32, .dims = 1}}},
    [SCORE_HOLED] = {"if ((q + 3 * k + h) % 5 == 0 || q % 37 == 5)\n    return -INFINITY;\n"
                     "return score + bias(b, h, q, k);",
                     holed,
                     {{"bias", KERF_ELEMENT_FLOAT16, .dims = 4}}},
};

static int32_t position_of(struct ref_pair at) {
    return at.query + at.seq_k - at.seq_q;
}

static bool causal(const struct ref_input *input, struct ref_pair at) {
    (void)input;
    return at.key <= position_of(at);
}

static bool window(const struct ref_input *input, struct ref_pair at) {
    return causal(input, at) && position_of(at) - at.key <= input->extras[OF_MASK].number;
}

static bool documents(const struct ref_input *input, struct ref_pair at) {
    const kerf_extra_value *all = &input->extras[OF_MASK];
    const int32_t *document = (const int32_t *)all->data + at.batch * all->sizes[1];
    return position_of(at) >= 0 && document[position_of(at)] == document[at.key];
}

static bool stripes(const struct ref_input *input, struct ref_pair at) {
    int32_t width = (int32_t)input->extras[OF_MASK].number;
    return (at.key / width + at.query / width + at.head) % 3 == 0;
}

static const struct {
    const char *text;
    __typeof__(causal) *reference;
} masks[] = {
    [SEES_CAUSAL] = {"return k <= q + seq_k - seq_q;", causal},
    [SEES_WINDOW] = {"int back = q + seq_k - seq_q - k;\nreturn back >= 0 && back <= reach;", window},
    [SEES_DOCUMENTS] = {"int position = q + seq_k - seq_q;\n"
                        "return (position >= 0) & (document(b, position) == document(b, k));",
                        documents},
    [SEES_STRIPES] = {"return (k / reach + q / reach + h) % 3 == 0;", stripes},
};

const kerf_attn_functions *case_functions(const struct attn_case *c) {
    if (!c->score && !c->mask)
        return NULL;
    kerf_extra extras[EXTRA_SLOTS] = {{"reach", KERF_ELEMENT_INT32, .dims = 0}};
    if (c->mask == SEES_DOCUMENTS)
        extras[OF_MASK] = (kerf_extra){"document", KERF_ELEMENT_INT32, .dims = 2};
    kerf_attn_functions functions = {sizeof functions, scores[c->score].text, masks[c->mask].text, extras, 1};
    for (int slot = OF_SCORE; slot < EXTRA_SLOTS && scores[c->score].extras[slot - OF_SCORE].name; slot++) {
        extras[slot] = scores[c->score].extras[slot - OF_SCORE];
        extras[slot].differentiable = extras[slot].dims && !c->frozen;
        functions.extra_count++;
    }
    kerf_attn_problem holder = {.functions = &functions};
    struct error error;
    if (!functions_normalize(&holder, &error))
        BUG("%s", error.message);
    return holder.functions;
}

struct ref_functions case_reference_functions(const struct attn_case *c) {
    return (struct ref_functions){scores[c->score].reference, masks[c->mask].reference, NULL};
}

// `sizes` has one entry for each of the extra's dims.
static void *add_tensor(struct workload *work, int slot, size_t element_bytes, const int64_t *sizes) {
    const kerf_extra *extra = &work->shape.problem.functions->extras[slot];
    kerf_extra_value *value = &work->extras[slot];
    size_t count = 1;
    for (int dim = extra->dims; dim--; count *= value->sizes[dim]) {
        value->sizes[dim] = sizes[dim] ? sizes[dim] : 1;
        value->strides[dim] = (int64_t)count;
    }
    if (extra->differentiable && work->words->backward)
        value->gradient = workload_add_floats(work, "a gradient", count, true);
    void *data = workload_add_buffer(work, extra->name, count * element_bytes, count * element_bytes)->host;
    value->data = data;
    return data;
}

// KERF_DTYPE_DEFAULT stands for float32.
static void add_reals(struct workload *work, int slot, kerf_dtype dtype, double largest,
                      const int64_t *sizes) {
    void *data = add_tensor(work, slot, dtype ? element_size(dtype) : sizeof(float), sizes);
    const kerf_extra_value *value = &work->extras[slot];
    for (int64_t i = 0; i < value->sizes[0] * value->strides[0]; i++) {
        double real = largest * (2 * rng_unit(&work->rng) - 1);
        if (dtype)
            elements_store(dtype, data, i, &real, 1);
        else
            ((float *)data)[i] = (float)real;
    }
}

static void add_documents(struct workload *work) {
    const struct shape *shape = &work->shape;
    int32_t *document = add_tensor(work, OF_MASK, sizeof *document, (int64_t[]){shape->batch, shape->seq_k});
    for (int64_t i = 0; i < shape->batch * work->extras[OF_MASK].sizes[1]; i++)
        document[i] = i ? document[i - 1] + !rng_below(&work->rng, work->words->reach) : 0;
}

void workload_add_function_extras(struct workload *work) {
    const struct attn_case *c = work->words;
    int64_t batch = work->shape.batch, seq_q = work->shape.seq_q, seq_k = work->shape.seq_k;
    if (!work->shape.problem.functions)
        return;
    work->args.extras = work->extras;
    work->extras[OF_MASK].number = c->reach;
    if (c->mask == SEES_DOCUMENTS)
        add_documents(work);
    if (c->score == SCORE_RELATIVE)
        add_reals(work, OF_SCORE, KERF_DTYPE_DEFAULT, 3, (int64_t[]){c->heads, seq_q + seq_k});
    if (c->score == SCORE_SIGMOID)
        work->extras[OF_SCORE].number = SIGMOID_HEIGHT;
    if (c->score == SCORE_HOLED)
        add_reals(work, OF_SCORE, KERF_FP16, 2, (int64_t[]){1, c->heads, seq_q, seq_k});
    if (c->score == SCORE_GATED) {
        add_reals(work, OF_SCORE, KERF_BF16, 1.5, (int64_t[]){batch, seq_q});
        add_reals(work, SECOND_OF_SCORE, KERF_DTYPE_DEFAULT, 2, (int64_t[]){c->heads});
    }
}
