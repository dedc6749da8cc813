// Removes all that nothing needs, in one edit: cycles too, which a cut's counting of uses cannot see.
#include "autodd/languages/ssa/functions.h"
#include "autodd/languages/ssa/passes.h"
#include "common/base/alloc.h"
#include "common/base/str.h"

// How much is taken to be needless unless it is used.
enum sweep { SWEEP_DECLARATIONS, SWEEP_DEFINITIONS, SWEEP_VALUES };

struct marking {
    const struct ir_module *m;
    const struct ir_cut *cut; // what it has taken holds nothing
    enum sweep sweep;
    bool *live_ops, *live_blocks;
    ir_index_vec pending; // operations
};

static bool is_root(const struct marking *marking, uint32_t o) {
    const struct ir_module *m = marking->m;
    const struct ir_op *op = &m->ops.items[o];
    if (ir_is_passive(m, o) || cut_is_gone(marking->cut, op->opcode))
        return false;
    if (!ir_is_optional(m, o) || marking->sweep < (op->symbol ? SWEEP_DEFINITIONS : SWEEP_VALUES))
        return true;
    return op->is_function && !ir_local_linkage(m, o);
}

static void mark_op(struct marking *marking, uint32_t o) {
    if (!marking->live_ops[o])
        vec_push(&marking->pending, o);
    marking->live_ops[o] = true;
}

static void mark_block(struct marking *marking, uint32_t b) {
    if (marking->live_blocks[b])
        return;
    marking->live_blocks[b] = true;
    FOR_OPS_IN (o, marking->m, b)
        if (is_root(marking, o))
            mark_op(marking, o);
}

static void mark_from(struct marking *marking, uint32_t o) {
    const struct ir_module *m = marking->m;
    // A symbol may be inside another operation.
    mark_op(marking, m->blocks.items[m->ops.items[o].block].op);
    FOR_BLOCKS_OF (b, m, o)
        if (ir_is_entry(m, b))
            mark_block(marking, b);
    FOR_OWN_TOKENS (t, m, o) {
        const struct ir_name *name = &m->names.items[m->at[t].name];
        if (!m->at[t].holds || cut_is_gone(marking->cut, t))
            continue;
        if (name->role == IR_LABEL)
            mark_block(marking, name->block);
        else
            mark_op(marking, name->op);
    }
}

// Adds what is unused, given what the cut has taken so far.
static void cut_unused(struct pass_context *c, enum sweep sweep) {
    const struct ir_module *m = c->m;
    struct marking marking = {m, c->cut, .sweep = sweep, xcalloc(m->ops.len, 1), xcalloc(m->blocks.len, 1)};
    marking.live_ops[0] = true;
    mark_block(&marking, 0);
    while (marking.pending.len)
        mark_from(&marking, vec_pop(&marking.pending));
    FOR_BLOCKS (b, m) {
        const struct ir_block *block = &m->blocks.items[b];
        if (marking.live_blocks[b])
            continue;
        if (marking.live_ops[block->op] && !cut_is_gone(c->cut, block->first))
            cut_remove(c->cut, block->first, block->end);
    }
    FOR_OPS (o, m)
        if (!marking.live_ops[o] && marking.live_blocks[m->ops.items[o].block] &&
            !cut_is_gone(c->cut, m->ops.items[o].opcode))
            cut_remove_op(c->cut, o);
    c->cut->is_deep = false;
    free(marking.live_ops);
    free(marking.live_blocks);
    vec_release(&marking.pending);
}

void propose_ir_unused(struct pass_context *c) {
    for (enum sweep sweep = SWEEP_DECLARATIONS; sweep <= SWEEP_VALUES; sweep++) {
        cut_unused(c, sweep);
        cut_emit_with_prior(c->cut, 0, sweep,
                            sweep == SWEEP_DECLARATIONS  ? 0.97f
                            : sweep == SWEEP_DEFINITIONS ? 0.8f
                                                         : 0.6f);
    }
}

static bool is_debug_op(const struct ir_module *m, uint32_t o) {
    FOR_OWN_TOKENS (t, m, o) {
        const char *text = ir_text(&m->tokens, t);
        if (str_starts_with(text, "#dbg_") || str_starts_with(text, "@llvm.dbg.") ||
            str_starts_with(text, "!llvm.dbg.") || str_starts_with(text, "llvm.intr.dbg."))
            return true;
    }
    return false;
}

// Removes an operation's locations, or with `all_metadata` every attachment.
static void cut_attachments(struct pass_context *c, uint32_t o, bool all_metadata) {
    const struct ir_module *m = c->m;
    FOR_OWN_TOKENS (t, m, o) {
        const struct ir_token *token = &m->at[t];
        if (m->is_llvm && token->kind == '!' && token[1].kind == '!' && t + 1 < m->ops.items[o].end &&
            (all_metadata || ir_is(&m->tokens, t, "!dbg !DIAssignID !llvm.loop !heapallocsite")))
            cut_remove(c->cut, t - (token[-1].kind == ','), t + 2);
    }
    for (uint32_t t = m->ops.items[o].first; !m->is_llvm && t < m->ops.items[o].end; t++) {
        // A block's arguments have locations too.
        if (m->at[t].op != o)
            t = m->ops.items[m->at[t].op].end - 1;
        else if (m->at[t + 1].kind == '(' && m->at[t - 1].kind != '=' && ir_is(&m->tokens, t, "loc") &&
                 !cut_is_gone(c->cut, t))
            cut_remove(c->cut, t, ir_skip(&m->tokens, t + 1));
    }
}

void propose_ir_debug_info(struct pass_context *c) {
    for (int all_metadata = 0; all_metadata <= c->m->is_llvm; all_metadata++) {
        FOR_OPS (o, c->m)
            if (is_debug_op(c->m, o))
                cut_remove_op(c->cut, o);
            else
                cut_attachments(c, o, all_metadata);
        if (c->cut->changes.len)
            cut_unused(c, SWEEP_DECLARATIONS);
        cut_emit_with_prior(c->cut, 0, all_metadata, all_metadata ? 0.85f : 0.9f);
    }
}
