// Each round tries many smaller cases in one worker, since starting one costs more than they all do.
#include "kernels/cli/repro/shrink.h"

#include <string.h>

#include "common/base/alloc.h"
#include "kernels/cli/suite/trial.h"

enum axis { AXIS_BATCH, AXIS_HEADS, AXIS_KV_HEADS, AXIS_DIM, AXIS_QUERIES, AXIS_KEYS, AXIS_BOTH, AXES };
enum cut { CUT_TO_LEAST, CUT_HALF, CUT_QUARTER, CUT_SIXTEENTH, CUT_ONE, CUTS };

struct candidate {
    struct attn_case words;
    double size;
    size_t text_length;
    size_t step; // that made it from the last round's best, or SIZE_MAX
};

typedef VEC(struct candidate) candidate_vec;
typedef VEC(size_t) step_vec;

static int cut_number(int number, enum cut cut) {
    static const int divisors[CUTS] = {[CUT_HALF] = 2, [CUT_QUARTER] = 4, [CUT_SIXTEENTH] = 16};
    if (number <= 1)
        return number;
    return cut == CUT_TO_LEAST ? 1 : cut == CUT_ONE ? number - 1 : number - number / divisors[cut];
}

// Rewrites a list of lengths, if there is one, or else the bound.
static void set_lengths(char *list, int *bound, const int32_t *lengths, int count, int appended) {
    if (!list[0]) {
        *bound = lengths[0];
        return;
    }
    struct strbuf text = {0};
    for (int i = 0; i < count; i++)
        strbuf_addf(&text, "%s%d", i ? "," : "", lengths[i] > appended ? lengths[i] - appended : 0);
    if (text.len < CASE_TEXT_SIZE)
        memcpy(list, strbuf_text(&text), text.len + 1);
    strbuf_release(&text);
}

static void cut_lengths(struct attn_case *c, struct shape *shape, enum axis axis, enum cut cut) {
    int count = axis == AXIS_BATCH ? cut_number(shape->batch, cut) : shape->batch;
    // Alternating ends lets any one sequence be the last that is left.
    int first = axis == AXIS_BATCH && cut % 2 ? shape->batch - count : 0;
    for (int i = 0; axis != AXIS_BATCH && i < count; i++) {
        if (axis != AXIS_KEYS)
            shape->lens_q[i] = cut_number(shape->lens_q[i], cut);
        if (axis != AXIS_QUERIES)
            shape->lens_k[i] = cut_number(shape->lens_k[i], cut);
    }
    c->batch = count;
    set_lengths(c->lens_q, &c->seq_q, shape->lens_q + first, count, 0);
    set_lengths(c->lens_k, &c->seq_k, shape->lens_k + first, count, c->append);
}

static void cut_axis(struct attn_case *c, enum axis axis, enum cut cut) {
    enum { DIM_STEP = 8 };
    struct shape shape;
    if (!shape_init(&shape, c, NULL))
        return;
    int kv_heads = shape.problem.kv_heads, group = c->heads / kv_heads;
    if (axis == AXIS_HEADS || axis == AXIS_KV_HEADS) {
        group = axis == AXIS_HEADS ? cut_number(group, cut) : group;
        kv_heads = axis == AXIS_KV_HEADS ? cut_number(kv_heads, cut) : kv_heads;
        c->heads = group * kv_heads;
        c->kv_heads = group > 1 ? kv_heads : 0;
    } else if (axis == AXIS_DIM) {
        c->dim = cut_number(c->dim / DIM_STEP, cut) * DIM_STEP;
    } else {
        cut_lengths(c, &shape, axis, cut);
    }
    shape_release(&shape);
}

static size_t step_count(void) {
    return (size_t)AXES * CUTS + case_key_count();
}

static void apply_step(struct attn_case *c, size_t step) {
    if (step < (size_t)AXES * CUTS)
        cut_axis(c, step / CUTS, step % CUTS);
    else
        case_reset_key(c, step - (size_t)AXES * CUTS);
}

static bool weigh(struct candidate *candidate) {
    struct shape shape;
    if (!shape_init(&shape, &candidate->words, NULL))
        return false;
    const kerf_attn_problem *p = &shape.problem;
    double rows = ((double)shape.total_q + 1) * p->heads + ((double)shape.total_k + 1) * p->kv_heads;
    candidate->size = rows * (p->head_dim + p->head_dim_v) + shape.batch + shape.seq_q + shape.seq_k;
    shape_release(&shape);
    struct strbuf text = {0};
    case_format(&candidate->words, &text);
    candidate->text_length = text.len;
    strbuf_release(&text);
    return true;
}

static int compare_candidates(const void *left, const void *right) {
    const struct candidate *a = left, *b = right;
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    return (a->text_length > b->text_length) - (a->text_length < b->text_length);
}

static void offer(candidate_vec *candidates, const struct candidate *best, struct candidate candidate) {
    if (weigh(&candidate) && compare_candidates(&candidate, best) < 0)
        vec_push(candidates, candidate);
}

// Every single step, and the steps that kept the failure last round piled on each other.
static candidate_vec propose(const struct candidate *best, const step_vec *promising) {
    candidate_vec candidates = {0};
    for (size_t step = 0; step < step_count(); step++) {
        struct candidate candidate = {.words = best->words, .step = step};
        apply_step(&candidate.words, step);
        offer(&candidates, best, candidate);
    }
    struct candidate piled = {.words = best->words, .step = SIZE_MAX};
    for (size_t i = 0; i < promising->len; i++) {
        apply_step(&piled.words, promising->items[i]);
        offer(&candidates, best, piled);
    }
    vec_sort(&candidates, compare_candidates);
    return candidates;
}

// Runs the candidates, and drops from them those that repeat another.
static bool run_round(struct suite *round, candidate_vec *candidates, struct error *error) {
    size_t kept = 0;
    round->run_case = check_case;
    round->quiet = true;
    for (size_t i = 0; i < candidates->len; i++) {
        struct strbuf text = {0};
        case_format(&candidates->items[i].words, &text);
        if (case_list_add_line(&round->cases, text.data, error) && round->cases.len > kept)
            candidates->items[kept++] = candidates->items[i];
        strbuf_release(&text);
    }
    candidates->len = kept;
    return suite_run(round, error);
}

// A failure's first word tells a fault, a hang and each wrong result apart.
static bool fails_like(const struct job *job, const char *failure) {
    return job->outcome == OUTCOME_FAILED && job->kernel[0] &&
           strncmp(job->detail, failure, strcspn(failure, " ") + 1) == 0;
}

static bool improve(const struct suite *settings, const char *failure, struct candidate *best,
                    step_vec *promising) {
    candidate_vec candidates = propose(best, promising);
    struct suite round = suite_like(settings);
    struct error ignored;
    bool improved = false, ran = candidates.len && run_round(&round, &candidates, &ignored);
    promising->len = 0;
    for (size_t i = 0; ran && i < candidates.len; i++) {
        if (!fails_like(&round.jobs[i], failure))
            continue;
        if (!improved) {
            *best = candidates.items[i];
            fprintf(stderr, "still fails: %s\n", round.cases.items[i].text);
        } else if (candidates.items[i].step != SIZE_MAX) {
            vec_push(promising, candidates.items[i].step);
        }
        improved = true;
    }
    suite_release(&round);
    vec_release(&candidates);
    return improved;
}

static enum shrink_result first_failure(const struct suite *settings, const struct candidate *start,
                                        struct error *failure) {
    candidate_vec candidates = {0};
    struct suite round = suite_like(settings);
    enum shrink_result result = SHRINK_CANNOT_RUN;
    vec_push(&candidates, *start);
    if (run_round(&round, &candidates, failure)) {
        const struct job *job = round.jobs;
        error_set(failure, "%.*s", (int)strcspn(job->detail, "\n"), job->detail);
        if (job->outcome == OUTCOME_PASSED)
            result = SHRINK_DOES_NOT_FAIL;
        else if (fails_like(job, job->detail))
            result = SHRINK_DONE;
    }
    suite_release(&round);
    vec_release(&candidates);
    return result;
}

enum shrink_result shrink_case(const struct suite *settings, struct attn_case *c, struct error *error) {
    struct candidate best = {.words = *c};
    enum shrink_result result = first_failure(settings, &best, error);
    if (result != SHRINK_DONE || !weigh(&best))
        return result;
    fprintf(stderr, "fails: %s\n", error->message);
    step_vec promising = {0};
    while (improve(settings, error->message, &best, &promising))
        continue;
    vec_release(&promising);
    *c = best.words;
    return SHRINK_DONE;
}
