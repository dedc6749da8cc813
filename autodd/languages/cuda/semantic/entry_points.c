// Makes one function the program's entry point, so that its callers and all else that it does not need can
// go.
#include <string.h>

#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/reach.h"
#include "autodd/languages/cuda/semantic/uses.h"

// Each edit searches the whole program, so a large one gets few.
enum { TOKEN_BUDGET = 1 << 18, MAX_EDITS = 48, MAX_SHORTCUTS = 4 };

static void draft_cut(struct reach *reach) {
    struct cut cut;
    reach_draft_cut(reach, &cut);
    cut_release(&cut);
    reach_free(reach);
}

static void emit_with_cut(struct pass_context *c, uint32_t n, const char *new_text, uint64_t variant,
                          float prior) {
    struct reach *reach =
        reach_create(c, c->cuts->caution < CUT_UNLIKELY ? CUT_IMPOSSIBLE : CUT_BY_NAME, NO_GROUP);
    reach_keep(reach, n);
    reach_keep_names_in(reach, new_text);
    draft_cut(reach);
    if (c->hot_before)
        prior = range_is_hot(c, c->nodes[n].first, c->nodes[n].end) ? 0.4f : 0.02f;
    draft_emit_alone(c, c->nodes[n].name, variant, prior);
}

static bool is_in_template(const struct pass_context *c, uint32_t n) {
    while (n && !c->nodes[n].header)
        n = c->nodes[n].parent;
    return n;
}

static void propose_as_kernel(struct pass_context *c, uint32_t n) {
    const struct node *node = &c->nodes[n];
    draft_replace(c, node->head, node->name, "__global__ void ");
    draft_drop_returns(c, n);
    emit_with_cut(c, n, "", 0, 0.1f);
}

// Without facts, a caller can be written only for what is no template.
static const char *caller_from_source(struct pass_context *c, uint32_t n) {
    const struct node *node = &c->nodes[n], *class = &c->nodes[node->parent];
    bool is_member = class->kind == NODE_CLASS;
    const char *parameters =
                   is_member ? text_format(c, "%s *self", text_of(c, class->name, class->name + 1)) : "",
               *arguments = "";
    FOR_CHILDREN (p, c->nodes, n) {
        const struct node *parameter = &c->nodes[p];
        if (parameter->kind != NODE_PARAMETER)
            continue;
        if (!parameter->name || p > n + 32)
            return NULL;
        parameters =
            text_format(c, "%s%s%s", parameters, *parameters ? ", " : "",
                        text_of(c, parameter->first, parameter->value ? parameter->value : parameter->end));
        arguments = text_format(c, "%s%s%s", arguments, *arguments ? ", " : "",
                                text_of(c, parameter->name, parameter->name + 1));
    }
    uint32_t name = node->name - !!(node->flags & NODE_IS_OPERATOR);
    return text_format(c, "(%s) { %s%s(%s); }", parameters, is_member ? "self->" : "",
                       text_of(c, name, node->parameters), arguments);
}

// A new function that is a kernel if `n` runs on the device. `rest` is its parameters and body.
static const char *entry_text(struct pass_context *c, uint32_t n, const char *rest) {
    const char *name = "entry";
    for (int i = 2; word_find(&c->tokens->table, name, strlen(name)); i++)
        name = text_format(c, "entry%d", i);
    return text_format(c, "\n%svoid %s%s\n", node_has_word(c->unit, n, KW_DEVICE) ? "__global__ " : "", name,
                       rest);
}

static void propose_caller(struct pass_context *c, uint32_t n, const char *caller) {
    if (!caller)
        return;
    // The facts spell names in full, so they hold at the end of the file; the source's hold beside the
    // function.
    uint32_t last =
        c->nodes[fact_on(c, FACT_CALLER, c->nodes[n].name) ? 0 : node_outermost(c->unit, n)].end - 1;
    draft_insert_after(c, last, entry_text(c, n, caller));
    emit_with_cut(c, n, caller, hash_text(caller), node_has_word(c->unit, n, KW_DEVICE) ? 0.1f : 0.03f);
}

static bool needs_its_class(const struct pass_context *c, uint32_t n) {
    const struct node *node = &c->nodes[n];
    for (uint32_t t = node->parameters; t < node->end; t++) {
        uint32_t symbol = c->names->symbol_of[t];
        uint32_t declaration = symbol ? c->names->symbols.items[symbol].declaration : 0;
        if (c->at[t].word == KW_THIS || (declaration && !node_holds(node, c->nodes[declaration].first) &&
                                         node_holds(&c->nodes[node->parent], c->nodes[declaration].first)))
            return true;
    }
    return false;
}

// A member function is compiled only if it is called, and the call of an operator cannot be inlined by name.
static void propose_without_class(struct pass_context *c, uint32_t n) {
    const struct node *node = &c->nodes[n], *class = &c->nodes[node->parent];
    if (class->kind != NODE_CLASS || class->parent || class->value || is_in_template(c, n) ||
        needs_its_class(c, n))
        return;
    draft_drop_returns(c, n);
    const char *body = draft_take(c, node->body, node->end);
    const char *rest =
        text_format(c, "%s %s", text_of(c, node->parameters, token_skip(c->tokens, node->parameters)), body);
    struct reach *reach = reach_create(c, CUT_BY_NAME, NO_GROUP);
    reach_keep_names_in(reach, rest);
    draft_cut(reach);
    draft_insert_after(c, class->end - 1, entry_text(c, n, rest));
    draft_emit_alone(c, node->name, 1, 0.03f);
}

// Only a function that is two calls or more from a root has callers worth losing.
static bool has_distant_callers(const struct pass_context *c, uint32_t n, index_vec *uses) {
    if (c->nodes[n].flags & NODE_IS_OPERATOR || !find_outside_uses(c, n, uses))
        return true;
    for (size_t i = 0; i < uses->len; i++) {
        uint32_t caller = node_around(c->unit, c->unit->owner[uses->items[i]], NODE_FUNCTION);
        if (caller && (c->nodes[caller].flags & (NODE_IS_OPERATOR | NODE_IS_STRUCTOR) ||
                       declares_something_used(c, caller)))
            return true;
    }
    return false;
}

// A function whose address is taken is compiled too, which is all that a kernel of one call may be there for.
static void propose_address(struct pass_context *c, uint32_t kernel) {
    const struct node *node = &c->nodes[kernel];
    uint32_t callee = node->body + 1;
    const struct node *function = &c->nodes[names_declaration_of(c->unit, callee)];
    if (function->kind != NODE_FUNCTION || function->header || !token_opens(c->tokens, callee + 1, '(') ||
        token_skip(c->tokens, callee + 1) + 2 != node->end || declares_something_used(c, kernel))
        return;
    draft_replace(c, node->first, node->end,
                  text_format(c, "__device__ auto %s = %s;", text_of(c, node->name, node->name + 1),
                              text_of(c, callee, callee + 1)));
    draft_emit_alone(c, node->name, 2, 0.05f);
}

// A kernel may be there only to store a value, which a device function can return. Unused, that is still
// compiled by clang, and for separate linking.
static void propose_returning(struct pass_context *c, uint32_t kernel, index_vec *uses) {
    const struct node *node = &c->nodes[kernel];
    const struct node *store = &c->nodes[c->unit->owner[c->at[node->body].partner - 1]];
    uint32_t target = store->first + (c->at[store->first].word == '*'),
             equals =
                 token_opens(c->tokens, target + 1, '[') ? token_skip(c->tokens, target + 1) : target + 1;
    uint32_t p = names_declaration_of(c->unit, target), space = node->head;
    const struct node *pointer = &c->nodes[p];
    while (space < node->name && c->at[space].word != KW_GLOBAL && !token_is(c->tokens, space, "global"))
        space++;
    if (store->kind != NODE_EXPRESSION || store->parent != kernel || c->at[equals].word != '=' ||
        pointer->kind != NODE_PARAMETER || !pointer->type || space >= node->name ||
        !find_outside_uses(c, p, uses) || uses->len != 1 || declares_something_used(c, kernel))
        return;
    draft_replace(c, space, space + 1, c->at[space].word == KW_GLOBAL ? "__device__" : "device");
    draft_replace(c, node->type, node->type_end, text_of(c, pointer->type, pointer->type_end));
    draft_delete_node(c, p);
    draft_replace(c, store->first, equals + 1, "return");
    draft_emit_alone(c, node->name, 3, 0.05f);
}

void propose_entry_points(struct pass_context *c) {
    if (c->runs) // a program needs its main
        return;
    size_t limit = c->out->edits.len +
                   (TOKEN_BUDGET / c->tokens->end < MAX_EDITS ? TOKEN_BUDGET / c->tokens->end : MAX_EDITS);
    size_t tries = 2 * (limit - c->out->edits.len);
    index_vec uses = {0};
    for (uint32_t n = 1; n < c->unit->outline.count && c->out->edits.len < limit && tries; n++) {
        const struct node *node = &c->nodes[n];
        if (node->flags & NODE_IS_KERNEL && node->body) {
            propose_address(c, n);
            propose_returning(c, n, &uses);
        }
        if (node->kind != NODE_FUNCTION || !node->body || c->at[node->body + 1].word == '}' ||
            !node_is_item(c->unit, n) || node->flags & (NODE_IS_STRUCTOR | NODE_IS_KERNEL))
            continue;
        tries--;
        bool is_free = c->nodes[node->parent].kind != NODE_CLASS && c->at[node->name - 1].word != KW_SCOPE;
        if (is_free && !node->header && !(node->flags & NODE_IS_OPERATOR) &&
            node_has_word(c->unit, n, KW_DEVICE))
            propose_as_kernel(c, n);
        if (node->flags & NODE_IS_OPERATOR)
            propose_without_class(c, n);
        if (!has_distant_callers(c, n, &uses))
            continue;
        const struct fact *fact = fact_on(c, FACT_CALLER, node->name);
        if (!fact && !is_in_template(c, n))
            propose_caller(c, n, caller_from_source(c, n));
        for (; fact; fact = facts_next(c->facts, fact))
            propose_caller(c, n, fact_text(c, fact));
    }
    vec_release(&uses);
}

static void propose_shortcut(struct pass_context *c, const struct node *statement, uint32_t call,
                             const char *block) {
    // The new text is longer, so the layers that it skips have to go in the same edit.
    struct reach *reach = reach_create(c, CUT_BY_NAME, NO_GROUP);
    reach_ignore(reach, (struct span){statement->first, statement->end});
    reach_keep_entry_points(reach);
    reach_keep_names_in(reach, block);
    draft_cut(reach);
    draft_replace(c, statement->first, statement->end, block);
    struct edit *edit = draft_emit_alone(c, call, hash_text(block), 0.6f);
    // It also frees the statement's arguments, which may hold far more than it does.
    if (edit)
        edit->gain += (int32_t)(c->unit->candidate->tokens / 4);
}

// Libraries reach their inline assembly through layers of templates that no single inlining gets past.
void propose_shortcuts(struct pass_context *c) {
    if (needs_its_values(c))
        return;
    int budget = MAX_SHORTCUTS;
    for (uint32_t t = c->tokens->end; c->facts && --t;) {
        const struct node *statement = &c->nodes[c->unit->owner[t]];
        const struct fact *fact = statement->kind == NODE_EXPRESSION ? fact_on(c, FACT_SHORTCUT, t) : NULL;
        for (; fact; fact = facts_next(c->facts, fact))
            if (fact_text(c, fact) && budget-- > 0)
                propose_shortcut(c, statement, t, fact_text(c, fact));
    }
}
