#include "kernels/cli/explain/explain.h"

#include <math.h>

#include "common/base/alloc.h"
#include "common/base/rng.h"
#include "kernels/cli/explain/fit.h"

enum { ROOMY_CASES = 40, FAULT_CASES = 16, MAX_REFUTATIONS = 6 };
// The failures in which each clause is broken.
enum { BASES = 8 };

// The failures are taken in widening circles: those one change away from the smallest, those a few changes
// away, and all. A wider circle is preferred while its condition rules out this share of the passes that the
// last one's does. Past that, it holds failures with other causes.
enum circle { CLOSE, NEARBY, ALL, CIRCLES };
static const double ONE_CAUSE_SHARE = 0.7;

struct inquiry {
    struct evidence *evidence;
    struct observation *smallest;
    const condition_vec *known;
    observation_vec failures[CIRCLES], passes;
    bool has_other_failures; // which earlier inquiries explained
    struct condition condition;
};

static bool is_known(const struct inquiry *inquiry, const struct observation *seen) {
    return seen != inquiry->smallest && (seen->is_explained || any_condition_holds(inquiry->known, seen));
}

static void add_once(observation_vec *list, struct observation *seen) {
    for (size_t i = 0; i < list->len; i++)
        if (list->items[i] == seen)
            return;
    vec_push(list, seen);
}

// Empties `cases`. Of those that may each cost a process, only some are tried.
static void try_cases(struct inquiry *inquiry, case_vec *cases, enum circle circle) {
    if (is_fault(inquiry->smallest) && cases->len > FAULT_CASES) {
        for (size_t i = 0; i < FAULT_CASES; i++)
            cases->items[i] = cases->items[i * cases->len / FAULT_CASES];
        cases->len = FAULT_CASES;
    }
    evidence_try(inquiry->evidence, cases->items, cases->len, 0);
    for (size_t i = 0; i < cases->len; i++) {
        struct observation *seen = evidence_find(inquiry->evidence, &cases->items[i]);
        if (seen && fails_like(seen, inquiry->smallest) && !is_known(inquiry, seen))
            for (enum circle wider = circle; wider < ALL; wider++)
                add_once(&inquiry->failures[wider], seen);
    }
    vec_release(cases);
}

static void add_variant(case_vec *cases, struct attn_case c, int quantity, double value) {
    case_set_quantity(&c, quantity, value);
    vec_push(cases, c);
}

static void add_sweep(case_vec *cases, const struct attn_case *c, int quantity, const int *values) {
    for (; *values; values++)
        add_variant(cases, *c, quantity, *values);
}

static int random_edge(struct rng *rng) {
    enum { COSTLY_EDGES = 4 };
    return edge_values[rng_below(rng, EDGE_VALUES - COSTLY_EDGES)];
}

// A tiny case may pass by luck where a larger one would not.
static struct attn_case roomy_variant(struct attn_case c, struct rng *rng) {
    int keys = random_edge(rng);
    case_set_size(&c, SIZE_SEQ_K, keys);
    case_set_size(&c, SIZE_SEQ_Q, rng_below(rng, 2) ? keys : random_edge(rng));
    static const enum size others[] = {SIZE_BATCH, SIZE_KV_HEADS, SIZE_GROUP};
    static const int counts[] = {1, 1, 2, 3};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (rng_below(rng, 2))
            case_set_size(&c, others[i], counts[rng_below(rng, COUNT_OF(counts))]);
    return c;
}

static void add_square_sweep(case_vec *cases, const struct observation *from) {
    int32_t *lengths = xcalloc(from->shape.batch, sizeof *lengths);
    for (const int *edge = edge_values; *edge; edge++) {
        for (int i = 0; i < from->shape.batch; i++)
            lengths[i] = *edge;
        vec_push(cases, from->words);
        case_set_lengths(&vec_last(cases), lengths, lengths, from->shape.batch);
    }
    free(lengths);
}

static void add_settings(case_vec *cases, const struct attn_case *c, size_t key) {
    static const int numbers[] = {1, 2, 16, 17, 64, 100, 128, 0};
    if (case_key_kind(key) == KEY_INT && case_key_default(key) < 0)
        add_variant(cases, *c, SIZES + (int)key, 0);
    if (case_key_kind(key) == KEY_INT)
        add_sweep(cases, c, SIZES + (int)key, numbers);
    for (int choice = 1; case_key_kind(key) == KEY_CHOICE && case_key_choice(key, choice); choice++) {
        add_variant(cases, *c, SIZES + (int)key, choice);
        cases->len -= vec_last(cases).layout == LAYOUT_FAR; // which takes gigabytes
    }
}

static void survey(struct inquiry *inquiry) {
    static const int counts[] = {1, 2, 3, 4, 8, 0}, dims[] = {16, 24, 32, 64, 96, 128, 0};
    const struct attn_case *c = &inquiry->smallest->words;
    struct rng rng = {0};
    case_vec cases = {0};
    add_sweep(&cases, c, SIZE_SEQ_K, edge_values);
    add_sweep(&cases, c, SIZE_SEQ_Q, edge_values);
    add_square_sweep(&cases, inquiry->smallest);
    add_sweep(&cases, c, SIZE_BATCH, counts);
    for (const int *count = counts; *count; count++) {
        struct attn_case other = *c;
        case_set_size(&other, SIZE_KV_HEADS, *count);
        add_sweep(&cases, &other, SIZE_GROUP, counts);
    }
    add_sweep(&cases, c, SIZE_DIM, dims);
    case_vec roomy = {0};
    size_t first_setting = cases.len;
    for (size_t key = 0; key < case_key_count(); key++)
        if (key_is_feature(key) && case_has_key(c, key))
            add_settings(&cases, c, key);
    vec_push(&cases, *c);
    for (size_t i = 0, settings = cases.len - first_setting; i < ROOMY_CASES; i++)
        vec_push(&roomy, roomy_variant(cases.items[first_setting + i % settings], &rng));
    try_cases(inquiry, &cases, CLOSE);
    try_cases(inquiry, &roomy, NEARBY);
}

static void sort_evidence(struct inquiry *inquiry) {
    const struct evidence *evidence = inquiry->evidence;
    inquiry->failures[ALL].len = inquiry->passes.len = 0;
    for (size_t i = 0; i < evidence->seen.len; i++) {
        struct observation *seen = evidence->seen.items[i];
        if (is_free_of(seen, inquiry->smallest))
            vec_push(&inquiry->passes, seen);
        else if (fails_like(seen, inquiry->smallest) && is_known(inquiry, seen))
            inquiry->has_other_failures = true;
        else if (fails_like(seen, inquiry->smallest))
            vec_push(&inquiry->failures[ALL], seen);
    }
}

// How many of the features that `narrower` speaks of are in `wider` too.
static int common_features(const struct condition *wider, const struct condition *narrower) {
    int count = 0;
    for (const struct clause *clause = narrower->clauses; clause < narrower->clauses + narrower->count;
         clause++) {
        bool is_kept = false;
        for (int i = 0; i < wider->count; i++)
            is_kept |= wider->clauses[i].quantity == clause->quantity;
        count += clause->quantity >= SIZES && is_kept;
    }
    return count;
}

static void fit_condition(struct inquiry *inquiry) {
    const observation_vec *passes = &inquiry->passes;
    double ruled_out_before = 0;
    sort_evidence(inquiry);
    for (enum circle circle = CLOSE; circle < CIRCLES; circle++) {
        struct condition condition = condition_fit(inquiry->smallest, &inquiry->failures[circle], passes);
        double ruled_out = (double)(passes->len - condition_count(&condition, passes));
        int features = common_features(&inquiry->condition, &inquiry->condition);
        bool keeps_features = common_features(&condition, &inquiry->condition) == features;
        bool keeps_share = ruled_out >= ONE_CAUSE_SHARE * ruled_out_before;
        // A feature's setting and the lengths interact, which single changes do not show. And a failure of
        // the suite's that lacks a feature, where no nearby one did, has another cause.
        if ((circle == NEARBY && !keeps_share && !(features && keeps_features)) ||
            (circle == ALL && !(keeps_share && keeps_features)))
            return;
        inquiry->condition = condition;
        ruled_out_before = ruled_out;
    }
}

// Values that the clause rules out: next to those that it allows, and far from them.
static void add_refutations(case_vec *cases, const struct attn_case *c, struct clause clause) {
    double n = clause.number;
    const double values[] = {n, n - 1, n + 1, floor(n / 2), 2 * n, n + 8, n - 8, 16, 64};
    bool is_number = clause.quantity < SIZES || case_key_kind(clause.quantity - SIZES) == KEY_INT;
    bool is_absence = clause.quantity >= SIZES && n == case_key_default(clause.quantity - SIZES);
    size_t count = is_number && !is_absence ? COUNT_OF(values) : clause.relation == IS_EQUAL ? 3 : 1;
    for (size_t i = 0; i < count; i++)
        if (!clause_accepts(clause, values[i]) && (is_number || values[i] >= 0))
            add_variant(cases, *c, clause.quantity, values[i]);
}

// Breaks one clause at a time in some of the failing cases. Returns whether anything new was tried.
static bool try_to_refute(struct inquiry *inquiry) {
    const observation_vec *failures = &inquiry->failures[NEARBY];
    size_t step = failures->len / BASES + 1, before = inquiry->evidence->seen.len;
    case_vec close = {0}, nearby = {0};
    for (int i = 0; i < inquiry->condition.count; i++) {
        struct clause clause = inquiry->condition.clauses[i];
        add_refutations(&close, &inquiry->smallest->words, clause);
        for (size_t base = step / 2; base < failures->len; base += step)
            add_refutations(&nearby, &failures->items[base]->words, clause);
    }
    try_cases(inquiry, &close, CLOSE);
    try_cases(inquiry, &nearby, NEARBY);
    return inquiry->evidence->seen.len > before;
}

// The results that are wrong in every one of the close failures.
static void add_wrong_results(const struct inquiry *inquiry, struct strbuf *out) {
    struct strlist names = {0}, common = {0};
    strlist_split_shell(&names, inquiry->smallest->verdict.wrong, NULL);
    for (size_t i = 0; i < names.len; i++) {
        size_t count = 0;
        for (size_t j = 0; j < inquiry->failures[CLOSE].len; j++)
            count += lists_result(inquiry->failures[CLOSE].items[j]->verdict.wrong, names.items[i]);
        if (count == inquiry->failures[CLOSE].len)
            strlist_add(&common, names.items[i]);
    }
    for (size_t i = 0; i < common.len; i++)
        strbuf_addf(out, "%s%s", !i ? "" : i + 1 < common.len ? ", " : " and ", common.items[i]);
    strbuf_add_str(out, common.len > 1 ? " are wrong" : " is wrong");
    strlist_release(&names);
    strlist_release(&common);
}

static void write_sentence(const struct inquiry *inquiry, struct strbuf *out) {
    static const char *const symptoms[] = {[FAILURE_STRAY_WRITE] = "it writes outside its results",
                                           [FAILURE_UNSTEADY] = "its results vary from run to run",
                                           [FAILURE_ERROR] = "it gives an error",
                                           [FAILURE_CRASH] = "it crashes",
                                           [FAILURE_HANG] = "it hangs"};
    const struct condition *condition = &inquiry->condition;
    size_t failures = inquiry->failures[ALL].len, passes = inquiry->passes.len;
    if (inquiry->smallest->failure == FAILURE_WRONG)
        add_wrong_results(inquiry, out);
    else
        strbuf_add_str(out, symptoms[inquiry->smallest->failure]);
    if (condition->count) {
        bool is_all =
            !inquiry->has_other_failures && condition_count(condition, &inquiry->failures[ALL]) == failures;
        strbuf_add_str(out, is_all ? " only when " : " when ");
        condition_describe(condition, out);
    } else if (passes) {
        strbuf_addf(out, " in %zu of %zu cases, which have nothing plain in common", failures,
                    failures + passes);
    } else {
        strbuf_add_str(out, " in every case that was tried");
    }
}

// That dq is wrong only with `backward` goes without saying, but the condition must know.
static void add_implied_clauses(struct inquiry *inquiry) {
    for (size_t key = 0; key < case_key_count() && inquiry->condition.count < MAX_CLAUSES; key++) {
        struct condition with_key = {{{SIZES + (int)key, IS_UNEQUAL, case_key_default(key)}}, 1};
        if (key_is_feature(key) && condition_count(&with_key, &inquiry->passes) == inquiry->passes.len &&
            condition_count(&with_key, &inquiry->failures[ALL]) == inquiry->failures[ALL].len)
            inquiry->condition.clauses[inquiry->condition.count++] = with_key.clauses[0];
    }
}

struct condition explain_failure(struct evidence *evidence, struct observation *smallest,
                                 const condition_vec *known, struct strbuf *sentence,
                                 struct progress *progress) {
    struct inquiry inquiry = {.evidence = evidence, .smallest = smallest, .known = known};
    vec_push(&inquiry.failures[CLOSE], smallest);
    vec_push(&inquiry.failures[NEARBY], smallest);
    progress_update(progress, "trying cases like %s", smallest->text);
    survey(&inquiry);
    fit_condition(&inquiry);
    for (int round = 0; round < MAX_REFUTATIONS && try_to_refute(&inquiry); round++) {
        progress_update(progress, "trying cases like %s: %zu fail", smallest->text,
                        inquiry.failures[NEARBY].len);
        fit_condition(&inquiry);
    }
    write_sentence(&inquiry, sentence);
    add_implied_clauses(&inquiry);
    for (enum circle circle = CLOSE; circle < CIRCLES; circle++)
        vec_release(&inquiry.failures[circle]);
    vec_release(&inquiry.passes);
    return inquiry.condition;
}
