// Short names. A spelling is renamed everywhere or not at all, which keeps overloading and hiding as they
// were.
#include <string.h>

#include "autodd/languages/cuda/draft.h"
#include "autodd/languages/cuda/finish.h"
#include "common/base/alloc.h"

enum sort {
    SORT_NONE,
    SORT_VARIABLE,
    SORT_FUNCTION,
    SORT_KERNEL,
    SORT_TYPE,
    SORT_TYPE_PARAMETER,
    SORT_VALUE_PARAMETER,
    SORT_NAMESPACE,
    SORT_KEPT
};

// x, y, z and w are the members of CUDA's vectors, and j0 and y1 are functions of the C library.
static const char *const letters[] = {"", "abcdeimpqrstuv", "fgh", "k", "ABCDEFGHS", "TUVW", "NMK", "n"};
// The language and the library look these up by name.
static const char implied[] = "main std begin end get type value initializer_list tuple_size tuple_element";

struct renamer {
    struct pass_context *c;
    uint8_t *sort_of;      // for each word
    const char **new_name; // for each word
    struct number_map taken;
    unsigned used[SORT_KEPT];
};

static enum sort sort_of_node(const struct node *node) {
    switch (node->kind) {
    case NODE_FUNCTION:
        return node->flags & NODE_IS_KERNEL ? SORT_KERNEL : SORT_FUNCTION;
    case NODE_CLASS:
    case NODE_ENUM:
    case NODE_ALIAS:
        return SORT_TYPE;
    case NODE_TEMPLATE_PARAMETER:
        return node->flags & NODE_IS_TYPE ? SORT_TYPE_PARAMETER : SORT_VALUE_PARAMETER;
    case NODE_NAMESPACE:
        return SORT_NAMESPACE;
    case NODE_USING:
        return SORT_KEPT;
    default:
        return SORT_VARIABLE;
    }
}

static void keep_names_in(struct renamer *renamer, const char *at, const char *end) {
    for (struct word name; (name = next_identifier(&at, end)).len;) {
        renamer->sort_of[word_find(&renamer->c->tokens->table, name.text, name.len)] = SORT_KEPT;
        number_map_put(&renamer->taken, hash_word(name), 1);
    }
}

static bool is_in_std(const struct pass_context *c, uint32_t n) {
    uint32_t around = node_around(c->unit, n, NODE_NAMESPACE);
    return around && c->nodes[n].parent == around && token_is(c->tokens, c->nodes[around].name, "std");
}

// A name that may also mean something of a header's has to stay.
static enum sort sort_of_use(const struct pass_context *c, uint32_t t, bool has_includes) {
    const struct symbol *symbol = &c->names->symbols.items[c->names->symbol_of[t]];
    if (!symbol_is_wildcard(symbol))
        return !symbol->declaration || is_in_std(c, symbol->declaration)
                   ? SORT_KEPT
                   : sort_of_node(&c->nodes[symbol->declaration]);
    bool is_foreign =
        c->at[t - 1].word == KW_SCOPE && !c->names->symbol_of[t - 2] && c->at[t - 2].kind == TOKEN_NAME;
    return is_foreign || (has_includes && symbol->scope != ANY_NON_MEMBER) ? SORT_KEPT : SORT_NONE;
}

static void classify_cuda(struct renamer *renamer) {
    const struct pass_context *c = renamer->c;
    bool has_includes = false;
    FOR_TOKENS (t, c)
        has_includes |= directive_rest(c->tokens, t, "include") != NULL;
    FOR_TOKENS (t, c) {
        uint8_t *sort = &renamer->sort_of[c->at[t].word];
        enum sort here = c->at[t].kind == TOKEN_NAME ? sort_of_use(c, t, has_includes) : SORT_KEPT;
        const struct node *owner = &c->nodes[c->unit->owner[t]];
        // An extern "C" prototype may stand for a function of the system's.
        if (owner->name == t && owner->kind == NODE_FUNCTION && !owner->body &&
            c->at[owner->head].word == KW_EXTERN)
            here = SORT_KEPT;
        *sort = here == SORT_KEPT || !*sort ? here : *sort;
    }
}

static void classify_ptx(struct renamer *renamer) {
    const struct pass_context *c = renamer->c;
    for (size_t i = 0; i < c->unit->statements.len; i++) {
        const struct ptx_statement *statement = &c->unit->statements.items[i];
        if (statement->kind == PTX_INSTRUCTION || !statement->name ||
            token_is(c->tokens, statement->first, ".extern"))
            continue;
        uint32_t end = statement->kind != PTX_FUNCTION ? statement->name + 1
                       : statement->body               ? statement->body
                                                       : statement->end;
        for (uint32_t t = statement->first; t < end; t++)
            if (c->at[t].kind == TOKEN_NAME && !strchr(".%", *token_text(c->tokens, t).text) &&
                c->at[t + 1].word != '<')
                renamer->sort_of[c->at[t].word] = t != statement->name              ? SORT_VARIABLE
                                                  : statement->kind == PTX_FUNCTION ? SORT_FUNCTION
                                                  : statement->kind == PTX_LABEL    ? SORT_TYPE
                                                                                    : SORT_VARIABLE;
    }
}

static const char *fresh_name(struct renamer *renamer, enum sort sort) {
    for (;;) {
        unsigned index = renamer->used[sort]++, count = (unsigned)strlen(letters[sort]);
        char letter = letters[sort][index % count];
        const char *name = index < count ? text_format(renamer->c, "%c", letter)
                                         : text_format(renamer->c, "%c%u", letter, index / count + 1);
        if (!number_map_get(&renamer->taken, hash_text(name)))
            return name;
    }
}

static void rename_all(struct renamer *renamer, const char *keep) {
    struct pass_context *c = renamer->c;
    keep_names_in(renamer, implied, implied + strlen(implied));
    FOR_TOKENS (t, c) {
        struct word text = token_text(c->tokens, t);
        bool is_fixed = c->at[t].kind == TOKEN_DIRECTIVE ||
                        unit_is_frozen(c->unit, c->at[t].start, token_stop(c->tokens, t));
        bool is_name = c->at[t].kind == TOKEN_NAME;
        if (is_fixed || (is_name && (text.len <= 1 || renamer->sort_of[c->at[t].word] % SORT_KEPT == 0 ||
                                     memmem(keep, strlen(keep), text.text, text.len))))
            keep_names_in(renamer, text.text, text.text + text.len);
        if (is_name && is_fixed)
            renamer->sort_of[c->at[t].word] = SORT_KEPT;
    }
    FOR_TOKENS (t, c) {
        uint32_t word = c->at[t].word;
        if (c->at[t].kind != TOKEN_NAME || renamer->sort_of[word] % SORT_KEPT == 0)
            continue;
        if (!renamer->new_name[word])
            renamer->new_name[word] = fresh_name(renamer, renamer->sort_of[word]);
        draft_replace(c, t, t + 1, renamer->new_name[word]);
    }
}

struct candidate *candidate_rename(struct candidate *candidate, const char *keep) {
    static const struct pass renaming = {.name = "rename", .stage = STAGE_OPEN};
    struct unit *unit = unit_parse(candidate, NULL);
    struct edit_list edits = {0};
    struct pass_context c = pass_context_for(unit, &renaming, &edits);
    size_t words = unit->tokens.table.words.len;
    struct renamer renamer = {
        .c = &c, .sort_of = xcalloc(words, 1), .new_name = xcalloc(words, sizeof(char *))};
    (unit->language == LANGUAGE_PTX ? classify_ptx : classify_cuda)(&renamer);
    rename_all(&renamer, keep ? keep : "");
    const struct edit *edit = draft_emit(&c, 0, 0, 1);
    struct candidate *renamed = candidate_apply(candidate, &edit, edit != NULL, NULL);
    number_map_release(&renamer.taken);
    free(renamer.new_name);
    free(renamer.sort_of);
    pass_context_release(&c);
    edit_list_release(&edits);
    unit_free(unit);
    return renamed;
}
