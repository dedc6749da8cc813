// Builds the names: first every declaration, then every use.
#include "autodd/languages/cuda/analysis/fact_table.h"
#include "autodd/languages/cuda/analysis/unit.h"
#include "common/base/alloc.h"
#include "common/syntax/declarator.h"

enum { NO_SCOPE = ANY_MEMBER - 1 };

struct use {
    uint32_t token, symbol;
};
typedef VEC(struct use) use_vec;

struct resolver {
    struct names *names;
    const struct unit *unit;
    const struct facts *facts;
    uint32_t *members; // for each node: the named scope that it opens or continues, or NO_SCOPE
    bool *has_locals;  // for each node
    bool *word_is_local, *word_is_member;
    bool *word_is_imported;      // by a using-declaration, which clang's facts see through
    struct number_map by_origin; // symbols by the origin of a declared name, for the facts
};

static struct symbol *symbol_at(const struct resolver *resolver, uint32_t symbol) {
    return &resolver->names->symbols.items[symbol];
}

static enum node_kind kind_of(const struct resolver *resolver, uint32_t symbol) {
    return resolver->unit->nodes[symbol_at(resolver, symbol)->declaration].kind;
}

static uint32_t intern_symbol(struct resolver *resolver, uint32_t scope, uint32_t word) {
    struct names *names = resolver->names;
    uint32_t index = names_find(names, scope, word);
    if (index)
        return index;
    index = (uint32_t)names->symbols.len;
    struct symbol symbol = {.word = word, .scope = scope};
    if (symbol_is_local(&symbol)) {
        resolver->word_is_local[word] = resolver->has_locals[scope - LOCAL_SCOPE] = true;
    } else if (!symbol_is_wildcard(&symbol)) {
        symbol.is_member = scope && kind_of(resolver, scope) != NODE_NAMESPACE;
        resolver->word_is_member[word] |= symbol.is_member;
        symbol.next_of_word = names->first_of_word[word];
        names->first_of_word[word] = index;
    }
    vec_push(&names->symbols, symbol);
    number_map_put(&names->by_scope, (uint64_t)scope << 32 | word, index);
    return index;
}

static uint32_t wildcard(struct resolver *resolver, uint32_t scope, uint32_t word) {
    return resolver->names->first_of_word[word] ? intern_symbol(resolver, scope, word) : 0;
}

// In "using A = A<int>", the second A is an outer one.
static bool is_visible(const struct resolver *resolver, uint32_t symbol, uint32_t t) {
    const struct node *declaration = &resolver->unit->nodes[symbol_at(resolver, symbol)->declaration];
    const struct node *around = &resolver->unit->nodes[resolver->unit->owner[t]];
    // In "struct a a", the first is a class's name.
    if (word_class(resolver->unit->at[t - 1].word) == WORD_CLASS_KEY &&
        (declaration->kind == NODE_VARIABLE || declaration->kind == NODE_PARAMETER))
        return false;
    if (around->kind == NODE_ALIAS && resolver->names->symbol_of[around->name] == symbol)
        return false;
    return symbol && (!symbol_is_local(symbol_at(resolver, symbol)) || declaration->first <= t);
}

static uint32_t look_up(struct resolver *resolver, uint32_t n, uint32_t t) {
    const struct node *nodes = resolver->unit->nodes;
    uint32_t word = resolver->unit->at[t].word, found;
    if (!resolver->word_is_local[word] && !resolver->names->first_of_word[word])
        return 0;
    bool may_inherit = false;
    for (;; n = nodes[n].parent) {
        if (resolver->has_locals[n] && resolver->word_is_local[word] &&
            (found = names_find(resolver->names, LOCAL_SCOPE + n, word)) && is_visible(resolver, found, t))
            return found;
        // A qualified definition also sees the scopes between its own and the one that it is written in.
        uint32_t outer = n ? resolver->members[nodes[n].parent] : NO_SCOPE;
        for (uint32_t scope = resolver->members[n]; scope < NO_SCOPE && scope != outer;
             scope = scope ? symbol_at(resolver, scope)->scope : NO_SCOPE) {
            if ((found = names_find(resolver->names, scope, word)) && is_visible(resolver, found, t))
                return may_inherit && resolver->word_is_member[word] ? wildcard(resolver, ANY_SCOPE, word)
                                                                     : found;
            may_inherit |= symbol_at(resolver, scope)->has_bases;
        }
        if (!n)
            return wildcard(resolver, ANY_SCOPE, word);
    }
}

// The last name before the :: at `scope`, or 0.
static uint32_t qualifier_before(const struct unit *unit, uint32_t scope) {
    uint32_t t = scope - 1;
    if (unit->at[t].word == '>' && unit->at[t].partner)
        t = unit->at[t].partner - 1;
    return unit->at[t].kind == TOKEN_NAME ? t : 0;
}

// For a wildcard or an alias.
static bool may_be_namespace(const struct resolver *resolver, uint32_t index) {
    const struct symbol *symbol = symbol_at(resolver, index);
    const struct node *declaration = &resolver->unit->nodes[symbol->declaration];
    if (symbol_is_wildcard(symbol))
        return symbol->scope != ANY_MEMBER;
    return declaration->kind == NODE_ALIAS && resolver->unit->at[declaration->head].word == KW_NAMESPACE;
}

static uint32_t resolve_qualified(struct resolver *resolver, uint32_t scope_token, uint32_t word) {
    const struct unit *unit = resolver->unit;
    uint32_t qualifier = qualifier_before(unit, scope_token);
    if (!qualifier && unit->at[scope_token - 1].word == ')' &&
        word_class(unit->at[qualified_name_start(&unit->tokens, scope_token + 1)].word) != WORD_FREE)
        return wildcard(resolver, ANY_MEMBER, word);
    uint32_t scope = qualifier ? resolver->names->symbol_of[qualifier] : GLOBAL_SCOPE;
    if (qualifier && !scope)
        return wildcard(resolver, unit->at[qualifier + 1].word == '<' ? ANY_MEMBER : ANY_SCOPE, word);
    uint32_t found = names_find(resolver->names, scope, word);
    bool is_shared = resolver->names->next_declaration[symbol_at(resolver, scope)->declaration];
    if (found && !(symbol_at(resolver, scope)->has_bases && is_shared))
        return found;
    if (may_be_namespace(resolver, scope))
        return wildcard(resolver, ANY_SCOPE, word);
    return wildcard(resolver,
                    !scope || kind_of(resolver, scope) == NODE_NAMESPACE ? ANY_NON_MEMBER : ANY_MEMBER, word);
}

static uint32_t resolve_member(struct resolver *resolver, uint32_t object, uint32_t word) {
    const struct unit *unit = resolver->unit;
    uint32_t variable = resolver->names->symbol_of[object];
    if (!variable && unit->at[object].kind == TOKEN_NAME && unit->at[object - 1].word != '.' &&
        unit->at[object - 1].word != KW_ARROW && unit->at[object - 1].word != KW_SCOPE)
        return 0; // as in threadIdx.x
    const struct node *declaration = &unit->nodes[symbol_at(resolver, variable)->declaration];
    uint32_t type =
        resolver->names->symbol_of[last_name(&unit->tokens, declaration->type, declaration->type_end)];
    uint32_t found =
        type && !symbol_at(resolver, type)->has_bases ? names_find(resolver->names, type, word) : 0;
    return found ? found : wildcard(resolver, ANY_MEMBER, word);
}

static uint32_t resolve_use(struct resolver *resolver, uint32_t t) {
    const struct unit *unit = resolver->unit;
    uint32_t before = t - 1 - (unit->at[t - 1].word == KW_TEMPLATE), word = unit->at[t].word;
    if (unit->at[before].word == KW_SCOPE)
        return resolve_qualified(resolver, before, word);
    const struct node *owner = &unit->nodes[unit->owner[t]];
    bool is_return_type = before && (owner->kind == NODE_FUNCTION || owner->kind == NODE_LAMBDA) &&
                          unit->at[before - 1].kind != TOKEN_NAME;
    is_return_type |= before && unit->at[before - 1].word == '}'; // in a requirement
    if (unit->at[before].word == '.' || (unit->at[before].word == KW_ARROW && !is_return_type))
        return unit->at[t + 1].word == KW_SCOPE ? wildcard(resolver, ANY_SCOPE, word)
                                                : resolve_member(resolver, before - 1, word);
    bool is_initialized = owner->kind == NODE_INITIALIZER && owner->first == t && unit->at[t + 1].word != '<';
    uint32_t found = look_up(resolver, unit->owner[t], t);
    if (is_initialized && kind_of(resolver, found) == NODE_PARAMETER)
        return wildcard(resolver, ANY_MEMBER, word);
    const struct symbol *symbol = symbol_at(resolver, found);
    bool has_rivals = symbol->next_of_word || resolver->names->first_of_word[word] != found;
    if (kind_of(resolver, found) == NODE_FUNCTION && !symbol->is_member && has_rivals)
        return wildcard(resolver, ANY_NON_MEMBER, word); // the arguments' namespaces are searched too
    return found;
}

// The scope that the children of a node are declared in.
static uint32_t scope_inside(const struct resolver *resolver, uint32_t n) {
    const struct node *nodes = resolver->unit->nodes;
    while (nodes[n].kind == NODE_GROUP || nodes[n].kind == NODE_VARIABLE || nodes[n].kind == NODE_ALIAS ||
           (nodes[n].kind == NODE_ENUM && resolver->members[n] == NO_SCOPE))
        n = nodes[n].parent;
    return resolver->members[n] != NO_SCOPE && nodes[n].kind != NODE_FUNCTION ? resolver->members[n]
                                                                              : LOCAL_SCOPE + n;
}

// The scope that qualifies a declared name, or NO_SCOPE.
static uint32_t qualifying_scope(struct resolver *resolver, uint32_t n) {
    const struct unit *unit = resolver->unit;
    const struct node *node = &unit->nodes[n];
    uint32_t last = node->name - !!(node->flags & NODE_IS_OPERATOR) - (unit->at[node->name - 1].word == '~');
    if (unit->at[last - 1].word != KW_SCOPE || node->kind == NODE_USING)
        return NO_SCOPE;
    uint32_t scope = NO_SCOPE;
    for (uint32_t t = qualified_name_start(&unit->tokens, last); t < last; t = token_skip(&unit->tokens, t)) {
        if (unit->at[t].kind != TOKEN_NAME)
            continue;
        scope = scope == NO_SCOPE ? look_up(resolver, node->parent, t)
                                  : names_find(resolver->names, scope, unit->at[t].word);
        if (!symbol_at(resolver, scope)->declaration)
            return NO_SCOPE;
    }
    return scope;
}

static uint32_t declare(struct resolver *resolver, uint32_t scope, uint32_t n, uint32_t name) {
    uint32_t index = intern_symbol(resolver, scope, resolver->unit->at[name].word);
    struct symbol *symbol = symbol_at(resolver, index);
    resolver->names->symbol_of[name] = index;
    resolver->word_is_imported[symbol->word] |= resolver->unit->nodes[n].kind == NODE_USING;
    if (name != resolver->unit->nodes[n].name) {
        symbol->declaration = symbol->declaration ? symbol->declaration : n;
        return index;
    }
    if (symbol->last_declaration)
        resolver->names->next_declaration[symbol->last_declaration] = n;
    else
        symbol->declaration = n;
    symbol->last_declaration = n;
    if (resolver->facts && !symbol_is_local(symbol))
        number_map_put(&resolver->by_origin, unit_origin(resolver->unit, name), index);
    return index;
}

// An inline or unnamed namespace adds to the scope around it.
static void declare_namespace(struct resolver *resolver, uint32_t n, uint32_t scope) {
    const struct unit *unit = resolver->unit;
    for (uint32_t t = unit->nodes[n].head; t <= unit->nodes[n].name; t = token_skip(&unit->tokens, t)) {
        if (unit->at[t].kind != TOKEN_NAME)
            continue;
        uint32_t symbol = declare(resolver, scope, n, t);
        if (unit->at[unit->nodes[symbol_at(resolver, symbol)->declaration].head].word != KW_INLINE)
            scope = symbol;
    }
    resolver->members[n] = scope;
}

static void declare_node(struct resolver *resolver, uint32_t n) {
    const struct unit *unit = resolver->unit;
    const struct node *node = &unit->nodes[n];
    bool is_parameter = node->kind == NODE_PARAMETER || node->kind == NODE_TEMPLATE_PARAMETER;
    uint32_t scope = is_parameter ? LOCAL_SCOPE + node->parent : scope_inside(resolver, node->parent);
    if (node->kind == NODE_NAMESPACE) {
        declare_namespace(resolver, n, scope < NO_SCOPE ? scope : GLOBAL_SCOPE);
        return;
    }
    uint32_t qualifier = node->name ? qualifying_scope(resolver, n) : NO_SCOPE;
    if (qualifier != NO_SCOPE)
        scope = resolver->members[n] = qualifier;
    if (node->flags & NODE_IS_STRUCTOR || (node->flags & NODE_IS_FRIEND && node->kind == NODE_CLASS))
        return;
    if (node->flags & NODE_IS_FRIEND && qualifier == NO_SCOPE)
        scope = scope_inside(resolver, node_around(unit, n, NODE_NAMESPACE));
    uint32_t symbol = 0;
    if (node->name)
        symbol = declare(resolver, scope, n, node->name);
    else if (node->kind == NODE_CLASS && unit->at[node->first].word != KW_UNION)
        symbol_at(resolver, symbol = intern_symbol(resolver, LOCAL_SCOPE + n, 0))->declaration = n;
    if (node->kind == NODE_CLASS) {
        resolver->members[n] = symbol ? symbol : scope < NO_SCOPE ? scope : NO_SCOPE;
        symbol_at(resolver, symbol)->has_bases |= symbol && node->value;
    } else if (node->kind == NODE_ENUM && symbol &&
               word_class(unit->at[node->type + 1].word) == WORD_CLASS_KEY) {
        resolver->members[n] = symbol;
    }
}

static void index_uses(struct names *names, const use_vec *uses) {
    struct symbol *symbols = names->symbols.items;
    for (size_t i = 0; i < uses->len; i++)
        symbols[uses->items[i].symbol].use_count++;
    for (uint32_t i = 0, total = 0; i < names->symbols.len; i++) {
        symbols[i].first_use = total;
        total += symbols[i].use_count;
        symbols[i].use_count = 0;
    }
    names->uses = xcalloc(uses->len + 1, sizeof *names->uses);
    for (size_t i = 0; i < uses->len; i++) {
        struct symbol *symbol = &symbols[uses->items[i].symbol];
        names->uses[symbol->first_use + symbol->use_count++] = uses->items[i].token;
    }
}

static void note_macro_body(struct resolver *resolver, uint32_t t) {
    const struct tokens *tokens = &resolver->unit->tokens;
    const char *at = directive_rest(tokens, t, "define");
    for (struct word name; at && (name = next_identifier(&at, tokens->text + token_stop(tokens, t))).len;) {
        uint32_t symbol = wildcard(resolver, ANY_SCOPE, word_find(&tokens->table, name.text, name.len));
        symbol_at(resolver, symbol)->is_in_macro = symbol;
    }
}

static void resolve_uses(struct resolver *resolver) {
    const struct unit *unit = resolver->unit;
    use_vec uses = {0};
    for (uint32_t t = 1; t < unit->tokens.end; t++) {
        note_macro_body(resolver, t);
        // A using-declaration both declares its name and uses it.
        const struct node *owner = &unit->nodes[unit->owner[t]];
        bool is_import = owner->kind == NODE_USING && owner->name == t;
        if (unit->at[t].kind != TOKEN_NAME || (resolver->names->symbol_of[t] && !is_import))
            continue;
        uint32_t symbol = resolve_use(resolver, t);
        const struct fact *target = resolver->facts && symbol_is_wildcard(symbol_at(resolver, symbol))
                                        ? facts_find(resolver->facts, FACT_TARGET, unit_origin(unit, t))
                                        : NULL;
        uint32_t known = target ? number_map_get(&resolver->by_origin, target->number) : 0;
        if (known && !resolver->word_is_imported[unit->at[t].word] &&
            symbol_at(resolver, known)->word == unit->at[t].word)
            symbol = known;
        if (!is_import)
            resolver->names->symbol_of[t] = symbol;
        if (symbol && !(is_import && symbol == resolver->names->symbol_of[t]))
            vec_push(&uses, (struct use){t, symbol});
    }
    index_uses(resolver->names, &uses);
    vec_release(&uses);
}

void names_resolve(struct names *names, const struct unit *unit, const struct facts *facts) {
    size_t words = unit->tokens.table.words.len, nodes = unit->outline.count;
    names->symbol_of = xcalloc(unit->tokens.end + 8, sizeof *names->symbol_of);
    names->next_declaration = xcalloc(nodes, sizeof *names->next_declaration);
    names->first_of_word = xcalloc(words, sizeof *names->first_of_word);
    vec_push(&names->symbols, (struct symbol){0});
    struct resolver resolver = {.names = names,
                                .unit = unit,
                                .facts = facts,
                                .members = xcalloc(nodes, sizeof *resolver.members),
                                .has_locals = xcalloc(nodes, 1),
                                .word_is_local = xcalloc(words, 1),
                                .word_is_imported = xcalloc(words, 1),
                                .word_is_member = xcalloc(words, 1)};
    for (uint32_t n = 1; n < nodes; n++) {
        resolver.members[n] = NO_SCOPE;
        declare_node(&resolver, n);
    }
    resolve_uses(&resolver);
    number_map_release(&resolver.by_origin);
    free(resolver.members);
    free(resolver.has_locals);
    free(resolver.word_is_local);
    free(resolver.word_is_member);
    free(resolver.word_is_imported);
}
