// Makes edits of the trims: each alone, each kind at once, and all at once.
#include "autodd/languages/ssa/trims.h"

static int compare_trims(const void *left, const void *right) {
    const struct trim *a = left, *b = right;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    return (a->span.first > b->span.first) - (a->span.first < b->span.first);
}

static trim_vec find_trims(struct pass_context *c) {
    trim_vec trims = {0};
    FOR_OPS (o, c->m)
        if (!c->m->is_llvm)
            find_mlir_trims(c, o, &trims);
        else if (c->m->at[c->m->ops.items[o].first].kind != '$') // a comdat is all grammar
            find_llvm_trims(c->m, o, &trims);
    vec_sort(&trims, compare_trims);
    return trims;
}

static void cut_trim(struct ir_cut *cut, const struct trim *trim) {
    if (trim->is_item) {
        cut_remove_item(cut, trim->span);
    } else if (trim->kept.first) {
        cut_remove(cut, trim->span.first, trim->kept.first);
        cut_remove(cut, trim->kept.end, trim->span.end);
    } else {
        cut_replace(cut, trim->span.first, trim->span.end, trim->text ? trim->text : "");
    }
    cut->is_deep = false;
}

void propose_ir_attribute_kinds(struct pass_context *c) {
    trim_vec trims = find_trims(c);
    for (size_t i = 0; i < trims.len; i++)
        if (trims.items[i].scope == SCOPE_ANY)
            cut_trim(c->cut, &trims.items[i]);
    cut_emit_with_prior(c->cut, 0, 1, 0.6f);
    for (size_t first = 0, end = 0; first < trims.len; first = end) {
        const struct trim *trim = &trims.items[first];
        while (end < trims.len && trims.items[end].kind == trim->kind)
            end++;
        if (trim->scope == SCOPE_SELF || (trim->scope != SCOPE_SAME && end == first + 1))
            continue;
        for (size_t i = first; i < end; i++)
            cut_trim(c->cut, &trims.items[i]);
        cut_emit_with_prior(c->cut, 0, trim->kind, 0.9f * trim->prior);
    }
    vec_release(&trims);
}

void propose_ir_attributes(struct pass_context *c) {
    trim_vec trims = find_trims(c);
    for (const struct trim *trim = trims.items; trim < trims.items + trims.len; trim++) {
        if (trim->scope == SCOPE_SAME)
            continue;
        cut_trim(c->cut, trim);
        cut_emit_with_prior(c->cut, trim->span.end - 1, trim->span.end - trim->span.first, trim->prior);
    }
    vec_release(&trims);
}
