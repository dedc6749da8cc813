// MLIR's regions: loops, conditions and modules, by their shape alone.
#include "autodd/languages/ssa/passes.h"
#include "autodd/languages/ssa/types.h"

// In a dialect that is not known, the last operation yields if there is something to yield.
static uint32_t yield_of(const struct ir_module *m, uint32_t b) {
    const struct ir_block *block = &m->blocks.items[b];
    const struct ir_op *last = &m->ops.items[block->last_op];
    return last->is_terminator || (m->ops.items[block->op].result_count && !last->result_count)
               ? block->last_op
               : 0;
}

// The arguments of a block, which follow its label among the names.
static uint32_t count_arguments(const struct ir_module *m, uint32_t b) {
    uint32_t label = m->blocks.items[b].label, count = 0;
    while (label && label + count + 1 < m->names.len && m->names.items[label + count + 1].role == IR_ARGUMENT)
        count++;
    return count;
}

static bool is_initialised(const struct ir_module *m, uint32_t t) {
    return m->names.items[m->at[t].name].role == IR_PARAMETER && !ir_is_use(m, t) &&
           m->at[t + 1].kind == '=' && ir_uses_value(m, t + 2);
}

// The lists of a loop agree at their ends: bounds come before the initial values, and a counter before the
// carried ones. This is the item that has `after` items after it, or 0.
static uint32_t from_end(const ir_index_vec *list, size_t after) {
    return after < list->len ? list->items[list->len - 1 - after] : 0;
}

static void forward_if_alike(struct pass_context *c, uint32_t name, uint32_t use) {
    const char *type = c->m->names.items[name].type, *other = c->m->names.items[c->m->at[use].name].type;
    if (use && (type == other || !type || !other))
        cut_forward(c->cut, name, use, use + 1);
}

// The body runs once in the operation's place, on the initial values.
static void propose_unwrap(struct pass_context *c, uint32_t o, uint32_t b) {
    const struct ir_module *m = c->m;
    const struct ir_op *op = &m->ops.items[o];
    const struct ir_block *block = &m->blocks.items[b];
    uint32_t yield = yield_of(m, b), arguments = count_arguments(m, b);
    FOR_OWN_TOKENS (t, m, o)
        if (is_initialised(m, t))
            cut_forward(c->cut, m->at[t].name, t + 2, t + 3);
    ir_list_operands(m, o, &c->uses);
    for (uint32_t i = 0; i < arguments; i++)
        forward_if_alike(c, block->label + arguments - i, from_end(&c->uses, i));
    cut_remove(c->cut, op->first, block->body);
    cut_remove(c->cut, yield ? m->ops.items[yield].first : block->end, op->end);
    ir_list_operands(m, yield, &c->uses);
    for (uint32_t i = 0; i < op->result_count; i++)
        forward_if_alike(c, op->results + op->result_count - 1 - i, from_end(&c->uses, i));
    c->cut->is_deep = false;
    cut_emit(c->cut, block->open, 0, op->function ? 0.5f : 0.6f);
}

void propose_ir_regions(struct pass_context *c) {
    const struct ir_module *m = c->m;
    FOR_OPS (o, m) {
        uint32_t last_close = 0;
        FOR_BLOCKS_OF (b, m, m->ops.items[o].is_function ? 0 : o) {
            const struct ir_block *block = &m->blocks.items[b];
            uint32_t close = m->at[block->open].partner;
            if (!ir_is_entry(m, b))
                continue;
            if (block->end == close && block->last_op)
                propose_unwrap(c, o, b);
            // A later region, such as an "else", may be optional.
            if (last_close && ir_is_generic(m, o))
                cut_remove(c->cut, block->first, close);
            else if (last_close)
                cut_remove(c->cut, last_close + 1, close + 1);
            cut_emit(c->cut, block->open, 1, m->ops.items[o].result_count ? 0.05f : 0.5f);
            last_close = close;
        }
    }
}

static void cut_type_from_end(struct pass_context *c, struct ir_span list, size_t after) {
    const struct ir_module *m = c->m;
    ir_split(&m->tokens, list.first, list.end, &c->items);
    if (after >= c->items.len)
        return;
    if (c->items.len == 1 && m->at[list.first - 1].kind != '(')
        cut_replace(c->cut, list.first, list.end, "()");
    else
        cut_remove_item(c->cut, c->items.items[c->items.len - 1 - after]);
}

static void cut_argument(struct pass_context *c, uint32_t b, size_t index) {
    ir_split_group(&c->m->tokens, c->m->blocks.items[b].first + 1, &c->items);
    if (index < c->items.len)
        cut_remove_item(c->cut, c->items.items[index]);
}

// Takes the value out of a block's arguments and its yield. A reduction's block has two arguments for each.
static void cut_from_block(struct pass_context *c, uint32_t b, uint32_t after, uint32_t initial) {
    const struct ir_module *m = c->m;
    uint32_t arguments = ir_is_entry(m, b) ? count_arguments(m, b) : 0,
             results = m->ops.items[m->blocks.items[b].op].result_count;
    if (after < arguments) {
        forward_if_alike(c, m->blocks.items[b].label + arguments - after, initial);
        cut_argument(c, b, arguments - 1 - after);
    }
    ir_list_operands(m, m->blocks.items[b].op, &c->other_uses);
    if (arguments == 2 * results && c->other_uses.len == results)
        cut_argument(c, b, results - 1 - after);
    ir_list_successors(m, yield_of(m, b), &c->other_uses);
    if (c->other_uses.len)
        return;
    ir_list_operands(m, yield_of(m, b), &c->other_uses);
    if (from_end(&c->other_uses, after))
        cut_remove_operand(c->cut, from_end(&c->other_uses, after));
}

// Removes the result that has `after` others after it, from every list that carries it.
static void propose_without_result(struct pass_context *c, uint32_t o, uint32_t after) {
    const struct ir_module *m = c->m;
    const struct ir_op *op = &m->ops.items[o];
    uint32_t result = op->results + op->result_count - 1 - after, token = m->names.items[result].token;
    struct ir_signature signature = ir_signature_in(m, op->opcode, op->end);
    ir_list_operands(m, o, &c->uses);
    uint32_t initial = from_end(&c->uses, after);
    if (initial && is_initialised(m, initial - 2)) {
        cut_forward(c->cut, m->at[initial - 2].name, initial, initial + 1);
        cut_remove_item(c->cut, (struct ir_span){initial - 2, initial + 1});
        if (m->at[signature.colon + 1].kind == '(')
            cut_type_from_end(c, signature.inputs, after);
    } else if (initial && count_arguments(m, op->blocks)) {
        cut_remove_operand(c->cut, initial);
    } else {
        initial = 0;
    }
    forward_if_alike(c, result, initial);
    if (op->result_count == 1)
        cut_remove(c->cut, op->first, op->opcode);
    else
        cut_remove_item(c->cut, (struct ir_span){token, token + 1});
    cut_type_from_end(c, signature.outputs, after);
    FOR_BLOCKS_OF (b, m, o)
        cut_from_block(c, b, after, initial);
    c->cut->repair = REPAIR_ZERO;
    cut_emit(c->cut, token, 0, m->names.items[result].holds ? 0.35f : 0.6f);
}

void propose_ir_carried_values(struct pass_context *c) {
    FOR_OPS (o, c->m)
        for (uint32_t i = 0; c->m->ops.items[o].blocks && i < c->m->ops.items[o].result_count; i++)
            propose_without_result(c, o, i);
}
