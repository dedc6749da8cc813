// Comments and spacing.
#include <string.h>

#include "autodd/languages/ssa/passes.h"

void propose_ir_comments(struct pass_context *c) {
    const ir_span_vec *comments = &c->m->tokens.comments;
    for (const struct ir_span *comment = comments->items; comment < comments->items + comments->len;
         comment++) {
        sketch_replace(&c->cut->sketch, comment->first, comment->end, "");
        sketch_emit(&c->cut->sketch, comment->first, 0, 0.98f);
    }
}

// The space before a token that does not start a line. Edits leave some where no printer would, and none
// where it would.
static const char *space_before(const struct ir_token *token) {
    if (strchr(",)", token->kind) || token[-1].kind == '(')
        return "";
    return token->start > token[-1].stop || token[-1].kind == ',' ? " " : "";
}

void sketch_layout(struct sketch *sketch, const struct ir_module *m) {
    int depth = 0;
    for (uint32_t t = 1, next_block = 1; t < m->tokens.end; t++) {
        const struct ir_token *token = &m->at[t];
        bool closes_region = token->kind == '}' && m->at[token->partner].opens_region;
        while (next_block + 1 < m->blocks.len && m->blocks.items[next_block].first < t)
            next_block++;
        bool is_label = next_block < m->blocks.len && m->blocks.items[next_block].first == t &&
                        m->blocks.items[next_block].body > t;
        bool starts_op = m->ops.items[token->op].first == t;
        depth -= closes_region;
        int indent = 2 * (is_label ? depth - 1 : starts_op || closes_region ? depth : depth + 1);
        bool breaks = starts_op || is_label || closes_region || token->starts_line;
        sketch_replace(sketch, token[-1].stop, token->start,
                       t == 1   ? ""
                       : breaks ? sketch_format(sketch, "\n%*s", indent, "")
                                : space_before(token));
        depth += token->opens_region;
    }
    sketch_replace(sketch, m->at[m->tokens.end - 1].stop, m->at[m->tokens.end].start,
                   m->tokens.end > 1 ? "\n" : "");
}
