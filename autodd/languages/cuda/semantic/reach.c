#include "autodd/languages/cuda/semantic/reach.h"

#include <string.h>

#include "autodd/languages/cuda/semantic/roles.h"
#include "autodd/languages/cuda/syntax/directives.h"
#include "common/base/alloc.h"

// Each round retries the declarations that wait for a class. Past the last, they are all kept.
enum { MAX_ROUNDS = 48 };
enum { WANTED = 1, LIVE = 2, HOLLOW = 4, OPEN = 8 }; // OPEN: a class whose members may live

struct reach {
    struct pass_context *c;
    enum boldness boldness;
    uint32_t group;
    struct span ignored;
    uint8_t *state; // of each node
    bool *symbol_wanted, *word_wanted;
    bool *symbol_named;               // exactly, so that one declaration of it has to stay
    index_vec work, waiting, emptied; // `emptied` holds braces
};

bool is_never_instantiated(const struct pass_context *c, uint32_t brace) {
    return fact_on(c, FACT_PROBED, brace) && !fact_on(c, FACT_INSTANTIATED, brace);
}

static uint64_t name_hash(const struct pass_context *c, uint32_t t) {
    return hash_word(token_text(c->tokens, t));
}

static enum need is_needed(const struct reach *reach, uint32_t n) {
    const struct pass_context *c = reach->c;
    return c->cuts->needed.count && c->nodes[n].name
               ? number_map_get(&c->cuts->needed, name_hash(c, c->nodes[n].name))
               : NEED_NONE;
}

static bool may_empty(const struct reach *reach, uint32_t brace) {
    const struct pass_context *c = reach->c;
    if (!reach->boldness || !is_never_instantiated(c, brace))
        return false;
    uint32_t group = number_map_get(&c->cuts->group_of, unit_origin(c->unit, brace));
    return (reach->group == EVERY_GROUP ? group != SUSPECT : group == reach->group) &&
           !unit_is_frozen(c->unit, c->at[brace].start, c->at[c->at[brace].partner].start);
}

// Whether the range names a class that nothing wants, in a place where an object of it would have to exist.
static bool names_dead_class(const struct reach *reach, uint32_t t, uint32_t end, bool are_qualifiers) {
    const struct pass_context *c = reach->c;
    while (t < end) {
        uint32_t symbol = c->names->symbol_of[t],
                 next = token_opens(c->tokens, t + 1, '<') ? token_skip(c->tokens, t + 1) : t + 1;
        bool is_class = c->nodes[c->names->symbols.items[symbol].declaration].kind == NODE_CLASS &&
                        (are_qualifiers || c->at[next].word != KW_SCOPE);
        if (is_class && !reach->symbol_wanted[symbol])
            return true;
        t = c->at[t].kind == TOKEN_NAME && !is_class ? next
            : c->at[t].word == '('                   ? token_skip(c->tokens, t)
                                                     : t + 1;
    }
    return false;
}

// A definition outside its class, a deduction guide and a friend class make no sense without that class.
static bool lacks_its_class(const struct reach *reach, uint32_t n) {
    const struct pass_context *c = reach->c;
    const struct node *node = &c->nodes[n];
    if (is_qualified(c, node)) {
        uint32_t last = node->name - (c->at[node->name - 1].word != KW_SCOPE);
        return names_dead_class(reach, qualified_name_start(c->tokens, last), last, true);
    }
    bool is_guide = node->flags & NODE_IS_STRUCTOR && c->nodes[node->parent].kind != NODE_CLASS;
    return (is_guide || (node->kind == NODE_CLASS && node->flags & NODE_IS_FRIEND)) &&
           names_dead_class(reach, node->name, node->name + 1, true);
}

static bool cannot_be_chosen(const struct reach *reach, uint32_t n) {
    const struct pass_context *c = reach->c;
    const struct node *node = &c->nodes[n];
    bool is_function = node->kind == NODE_FUNCTION, is_outside = is_qualified(c, node);
    if (node->body && is_never_instantiated(c, node->body) &&
        (is_outside ||
         (is_function ? reach->boldness == CUT_UNLIKELY && !node_has_word(c->unit, n, KW_VIRTUAL)
                      : node->flags & NODE_SPECIALIZES)))
        return true;
    if (is_outside && node->header && !node->body && !(node->flags & NODE_SPECIALIZES))
        return true;
    if (node->flags & NODE_SPECIALIZES && token_opens(c->tokens, node->name + 1, '<') &&
        names_dead_class(reach, node->name + 2, c->at[node->name + 1].partner, false))
        return true;
    bool is_defined_outside = !node->body && !node->value && c->nodes[node->parent].kind == NODE_CLASS;
    if (!is_function || is_defined_outside || !is_overloaded(c, n) ||
        fact_on(c, FACT_INSTANTIATED, node->body))
        return false;
    FOR_CHILDREN (child, c->nodes, n) {
        const struct node *parameter = &c->nodes[child];
        if (parameter->kind == NODE_PARAMETER && !parameter->value &&
            names_dead_class(reach, parameter->type, parameter->type_end, false))
            return true;
    }
    return false;
}

void reach_ignore(struct reach *reach, struct span range) {
    reach->ignored = range;
}

void reach_keep(struct reach *reach, uint32_t n) {
    for (; n && !(reach->state[n] & LIVE); n = reach->c->nodes[n].parent) {
        reach->state[n] |= LIVE | WANTED;
        vec_push(&reach->work, n);
    }
}

static void try_to_keep(struct reach *reach, uint32_t n) {
    if (lacks_its_class(reach, n) || (reach->boldness && !is_needed(reach, n) && cannot_be_chosen(reach, n)))
        vec_push(&reach->waiting, n);
    else
        reach_keep(reach, n);
}

static void want(struct reach *reach, uint32_t n) {
    const struct node *nodes = reach->c->nodes;
    while (nodes[n].flags & (NODE_IN_LIST | NODE_EMBEDDED))
        n = nodes[n].parent;
    if (reach->state[n] & WANTED)
        return;
    reach->state[n] |= WANTED;
    uint32_t parent = nodes[n].parent;
    if (!parent || nodes[parent].kind == NODE_NAMESPACE || reach->state[parent] & OPEN)
        try_to_keep(reach, n);
}

static void want_symbol(struct reach *reach, uint32_t index) {
    const struct pass_context *c = reach->c;
    const struct symbol *symbols = c->names->symbols.items, *symbol = &symbols[index];
    if (!index || reach->symbol_wanted[index])
        return;
    reach->symbol_wanted[index] = true;
    if (symbol_is_wildcard(symbol)) {
        for (uint32_t other = c->names->first_of_word[symbol->word]; other;
             other = symbols[other].next_of_word)
            if (wildcard_covers(symbol->scope, &symbols[other]))
                want_symbol(reach, other);
    } else if (c->nodes[symbol->declaration].kind == NODE_NAMESPACE) {
        reach_keep(reach, symbol->declaration);
    } else if (!symbol_is_local(symbol)) {
        FOR_DECLARATIONS (n, c->names, index)
            want(reach, n);
    }
}

static void want_word(struct reach *reach, uint32_t word) {
    const struct names *names = reach->c->names;
    if (!word || reach->word_wanted[word])
        return;
    reach->word_wanted[word] = true;
    for (uint32_t symbol = names->first_of_word[word]; symbol;
         symbol = names->symbols.items[symbol].next_of_word) {
        want_symbol(reach, symbol);
        reach->symbol_named[symbol] = true;
    }
}

static void want_names_in(struct reach *reach, const char *at, const char *end) {
    for (struct word name; (name = next_identifier(&at, end)).len;)
        want_word(reach, word_find(&reach->c->tokens->table, name.text, name.len));
}

void reach_keep_names_in(struct reach *reach, const char *text) {
    want_names_in(reach, text, text + strlen(text));
}

static bool has_user_suffix(const struct pass_context *c, uint32_t t) {
    const struct token *token = &c->at[t];
    if (token->kind == TOKEN_STRING)
        return token[1].kind == TOKEN_NAME && !token[1].follows_space && token[-1].word != KW_OPERATOR;
    struct word text = token_text(c->tokens, t);
    return token->kind == TOKEN_NUMBER && (memchr(text.text, '_', text.len) ||
                                           !strchr("0123456789abcdefABCDEFuUlL.", text.text[text.len - 1]));
}

// The language calls some things without naming them.
static void want_implied(struct reach *reach, uint32_t t) {
    const struct token *token = &reach->c->at[t];
    if (token->word == '<' && token->partner)
        return;
    if (token->word == KW_UNEQUAL)
        want_word(reach, KW_EQUAL);
    else if (token->word == KW_FOR &&
             token_find(reach->c->tokens, t + 2, token[1].partner, ';') == token[1].partner)
        reach_keep_names_in(reach, "begin end");
    else if (token->word == '[' && t > 1 && (token[-1].word == KW_AUTO || token[-2].word == KW_AUTO))
        reach_keep_names_in(reach, "get tuple_size tuple_element");
    else if (token->word == KW_TYPEID)
        reach_keep_names_in(reach, "type_info");
    else if (has_user_suffix(reach->c, t))
        want_word(reach, word_find(&reach->c->tokens->table, "\"\"", 2));
    if (token->kind != TOKEN_STRING && (token->word != '>' || !token->partner))
        want_word(reach, token->word);
}

static void scan(struct reach *reach, uint32_t t, uint32_t end) {
    const struct pass_context *c = reach->c;
    for (; t < end; t++) {
        const struct token *token = &c->at[t];
        if (t == reach->ignored.first) {
            t = reach->ignored.end - 1;
        } else if (token->kind == TOKEN_NAME) {
            uint32_t symbol = c->names->symbol_of[t];
            reach->symbol_named[symbol] = true;
            if (c->nodes[c->names->symbols.items[symbol].declaration].name != t ||
                c->nodes[c->unit->owner[t]].kind == NODE_CLASS)
                want_symbol(reach, symbol);
            if (c->nodes[c->unit->owner[t]].kind == NODE_USING && c->nodes[c->unit->owner[t]].name == t)
                want_word(reach, token->word);
        } else if (token->kind == TOKEN_DIRECTIVE) {
            want_names_in(reach, c->unit->text + token->start, c->unit->text + token_stop(c->tokens, t));
        } else if (token->word == '{' && token->partner > t + 1 && may_empty(reach, t)) {
            vec_push(&reach->emptied, t);
            t = token->partner;
        } else {
            want_implied(reach, t);
        }
    }
}

static void visit_class(struct reach *reach, uint32_t n) {
    const struct pass_context *c = reach->c;
    const struct node *node = &c->nodes[n];
    if (!is_needed(reach, n) && may_empty(reach, node->body) && !(node->flags & NODE_SPECIALIZES)) {
        reach->state[n] |= HOLLOW;
        scan(reach, node->first, node->name + 1);
        return;
    }
    scan(reach, node->first, node->body);
    reach->state[n] |= OPEN;
    FOR_CHILDREN (member, c->nodes, n) {
        if (c->nodes[member].flags & NODE_IN_LIST)
            continue;
        if (reach->state[member] & WANTED)
            try_to_keep(reach, member);
        else if (is_implicit_member(c, member))
            want(reach, member);
    }
}

static void visit(struct reach *reach, uint32_t n) {
    const struct pass_context *c = reach->c;
    const struct node *node = &c->nodes[n];
    if (node->kind == NODE_NAMESPACE) {
        uint32_t first = c->names->symbols.items[names_declared_by(c->unit, n)].declaration;
        if (first && c->at[c->nodes[first].head].word == KW_INLINE)
            reach_keep(reach, first);
    } else if (node->kind == NODE_CLASS && node->body) {
        visit_class(reach, n);
    } else if (node->kind == NODE_FUNCTION && node->body && node->value && may_empty(reach, node->body)) {
        reach->state[n] |= HOLLOW;
        scan(reach, node->first, node->value);
    } else {
        scan(reach, node->first, node->end);
    }
    // A definition needs its declaration, but a member's name alone does not bring in its namesakes.
    if (node->kind != NODE_NAMESPACE && (is_qualified(c, node) || !(node->flags & NODE_IS_OPERATOR)))
        want_symbol(reach, names_declared_by(c->unit, n));
}

// The specialisations of a class share their members' symbols, but each has overloads of its own.
static uint64_t overload_set(const struct pass_context *c, uint32_t n) {
    uint32_t parent = c->nodes[n].parent;
    return (uint64_t)names_declared_by(c->unit, n) << 32 | (c->nodes[parent].kind == NODE_CLASS ? parent : 0);
}

// A name in live code has to mean something even if no overload of it is ever chosen.
static void keep_last_overloads(struct reach *reach) {
    const struct pass_context *c = reach->c;
    struct number_map settled = {0};
    for (uint32_t n = 0; reach->waiting.len && (n = next_item(c, n));)
        if (reach->state[n] & LIVE)
            number_map_put(&settled, overload_set(c, n), 1);
    for (size_t i = 0; i < reach->waiting.len; i++) {
        uint32_t n = reach->waiting.items[i], index = names_declared_by(c->unit, n);
        if (!index || c->nodes[n].flags & (NODE_SPECIALIZES | NODE_IS_OPERATOR) ||
            is_qualified(c, &c->nodes[n]) || number_map_get(&settled, overload_set(c, n)))
            continue;
        number_map_put(&settled, overload_set(c, n), 1);
        if (reach->symbol_named[index] || !c->names->symbols.items[index].is_member)
            reach_keep(reach, n);
    }
    number_map_release(&settled);
}

static void finish(struct reach *reach) {
    for (int round = 0; reach->work.len || !round; round++) {
        while (reach->work.len)
            visit(reach, vec_pop(&reach->work));
        index_vec waiting = reach->waiting;
        reach->waiting = (index_vec){0};
        for (size_t i = 0; i < waiting.len; i++)
            if (!(reach->state[waiting.items[i]] & LIVE))
                (round < MAX_ROUNDS ? try_to_keep : reach_keep)(reach, waiting.items[i]);
        vec_release(&waiting);
        if (!reach->work.len)
            keep_last_overloads(reach);
    }
}

void reach_keep_entry_points(struct reach *reach) {
    const struct pass_context *c = reach->c;
    for (uint32_t n = 0; (n = next_item(c, n));) {
        const struct node *node = &c->nodes[n];
        if ((c->nodes[node->parent].kind != NODE_CLASS && is_entry_point(c, n)) ||
            range_is_hot(c, node->first, node->end) ||
            (c->cuts->group_of.count &&
             number_map_get(&c->cuts->group_of, unit_origin(c->unit, node->first)) == SUSPECT))
            reach_keep(reach, n);
    }
}

struct reach *reach_create(struct pass_context *c, enum boldness boldness, uint32_t group) {
    struct reach *reach = xcalloc(1, sizeof *reach);
    *reach = (struct reach){.c = c,
                            .boldness = boldness,
                            .group = group,
                            .state = xcalloc(c->unit->outline.count, 1),
                            .symbol_wanted = xcalloc(c->names->symbols.len, 1),
                            .symbol_named = xcalloc(c->names->symbols.len, 1),
                            .word_wanted = xcalloc(c->tokens->table.words.len, 1)};
    reach_keep_names_in(reach, "initializer_list");
    for (uint32_t n = 0; (n = next_item(c, n));) {
        const struct node *node = &c->nodes[n];
        bool is_in_class = c->nodes[node->parent].kind == NODE_CLASS;
        if ((node->kind == NODE_DIRECTIVE && !is_inert_directive(c->tokens, node->first)) ||
            node_is_frozen(c->unit, n))
            reach_keep(reach, n);
        else if (is_needed(reach, n) == NEED_ALWAYS || (!is_in_class && node->flags & NODE_IS_STRUCTOR))
            want(reach, n);
    }
    return reach;
}

void reach_free(struct reach *reach) {
    vec_release(&reach->work);
    vec_release(&reach->waiting);
    vec_release(&reach->emptied);
    free(reach->state);
    free(reach->symbol_wanted);
    free(reach->word_wanted);
    free(reach->symbol_named);
    free(reach);
}

void reach_list_dead(struct reach *reach, index_vec *dead) {
    const struct pass_context *c = reach->c;
    finish(reach);
    for (uint32_t n = 0; (n = next_item(c, n));) {
        uint32_t parent = c->nodes[n].parent;
        bool is_outermost =
            !parent || reach->state[parent] & (c->nodes[parent].kind == NODE_CLASS ? OPEN : LIVE);
        if (is_outermost && !(reach->state[n] & LIVE) && c->nodes[n].kind != NODE_DIRECTIVE)
            vec_push(dead, n);
    }
}

static void note_names(const struct reach *reach, uint32_t n, struct cut *cut) {
    const struct pass_context *c = reach->c;
    for (uint32_t inner = n; inner < c->nodes[n].after; inner++) {
        const struct node *node = &c->nodes[inner];
        if (node->name && node->kind != NODE_NAMESPACE && node->kind <= NODE_ENUMERATOR &&
            number_map_get(&cut->names, name_hash(c, node->name)) != NEED_IF_NAMED)
            number_map_put(&cut->names, name_hash(c, node->name),
                           reach->state[inner] & WANTED ? NEED_IF_NAMED : NEED_ALWAYS);
        if (node->kind == NODE_FUNCTION)
            inner = node->after - 1;
    }
}

void reach_draft_cut(struct reach *reach, struct cut *cut) {
    struct pass_context *c = reach->c;
    index_vec dead = {0};
    reach_list_dead(reach, &dead);
    *cut = (struct cut){.boldness = reach->boldness,
                        .was_bold = reach->boldness && (reach->waiting.len || reach->emptied.len)};
    for (size_t i = 0; i < dead.len; i++) {
        draft_delete_node(c, dead.items[i]);
        vec_push(&cut->origins, unit_origin(c->unit, c->nodes[dead.items[i]].first));
        note_names(reach, dead.items[i], cut);
    }
    for (size_t i = 0; i < reach->emptied.len; i++) {
        uint32_t brace = reach->emptied.items[i];
        draft_delete(c, brace + 1, c->at[brace].partner);
        vec_push(&cut->origins, unit_origin(c->unit, brace));
    }
    FOR_NODES (n, c) {
        const struct node *node = &c->nodes[n];
        if (!(reach->state[n] & HOLLOW))
            continue;
        if (node->kind == NODE_CLASS) {
            draft_delete(c, node->name + 1, node->end - 1);
        } else {
            draft_delete(c, node->value, node->body);
            draft_delete(c, node->body + 1, c->at[node->body].partner);
        }
        cut->was_bold = true;
        vec_push(&cut->origins, unit_origin(c->unit, node->body));
        number_map_put(&cut->names, name_hash(c, node->name), NEED_IF_NAMED);
    }
    vec_release(&dead);
}
