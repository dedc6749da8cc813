// Removes every declaration that the entry points do not need, in one edit.
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/reach.h"
#include "autodd/languages/cuda/semantic/roles.h"
#include "common/base/alloc.h"

enum { GROUPS_AT_ONCE = 2 };
// Inlining libraries makes a file this many times larger, and this large.
enum { LIBRARY_GROWTH = 20, LIBRARY_TOKENS = 5000 };

// The key follows the contents, so a repaired cut is a new edit.
static bool emit_cut(struct pass_context *c, struct reach *reach, float prior) {
    struct cut cut;
    reach_draft_cut(reach, &cut);
    uint64_t contents = cut.boldness;
    for (size_t i = 0; i < cut.origins.len; i++)
        contents = mix_numbers(contents, cut.origins.items[i]);
    const struct edit *edit = draft_emit_alone(c, 0, contents, prior);
    if (edit) {
        cut.key = edit->key;
        cut_memory_add(c->cuts, &cut);
    } else {
        cut_release(&cut);
    }
    return edit;
}

static uint32_t group_of(const struct pass_context *c, uint32_t n) {
    return number_map_get(&c->cuts->group_of, unit_origin(c->unit, c->nodes[n].first));
}

static bool emit_group(struct pass_context *c, enum boldness boldness, const index_vec *dead,
                       uint32_t group) {
    struct reach *reach = reach_create(c, boldness, group);
    reach_keep_entry_points(reach);
    for (size_t i = 0; i < dead->len; i++)
        if (group_of(c, dead->items[i]) != group)
            reach_keep(reach, dead->items[i]);
    bool emitted = emit_cut(c, reach, group ? 0.5f : 0.9f);
    reach_free(reach);
    return emitted;
}

// Once a cut has been split, each edit takes one group. The heaviest groups go first.
static bool emit_groups(struct pass_context *c, enum boldness boldness, const index_vec *dead) {
    uint32_t count = c->cuts->groups + 1, *weights = xcalloc(count, sizeof *weights);
    weights[0] = 1;
    for (size_t i = 0; i < dead->len; i++)
        if (group_of(c, dead->items[i]) < count)
            weights[group_of(c, dead->items[i])] +=
                unit_weight(c->unit, c->nodes[dead->items[i]].first, c->nodes[dead->items[i]].end);
    int emitted = 0;
    for (int tries = 0; tries < 3 * GROUPS_AT_ONCE && emitted < GROUPS_AT_ONCE; tries++) {
        uint32_t heaviest = 0;
        for (uint32_t group = 1; group < count; group++)
            heaviest = weights[group] > weights[heaviest] ? group : heaviest;
        if (!weights[heaviest])
            break;
        weights[heaviest] = 0;
        emitted += emit_group(c, boldness, dead, heaviest);
    }
    free(weights);
    return emitted;
}

static bool emit_at(struct pass_context *c, enum boldness boldness) {
    struct reach *reach = reach_create(c, boldness, EVERY_GROUP);
    reach_keep_entry_points(reach);
    index_vec dead = {0};
    reach_list_dead(reach, &dead);
    bool is_split = false;
    for (size_t i = 0; i < dead.len && c->cuts->groups; i++)
        is_split |= group_of(c, dead.items[i]) != 0;
    bool emitted = is_split ? emit_groups(c, boldness, &dead) : emit_cut(c, reach, 0.9f);
    vec_release(&dead);
    reach_free(reach);
    return emitted;
}

// What was the whole file is now its end. That has withstood every cut, entry point or not: a front end may
// fail on a member that nothing calls.
static void suspect_own_code(struct pass_context *c) {
    size_t own = c->cuts->latest_tokens;
    if (c->tokens->end < LIBRARY_TOKENS || c->tokens->end < LIBRARY_GROWTH * own)
        return;
    for (uint32_t n = 0; (n = next_item(c, n));)
        if (c->nodes[n].first + own >= c->tokens->end)
            cut_memory_suspect(c->cuts, unit_origin(c->unit, c->nodes[n].first));
}

void propose_unreachable(struct pass_context *c) {
    suspect_own_code(c);
    cut_memory_note_candidate(c->cuts, c->unit->candidate->hash, c->unit->candidate->tokens);
    int boldest = CUT_UNLIKELY - c->cuts->caution;
    // The safer cut comes first: it makes the tests of the bolder one cheap.
    if (!emit_at(c, boldest >= CUT_IMPOSSIBLE ? CUT_IMPOSSIBLE : CUT_BY_NAME) && boldest == CUT_UNLIKELY &&
        c->facts)
        emit_at(c, CUT_UNLIKELY);
}
