#include "autodd/languages/ssa/cut.h"

#include "autodd/languages/ssa/functions.h"
#include "autodd/languages/ssa/stand_ins.h"
#include "autodd/languages/ssa/types.h"
#include "common/base/alloc.h"
#include "common/base/str.h"

// A pass makes a cut for each operation, so in a long file each may take along only a little. The rest is
// found unused afterwards.
enum { REACH_OF_A_PASS = 400000, LEAST_REACH = 50 };

bool ir_is_passive(const struct ir_module *m, uint32_t o) {
    const struct ir_op *op = &m->ops.items[o];
    const struct ir_token *name = &m->at[m->names.items[op->symbol].token];
    if (!op->symbol || op->is_function)
        return op->symbol && op->after == o + 1;
    bool is_named_metadata =
        m->is_llvm && name->kind == '!' && !char_is_digit(m->tokens.text[name->start + 1]);
    return name->kind != '@' && name->kind != IR_STRING && !is_named_metadata;
}

bool ir_is_optional(const struct ir_module *m, uint32_t o) {
    const struct ir_op *op = &m->ops.items[o];
    if (op->symbol)
        return op->is_function || !op->blocks || ir_contains(&m->tokens, op->opcode, "global");
    return op->result_count && !op->is_terminator && !ir_opcode_is(m, o, "landingpad catchpad cleanuppad");
}

static bool is_code(const struct ir_module *m, uint32_t t) {
    const struct ir_op *op = &m->ops.items[m->at[t].op];
    return op->function || (!op->symbol && (op->block || !m->is_llvm));
}

static void cut_discard(struct ir_cut *cut) {
    cut->number++;
    cut->changes.len = cut->dangling.len = cut->orphans.len = cut->lost_edges.len = cut->new_parameters.len =
        0;
    cut->unreached.len = cut->code_gone = 0;
    cut->reach = LEAST_REACH + REACH_OF_A_PASS / (uint32_t)cut->m->ops.len;
    cut->repair = cut->m->is_llvm ? REPAIR_ZERO : REPAIR_PARAMETER;
    cut->is_deep = true;
    cut->guesses = 0;
    cut->has_failed = false;
}

void ir_cut_init(struct ir_cut *cut, const struct ir_module *m) {
    *cut = (struct ir_cut){.m = m,
                           .gone = xcalloc(m->tokens.end + 1, sizeof *cut->gone),
                           .names = xcalloc(m->names.len, sizeof *cut->names)};
    for (uint32_t t = 1; t < m->tokens.end; t++)
        cut->code_tokens += is_code(m, t);
    cut_discard(cut);
}

void ir_cut_release(struct ir_cut *cut) {
    free(cut->gone);
    free(cut->names);
    vec_release(&cut->changes);
    vec_release(&cut->dangling);
    vec_release(&cut->orphans);
    vec_release(&cut->unreached);
    vec_release(&cut->lost_edges);
    vec_release(&cut->new_parameters);
}

bool cut_is_gone(const struct ir_cut *cut, uint32_t t) {
    return cut->gone[t] == cut->number;
}

static void take_token(struct ir_cut *cut, uint32_t t) {
    const struct ir_module *m = cut->m;
    uint32_t name = m->at[t].name;
    cut->gone[t] = cut->number;
    cut->code_gone += is_code(m, t);
    if (name && !ir_is_use(m, t))
        vec_push(&cut->dangling, name);
    if (m->at[t].holds && ++cut_state_of(cut, name)->lost_holds == m->names.items[name].holds)
        vec_push(m->names.items[name].role == IR_LABEL ? &cut->unreached : &cut->orphans, name);
    if (m->is_llvm && ir_uses_label(m, t) && m->ops.items[m->at[t].op].is_terminator)
        vec_push(&cut->lost_edges, t);
}

void cut_replace(struct ir_cut *cut, uint32_t first, uint32_t end, const char *text) {
    end = end < cut->m->tokens.end ? end : cut->m->tokens.end;
    if (!first || first > end || (first == end && !*text))
        return;
    vec_push(&cut->changes, (struct cut_change){first, end, .text = text});
    for (uint32_t t = first; t < end; t++)
        if (!cut_is_gone(cut, t))
            take_token(cut, t);
}

void cut_remove(struct ir_cut *cut, uint32_t first, uint32_t end) {
    cut_replace(cut, first, end, "");
}

void cut_remove_op(struct ir_cut *cut, uint32_t op) {
    cut_remove(cut, cut->m->ops.items[op].first, cut->m->ops.items[op].end);
}

void cut_remove_item(struct ir_cut *cut, struct ir_span item) {
    size_t count = cut->changes.len;
    cut_remove(cut, item.first, item.end);
    if (cut->changes.len > count)
        vec_last(&cut->changes).is_item = true;
}

void cut_insert(struct ir_cut *cut, uint32_t t, const char *text) {
    cut_replace(cut, t, t, text);
}

void cut_remove_operand(struct ir_cut *cut, uint32_t t) {
    const struct ir_module *m = cut->m;
    struct ir_span type = {m->at[t].type, m->at[t].type ? ir_type_end(m, m->at[t].type) : 0};
    bool is_only_type = m->at[type.first - !!type.first].kind == ':' && m->at[type.end].kind != ',';
    bool empties_successor = is_only_type && m->at[t - 1].kind == '(' && m->at[t - 2].kind == '^';
    if (empties_successor) {
        cut_remove(cut, t - 1, type.end + 1);
        return;
    }
    cut_remove_item(cut, (struct ir_span){t, t + 1});
    if (is_only_type)
        cut_remove(cut, type.first - 1, type.end);
    else
        cut_remove_item(cut, type);
}

const char *cut_copy(struct ir_cut *cut, uint32_t first, uint32_t end) {
    for (uint32_t t = first; t < end; t++)
        cut_state_of(cut, cut->m->at[t].name)->is_kept = true;
    return sketch_format(&cut->sketch, "%.*s", IR_PRINT(&cut->m->tokens, first, end));
}

void cut_substitute(struct ir_cut *cut, uint32_t name, const char *text) {
    cut_state_of(cut, name)->substitute = text;
    vec_push(&cut->dangling, name);
}

void cut_forward(struct ir_cut *cut, uint32_t name, uint32_t first, uint32_t end) {
    uint32_t source = end == first + 1 ? cut->m->at[first].name : 0;
    if (!cut->m->names.items[name].use_count)
        return;
    bool is_lost = ir_is_value(cut->m, source) && cut_is_gone(cut, cut->m->names.items[source].token);
    cut_substitute(cut, name, is_lost ? cut_stand_in(cut, source) : cut_copy(cut, first, end));
}

static bool may_take_along(struct ir_cut *cut, uint32_t first, uint32_t end) {
    if (cut_is_gone(cut, first) || end - first > cut->reach)
        return false;
    cut->reach -= end - first;
    return true;
}

static bool is_debug_record(const struct ir_module *m, uint32_t op) {
    return m->is_llvm && m->at[m->ops.items[op].opcode].kind == '#';
}

static void repair_use(struct ir_cut *cut, uint32_t name, uint32_t t) {
    const struct ir_module *m = cut->m;
    const struct ir_op *user = &m->ops.items[m->at[t].op];
    const char *text = cut_state_of(cut, name)->substitute;
    bool is_value = ir_is_value(m, name), is_global = m->at[t].kind == '@';
    bool loses_user = is_value ? cut->repair == REPAIR_USERS || is_debug_record(m, m->at[t].op)
                               : is_global && (!m->is_llvm || ir_call_arguments(m, t));
    if (!text && loses_user && !user->is_terminator && may_take_along(cut, user->first, user->end))
        cut_remove_op(cut, m->at[t].op);
    else if (text || is_value)
        text = cut_stand_in(cut, name);
    else if (is_global && m->is_llvm)
        text = "null";
    else // a phi loses its entry with the edge
        cut->has_failed |= !ir_is_phi(m, m->at[t].op);
    if (text && !ir_is(&m->tokens, t, text)) {
        // A new target is no lost edge.
        size_t edges = cut->lost_edges.len;
        cut_replace(cut, t, t + 1, text);
        cut->lost_edges.len = edges;
    }
}

// Removes one entry for the lost edge from each phi of its target.
static void mend_phis(struct ir_cut *cut, uint32_t edge) {
    const struct ir_module *m = cut->m;
    uint32_t from = m->blocks.items[m->ops.items[m->at[edge].op].block].label, last_phi = 0;
    FOR_USES (use, m, from) {
        uint32_t phi = m->at[*use].op, open = m->at[*use + 1].partner;
        if (phi == last_phi || cut_is_gone(cut, *use) || !ir_is_phi(m, phi) || !open ||
            m->ops.items[phi].block != m->names.items[m->at[edge].name].block)
            continue;
        last_phi = phi;
        cut_remove_item(cut, (struct ir_span){open, *use + 2});
        bool has_entry = false;
        FOR_OWN_TOKENS (t, m, phi)
            has_entry |= ir_uses_label(m, t) && !cut_is_gone(cut, t);
        if (!has_entry)
            cut_remove_op(cut, phi);
    }
}

static bool is_needed(struct ir_cut *cut, uint32_t name) {
    const struct cut_name *state = cut_state_of(cut, name);
    return state->is_kept || state->lost_holds < cut->m->names.items[name].holds;
}

static void take_block(struct ir_cut *cut, uint32_t label) {
    uint32_t b = cut->m->names.items[label].block;
    const struct ir_block *block = &cut->m->blocks.items[b];
    if (is_needed(cut, label) || ir_is_entry(cut->m, b) || cut_is_gone(cut, block->first))
        return;
    // Blocks that stayed would hide how much the edit takes away.
    if (may_take_along(cut, block->first, block->end))
        cut_remove(cut, block->first, block->end);
    else
        cut->has_failed = true;
}

static void take_orphan(struct ir_cut *cut, uint32_t name) {
    const struct ir_module *m = cut->m;
    const struct ir_name *orphan = &m->names.items[name];
    const struct ir_op *op = &m->ops.items[orphan->op];
    if (is_needed(cut, name) || orphan->role == IR_PARAMETER || orphan->role == IR_ARGUMENT)
        return;
    for (uint32_t i = 0; i < op->result_count; i++)
        if (is_needed(cut, op->results + i))
            return;
    bool goes =
        ir_is_passive(m, orphan->op) || (cut->is_deep && !op->is_function && ir_is_optional(m, orphan->op));
    if (goes && may_take_along(cut, op->first, op->end))
        cut_remove_op(cut, orphan->op);
}

// Blocks go first, which saves repairing the uses in them. Orphans go last, since a repair may use one.
static void settle(struct ir_cut *cut) {
    while (!cut->has_failed) {
        if (cut->lost_edges.len) {
            mend_phis(cut, vec_pop(&cut->lost_edges));
        } else if (cut->unreached.len) {
            take_block(cut, vec_pop(&cut->unreached));
        } else if (cut->dangling.len) {
            uint32_t name = vec_pop(&cut->dangling);
            FOR_USES (use, cut->m, name)
                if (!cut_is_gone(cut, *use))
                    repair_use(cut, name, *use);
        } else if (cut->orphans.len) {
            take_orphan(cut, vec_pop(&cut->orphans));
        } else {
            break;
        }
    }
}

static int compare_changes(const void *left, const void *right) {
    const struct cut_change *a = left, *b = right;
    if (a->first != b->first)
        return a->first < b->first ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

// Deletions that touch become one, which takes the space and the comments between them.
static void sketch_changes(struct ir_cut *cut) {
    const struct ir_token *at = cut->m->at;
    vec_sort(&cut->changes, compare_changes);
    for (size_t i = 0; i < cut->changes.len; i++) {
        struct cut_change change = cut->changes.items[i];
        for (const struct cut_change *next; !*change.text && !change.is_item && i + 1 < cut->changes.len;
             i++) {
            next = &cut->changes.items[i + 1];
            if (next->first != change.end || *next->text || next->is_item)
                break;
            change.end = next->end;
        }
        uint32_t start = at[change.first].start,
                 stop = change.first < change.end ? at[change.end - 1].stop : start;
        if (change.is_item)
            sketch_delete_item(&cut->sketch, start, stop);
        else
            sketch_replace(&cut->sketch, start, stop, change.text);
    }
}

static struct edit *emit(struct ir_cut *cut, uint32_t anchor, uint64_t variant, float prior,
                         bool is_weighed) {
    settle(cut);
    float left = 1 - (float)cut->code_gone / (float)(cut->code_tokens + 1);
    struct edit *edit = NULL;
    if (!cut->has_failed) {
        while (cut->new_parameters.len)
            cut_add_parameters(cut);
        sketch_changes(cut);
        edit = sketch_emit(&cut->sketch, anchor ? cut->m->at[anchor].start : SKETCH_NO_ANCHOR,
                           variant + cut->guesses, is_weighed ? prior * left * left : prior);
    }
    cut_discard(cut);
    return edit;
}

struct edit *cut_emit(struct ir_cut *cut, uint32_t anchor, uint64_t variant, float fits) {
    return emit(cut, anchor, variant, fits, true);
}

struct edit *cut_emit_with_prior(struct ir_cut *cut, uint32_t anchor, uint64_t variant, float prior) {
    return emit(cut, anchor, variant, prior, false);
}
