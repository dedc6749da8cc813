// Removes the parameters of functions and the arguments of blocks, with what is passed for them.
#include "autodd/languages/ssa/functions.h"
#include "autodd/languages/ssa/passes.h"

// Each item's edit splits the whole list again, so a long one is worked at from its end.
enum { MOST_ITEMS = 256 };

static size_t first_to_try(size_t count) {
    return count > MOST_ITEMS ? count - MOST_ITEMS : 0;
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
        if (!(function.parameters || function.types) || ir_is_intrinsic(m, o))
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
