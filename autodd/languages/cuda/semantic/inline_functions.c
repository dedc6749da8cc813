// Puts a function's body in place of its call.
#include "autodd/languages/cuda/analysis/hazards.h"
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/binding.h"
#include "autodd/languages/cuda/semantic/uses.h"

enum { MAX_CALLS = 4, MAX_BODY_TOKENS = 4000, MAX_LAMBDA_TOKENS = 400, MAX_CALLER_TOKENS = 1000, MAX_RENAMED = 32 };

struct call {
    uint32_t function, use, open;
    struct span whole;
    struct span body;       // between the function's braces
    uint32_t serial;        // among the function's calls
    const char *bindings;   // variables for the object and for arguments
    uint32_t last_return;   // a node, if the body ends with one
    const char *statements; // what must run before the value
    const char *value;      // or NULL
};

static bool is_member_of(const struct pass_context *c, uint32_t t, uint32_t class) {
    uint32_t declaration = names_declaration_of(c->unit, t), before = c->at[t - 1].word;
    uint32_t parent = c->nodes[declaration].parent;
    parent = c->nodes[parent].kind == NODE_GROUP ? c->nodes[parent].parent : parent;
    return declaration && parent == class && c->nodes[declaration].kind != NODE_TEMPLATE_PARAMETER &&
           before != '.' && before != KW_ARROW && before != KW_SCOPE;
}

static const char *unused_name(struct pass_context *c, const struct call *call, const char *stem) {
    const char *name;
    uint32_t number = call->serial;
    do
        name = text_format(c, "%s%u", stem, number += MAX_CALLS);
    while (word_find(&c->tokens->table, name, strlen(name)));
    return name;
}

static bool is_taken_by_caller(const struct pass_context *c, const struct call *call, uint32_t word) {
    const struct node *caller = &c->nodes[node_around(c->unit, c->unit->owner[call->use], NODE_FUNCTION)];
    if (call->serial || caller->end - caller->first > MAX_CALLER_TOKENS)
        return true;
    for (uint32_t t = caller->first; t < caller->end; t++)
        if (c->at[t].word == word && c->at[t - 1].word != '.')
            return true;
    return false;
}

// The name that a parameter or a local has in the copy.
static const char *name_in_copy(struct pass_context *c, const struct call *call, uint32_t n) {
    uint32_t t = c->nodes[n].name;
    const char *name = text_of(c, t, t + 1);
    return is_taken_by_caller(c, call, c->at[t].word) ? unused_name(c, call, name) : name;
}

static void draft_locals(struct pass_context *c, const struct call *call) {
    index_vec uses = {0};
    for (uint32_t n = call->function + 1, count = 0;
         n < c->nodes[call->function].after && count < MAX_RENAMED; n++) {
        uint32_t t = c->nodes[n].name;
        if (c->nodes[n].kind != NODE_VARIABLE || local_variable_at(c->unit, t) != n ||
            !find_outside_uses(c, n, &uses))
            continue;
        const char *name = name_in_copy(c, call, n);
        vec_push(&uses, t);
        for (size_t i = 0; !token_is(c->tokens, t, name) && i < uses.len; i++)
            draft_replace(c, uses.items[i], uses.items[i] + 1, name);
        count++;
    }
    vec_release(&uses);
}

static const char *bind(struct pass_context *c, struct call *call, const char *name, const char *value) {
    call->bindings = text_format(c, "%sauto %s = %s; ", call->bindings, name, value);
    return name;
}

// Whether the body changes its own copy of an argument.
static bool is_changed_copy(const struct pass_context *c, uint32_t parameter) {
    const struct node *node = &c->nodes[parameter];
    index_vec uses = {0};
    bool is_changed = false;
    if (node->name && token_find(c->tokens, node->first, node->name, '&') == node->name &&
        c->at[node->name - 1].word != '&' && find_outside_uses(c, parameter, &uses))
        for (size_t i = 0; i < uses.len; i++)
            is_changed |= is_changed_at(c, uses.items[i]) && c->at[uses.items[i] - 1].word != '&' &&
                          (c->at[uses.items[i] - 1].word != '*' || word_steps(c->at[uses.items[i] + 1].word));
    vec_release(&uses);
    return is_changed;
}

// Members that the body names without an object get the call's object, or its qualifier.
static void draft_members(struct pass_context *c, struct call *call) {
    uint32_t class = c->nodes[call->function].parent,
             name = call->use - (c->at[call->use - 1].word == KW_TEMPLATE);
    if (c->nodes[class].kind != NODE_CLASS || call->whole.first == name)
        return;
    const char *object = text_of(c, call->whole.first, name - 1);
    if (c->runs && c->at[name - 2].word == '}') // a temporary, which is to be made once
        object = bind(c, call, unused_name(c, call, "self"), object);
    const char *prefix = text_format(c, "%s%s", object, text_of(c, name - 1, name));
    for (uint32_t t = call->body.first; t < call->body.end; t++) {
        enum node_kind kind = c->nodes[names_declaration_of(c->unit, t)].kind;
        bool is_type = kind == NODE_ALIAS || kind == NODE_CLASS;
        if (c->at[t].word == KW_THIS)
            draft_replace(c, t, t + 1, text_format(c, c->at[name - 1].word == '.' ? "(&%s)" : "%s", object));
        else if (is_member_of(c, t, class) && is_type && c->at[name - 1].word != KW_SCOPE)
            draft_replace(c, t, t + 1,
                          text_format(c, "%s::%s", text_of(c, c->nodes[class].name, c->nodes[class].name + 1),
                                      text_of(c, t, t + 1)));
        else if (is_member_of(c, t, class))
            draft_replace(c, t, t + 1, text_format(c, "%s%s", prefix, text_of(c, t, t + 1)));
    }
}

static bool draft_template_arguments(struct pass_context *c, const struct call *call) {
    struct binding binding;
    if (binding_init(&binding, c, call->function)) {
        binding_read_use(&binding, c, call->use, false);
        binding_read_fact(&binding, c, fact_on(c, FACT_ARGUMENTS, call->use));
        if (!draft_binding(c, &binding, call->body))
            return false;
    }
    uint32_t class = c->nodes[call->function].parent;
    if (c->nodes[class].kind != NODE_CLASS || node_holds(&c->nodes[class], call->use) ||
        !binding_init(&binding, c, class))
        return true;
    if (c->at[call->use - 1].word == KW_SCOPE && c->at[call->use - 2].word == '>' &&
        c->at[call->use - 2].partner)
        binding_read_use(&binding, c, c->at[call->use - 2].partner - 1, false);
    binding_read_fact(&binding, c, fact_on(c, FACT_ARGUMENTS, c->nodes[class].name));
    return draft_binding(c, &binding, call->body);
}

static bool draft_arguments(struct pass_context *c, struct call *call) {
    span_vec arguments = {0};
    split_list(c->unit, call->open, &arguments);
    size_t i = 0;
    bool fits = true;
    FOR_CHILDREN (p, c->nodes, call->function) {
        const struct node *parameter = &c->nodes[p];
        if (parameter->kind != NODE_PARAMETER ||
            (c->at[parameter->first].word == KW_VOID && parameter->end == parameter->first + 1))
            continue;
        const char *value = NULL;
        if (parameter->flags & NODE_IS_PACK) {
            value = i < arguments.len ? text_of(c, arguments.items[i].first, vec_last(&arguments).end) : "";
            i = arguments.len;
        } else if (i < arguments.len) {
            value = operand_text(c, arguments.items[i++]);
        } else if (parameter->value) {
            value = operand_text(c, (struct span){parameter->value + 1, parameter->end});
        }
        if (value && !(parameter->flags & NODE_IS_PACK) && is_changed_copy(c, p))
            value = bind(c, call, name_in_copy(c, call, p), value);
        if ((fits &= value != NULL))
            draft_substitute(c, p, value, call->body);
    }
    fits &= i == arguments.len;
    vec_release(&arguments);
    return fits;
}

// Copies the body for one call. Early returns lose their keyword, and so fall through.
static bool copy_body(struct pass_context *c, struct call *call) {
    if (!draft_template_arguments(c, call) || !draft_arguments(c, call)) {
        draft_discard(c);
        return false;
    }
    draft_members(c, call);
    draft_locals(c, call);
    for (uint32_t n = call->function + 1; n < c->nodes[call->function].after; n++) {
        if (c->nodes[n].kind == NODE_LAMBDA)
            n = c->nodes[n].after - 1;
        else if (c->nodes[n].kind == NODE_RETURN && c->nodes[n].parent == call->function &&
                 c->nodes[n].end == call->body.end)
            call->last_return = n;
        else if (c->nodes[n].kind == NODE_RETURN)
            draft_delete(c, c->nodes[n].first, c->nodes[n].first + 1);
    }
    uint32_t split = call->last_return ? c->nodes[call->last_return].first : call->body.end;
    call->statements = text_format(c, "%s%s", call->bindings, draft_take(c, call->body.first, split));
    struct span value = {split + 1, call->body.end - 1};
    if (value.first < value.end) {
        const char *text = draft_take(c, value.first, value.end);
        const struct node *function = &c->nodes[call->function];
        if (c->at[value.first].word == '{')
            call->value = text_format(c, "%s%s", text_of(c, function->type, function->type_end), text);
        else
            call->value = is_simple_operand(c, value) || stands_alone(c, call->whole)
                              ? text
                              : text_format(c, "(%s)", text);
    }
    draft_discard(c);
    return true;
}

static bool draft_call(struct pass_context *c, const struct call *call) {
    const struct node *statement = &c->nodes[c->unit->owner[call->use]];
    bool is_whole = statement->first == call->whole.first && statement->end == call->whole.end + 1;
    if (!*call->statements) {
        draft_replace(c, call->whole.first, call->whole.end, call->value ? call->value : is_whole ? "" : "0");
        return true;
    }
    if (statement->flags & (NODE_IN_LIST | NODE_EMBEDDED) || statement->kind == NODE_FUNCTION ||
        node_is_item(c->unit, c->unit->owner[call->use]))
        return false;
    // Braces keep the body's names apart, unless they would hide the variable that the statement declares.
    bool is_braced = statement->kind != NODE_VARIABLE;
    const char *rest =
        is_whole && !call->value
            ? ""
            : text_format(c, "%s %s %s", text_of(c, statement->first, call->whole.first),
                          call->value ? call->value : "0", text_of(c, call->whole.end, statement->end));
    draft_replace(c, statement->first, statement->end,
                  text_format(c, is_braced ? "{ %s %s }" : "%s %s", call->statements, rest));
    return true;
}

static void propose_function(struct pass_context *c, uint32_t n, const index_vec *uses) {
    struct call calls[MAX_CALLS];
    for (size_t i = 0; i < uses->len; i++) {
        uint32_t use = uses->items[i], open = call_parentheses(c, use);
        calls[i] = (struct call){.function = n,
                                 .use = use,
                                 .serial = (uint32_t)i,
                                 .bindings = "",
                                 .open = open,
                                 .whole = {use_extent(c, use).first, token_skip(c->tokens, open)},
                                 .body = {c->nodes[n].body + 1, c->at[c->nodes[n].body].partner}};
        if (!open || (i && use < calls[i - 1].whole.end) || !copy_body(c, &calls[i]))
            return;
    }
    for (size_t i = 0; i < uses->len; i++)
        if (!draft_call(c, &calls[i])) {
            draft_discard(c);
            return;
        }
    draft_delete_declarations(c, names_declared_by(c->unit, n));
    draft_emit(c, c->nodes[n].name, mix_numbers(uses->len, !!c->nodes[n].header),
               node_has_word(c->unit, n, KW_NOINLINE) ? 0.15f : 0.55f);
}

// A lambda that is called where it stands, as is left when a function that took it has been inlined.
static void propose_lambda(struct pass_context *c, uint32_t n) {
    const struct node *node = &c->nodes[n];
    bool is_wrapped = c->at[node->first - 1].partner == node->end && !ends_operand(c->tokens, node->first - 2);
    uint32_t open = node->end + is_wrapped;
    struct call call = {.function = n,
                        .use = open,
                        .open = open,
                        .bindings = "",
                        .whole = {node->first - is_wrapped, token_skip(c->tokens, open)},
                        .body = {node->body + 1, c->at[node->body].partner}};
    if (token_opens(c->tokens, open, '(') && copy_body(c, &call) && draft_call(c, &call))
        draft_emit(c, node->first, 0, 0.6f);
}

void propose_inline_functions(struct pass_context *c) {
    index_vec uses = {0};
    FOR_NODES (n, c) {
        const struct node *node = &c->nodes[n];
        if (node->kind == NODE_LAMBDA && node->body && node->end - node->first <= MAX_LAMBDA_TOKENS)
            propose_lambda(c, n);
        if (node->kind == NODE_FUNCTION && node->body &&
            !(node->flags & (NODE_IS_STRUCTOR | NODE_IS_OPERATOR | NODE_IS_KERNEL)) &&
            node->end - node->first <= MAX_BODY_TOKENS &&
            leads_few_declarations(c, c->names->symbols.items[names_declared_by(c->unit, n)].declaration) &&
            find_outside_uses(c, n, &uses) && uses.len && uses.len <= MAX_CALLS)
            propose_function(c, n, &uses);
    }
    vec_release(&uses);
}
