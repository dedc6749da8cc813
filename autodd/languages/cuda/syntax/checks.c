// Takes the error checks off a program's CUDA calls: CHECK(cudaMalloc(...)) becomes the call itself.
#include "autodd/languages/cuda/passes.h"
#include "common/base/str.h"

// The ( of the check, if the statement is one and may be edited; else 0.
static uint32_t check_at(const struct pass_context *c, uint32_t n) {
    const struct node *node = &c->nodes[n];
    uint32_t open = node->first + 1;
    struct word callee = token_text(c->tokens, open + 1);
    bool is_check = c->runs && node->kind == NODE_EXPRESSION && c->at[node->first].kind == TOKEN_NAME &&
                    token_opens(c->tokens, open, '(') && token_skip(c->tokens, open) + 1 == node->end &&
                    bytes_start_with(callee.text, callee.len, "cu") && token_opens(c->tokens, open + 2, '(');
    return is_check && !node_is_frozen(c->unit, n) ? open : 0;
}

bool has_error_checks(const struct pass_context *c) {
    FOR_NODES (n, c)
        if (check_at(c, n))
            return true;
    return false;
}

void propose_checks(struct pass_context *c) {
    uint32_t last = 0;
    FOR_NODES (n, c) {
        uint32_t open = check_at(c, n);
        if (!open)
            continue;
        draft_keep_only(c, (struct span){open - 1, token_skip(c->tokens, open)},
                        (struct span){open + 1, token_skip(c->tokens, open + 2)});
        last = open;
    }
    draft_emit_alone(c, last, 0, 0.9f);
}
