// Removes PTX's debug information, functions, blocks, instructions and unused declarations.
#include "autodd/languages/ptx/passes.h"
#include "autodd/languages/ptx/usage.h"

void propose_ptx_debug_info(struct pass_context *c) {
    FOR_STATEMENTS (statement, c) {
        if (statement->kind == PTX_DEBUG && !ptx_is_frozen(c, statement))
            draft_delete(c, statement->first, statement->end);
        for (uint32_t t = statement->first; statement->kind == PTX_SETTING && t < statement->end; t++)
            if (token_is(c->tokens, t, "debug"))
                draft_delete_item(c, t, t + 1);
    }
    draft_emit(c, 0, 0, 0.9f);
}

void propose_ptx_functions(struct pass_context *c) {
    struct ptx_usage usage;
    ptx_usage_init(&usage, c);
    FOR_STATEMENTS (statement, c) {
        if (statement->kind != PTX_FUNCTION)
            continue;
        if (!ptx_is_used(&usage, statement)) {
            draft_delete(c, statement->first, statement->end);
            draft_emit(c, statement->first, 0, prior_of_deletion(c, 0.95f));
        } else if (!statement->body) {
            draft_delete(c, statement->first, statement->end);
            draft_emit(c, statement->first, 1, 0.5f);
        }
        if (statement->body) {
            draft_delete(c, statement->body + 1, statement->end - 1);
            draft_emit(c, statement->body, 0, prior_of_deletion(c, 0.95f));
        }
    }
    ptx_usage_release(&usage);
}

void propose_ptx_unused(struct pass_context *c) {
    struct ptx_usage usage;
    ptx_usage_init(&usage, c);
    FOR_STATEMENTS (statement, c) {
        if ((statement->kind != PTX_DECLARATION && statement->kind != PTX_LABEL) ||
            ptx_is_used(&usage, statement))
            continue;
        draft_delete(c, statement->first, statement->end);
        draft_emit(c, statement->first, 0, prior_of_deletion(c, statement->kind == PTX_LABEL ? 0.99f : 0.9f));
    }
    ptx_usage_release(&usage);
}

// A block is a run of instructions between labels, declarations or braces.
void propose_ptx_blocks(struct pass_context *c) {
    const struct ptx_statement *end = c->unit->statements.items + c->unit->statements.len;
    for (const struct ptx_statement *first = c->unit->statements.items, *last; first < end;
         first = last + 1) {
        for (last = first; first->kind == PTX_INSTRUCTION && last + 1 < end && last[1].first == last->end &&
                           (last[1].kind == PTX_INSTRUCTION || last[1].kind == PTX_DEBUG);)
            last++;
        if (first->kind != PTX_SCOPE && last == first)
            continue;
        draft_delete(c, first->first, last->end);
        draft_emit(c, first->first, 0, prior_of_deletion(c, 0.95f));
    }
}

void propose_ptx_instructions(struct pass_context *c) {
    FOR_STATEMENTS (statement, c) {
        if (statement->kind == PTX_SCOPE) {
            draft_keep_only(c, (struct span){statement->first, statement->end},
                            (struct span){statement->first + 1, statement->end - 1});
            draft_emit(c, statement->first, 0, 0.6f);
        } else if (statement->kind == PTX_INSTRUCTION || statement->kind == PTX_DEBUG) {
            draft_delete(c, statement->first, statement->end);
            draft_emit(c, statement->first, 0, prior_of_deletion(c, 0.95f));
        }
    }
}
