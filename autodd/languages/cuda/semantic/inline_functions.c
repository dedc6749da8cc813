// Puts a function's body in place of its call.
#include "autodd/languages/cuda/analysis/hazards.h"
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/binding.h"
#include "autodd/languages/cuda/semantic/effects.h"
#include "autodd/languages/cuda/semantic/roles.h"
#include "autodd/languages/cuda/semantic/uses.h"
#include "common/base/str.h"

enum {
    MAX_CALLS = 4,
    MAX_BODY_TOKENS = 4000,
    MAX_LAMBDA_TOKENS = 400,
    MAX_CALLER_TOKENS = 1000,
    MAX_RENAMED = 32
};

struct call {
    uint32_t function, use, open;
    struct span whole;
    struct span body;       // between the function's braces
    uint32_t serial;        // among the function's calls
    const char *bindings;   // variables for the object and for arguments
    uint32_t last_return;   // a node, if the body ends with one
    const char *statements; // what must run before the value
    const char *value;      // or NULL
    bool returns_early;
    bool is_formula; // its variables are put into its value, so that it needs no statements
};

static bool is_member_of(const struct pass_context *c, uint32_t t, uint32_t class) {
    uint32_t declaration = names_declaration_of(c->unit, t), before = c->at[t - 1].word;
    uint32_t parent = c->nodes[declaration].parent;
    parent = c->nodes[parent].kind == NODE_GROUP ? c->nodes[parent].parent : parent;
    return declaration && parent == class && c->nodes[declaration].kind != NODE_TEMPLATE_PARAMETER &&
           before != '.' && before != KW_ARROW && before != KW_SCOPE;
}

// For the declaration `n`.
static const char *unused_name(struct pass_context *c, const struct call *call, uint32_t n,
                               const char *stem) {
    const char *name;
    // In one batch, several functions may be inlined into the same caller.
    uint32_t number = call->serial + (c->runs ? n * MAX_CALLS : 0);
    int len = (int)strlen(stem);
    while (len > 1 && char_is_digit(stem[len - 1]))
        len--;
    do
        name = text_format(c, "%.*s%u", len, stem, number += MAX_CALLS);
    while (word_find(&c->tokens->table, name, strlen(name)));
    return name;
}

static bool is_taken_by_caller(const struct pass_context *c, const struct call *call, uint32_t word) {
    const struct node *caller = &c->nodes[node_around(c->unit, c->unit->owner[call->use], NODE_FUNCTION)];
    bool joins_its_scope = c->runs && c->nodes[c->unit->owner[call->use]].kind == NODE_VARIABLE;
    if (call->serial || joins_its_scope || caller->end - caller->first > MAX_CALLER_TOKENS)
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
    return is_taken_by_caller(c, call, c->at[t].word) ? unused_name(c, call, n, name) : name;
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

static const char *bind(struct pass_context *c, struct call *call, const char *type, const char *name,
                        const char *value) {
    call->bindings = text_format(c, "%s%s %s = %s; ", call->bindings, type, name, value);
    return name;
}

static const char *type_of_copy(struct pass_context *c, const struct node *parameter) {
    bool is_number = word_class(c->at[parameter->type].word) == WORD_TYPE &&
                     parameter->type_end == parameter->name && c->at[parameter->name + 1].word != '[';
    return c->runs && is_number ? text_of(c, parameter->type, parameter->type_end) : "auto";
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

// Whether a variable for an argument takes fewer tokens than the copies would.
static bool is_worth_a_name(const struct pass_context *c, uint32_t parameter, const char *value) {
    enum { DECLARATION_TOKENS = 4 };
    const struct node *node = &c->nodes[parameter];
    size_t uses = c->names->symbols.items[names_declared_by(c->unit, parameter)].use_count,
           len = count_tokens(value, strlen(value));
    return c->runs && node->name && *value != '{' &&
           token_find(c->tokens, node->first, node->end, '&') == node->end &&
           c->at[node->name - 1].word != '&' && uses * len > uses + len + DECLARATION_TOKENS;
}

// Whether the function only returns a value, after naming parts of it if `with_names`.
static bool is_formula(const struct pass_context *c, uint32_t function, bool with_names) {
    struct span body = {c->nodes[function].body, c->nodes[function].end};
    FOR_CHILDREN (n, c->nodes, function) {
        const struct node *node = &c->nodes[n];
        bool names_a_part = with_names && node->kind == NODE_VARIABLE && c->at[node->value].word == '=' &&
                            c->at[node->value + 1].word != '{' && node->name + 1 == node->value &&
                            !has_effects(c, (struct span){node->value, node->end});
        if (node->first > body.first && !names_a_part)
            return node->kind == NODE_RETURN;
    }
    return false;
}

static void draft_formula(struct pass_context *c, const struct call *call) {
    FOR_CHILDREN (n, c->nodes, call->function) {
        const struct node *node = &c->nodes[n];
        if (node->kind != NODE_VARIABLE)
            continue;
        draft_substitute(c, n, text_format(c, "(%s)", draft_take(c, node->value + 1, node->end - 1)),
                         call->body);
        draft_delete_node(c, n);
    }
}

// Members that the body names without an object get the call's object, or its qualifier.
static void draft_members(struct pass_context *c, struct call *call) {
    uint32_t class = c->nodes[call->function].parent,
             name = call->use - (c->at[call->use - 1].word == KW_TEMPLATE);
    if (c->nodes[class].kind != NODE_CLASS || call->whole.first == name)
        return;
    const char *object = text_of(c, call->whole.first, name - 1);
    if (c->runs && c->at[name - 2].word == '}') // a temporary, which is to be made once
        object = bind(c, call, text_of(c, call->whole.first, c->at[name - 2].partner),
                      unused_name(c, call, call->function, "self"), object);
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
            struct span argument = arguments.items[i++];
            value = c->at[argument.first].word == '{'
                        ? typed_list(c, parameter, text_of(c, argument.first, argument.end))
                        : operand_text(c, argument);
        } else if (parameter->value) {
            value = operand_text(c, (struct span){parameter->value + 1, parameter->end});
        }
        if (value && !(parameter->flags & NODE_IS_PACK) &&
            (is_changed_copy(c, p) || (!call->is_formula && is_worth_a_name(c, p, value))))
            value = bind(c, call, type_of_copy(c, parameter), name_in_copy(c, call, p), value);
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
    (call->is_formula ? draft_formula : draft_locals)(c, call);
    for (uint32_t n = call->function + 1; n < c->nodes[call->function].after; n++) {
        if (c->nodes[n].kind == NODE_LAMBDA)
            n = c->nodes[n].after - 1;
        else if (c->nodes[n].kind == NODE_RETURN && c->nodes[n].parent == call->function &&
                 c->nodes[n].end == call->body.end)
            call->last_return = n;
        else if (c->nodes[n].kind == NODE_RETURN && (call->returns_early = true))
            draft_delete(c, c->nodes[n].first, c->nodes[n].first + 1);
    }
    uint32_t split = call->last_return ? c->nodes[call->last_return].first : call->body.end;
    call->statements = text_format(c, "%s%s", call->bindings, draft_take(c, call->body.first, split));
    struct span value = {split + 1, call->body.end - 1};
    if (value.first < value.end) {
        const char *text = draft_take(c, value.first, value.end);
        const struct node *function = &c->nodes[call->function];
        if (c->at[value.first].word == '{')
            call->value = typed_list(c, function, text);
        else
            call->value = is_simple_operand(c, value) || stands_alone(c, call->whole)
                              ? text
                              : text_format(c, "(%s)", text);
    }
    draft_discard(c);
    return true;
}

// Errors and faults are known by their lines.
static const char *on_own_lines(struct pass_context *c, const char *statements) {
    struct tokens tokens;
    char *text = arena_copy(&c->scratch, statements, strlen(statements));
    tokens_read(&tokens, LANGUAGE_CUDA, statements, strlen(statements));
    for (uint32_t t = 1; t < tokens.end; t = tokens.at[t].word == '(' ? token_skip(&tokens, t) : t + 1)
        if (tokens.at[t].word == ';' && text[tokens.at[t].start + 1] == ' ')
            text[tokens.at[t].start + 1] = '\n';
    tokens_release(&tokens);
    return text;
}

// Whether statements can be put before the one that holds `t`.
static bool has_room_before(const struct pass_context *c, uint32_t t) {
    const struct node *statement = &c->nodes[c->unit->owner[t]];
    return !(statement->flags & (NODE_IN_LIST | NODE_EMBEDDED)) && statement->kind != NODE_FUNCTION &&
           !node_is_item(c->unit, c->unit->owner[t]);
}

static bool draft_call(struct pass_context *c, const struct call *call) {
    const struct node *statement = &c->nodes[c->unit->owner[call->use]];
    bool is_whole = statement->first == call->whole.first && statement->end == call->whole.end + 1;
    if (!*call->statements) {
        draft_replace(c, call->whole.first, call->whole.end, call->value ? call->value : is_whole ? "" : "0");
        return true;
    }
    if (!has_room_before(c, call->use))
        return false;
    // Braces keep the body's names apart, unless they would hide the variable that the statement declares.
    bool is_braced = statement->kind != NODE_VARIABLE;
    const char *rest =
        is_whole && !call->value
            ? ""
            : text_format(c, "%s %s %s", text_of(c, statement->first, call->whole.first),
                          call->value ? call->value : "0", text_of(c, call->whole.end, statement->end));
    const char *text = text_format(c, is_braced ? "{ %s %s }" : "%s %s", call->statements, rest);
    draft_replace(c, statement->first, statement->end, c->runs ? on_own_lines(c, text) : text);
    return true;
}

static bool hides_members(const struct pass_context *c, uint32_t class) {
    if (c->nodes[class].kind != NODE_CLASS)
        return false;
    FOR_CHILDREN (member, c->nodes, class)
        if (c->nodes[member].kind == NODE_LABEL)
            return true;
    return c->at[c->nodes[class].type].word == KW_CLASS;
}

static void propose_function(struct pass_context *c, uint32_t n, const index_vec *uses) {
    struct call calls[MAX_CALLS];
    bool as_formula = is_formula(c, n, c->runs && (uses->len > 1 || !has_room_before(c, uses->items[0])));
    for (size_t i = 0; i < uses->len; i++) {
        uint32_t use = uses->items[i], open = call_parentheses(c, use);
        calls[i] = (struct call){.function = n,
                                 .use = use,
                                 .serial = (uint32_t)i,
                                 .is_formula = as_formula,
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
    draft_set_exact(c, !calls->returns_early && is_the_callee(c, n) && !hides_members(c, c->nodes[n].parent));
    draft_emit(c, c->nodes[n].name, mix_numbers(uses->len, !!c->nodes[n].header),
               node_has_word(c->unit, n, KW_NOINLINE) ? 0.15f : 0.55f);
}

// A lambda that is called where it stands, as is left when a function that took it has been inlined.
static void propose_lambda(struct pass_context *c, uint32_t n) {
    const struct node *node = &c->nodes[n];
    bool is_wrapped =
        c->at[node->first - 1].partner == node->end && !ends_operand(c->tokens, node->first - 2);
    uint32_t open = node->end + is_wrapped;
    struct call call = {.function = n,
                        .use = open,
                        .is_formula = is_formula(c, n, false),
                        .open = open,
                        .bindings = "",
                        .whole = {node->first - is_wrapped, token_skip(c->tokens, open)},
                        .body = {node->body + 1, c->at[node->body].partner}};
    if (token_opens(c->tokens, open, '(') && copy_body(c, &call) && draft_call(c, &call)) {
        draft_set_exact(c, !call.returns_early);
        draft_emit(c, node->first, 0, 0.6f);
    }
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
