#include "kernels/cli/explain/fit.h"

#include <math.h>

#include "common/base/alloc.h"

// A clause is worth its words if it rules out this share of the cases that the others leave.
static const double LEAST_GAIN = 0.04;

// The weight discounts clauses that tend to fit by chance, or that a plainer one nearly equals.
struct option {
    struct clause clause;
    double weight;
};

typedef VEC(struct option) option_vec;

struct fit {
    const struct observation *smallest;
    const observation_vec *failures, *passes;
    option_vec options;
};

size_t condition_count(const struct condition *condition, const observation_vec *observations) {
    size_t count = 0;
    for (size_t i = 0; i < observations->len; i++)
        count += condition_holds(condition, observations->items[i]);
    return count;
}

static bool holds_for_all(const struct condition *condition, const observation_vec *observations) {
    for (size_t i = 0; i < observations->len; i++)
        if (!condition_holds(condition, observations->items[i]))
            return false;
    return true;
}

static void offer(struct fit *fit, int quantity, enum relation relation, double number, double weight) {
    struct clause clause = {quantity, relation, number};
    if (holds_for_all(&(struct condition){{clause}, 1}, fit->failures))
        vec_push(&fit->options, (struct option){clause, weight});
}

// With sign 1, the largest value that every failure reaches in some sequence; with -1, the least.
static double common_reach(const struct fit *fit, int quantity, int sign) {
    double reach = INFINITY;
    for (size_t i = 0; i < fit->failures->len; i++) {
        double farthest = -INFINITY;
        for (int sequence = 0; sequence < fit->failures->items[i]->shape.batch; sequence++)
            farthest = fmax(farthest, sign * quantity_in(fit->failures->items[i], sequence, quantity));
        reach = fmin(reach, farthest);
    }
    return sign * reach;
}

static void offer_numeric(struct fit *fit, int quantity, double weight) {
    static const int tiles[] = {2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 48, 80, 96, 112, 160, 176, 192, 3};
    double least = common_reach(fit, quantity, 1), most = common_reach(fit, quantity, -1);
    // A failure that depends on the data may not show right at a tile's edge.
    for (int tile = 1024; tile >= 16; tile /= 2)
        if (least > tile)
            offer(fit, quantity, IS_ABOVE, floor((least - 1) / tile) * tile, weight);
    // That nothing goes wrong where there is nothing to compute is no news.
    if (least > 1 || quantity >= SIZES)
        offer(fit, quantity, IS_ABOVE, least - 1, weight * (least <= 2 ? 1 : 0.9));
    offer(fit, quantity, IS_EQUAL, least, weight * 0.95);
    offer(fit, quantity, IS_BELOW, most + 1, weight * 0.8);
    for (size_t i = 0; i < COUNT_OF(tiles); i++) {
        double plain = weight * (tiles[i] & (tiles[i] - 1) ? 0.85 : 0.95);
        offer(fit, quantity, IS_NO_MULTIPLE, tiles[i], plain);
        offer(fit, quantity, IS_MULTIPLE, tiles[i], plain * 0.9);
        if (tiles[i] > 2)
            offer(fit, quantity, IS_ONE_PAST, tiles[i], plain * 0.9);
    }
    // Kernels round a size up to a power of two, and often to a least one.
    static const int least_powers[] = {0, 16, 32, 64};
    for (size_t i = 0; i < COUNT_OF(least_powers); i++)
        offer(fit, quantity, IS_NO_POWER, least_powers[i], weight * (i ? 0.9 : 0.95));
}

static void offer_sizes(struct fit *fit) {
    for (int size = 0; size < SIZES; size++) {
        if (size != SIZE_EXTRA_KEYS && size < SIZE_EXTRA_DIM) {
            offer_numeric(fit, size, size == SIZE_DIM_V ? 0.9 : size == SIZE_HEADS ? 0.6 : 1);
            continue;
        }
        offer(fit, size, IS_UNEQUAL, 0, 1);
        offer(fit, size, IS_EQUAL, 0, 0.9);
    }
    for (int side = 0; side < 2; side++) {
        offer(fit, SIZE_EXTRA_KEYS, IS_ABOVE, -side, 1 - 0.1 * side);
        offer(fit, SIZE_EXTRA_KEYS, IS_BELOW, side, 1 - 0.1 * side);
    }
}

static void offer_features(struct fit *fit) {
    for (size_t key = 0; key < case_key_count(); key++) {
        int quantity = SIZES + (int)key;
        double value = quantity_in(fit->smallest, 0, quantity), usual = case_key_default(key);
        if (!key_is_feature(key))
            continue;
        if (value == usual)
            offer(fit, quantity, IS_EQUAL, usual, 0.9);
        else if (case_key_kind(key) == KEY_INT)
            offer_numeric(fit, quantity, 0.9);
    }
}

static struct condition with_clause(struct condition condition, struct clause clause) {
    condition.clauses[condition.count++] = clause;
    return condition;
}

// The features that shrinking could not drop.
static struct condition needed_features(const struct fit *fit) {
    struct condition condition = {0};
    for (size_t key = 0; key < case_key_count() && condition.count < MAX_CLAUSES / 2; key++) {
        if (!key_is_feature(key) || !case_has_key(&fit->smallest->words, key))
            continue;
        struct clause clause = {SIZES + (int)key, IS_UNEQUAL, case_key_default(key)};
        struct condition same = {{{clause.quantity, IS_EQUAL, case_key_value(&fit->smallest->words, key)}},
                                 1};
        bool is_one_choice = case_key_kind(key) == KEY_CHOICE && holds_for_all(&same, fit->failures);
        struct condition longer = with_clause(condition, is_one_choice ? same.clauses[0] : clause);
        if (holds_for_all(&longer, fit->failures) &&
            condition_count(&longer, fit->passes) < condition_count(&condition, fit->passes))
            condition = longer;
    }
    return condition;
}

static bool is_worth_saying(const struct fit *fit, size_t passes_without, size_t passes_with) {
    size_t gain = passes_without - passes_with;
    return gain > 1 && (double)gain >= LEAST_GAIN * (double)(passes_without + fit->failures->len);
}

static bool add_best_clause(const struct fit *fit, struct condition *condition) {
    size_t passes = condition_count(condition, fit->passes);
    struct condition best = *condition;
    double best_score = 0;
    for (size_t i = 0; i < fit->options.len; i++) {
        struct condition longer = with_clause(*condition, fit->options.items[i].clause);
        size_t left = condition_count(&longer, fit->passes);
        double score = fit->options.items[i].weight * (double)(passes - left);
        if (score > best_score && is_worth_saying(fit, passes, left) &&
            holds_for_all(&longer, fit->failures)) {
            best = longer;
            best_score = score;
        }
    }
    *condition = best;
    return best_score > 0;
}

static struct condition without_clause(struct condition condition, int index) {
    condition.count--;
    for (int i = index; i < condition.count; i++)
        condition.clauses[i] = condition.clauses[i + 1];
    return condition;
}

struct condition condition_fit(const struct observation *smallest, const observation_vec *failures,
                               const observation_vec *passes) {
    struct fit fit = {smallest, failures, passes, {0}};
    offer_sizes(&fit);
    offer_features(&fit);
    struct condition condition = needed_features(&fit);
    int features = condition.count;
    while (condition.count < features + MAX_CLAUSES / 2 && add_best_clause(&fit, &condition))
        continue;
    // A later clause may have made an earlier one needless.
    for (int i = condition.count; i-- > 0;) {
        struct condition shorter = without_clause(condition, i);
        size_t without = condition_count(&shorter, passes), with = condition_count(&condition, passes);
        if (i < features ? without == with : !is_worth_saying(&fit, without, with))
            condition = shorter;
    }
    vec_release(&fit.options);
    return condition;
}
