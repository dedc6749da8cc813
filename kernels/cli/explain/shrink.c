// Each round tries many smaller cases at once, since starting a worker costs more than they all do.
#include "kernels/cli/explain/shrink.h"

#include "common/base/alloc.h"
#include "common/base/safe_text.h"

// A step is a cut of a quantity, of both lengths or of the list of sequences, or the dropping of a key.
enum cut { CUT_TO_LEAST, CUT_TO_EDGE, CUT_HALF, CUT_QUARTER, CUT_SIXTEENTH, CUT_ONE };
enum step_kind {
    STEP_DROP_KEY,
    STEP_CUT,
    STEP_CUT_BOTH_LENGTHS,
    STEP_KEEP_FIRST,
    STEP_KEEP_LAST,
    STEP_UNPACK
};

struct step {
    enum step_kind kind;
    int quantity;
    enum cut cut;
    int edge; // for CUT_TO_EDGE; for STEP_UNPACK, a sequence
};

enum { MEASURES = 4 };

// The first that differs decides.
struct simplicity {
    double measures[MEASURES];
};

struct candidate {
    struct attn_case words;
    struct simplicity simplicity;
    const struct step *step;
};

typedef VEC(struct step) step_vec;
typedef VEC(struct candidate) candidate_vec;

struct shrinker {
    struct evidence *evidence;
    const condition_vec *known;
    struct observation *best;
    struct simplicity to_beat; // the best's, as the round began
    step_vec steps;
    step_vec promising; // those that kept the failure last round
};

static void add_cuts(step_vec *steps, enum step_kind kind, int quantity, const int *edges) {
    for (enum cut cut = CUT_TO_LEAST; cut <= CUT_ONE; cut++)
        if (cut != CUT_TO_EDGE)
            vec_push(steps, (struct step){kind, quantity, cut, 0});
    for (; edges && *edges; edges++)
        vec_push(steps, (struct step){kind, quantity, CUT_TO_EDGE, *edges});
}

static step_vec list_steps(void) {
    enum { UNPACKED_SEQUENCES = 8 };
    static const int dims[] = {16, 24, 32, 64, 128, 0}, few[] = {2, 0};
    step_vec steps = {0};
    for (size_t key = 0; key < case_key_count(); key++) {
        vec_push(&steps, (struct step){STEP_DROP_KEY, SIZES + (int)key, 0, 0});
        if (key_is_feature(key) && case_key_kind(key) == KEY_INT)
            add_cuts(&steps, STEP_CUT, SIZES + (int)key, NULL);
    }
    for (int sequence = 0; sequence < UNPACKED_SEQUENCES; sequence++)
        vec_push(&steps, (struct step){STEP_UNPACK, 0, 0, sequence});
    add_cuts(&steps, STEP_KEEP_FIRST, SIZE_BATCH, few);
    add_cuts(&steps, STEP_KEEP_LAST, SIZE_BATCH, few);
    add_cuts(&steps, STEP_CUT, SIZE_GROUP, few);
    add_cuts(&steps, STEP_CUT, SIZE_KV_HEADS, few);
    add_cuts(&steps, STEP_CUT_BOTH_LENGTHS, SIZE_SEQ_K, edge_values);
    add_cuts(&steps, STEP_CUT, SIZE_SEQ_Q, edge_values);
    add_cuts(&steps, STEP_CUT, SIZE_SEQ_K, edge_values);
    add_cuts(&steps, STEP_CUT, SIZE_DIM, dims);
    add_cuts(&steps, STEP_CUT, SIZE_DIM_V, dims);
    return steps;
}

static int cut_number(int number, const struct step *step) {
    static const int divisors[] = {[CUT_HALF] = 2, [CUT_QUARTER] = 4, [CUT_SIXTEENTH] = 16};
    enum { DIM_STEP = 8 };
    int unit = step->quantity == SIZE_DIM || step->quantity == SIZE_DIM_V ? DIM_STEP : 1;
    // A window of 0 is still a window.
    if (step->cut == CUT_TO_LEAST && step->quantity >= SIZES && case_key_default(step->quantity - SIZES) < 0)
        return number > 0 ? 0 : number;
    if (number <= unit)
        return number;
    if (step->cut == CUT_TO_EDGE)
        return step->edge < number ? step->edge : number;
    if (step->cut == CUT_TO_LEAST || step->cut == CUT_ONE)
        return step->cut == CUT_ONE ? number - unit : unit;
    return number - number / unit / divisors[step->cut] * unit;
}

static void cut_sequences(struct attn_case *c, struct shape *shape, const struct step *step) {
    int count = step->quantity == SIZE_BATCH ? cut_number(shape->batch, step) : shape->batch;
    int first = step->kind == STEP_KEEP_LAST ? shape->batch - count : 0;
    for (int i = 0; step->quantity != SIZE_BATCH && i < count; i++) {
        if (step->quantity == SIZE_SEQ_Q || step->kind == STEP_CUT_BOTH_LENGTHS)
            shape->lens_q[i] = cut_number(shape->lens_q[i], step);
        if (step->quantity == SIZE_SEQ_K)
            shape->lens_k[i] = cut_number(shape->lens_k[i], step);
    }
    case_set_lengths(c, shape->lens_q + first, shape->lens_k + first, count);
}

static void apply_step(struct attn_case *c, const struct step *step) {
    struct observation now = {.words = *c};
    if (!shape_init(&now.shape, c, NULL))
        return;
    if (step->kind == STEP_DROP_KEY) {
        case_set_quantity(c, step->quantity, case_key_default(step->quantity - SIZES));
    } else if (step->kind == STEP_UNPACK) {
        int sequence = step->edge % now.shape.batch;
        c->lens_q[0] = c->lens_k[0] = '\0';
        c->batch = 1;
        c->seq_q = now.shape.lens_q[sequence];
        c->seq_k = now.shape.lens_k[sequence];
    } else if (step->quantity <= SIZE_SEQ_Q || step->quantity == SIZE_BATCH) {
        cut_sequences(c, &now.shape, step);
    } else if (step->quantity != SIZE_DIM_V || c->dim_v) {
        case_set_quantity(c, step->quantity, cut_number((int)quantity_in(&now, 0, step->quantity), step));
    }
    shape_release(&now.shape);
}

static struct simplicity simplicity_of(const struct observation *seen) {
    const struct shape *shape = &seen->shape;
    const kerf_attn_problem *p = &shape->problem;
    double features = 0, settings = 0;
    for (size_t key = 0; key < case_key_count(); key++) {
        bool is_set = key_is_feature(key) && case_has_key(&seen->words, key);
        features += is_set;
        settings += is_set && case_key_kind(key) == KEY_INT ? case_key_value(&seen->words, key) : 0;
    }
    double rows = ((double)shape->total_q + 1) * p->heads + ((double)shape->total_k + 1) * p->kv_heads;
    struct strbuf text = {0};
    case_format(&seen->words, &text);
    double data = rows * (p->head_dim + p->head_dim_v) + shape->batch + shape->seq_q + shape->seq_k;
    struct simplicity simplicity = {
        {features + (p->head_dim != p->head_dim_v), data, settings, (double)text.len}};
    strbuf_release(&text);
    return simplicity;
}

static int compare_measures(struct simplicity a, struct simplicity b) {
    for (int i = 0; i < MEASURES; i++)
        if (a.measures[i] != b.measures[i])
            return a.measures[i] < b.measures[i] ? -1 : 1;
    return 0;
}

int compare_simplicity(const struct observation *a, const struct observation *b) {
    return compare_measures(simplicity_of(a), simplicity_of(b));
}

static int compare_candidates(const void *a, const void *b) {
    return compare_measures(((const struct candidate *)a)->simplicity,
                            ((const struct candidate *)b)->simplicity);
}

static void offer(const struct shrinker *shrinker, candidate_vec *candidates, const struct attn_case *c,
                  const struct step *step) {
    struct observation untried = {.words = *c};
    if (!shape_init(&untried.shape, c, NULL))
        return;
    struct candidate candidate = {*c, simplicity_of(&untried), step};
    if (compare_measures(candidate.simplicity, shrinker->to_beat) < 0 &&
        !any_condition_holds(shrinker->known, &untried))
        vec_push(candidates, candidate);
    shape_release(&untried.shape);
}

// Every single step, and the promising ones piled on each other.
static candidate_vec propose(const struct shrinker *shrinker) {
    candidate_vec candidates = {0};
    for (size_t i = 0; i < shrinker->steps.len; i++) {
        struct attn_case c = shrinker->best->words;
        apply_step(&c, &shrinker->steps.items[i]);
        offer(shrinker, &candidates, &c, &shrinker->steps.items[i]);
    }
    struct attn_case piled = shrinker->best->words;
    for (size_t i = 0; i < shrinker->promising.len; i++) {
        apply_step(&piled, &shrinker->promising.items[i]);
        offer(shrinker, &candidates, &piled, NULL);
    }
    vec_sort(&candidates, compare_candidates);
    return candidates;
}

// Where rounding nearly suffices to fail a case, a tiny one might fail by chance.
static bool still_fails(const struct observation *seen, const struct observation *best) {
    return seen && (fails_like(seen, best) || (has_wrong_out(seen) && follows_from(best, seen))) &&
           (seen->verdict.is_gross || !best->verdict.is_gross);
}

// Returns whether another round may gain something.
static bool run_round(struct shrinker *shrinker) {
    struct evidence *evidence = shrinker->evidence;
    struct observation *before = shrinker->best;
    size_t known_before = evidence->seen.len;
    shrinker->to_beat = simplicity_of(before);
    candidate_vec candidates = propose(shrinker);
    case_vec cases = {0};
    for (size_t i = 0; i < candidates.len; i++)
        vec_push(&cases, candidates.items[i].words);
    evidence_try(evidence, cases.items, cases.len, is_fault(before));
    shrinker->promising.len = 0;
    bool is_unfinished = false;
    for (size_t i = 0; i < candidates.len; i++) {
        struct observation *seen = evidence_find(evidence, &cases.items[i]);
        is_unfinished |= !seen;
        if (still_fails(seen, before) && shrinker->best == before)
            shrinker->best = seen;
        else if (still_fails(seen, before) && candidates.items[i].step)
            vec_push(&shrinker->promising, *candidates.items[i].step);
    }
    vec_release(&cases);
    vec_release(&candidates);
    return shrinker->best != before || (is_unfinished && evidence->seen.len > known_before);
}

struct observation *shrink_failure(struct evidence *evidence, struct observation *failure,
                                   const condition_vec *known, struct progress *progress) {
    struct shrinker shrinker = {.evidence = evidence, .known = known, .best = failure, .steps = list_steps()};
    do
        progress_update(progress, "shrinking: %s", shrinker.best->text);
    while (run_round(&shrinker));
    vec_release(&shrinker.steps);
    vec_release(&shrinker.promising);
    return shrinker.best;
}

// With fewer rows, every bound and index is a constant, and autodd folds away the arithmetic that is wrong.
static condition_vec too_short_for(const struct observation *failure) {
    enum { LEAST_ROWS = 3 };
    condition_vec conditions = {0};
    for (int side = 0; side < 2; side++) {
        struct condition condition = {{{side ? SIZE_SEQ_K : SIZE_SEQ_Q, IS_BELOW, LEAST_ROWS}}, 1};
        if (!condition_holds(&condition, failure))
            vec_push(&conditions, condition);
    }
    return conditions;
}

// The portable kernel has the least source, and shares much of it with the others.
static const struct observation *on_plainest_kernel(struct evidence *evidence,
                                                    const struct observation *failure) {
    struct attn_case c = failure->words;
    if (*c.tuning || !case_add_tuning(&c, "kernel=portable", NULL))
        return failure;
    evidence_try(evidence, &c, 1, 0);
    const struct observation *seen = evidence_find(evidence, &c);
    return still_fails(seen, failure) ? seen : failure;
}

enum shrink_result shrink_case(const struct suite *settings, struct attn_case *c, struct error *error) {
    struct evidence evidence = {.settings = settings};
    enum shrink_result result = SHRINK_CANNOT_RUN;
    evidence_try(&evidence, c, 1, 0);
    struct observation *first = evidence_find(&evidence, c);
    const char *detail = first ? first->detail : evidence.trouble.message;
    error_set(error, "%.*s", (int)strcspn(detail, "\n"), detail);
    if (first && first->outcome == OUTCOME_PASSED) {
        result = SHRINK_DOES_NOT_FAIL;
    } else if (first && first->failure) {
        struct progress progress;
        progress_init(&progress, stderr);
        safe_printf(stderr, "fails: %s\n", error->message);
        condition_vec too_short = too_short_for(first);
        *c = on_plainest_kernel(&evidence, shrink_failure(&evidence, first, &too_short, &progress))->words;
        vec_release(&too_short);
        progress_clear(&progress);
        result = SHRINK_DONE;
    }
    evidence_release(&evidence);
    return result;
}
