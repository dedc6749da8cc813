// Removes the parameters and results of functions, and the arguments of blocks, with what is passed for them.
#include "autodd/languages/ssa/functions.h"
#include "autodd/languages/ssa/passes.h"
#include "autodd/languages/ssa/types.h"
#include "common/base/str.h"

// Each item's edit splits the whole list again, so a long one is worked at from its end.
enum { MOST_ITEMS = 256 };

static size_t first_to_try(size_t count) {
    return count > MOST_ITEMS ? count - MOST_ITEMS : 0;
}

static bool is_intrinsic(const struct ir_module *m, uint32_t o) {
    return str_starts_with(ir_text(&m->tokens, m->names.items[m->ops.items[o].symbol].token), "@llvm.");
}

// The item of a list in brackets, which in MLIR may go on with a colon and types. Empty if there is none.
static struct ir_span item_of(struct pass_context *c, uint32_t open, size_t index) {
    uint32_t close = c->m->at[open].partner, colon = ir_find(&c->m->tokens, open + 1, close, ':');
    ir_split(&c->m->tokens, open + 1, colon && ir_is_use(c->m, open + 1) ? colon : close, &c->other_items);
    return open && index < c->other_items.len ? c->other_items.items[index] : (struct ir_span){0};
}

static void cut_passed(struct pass_context *c, struct ir_span item) {
    if (c->m->is_llvm)
        cut_remove_item(c->cut, item);
    else if (item.first)
        cut_remove_operand(c->cut, item.first);
}

static uint32_t name_in(const struct ir_module *m, struct ir_span item) {
    uint32_t name = m->at[m->is_llvm ? item.end - 1 : item.first].name;
    return ir_is_value(m, name) ? name : 0;
}

static void propose_parameter(struct pass_context *c, uint32_t o, size_t index, enum repair repair,
                              float fits) {
    const struct ir_module *m = c->m;
    struct ir_function function = ir_function_of(m, o);
    cut_remove_item(c->cut, c->items.items[index]);
    if (function.parameters)
        cut_remove_item(c->cut, item_of(c, function.types, index));
    FOR_USES (use, m, m->ops.items[o].symbol) {
        cut_passed(c, item_of(c, ir_call_arguments(m, *use), index));
        cut_remove_item(c->cut, item_of(c, ir_types_at_use(m, *use), index));
    }
    c->cut->repair = repair;
    cut_emit(c->cut, c->items.items[index].first, repair, fits);
}

// With one predecessor, the argument is what that passes.
static void propose_block_argument(struct pass_context *c, uint32_t b, size_t index) {
    const struct ir_module *m = c->m;
    const struct ir_block *block = &m->blocks.items[b];
    uint32_t name = name_in(m, c->items.items[index]);
    bool is_known = m->names.items[block->label].use_count == 1;
    FOR_USES (use, m, block->label) {
        uint32_t o = m->at[*use].op, open = ir_is_generic(m, o) ? m->ops.items[o].opcode + 1 : *use + 1;
        struct ir_span passed = item_of(c, open, index);
        c->cut->has_failed |= !passed.first || (ir_is_generic(m, o) && m->at[*use - 1].partner != *use + 1);
        if (is_known && passed.first)
            cut_forward(c->cut, name, passed.first, passed.end);
        cut_passed(c, passed);
    }
    if (c->items.len == 1)
        cut_remove(c->cut, block->first + 1, block->body - 1);
    else
        cut_remove_item(c->cut, c->items.items[index]);
    cut_emit(c->cut, c->items.items[index].first, 0, is_known || !m->names.items[name].holds ? 0.8f : 0.4f);
}

void propose_ir_parameters(struct pass_context *c) {
    const struct ir_module *m = c->m;
    FOR_OPS (o, m) {
        struct ir_function function = ir_function_of(m, o);
        if (!(function.parameters || function.types) || is_intrinsic(m, o))
            continue;
        ir_split_group(&m->tokens, function.parameters ? function.parameters : function.types, &c->items);
        for (size_t i = first_to_try(c->items.len); i < c->items.len; i++) {
            bool is_used = m->names.items[name_in(m, c->items.items[i])].holds;
            propose_parameter(c, o, i, REPAIR_ZERO, is_used ? 0.3f : ir_is_passive(m, o) ? 0.5f : 0.9f);
            if (is_used)
                propose_parameter(c, o, i, REPAIR_NEIGHBOUR, 0.25f);
        }
    }
    FOR_BLOCKS (b, m) {
        if (m->is_llvm || ir_is_entry(m, b) || m->at[m->blocks.items[b].first + 1].kind != '(')
            continue;
        ir_split_group(&m->tokens, m->blocks.items[b].first + 1, &c->items);
        for (size_t i = first_to_try(c->items.len); i < c->items.len; i++)
            propose_block_argument(c, b, i);
    }
}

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
    uint32_t b = m->ops.items[o].blocks,
             opcode = m->ops.items[return_of(m, b) ? return_of(m, b) : m->blocks.items[b].last_op].opcode;
    if (!op->result_count || !value->type || op->is_terminator)
        return;
    struct sketch *sketch = &c->cut->sketch;
    const char *name = cut_copy(c->cut, value->token, value->token + 1),
               *word = cut_copy(c->cut, opcode, opcode + 1);
    cut_replace(c->cut, op->end, m->blocks.items[b].end,
                m->is_llvm     ? sketch_format(sketch, "ret %s %s", value->type, name)
                : *word == '"' ? sketch_format(sketch, "%s(%s) : (%s) -> ()", word, name, value->type)
                               : sketch_format(sketch, "%s %s : %s", word, name, value->type));
    cut_result_type(c, o, function, value->type);
    cut_emit(c->cut, op->opcode, 2, 0.3f);
}

static void propose_early_returns(struct pass_context *c, uint32_t o, struct ir_function function) {
    enum { MOST_RETURNS = 32 };
    const struct ir_module *m = c->m;
    uint32_t b = m->ops.items[o].blocks, stride = 1 + (m->ops.items[o].after - o) / MOST_RETURNS, count = 0;
    if (!b || m->blocks.items[b].next || ir_is_called(m, o) ||
        (m->is_llvm ? !function.results.first : !return_of(m, b)))
        return;
    FOR_OPS_IN (last, m, b)
        if (count++ % stride == 0)
            propose_early_return(c, o, function, last);
}

void propose_ir_results(struct pass_context *c) {
    const struct ir_module *m = c->m;
    FOR_OPS (o, m) {
        struct ir_function function = ir_function_of(m, o);
        if (!(function.parameters || function.arrow) || is_intrinsic(m, o))
            continue;
        propose_early_returns(c, o, function);
        ir_split(&m->tokens, function.results.first, function.results.end, &c->items);
        for (size_t i = first_to_try(c->items.len);
             i < c->items.len && !ir_is(&m->tokens, function.results.first, "void"); i++) {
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
