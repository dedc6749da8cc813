// Expands the candidate's own macros, all at once or one at a time, and drops their definitions.
#include <string.h>

#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/syntax/directives.h"
#include "autodd/languages/cuda/syntax/expander.h"

enum { MAX_GROWTH = 30, ONE_AT_A_TIME_BUDGET = 1 << 20 };

struct macro_walk {
    struct pass_context *c;
    struct expander expander;
    uint64_t only;               // the hash of the one name to expand, or 0
    VEC(bool) is_guard;          // for each open #if
    int open_conditions;         // that are no guards
    index_vec definitions;       // and #undef lines, that may go
    struct number_map mentioned; // names that code left as it is may need
    uint32_t last_include, expansions;
};

static void mention_names(struct macro_walk *walk, uint32_t t) {
    struct word text = token_text(walk->c->tokens, t);
    const char *at = text.text;
    for (struct word name; (name = next_identifier(&at, text.text + text.len)).len;)
        number_map_put(&walk->mentioned, hash_word(name), 1);
}

// "#ifndef X, #define X" around a header or a default value, where X is new and there is no #else.
static bool opens_guard(const struct macro_walk *walk, uint32_t t) {
    const struct pass_context *c = walk->c;
    const char *tested = directive_rest(c->tokens, t, "ifndef"),
               *defined = directive_rest(c->tokens, t + 1, "define");
    if (!tested || !defined || walk->only || walk->open_conditions)
        return false;
    struct word name = macro_name_at(c, t, tested);
    for (size_t i = 0; i < c->unit->candidate->args.len; i++)
        if (memmem(c->unit->candidate->args.items[i], strlen(c->unit->candidate->args.items[i]), name.text,
                   name.len))
            return false;
    return hash_word(name) == hash_word(macro_name_at(c, t + 1, defined)) &&
           !expander_find(&walk->expander, name) && !number_map_get(&walk->mentioned, hash_word(name)) &&
           !unit_is_frozen(c->unit, c->at[t].start, c->at[t + 1].start) &&
           !directive_rest(c->tokens, t + 2, "else");
}

static void walk_directive(struct macro_walk *walk, uint32_t t) {
    struct pass_context *c = walk->c;
    const char *defined = directive_rest(c->tokens, t, "define"),
               *undefined = directive_rest(c->tokens, t, "undef");
    bool is_ours = false;
    if (defined || undefined) {
        struct word name = macro_name_at(c, t, defined ? defined : undefined);
        is_ours = !walk->open_conditions && (!walk->only || walk->only == hash_word(name)) &&
                  (defined || expander_find(&walk->expander, name));
        expander_undefine(&walk->expander, name);
        if (is_ours && defined)
            expander_define(&walk->expander, t, defined);
        if (is_ours)
            vec_push(&walk->definitions, t);
    } else if (conditional_role(c->tokens, t) == CONDITIONAL_IF) {
        vec_push(&walk->is_guard, is_ours = opens_guard(walk, t));
        walk->open_conditions += !is_ours;
    } else if (conditional_role(c->tokens, t) == CONDITIONAL_END && walk->is_guard.len) {
        is_ours = vec_pop(&walk->is_guard);
        walk->open_conditions -= !is_ours;
    } else if (directive_rest(c->tokens, t, "include")) {
        walk->last_include = t;
    }
    if (!is_ours)
        mention_names(walk, t);
    else if (!defined && !undefined)
        draft_delete(c, t, t + 1);
}

// One macro that must stay may need any other, so then all stay; the directives pass sorts them out later.
static void drop_definitions(struct macro_walk *walk) {
    const struct expander *expander = &walk->expander;
    for (size_t i = 0; i < expander->macros.len; i++)
        if (number_map_get(&walk->mentioned, hash_word(expander->macros.items[i].name)))
            return;
    for (size_t i = 0, next = 0; i < walk->definitions.len; i++) {
        uint32_t t = walk->definitions.items[i];
        const struct macro *macro =
            next < expander->macros.len && expander->macros.items[next].definition == t
                ? &expander->macros.items[next++]
                : NULL;
        bool may_configure = macro && !macro->was_used && !macro->takes_arguments && t < walk->last_include;
        if (!may_configure &&
            !unit_is_frozen(walk->c->unit, walk->c->at[t].start, token_stop(walk->c->tokens, t)))
            draft_delete(walk->c, t, t + 1);
    }
}

static bool draft_expansion(struct pass_context *c, uint64_t only) {
    struct macro_walk walk = {
        .c = c, .only = only, .expander = {.c = c, .budget = (int64_t)c->tokens->end * MAX_GROWTH + 100000}};
    for (uint32_t t = 1, end; t < c->tokens->end; t++) {
        if (c->at[t].kind == TOKEN_DIRECTIVE)
            walk_directive(&walk, t);
        if ((c->at[t].kind != TOKEN_NAME && c->at[t].kind != TOKEN_KEYWORD) || !walk.expander.macros.len ||
            !expander_find(&walk.expander, token_text(c->tokens, t)))
            continue;
        const char *text = expander_expand(&walk.expander, t, &end);
        if (text && !unit_is_frozen(c->unit, c->at[t].start, token_stop(c->tokens, end - 1))) {
            draft_replace(c, t, end, text);
            walk.expansions++;
            t = end - 1;
        } else {
            mention_names(&walk, t);
        }
    }
    drop_definitions(&walk);
    if (!walk.expansions)
        draft_discard(c);
    expander_release(&walk.expander);
    number_map_release(&walk.mentioned);
    vec_release(&walk.definitions);
    vec_release(&walk.is_guard);
    return walk.expansions;
}

void propose_expand_macros(struct pass_context *c) {
    uint32_t first = 1;
    while (first < c->tokens->end && !directive_rest(c->tokens, first, "define"))
        first++;
    // A check is better dropped than spelt out.
    if (first < c->tokens->end && !has_error_checks(c) && draft_expansion(c, 0))
        draft_emit_alone(c, first, 0, c->runs ? 0.85f : 0.95f); // a program's other edits would spoil it
}

void propose_expand_one_macro(struct pass_context *c) {
    int64_t budget = ONE_AT_A_TIME_BUDGET;
    FOR_TOKENS (t, c) {
        const char *rest = directive_rest(c->tokens, t, "define");
        if (rest && (budget -= c->tokens->end) > 0 &&
            draft_expansion(c, hash_word(macro_name_at(c, t, rest))))
            draft_emit(c, t, 0, 0.6f);
    }
}
