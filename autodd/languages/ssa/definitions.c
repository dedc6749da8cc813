// Removes what a module defines: functions, their bodies, globals and aliases.
#include "autodd/languages/ssa/functions.h"
#include "autodd/languages/ssa/passes.h"

static bool has_body(const struct ir_module *m, uint32_t o) {
    return m->ops.items[o].is_function && !ir_is_passive(m, o);
}

static bool is_in_failure(const struct pass_context *c, uint32_t o) {
    uint32_t t = c->m->names.items[c->m->ops.items[o].symbol].token;
    int len = ir_len(&c->m->tokens, t, t + 1) - 1 - (c->m->at[t].kind == IR_STRING);
    return len > 0 && strmap_get(c->clues, ir_text(&c->m->tokens, t) + 1, (size_t)len) >= 0;
}

static void cut_body(struct pass_context *c, uint32_t o) {
    const struct ir_module *m = c->m;
    const struct ir_op *op = &m->ops.items[o];
    struct ir_function function = ir_function_of(m, o);
    uint32_t open = m->blocks.items[op->blocks].open, close = m->at[open].partner;
    if (m->is_llvm && function.parameters && function.results.first) {
        cut_replace(c->cut, op->first, function.results.first, "declare");
        cut_remove(c->cut, ir_skip(&m->tokens, function.parameters), op->end);
    } else if (ir_is_generic(m, o)) {
        cut_remove(c->cut, open + 1, close);
        if (op->symbol && !ir_contains(&m->tokens, op->opcode, "llvm.") && !ir_local_linkage(m, o))
            cut_insert(c->cut, m->names.items[op->symbol].token - 2, "sym_visibility = \"private\", ");
    } else {
        cut_remove(c->cut, open, close + 1);
        if (op->symbol)
            cut_replace(c->cut, op->opcode + 1, m->names.items[op->symbol].token,
                        ir_opcode_is(m, o, "llvm.func") ? "" : "private ");
    }
}

static bool is_used_in(const struct ir_module *m, uint32_t o, uint32_t user) {
    FOR_USES (use, m, m->ops.items[o].symbol)
        if (*use >= m->ops.items[user].first && *use < m->ops.items[user].end)
            return true;
    return false;
}

// The other functions go, but for declarations of those that this one calls.
static void propose_only(struct pass_context *c, uint32_t kept, float prior) {
    const struct ir_module *m = c->m;
    FOR_OPS (o, m) {
        if (!has_body(m, o) || o == kept || m->ops.items[o].function)
            continue;
        if (is_used_in(m, o, kept))
            cut_body(c, o);
        else
            cut_remove_op(c->cut, o);
    }
    if (!c->cut->changes.len)
        return;
    // An optimiser drops a local function that nothing calls.
    uint32_t linkage = ir_local_linkage(m, kept);
    if (m->at[linkage].kind == IR_WORD)
        cut_remove(c->cut, linkage, linkage + 1);
    c->cut->reach = m->tokens.end;
    cut_emit_with_prior(c->cut, m->ops.items[kept].opcode, 2, prior);
}

void propose_ir_definitions(struct pass_context *c) {
    enum { MOST_KEPT_ALONE = 8 };
    const struct ir_module *m = c->m;
    uint32_t named = 0;
    FOR_OPS (o, m)
        named += has_body(m, o) && is_in_failure(c, o);
    FOR_OPS (o, m) {
        const struct ir_op *op = &m->ops.items[o];
        bool is_passive = ir_is_passive(m, o),
             is_clue = named <= MOST_KEPT_ALONE && has_body(m, o) && is_in_failure(c, o);
        if (op->function || (!op->symbol && (op->block || !m->is_llvm)) ||
            (is_passive && !op->is_function && m->names.items[op->symbol].holds))
            continue;
        float fits = is_clue ? 0.8f - 0.75f / (float)named : ir_opcode_is(m, o, "target") ? 0.5f : 0.8f;
        cut_remove_op(c->cut, o);
        cut_emit(c->cut, op->opcode, 0, is_passive && m->names.items[op->symbol].holds ? 0.4f : fits);
        if (!has_body(m, o))
            continue;
        if (m->names.items[op->symbol].holds)
            cut_body(c, o);
        cut_emit(c->cut, op->opcode, 1, fits);
        float share = (float)(op->end - op->first) / (float)(c->cut->code_tokens + 1);
        if (is_clue || share * MOST_KEPT_ALONE > 1)
            propose_only(c, o, is_clue ? 0.8f / (float)named : share * (named ? 0.1f : 0.6f));
    }
}

// What an alias stands for, as it would be written at a use. Empty if it cannot be.
static struct ir_span meaning_of(const struct ir_module *m, const struct ir_op *op) {
    uint32_t first = m->names.items[op->symbol].token + 2;
    if (!m->is_llvm)
        return (struct ir_span){first, ir_is(&m->tokens, first, "loc") ? first : op->end};
    if (m->at[first - 2].kind == '#')
        return (struct ir_span){first + 1, op->end - 1};
    if (ir_is(&m->tokens, first, "distinct comdat") || ir_is(&m->tokens, first + 1, "opaque"))
        return (struct ir_span){0};
    return (struct ir_span){first + ir_is(&m->tokens, first, "type"), op->end};
}

// An alias gives way to its meaning, or in MLIR to the latest other alias of its kind, such as a layout.
void propose_ir_aliases(struct pass_context *c) {
    const struct ir_module *m = c->m;
    struct strmap latest = {.borrows_keys = true};
    FOR_OPS (o, m) {
        const struct ir_op *op = &m->ops.items[o];
        const struct ir_name *name = &m->names.items[op->symbol];
        if (op->is_function || !ir_is_passive(m, o) || !name->holds)
            continue;
        struct ir_span meaning = meaning_of(m, op);
        if (meaning.first >= meaning.end)
            continue;
        // Named metadata lists only numbers.
        uint32_t user = m->at[m->uses[name->first_use]].op;
        bool is_listed = m->is_llvm && m->at[m->ops.items[user].first].kind == '!' && !ir_is_passive(m, user);
        if (!is_listed && (name->use_count == 1 || meaning.end - meaning.first < 3)) {
            cut_remove_op(c->cut, o);
            cut_substitute(c->cut, op->symbol, cut_copy(c->cut, meaning.first, meaning.end));
            cut_emit_with_prior(c->cut, name->token, 0, 0.9f);
        }
        if (m->is_llvm)
            continue;
        int *other = strmap_at(&latest, ir_text(&m->tokens, meaning.first),
                               (size_t)ir_len(&m->tokens, meaning.first, meaning.first + 1));
        if (*other > 0) {
            cut_remove_op(c->cut, o);
            cut_forward(c->cut, op->symbol, (uint32_t)*other, (uint32_t)*other + 1);
            cut_emit_with_prior(c->cut, name->token, 1, 0.2f);
        }
        *other = (int)name->token;
    }
    strmap_release(&latest);
}
