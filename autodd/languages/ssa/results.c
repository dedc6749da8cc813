// Removes the results of functions, or lets a function end early.
#include "autodd/languages/ssa/functions.h"
#include "autodd/languages/ssa/passes.h"
#include "autodd/languages/ssa/types.h"

static uint32_t return_of(const struct ir_module *m, uint32_t b) {
    uint32_t o = m->blocks.items[b].last_op;
    return ir_opcode_is(m, o, "ret") ||
                   (!m->is_llvm && o && ir_contains(&m->tokens, m->ops.items[o].opcode, "return Return"))
               ? o
               : 0;
}

// The attributes of a result come before its type, and would not suit another.
static void cut_result_type(struct pass_context *c, uint32_t o, struct ir_function function,
                            const char *type) {
    const struct ir_module *m = c->m;
    if (m->is_llvm)
        cut_replace(c->cut, m->ops.items[o].opcode + 1, function.results.end, type);
    else if (function.arrow)
        cut_replace(c->cut, function.arrow + 1, ir_type_end(m, function.arrow + 1), type);
    else
        cut_insert(c->cut, ir_skip(&m->tokens, function.parameters),
                   sketch_format(&c->cut->sketch, "-> %s ", type));
}

static void cut_llvm_result(struct pass_context *c, uint32_t o, struct ir_function function) {
    const struct ir_module *m = c->m;
    cut_result_type(c, o, function, "void");
    FOR_BLOCKS_OF (b, m, o)
        if (return_of(m, b))
            cut_replace(c->cut, m->ops.items[return_of(m, b)].opcode + 1, m->blocks.items[b].end, "void");
    FOR_USES (use, m, m->ops.items[o].symbol) {
        const struct ir_op *call = &m->ops.items[m->at[*use].op];
        if (ir_call_arguments(m, *use))
            cut_replace(c->cut, call->first, *use, call->is_terminator ? "invoke void" : "call void");
    }
}

// Removes one result of an MLIR call.
static void cut_call_result(struct pass_context *c, const struct ir_op *call, size_t index) {
    const struct ir_module *m = c->m;
    struct ir_span types = ir_signature_in(m, call->opcode, call->end).outputs;
    ir_split(&m->tokens, types.first, types.end, &c->other_items);
    uint32_t token = index < call->result_count ? m->names.items[call->results + index].token : 0;
    if (!token || c->other_items.len != call->result_count) {
        c->cut->has_failed = true;
    } else if (call->result_count == 1) {
        cut_remove(c->cut, call->first, call->opcode);
        cut_replace(c->cut, types.first, types.end, m->at[types.first - 1].kind == '(' ? "" : "()");
    } else {
        cut_remove_item(c->cut, (struct ir_span){token, token + 1});
        cut_remove_item(c->cut, c->other_items.items[index]);
    }
}

static void cut_mlir_result(struct pass_context *c, uint32_t o, struct ir_function function, size_t index) {
    const struct ir_module *m = c->m;
    if (c->items.len > 1)
        cut_remove_item(c->cut, c->items.items[index]);
    else if (function.types)
        cut_result_type(c, o, function, "()");
    else
        cut_remove(c->cut, function.arrow, ir_type_end(m, function.arrow + 1));
    FOR_BLOCKS_OF (b, m, o) {
        ir_list_operands(m, return_of(m, b), &c->uses);
        if (index < c->uses.len)
            cut_remove_operand(c->cut, c->uses.items[index]);
    }
    FOR_USES (use, m, m->ops.items[o].symbol)
        if (ir_call_arguments(m, *use))
            cut_call_result(c, &m->ops.items[m->at[*use].op], index);
}

// The function ends at this value and returns it, so that no optimiser drops it.
static void propose_early_return(struct pass_context *c, uint32_t o, struct ir_function function,
                                 uint32_t last) {
    const struct ir_module *m = c->m;
    const struct ir_op *op = &m->ops.items[last];
    const struct ir_name *value = &m->names.items[op->results];
    if (!op->result_count || !value->type || op->is_terminator || m->blocks.items[op->block].op != o)
        return;
    struct sketch *sketch = &c->cut->sketch;
    uint32_t opcode = m->ops.items[m->blocks.items[op->block].last_op].opcode;
    const char *name = cut_copy(c->cut, value->token, value->token + 1),
               *word = cut_copy(c->cut, opcode, opcode + 1);
    cut_replace(c->cut, op->end, m->blocks.items[op->block].end,
                m->is_llvm     ? sketch_format(sketch, "ret %s %s", value->type, name)
                : *word == '"' ? sketch_format(sketch, "%s(%s) : (%s) -> ()", word, name, value->type)
                               : sketch_format(sketch, "%s %s : %s", word, name, value->type));
    FOR_BLOCKS_OF (b, m, o)
        if (b != op->block && return_of(m, b))
            cut_replace(c->cut, m->ops.items[return_of(m, b)].first, m->blocks.items[b].end, "unreachable");
    cut_result_type(c, o, function, value->type);
    c->cut->reach = m->tokens.end;
    cut_emit(c->cut, op->opcode, 2, 0.3f);
}

// MLIR has no terminator of its own for the other returns, so there the function must have one block.
static void propose_early_returns(struct pass_context *c, uint32_t o, struct ir_function function) {
    enum { MOST_RETURNS = 32 };
    const struct ir_module *m = c->m;
    const struct ir_op *op = &m->ops.items[o];
    if (!op->blocks || ir_is_called(m, o) ||
        (m->is_llvm ? !function.results.first
                    : m->blocks.items[op->blocks].next || !return_of(m, op->blocks)))
        return;
    for (uint32_t last = o + 1; last < op->after; last += 1 + (op->after - o) / MOST_RETURNS)
        propose_early_return(c, o, function, last);
}

void propose_ir_results(struct pass_context *c) {
    const struct ir_module *m = c->m;
    FOR_OPS (o, m) {
        struct ir_function function = ir_function_of(m, o);
        if (!(function.parameters || function.arrow) || ir_is_intrinsic(m, o))
            continue;
        propose_early_returns(c, o, function);
        ir_split(&m->tokens, function.results.first, function.results.end, &c->items);
        for (size_t i = 0; i < c->items.len && !ir_is(&m->tokens, function.results.first, "void"); i++) {
            for (int is_deep = 1; is_deep >= 0; is_deep--) {
                if (m->is_llvm)
                    cut_llvm_result(c, o, function);
                else
                    cut_mlir_result(c, o, function, i);
                c->cut->is_deep = is_deep;
                cut_emit(c->cut, c->items.items[i].first, is_deep, 0.4f);
            }
        }
    }
}
