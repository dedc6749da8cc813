// Makes a value a parameter of a function that nothing calls. The compiler still cannot know it, which a
// constant would spoil, and nothing is left unset.
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/uses.h"

// Each value is tried with each type, so this waits until few of either are left.
enum { MAX_FILE_TOKENS = 400, MAX_TYPES = 4 };

static void draft_new_parameter(struct pass_context *c, const struct node *function,
                                const char *declaration) {
    uint32_t last = c->at[function->parameters].partner - 1;
    draft_insert_after(c, last,
                       text_format(c, "%s%s", last == function->parameters ? "" : ", ", declaration));
}

// The built-in types that the file names, each by its first token.
static size_t list_types(const struct pass_context *c, uint32_t types[MAX_TYPES]) {
    size_t count = 0;
    FOR_TOKENS (t, c) {
        uint32_t word = c->at[t].word;
        bool is_new = word_class(word) == WORD_TYPE && word != KW_VOID && word != KW_AUTO;
        for (size_t i = 0; i < count; i++)
            is_new &= c->at[types[i]].word != word;
        if (is_new && count < MAX_TYPES)
            types[count++] = t;
    }
    return count;
}

static void propose_typed_value(struct pass_context *c, const struct node *function, struct span value,
                                const char *type) {
    const char *name = "value";
    for (int i = 2; word_find(&c->tokens->table, name, strlen(name)); i++)
        name = text_format(c, "value%d", i);
    draft_new_parameter(c, function, text_format(c, "%s %s", type, name));
    draft_replace(c, value.first, value.end, name);
    draft_emit(c, value.first - 1, hash_text(type), prior_of_deletion(c, 0.3f));
}

static void propose_value(struct pass_context *c, const struct node *function, struct span value) {
    uint32_t types[MAX_TYPES];
    for (size_t i = list_types(c, types); value.first < value.end && i-- > 0;)
        propose_typed_value(c, function, value, text_of(c, types[i], types[i] + 1));
}

// No constant can stand in for what is passed by reference.
static void propose_in_call(struct pass_context *c, const struct node *function, uint32_t t) {
    uint32_t open = call_parentheses(c, t), callee = open ? names_declaration_of(c->unit, t) : 0;
    if (c->nodes[callee].kind != NODE_FUNCTION || c->nodes[callee].header)
        return;
    index_vec parameters = {0};
    span_vec arguments = {0};
    list_children(c, callee, NODE_PARAMETER, &parameters);
    split_list(c->unit, open, &arguments);
    for (size_t i = 0; i < parameters.len && i < arguments.len; i++) {
        const struct node *parameter = &c->nodes[parameters.items[i]];
        if (parameter->type && c->at[parameter->type_end].word == '&')
            propose_typed_value(c, function, arguments.items[i],
                                text_of(c, parameter->type, parameter->type_end));
    }
    vec_release(&arguments);
    vec_release(&parameters);
}

static void propose_in_statement(struct pass_context *c, const struct node *function,
                                 const struct node *node) {
    uint32_t end = node->end - 1;
    if (node->flags & (NODE_IN_LIST | NODE_EMBEDDED) || c->at[end].word != ';')
        return;
    if (node->kind == NODE_VARIABLE && node->name && !token_opens(c->tokens, node->name + 1, '[')) {
        draft_new_parameter(c, function, text_of(c, node->first, node->name + 1));
        draft_delete(c, node->first, node->end);
        draft_emit(c, node->name, 0, prior_of_deletion(c, 0.5f));
    } else if (node->kind == NODE_RETURN) {
        propose_value(c, function, (struct span){node->first + 1, end});
    } else if (node->kind == NODE_EXPRESSION) {
        propose_value(c, function, (struct span){token_find(c->tokens, node->first, end, '=') + 1, end});
    }
}

void propose_unknowns(struct pass_context *c) {
    if (c->runs || c->tokens->end > MAX_FILE_TOKENS)
        return;
    FOR_NODES (n, c) {
        const struct node *function = &c->nodes[n];
        if (function->kind != NODE_FUNCTION || !function->body || !function->parameters ||
            function->flags & (NODE_IS_OPERATOR | NODE_IS_STRUCTOR) ||
            token_is(c->tokens, function->name, "main") || declares_something_used(c, n))
            continue;
        for (uint32_t inner = n + 1; inner < function->after; inner++)
            if (c->nodes[inner].first > function->body && node_around(c->unit, inner, NODE_FUNCTION) == n)
                propose_in_statement(c, function, &c->nodes[inner]);
        for (uint32_t t = function->body; t < function->end; t++)
            if (c->at[t].kind == TOKEN_NAME)
                propose_in_call(c, function, t);
    }
}
