// Removes operations, with something else standing in for their results.
#include "autodd/languages/runs.h"
#include "autodd/languages/ssa/passes.h"

// Definitions have a pass of their own.
static bool is_removable(const struct ir_module *m, uint32_t o) {
    const struct ir_op *op = &m->ops.items[o];
    return !op->is_terminator && !op->symbol && (op->block || !m->is_llvm) &&
           (!op->result_count || ir_is_optional(m, o));
}

static bool has_used_result(const struct ir_module *m, uint32_t o) {
    for (uint32_t i = 0; i < m->ops.items[o].result_count; i++)
        if (m->names.items[m->ops.items[o].results + i].holds)
            return true;
    return false;
}

// Of operations in a block, or of definitions in a module.
void propose_ir_runs(struct pass_context *c) {
    const struct ir_module *m = c->m;
    ir_index_vec *ops = &c->uses;
    for (uint32_t b = 0; b < m->blocks.len; b++) {
        ops->len = 0;
        FOR_OPS_IN (o, m, b)
            if (m->ops.items[o].symbol ? !ir_is_passive(m, o) : m->is_llvm && !b ? false : is_removable(m, o))
                vec_push(ops, o);
        FOR_RUNS (first, size, ops->len) {
            for (size_t i = first; i < run_end(first, size, ops->len); i++)
                cut_remove_op(c->cut, ops->items[i]);
            c->cut->repair = REPAIR_PARAMETER;
            c->cut->is_deep = false;
            cut_emit(c->cut, m->ops.items[ops->items[first]].opcode, size, 0.35f);
        }
    }
}

static void propose_removal(struct pass_context *c, uint32_t o, enum repair repair, bool is_deep,
                            float fits) {
    cut_remove_op(c->cut, o);
    c->cut->repair = repair;
    c->cut->is_deep = is_deep;
    cut_emit(c->cut, c->m->ops.items[o].opcode, 2 * repair + is_deep, fits);
}

// Each result gives way to an operand of its type: the first that fits, the second, and so on.
static void propose_forwarding(struct pass_context *c, uint32_t o) {
    enum { MOST_CHOICES = 3, MOST_RESULTS = 16 };
    const struct ir_module *m = c->m;
    const struct ir_op *op = &m->ops.items[o];
    ir_list_operands(m, o, &c->uses);
    for (uint32_t choice = 0; choice < MOST_CHOICES && op->result_count <= MOST_RESULTS; choice++) {
        uint32_t forwarded = 0;
        for (uint32_t result = op->results; result < op->results + op->result_count; result++) {
            const char *type = m->names.items[result].type;
            uint32_t skips = choice;
            for (const uint32_t *use = c->uses.items; type && use < c->uses.items + c->uses.len; use++) {
                uint32_t name = m->at[*use].name;
                if (m->names.items[name].type != type || (ir_is_phi(m, o) && !ir_is_visible(m, name, o)) ||
                    skips--)
                    continue;
                cut_forward(c->cut, result, *use, *use + 1);
                forwarded = *use;
                break;
            }
        }
        if (!forwarded)
            return;
        cut_remove_op(c->cut, o);
        cut_emit(c->cut, forwarded, 16, 0.5f);
    }
}

// Where a phi has one entry left, that is its value.
static bool propose_lone_entry(struct pass_context *c, uint32_t o) {
    const struct ir_op *op = &c->m->ops.items[o];
    ir_list_successors(c->m, o, &c->uses);
    uint32_t open = c->uses.len == 1 ? c->m->at[c->uses.items[0] + 1].partner : 0;
    if (!open || !ir_is_phi(c->m, o) || open + 2 >= c->uses.items[0])
        return false;
    cut_forward(c->cut, op->results, open + 1, c->uses.items[0] - 1);
    cut_remove_op(c->cut, o);
    return cut_emit_with_prior(c->cut, op->opcode, 17, 0.9f) != NULL;
}

void propose_ir_operations(struct pass_context *c) {
    FOR_OPS (o, c->m) {
        if (!is_removable(c->m, o))
            continue;
        if (!has_used_result(c->m, o)) {
            // The failure may be in what computes its operands, used or not.
            propose_removal(c, o, REPAIR_ZERO, true, 0.65f);
            propose_removal(c, o, REPAIR_ZERO, false, 0.4f);
            continue;
        }
        if (!propose_lone_entry(c, o))
            propose_forwarding(c, o);
        propose_removal(c, o, REPAIR_PARAMETER, true, 0.55f);
        if (c->m->is_llvm)
            propose_removal(c, o, REPAIR_ZERO, true, 0.45f);
    }
}

// The less likely ways.
void propose_ir_stand_ins(struct pass_context *c) {
    FOR_OPS (o, c->m) {
        const struct ir_op *op = &c->m->ops.items[o];
        // Many dialects leave out a terminator that says nothing.
        if (op->is_terminator && op->end == op->opcode + 1 && ir_contains(&c->m->tokens, op->opcode, "yield"))
            propose_removal(c, o, REPAIR_ZERO, true, 0.6f);
        if (!is_removable(c->m, o) || !has_used_result(c->m, o))
            continue;
        propose_removal(c, o, REPAIR_NEIGHBOUR, true, 0.25f);
        propose_removal(c, o, c->m->is_llvm ? REPAIR_UNDEFINED : REPAIR_ZERO, true, 0.15f);
        propose_removal(c, o, REPAIR_USERS, false, 0.05f);
    }
}
