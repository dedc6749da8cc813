// Dictionaries, optional clauses and shaped types, which look alike in all dialects.
#include <string.h>

#include "autodd/languages/ssa/trims.h"

// An attribute with its dialect's prefix is one that the operation itself does not know.
static void add_dictionary(const struct ir_module *m, trim_vec *trims, uint32_t open) {
    ir_span_vec items = {0};
    ir_split_group(&m->tokens, open, &items);
    bool is_wrapped = m->at[open - 1].kind == '<', is_named = ir_is(&m->tokens, open - 1, "attributes");
    bool is_needed = false, all_foreign = true;
    for (const struct ir_span *item = items.items; item < items.items + items.len; item++) {
        bool is_foreign = is_named || ir_contains(&m->tokens, item->first, ". _attrs");
        all_foreign &= is_foreign;
        if (ir_is(&m->tokens, item->first, "sym_name function_type callee value operandSegmentSizes"))
            is_needed = true;
        else if (items.len > 1)
            vec_push(trims, (struct trim){kind_of(m, item->first, item->first + 1), *item, SCOPE_KIND,
                                          .prior = is_foreign ? 0.7f : 0.2f, .is_item = true});
        if (item->end == item->first + 5 && m->at[item->first + 2].kind == IR_NUMBER)
            vec_push(trims, (struct trim){~kind_of(m, item->first, item->first + 1),
                                          {item->end - 2, item->end},
                                          SCOPE_KIND,
                                          .prior = 0.1f});
    }
    struct ir_span whole = {open - (is_wrapped || is_named), m->at[open].partner + 1 + is_wrapped};
    if (!is_needed && m->at[open - 1].kind != '=')
        vec_push(trims, (struct trim){kind_of(m, open, open + 2) + 1, whole, SCOPE_KIND,
                                      .prior = all_foreign ? 0.7f : 0.15f});
    vec_release(&items);
}

// A shaped type loses its layout, or becomes its element.
static void add_mlir_type(struct pass_context *c, trim_vec *trims, uint32_t t) {
    const struct ir_module *m = c->m;
    uint32_t close = m->at[t + 1].partner, comma = ir_find(&m->tokens, t + 2, close, ',');
    const char *shape = ir_text(&m->tokens, t + 2), *element = shape + strspn(shape, "0123456789x?[]");
    if (comma)
        vec_push(trims, (struct trim){kind_of(m, comma, close), {comma, close}, SCOPE_SAME, .prior = 0.15f});
    else if (close && element < ir_text(&m->tokens, close) && !ir_is(&m->tokens, t, "memref"))
        vec_push(trims,
                 (struct trim){kind_of(m, t, close),
                               {t, close + 1},
                               SCOPE_SAME,
                               0.08f,
                               .text = sketch_format(&c->cut->sketch, "%.*s",
                                                     (int)(ir_text(&m->tokens, close) - element), element)});
}

// The end of an optional clause that starts with a word: "fastmath<fast>", "evictionPolicy = evict_last".
static uint32_t mlir_clause_end(const struct ir_module *m, uint32_t t) {
    const struct ir_token *token = &m->at[t];
    if (token[1].kind == '(')
        return token[1].partner == t + 2 || ir_is(&m->tokens, t, "loc") ? ir_skip(&m->tokens, t + 1) : t;
    if (token[1].kind == '=')
        return token[2].kind == IR_WORD || token[2].kind == IR_NUMBER ? t + 3 : t;
    if (token[1].kind == '<')
        return token[-1].kind == '%' ? ir_skip(&m->tokens, t + 1) : t;
    if (ir_is_passive(m, token->op)) // a declaration must be private
        return t;
    return t + ir_is(&m->tokens, t,
                     "public private internal external inbounds nuw nsw nusw exact disjoint nneg volatile "
                     "invariant kernel constant");
}

void find_mlir_trims(struct pass_context *c, uint32_t o, trim_vec *trims) {
    const struct ir_module *m = c->m;
    const struct ir_op *op = &m->ops.items[o];
    for (uint32_t t = op->opcode + 1, next, plain_until = 0; t < op->end; t = next) {
        const struct ir_token *token = &m->at[t];
        uint32_t clause_end =
            token->kind == IR_WORD && token[-1].kind != '=' && t >= plain_until ? mlir_clause_end(m, t) : t;
        next = ir_next_own(m, t);
        if (token[1].kind == '<' && ir_is(&m->tokens, t, "tensor vector memref")) {
            add_mlir_type(c, trims, t);
        } else if (clause_end > t) {
            bool is_location = ir_is(&m->tokens, t, "loc");
            vec_push(trims,
                     (struct trim){kind_of(m, t, t + 1),
                                   {t - (token[-1].kind == ',' && token[1].kind == '='), next = clause_end},
                                   is_location ? SCOPE_ANY : SCOPE_KIND,
                                   .prior = is_location ? 0.9f : 0.6f});
        } else if (token->kind == IR_ARROW && token[1].partner == t + 2 && token[-1].kind != ')') {
            vec_push(trims, (struct trim){0, {t, t + 3}, SCOPE_SELF, .prior = 0.8f});
        } else if (token->partner > t && t >= plain_until && !token->opens_region && token->kind != '(') {
            bool is_properties = token->kind == '<' && token[1].kind == '{' && token[-1].kind != '#';
            if (token->kind == '{' || is_properties)
                add_dictionary(m, trims, t + is_properties);
            plain_until = token->partner;
        }
    }
}
