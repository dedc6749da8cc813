// Makes the control flow simpler. A cut takes along the blocks that are no longer reached.
#include "autodd/languages/runs.h"
#include "autodd/languages/ssa/functions.h"
#include "autodd/languages/ssa/passes.h"
#include "common/base/alloc.h"
#include "common/base/str.h"

static uint32_t terminator_of(const struct ir_module *m, uint32_t b) {
    uint32_t o = m->blocks.items[b].last_op;
    return m->ops.items[o].is_terminator ? o : 0;
}

static bool takes_values(const struct ir_module *m, uint32_t b) {
    const struct ir_block *block = &m->blocks.items[b];
    return block->last_op && (ir_is_phi(m, block->first_op) || block->body > block->first + 3);
}

// Only an invoke may lead to one.
static void cut_landing_pad(struct pass_context *c, uint32_t b) {
    FOR_OPS_IN (o, c->m, b)
        if (ir_opcode_is(c->m, o, "landingpad"))
            cut_remove_op(c->cut, o);
}

// Replaces a terminator with a jump to one of its successors.
static void cut_to_jump(struct pass_context *c, uint32_t o, uint32_t label) {
    const struct ir_module *m = c->m;
    const struct ir_op *op = &m->ops.items[o];
    const char *opcode = ir_text(&m->tokens, op->opcode) + ir_is_generic(m, o);
    const char *jump = m->is_llvm
                           ? "br label "
                           : sketch_format(&c->cut->sketch, "%.*s.br ", (int)strcspn(opcode, ". \n"), opcode);
    cut_replace(c->cut, op->first, label, jump);
    cut_remove(c->cut, m->at[label + 1].kind == '(' ? ir_skip(&m->tokens, label + 1) : label + 1, op->end);
    const struct ir_name *target = &m->names.items[m->at[label].name];
    if (ir_is(&m->tokens, label - 2, "unwind")) {
        cut_landing_pad(c, target->block);
        c->cut->has_failed |= target->holds > 1;
    }
    c->cut->has_failed |= ir_is_generic(m, o) && takes_values(m, target->block);
}

// A terminator that leaves the function: in MLIR, a copy of one that needs no values. NULL if there is none.
static const char *exit_of(struct pass_context *c, uint32_t function) {
    const struct ir_module *m = c->m;
    struct ir_span type = ir_function_of(m, function).results;
    if (m->is_llvm && type.first) {
        const char *text = sketch_format(&c->cut->sketch, "%.*s", IR_PRINT(&m->tokens, type.first, type.end));
        return str_equal(text, "void") ? "ret void"
                                       : sketch_format(&c->cut->sketch, "ret %s %s", text, llvm_zero(text));
    }
    FOR_BLOCKS_OF (b, m, function) {
        uint32_t o = terminator_of(m, b);
        ir_list_operands(m, o, &c->uses);
        ir_list_successors(m, o, &c->other_uses);
        if (o && !c->uses.len && !c->other_uses.len)
            return cut_copy(c->cut, m->ops.items[o].first, m->ops.items[o].end);
    }
    return NULL;
}

// In a long function, most branches would cut off much the same blocks. Only a few may cut off many.
static void emit_branch(struct pass_context *c, uint32_t anchor, uint64_t variant, float fits) {
    enum { FAR_REACHING = 32, NEAR = 200 };
    const struct ir_module *m = c->m;
    uint32_t b = m->ops.items[m->at[anchor].op].block;
    const struct ir_op *holder = &m->ops.items[m->blocks.items[b].op];
    uint32_t count = m->ops.items[holder->after - 1].block - holder->blocks;
    c->cut->reach = b % (1 + count / FAR_REACHING) ? NEAR : m->tokens.end;
    cut_emit(c->cut, anchor, variant, fits);
}

static void propose_call(struct pass_context *c, const struct ir_op *invoke, uint32_t normal) {
    cut_replace(c->cut, invoke->opcode, invoke->opcode + 1, "call");
    cut_replace(c->cut, normal - 2, normal - 1, "\n  br");
    cut_remove(c->cut, normal + 1, invoke->end);
    emit_branch(c, invoke->opcode, 2, 0.8f);
}

// A case is a type, a value, a comma, "label" and its target.
static void propose_cases(struct pass_context *c, const ir_index_vec *targets) {
    for (size_t i = 1; i < targets->len; i++) {
        cut_remove(c->cut, targets->items[i] - 4, targets->items[i] + 1);
        emit_branch(c, targets->items[i], 3, 0.7f);
    }
}

static void propose_branch(struct pass_context *c, uint32_t o, const char *exit) {
    enum { MOST_JUMPS = 8 };
    const struct ir_module *m = c->m;
    const struct ir_op *op = &m->ops.items[o];
    ir_index_vec *targets = &c->uses;
    ir_list_successors(m, o, targets);
    bool is_invoke = ir_opcode_is(m, o, "invoke") && targets->len == 2;
    bool has_choice = targets->len > 1 || ir_contains(&m->tokens, op->opcode, "switch indirectbr");
    for (size_t i = 0; has_choice && i < targets->len && i < MOST_JUMPS; i++) {
        cut_to_jump(c, o, targets->items[i]);
        emit_branch(c, targets->items[i], 0, targets->len == 1 ? 0.9f : 1.2f / (float)targets->len);
    }
    if (is_invoke)
        propose_call(c, op, targets->items[0]);
    if (m->is_llvm && ir_opcode_is(m, o, "switch"))
        propose_cases(c, targets);
    if (exit && (targets->len || ir_opcode_is(m, o, "resume")))
        cut_replace(c->cut, op->first, op->end, exit);
    emit_branch(c, op->opcode, 1, 0.45f);
    if (m->is_llvm && !targets->len)
        cut_replace(c->cut, op->first, op->end, "unreachable");
    emit_branch(c, op->opcode, 4, 0.2f);
}

// The function keeps only this block.
static void propose_only(struct pass_context *c, uint32_t b, const char *exit, float prior) {
    const struct ir_module *m = c->m;
    const struct ir_block *block = &m->blocks.items[b],
                          *entry = &m->blocks.items[m->ops.items[block->op].blocks];
    const struct ir_op *last = &m->ops.items[block->last_op];
    ir_list_successors(m, block->last_op, &c->uses);
    cut_remove(c->cut, entry->body, block->body);
    cut_landing_pad(c, b);
    cut_remove(c->cut, block->end, m->at[block->open].partner);
    if (c->uses.len)
        cut_replace(c->cut, last->first, last->end, exit);
    c->cut->repair = REPAIR_PARAMETER;
    c->cut->is_deep = false;
    cut_emit_with_prior(c->cut, last->opcode, 5, prior);
}

// The blocks in [first, end) go, and jumps to them lead to the one that follows.
static void propose_without_blocks(struct pass_context *c, const uint32_t *first, const uint32_t *end) {
    const struct ir_module *m = c->m;
    const struct ir_block *next = &m->blocks.items[*end];
    if (next->body == next->first || (!m->is_llvm && takes_values(m, *end)))
        return;
    const char *label = sketch_format(&c->cut->sketch, "%s%s", m->is_llvm ? "%" : "",
                                      cut_copy(c->cut, next->first, next->first + 1));
    cut_remove(c->cut, m->blocks.items[*first].first, next->first);
    for (const uint32_t *b = first; b < end; b++)
        FOR_USES (use, m, m->blocks.items[*b].label)
            if (m->at[*use].holds && !cut_is_gone(c->cut, *use))
                cut_replace(c->cut, *use,
                            m->at[*use + 1].kind == '(' ? ir_skip(&m->tokens, *use + 1) : *use + 1, label);
    FOR_OPS_IN (o, m, *end)
        if (ir_is_phi(m, o))
            cut_remove_op(c->cut, o);
    cut_landing_pad(c, *end);
    c->cut->repair = REPAIR_PARAMETER;
    c->cut->is_deep = false;
    cut_emit(c->cut, m->blocks.items[*first].first, (uint64_t)(end - first), 0.4f);
}

void propose_ir_block_runs(struct pass_context *c) {
    ir_index_vec *blocks = &c->other_uses;
    FOR_OPS (o, c->m) {
        blocks->len = 0;
        FOR_BLOCKS_OF (b, c->m, c->m->ops.items[o].is_function ? o : 0)
            if (!ir_is_entry(c->m, b))
                vec_push(blocks, b);
        size_t count = blocks->len ? blocks->len - 1 : 0;
        FOR_RUNS (first, size, count)
            propose_without_blocks(c, blocks->items + first, blocks->items + run_end(first, size, count));
    }
}

void propose_ir_branches(struct pass_context *c) {
    enum { MOST_KEPT_ALONE = 16 };
    const struct ir_module *m = c->m;
    FOR_OPS (holder, m) {
        const struct ir_op *op = &m->ops.items[holder];
        const char *exit = op->is_function ? exit_of(c, holder) : NULL;
        FOR_BLOCKS_OF (b, m, holder) {
            if (!terminator_of(m, b))
                continue;
            propose_branch(c, terminator_of(m, b), exit);
            uint32_t size = m->blocks.items[b].end - m->blocks.items[b].first;
            if (exit && b != op->blocks && size * MOST_KEPT_ALONE > op->end - op->first)
                propose_only(c, b, exit, 0.5f * (float)size / (float)(op->end - op->first));
        }
    }
}

// The use of a label that the block jumps to without a condition or values, or 0.
static uint32_t plain_jump_of(struct pass_context *c, uint32_t b) {
    const struct ir_module *m = c->m;
    uint32_t o = terminator_of(m, b);
    ir_list_successors(m, o, &c->uses);
    ir_list_operands(m, o, &c->other_uses);
    if (c->uses.len != 1 || c->other_uses.len ||
        !ir_contains(&m->tokens, m->ops.items[o].opcode, "br Branch"))
        return 0;
    uint32_t target = m->names.items[m->at[c->uses.items[0]].name].block;
    return target == b || takes_values(m, target) ? 0 : c->uses.items[0];
}

static void sketch_tokens(struct pass_context *c, uint32_t first, uint32_t end, const char *text) {
    sketch_replace(&c->cut->sketch, c->m->at[first].start,
                   first < end ? c->m->at[end - 1].stop : c->m->at[first].start, text);
}

// Joins the blocks that only follow one another, from `head` to `last`. `follower` has the next for each.
static void propose_merge(struct pass_context *c, uint32_t head, uint32_t last, const uint32_t *follower,
                          float prior) {
    const struct ir_module *m = c->m;
    const struct ir_block *blocks = m->blocks.items;
    struct sketch *sketch = &c->cut->sketch;
    uint32_t b = head;
    for (; b != last && blocks[follower[b]].first == blocks[b].end; b = follower[b])
        sketch_tokens(c, m->ops.items[blocks[b].last_op].first, blocks[follower[b]].body, "");
    const struct ir_op *jump = &m->ops.items[blocks[b].last_op];
    struct strbuf moved = {0};
    while (b != last) {
        b = follower[b];
        strbuf_addf(&moved, "%.*s\n",
                    IR_PRINT(&m->tokens, blocks[b].body,
                             b != last ? m->ops.items[blocks[b].last_op].first : blocks[b].end));
        sketch_tokens(c, blocks[b].first, blocks[b].end, "");
    }
    if (moved.len)
        sketch_tokens(c, jump->first, jump->end, moved.data);
    // The phis that named the last block now mean the first, which may have had no label.
    bool is_named = blocks[head].body > blocks[head].first;
    FOR_USES (use, m, blocks[b].label) {
        if (m->at[*use].holds)
            continue;
        if (!is_named) {
            sketch_tokens(
                c, blocks[head].first, blocks[head].first,
                sketch_format(sketch, "%.*s\n", IR_PRINT(&m->tokens, blocks[b].first, blocks[b].body)));
            break;
        }
        sketch_tokens(c, *use, *use + 1,
                      sketch_format(sketch, "%%%.*s",
                                    IR_PRINT(&m->tokens, blocks[head].first, blocks[head].first + 1)));
    }
    sketch_emit(sketch, m->at[m->ops.items[blocks[head].last_op].opcode].start, last == follower[head],
                prior);
    strbuf_release(&moved);
}

// Joins blocks, goes around those that only jump, and drops a label that nothing needs.
void propose_ir_blocks(struct pass_context *c) {
    const struct ir_module *m = c->m;
    uint32_t *follower = xcalloc(m->blocks.len, sizeof *follower);
    bool *follows = xcalloc(m->blocks.len, 1);
    FOR_BLOCKS (b, m) {
        const struct ir_block *block = &m->blocks.items[b];
        uint32_t jump = plain_jump_of(c, b);
        const struct ir_name *target = &m->names.items[m->at[jump].name];
        if (jump && target->holds == 1 && target->token && !ir_is_entry(m, target->block))
            follows[follower[b] = target->block] = true;
        if (takes_values(m, b) || block->body == block->first)
            continue;
        if (ir_is_entry(m, b) && block->last_op && !m->names.items[block->label].use_count) {
            cut_remove(c->cut, block->first, block->body);
        } else if (!ir_is_entry(m, b) && jump && block->first_op == block->last_op) {
            cut_forward(c->cut, block->label, jump, jump + 1);
            cut_remove(c->cut, block->first, block->end);
        }
        cut_emit_with_prior(c->cut, block->first, 1, 0.85f);
    }
    FOR_BLOCKS (b, m) {
        uint32_t last = b;
        while (!follows[b] && follower[last])
            last = follower[last];
        if (last != b)
            propose_merge(c, b, last, follower, 0.85f);
        // The failure may need one of a chain's jumps.
        if (follower[b] && last != follower[b])
            propose_merge(c, b, follower[b], follower, 0.5f);
    }
    free(follower);
    free(follows);
}
