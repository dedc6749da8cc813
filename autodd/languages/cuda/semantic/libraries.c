// Removes libraries' includes together with the code that uses them. Headers include each other, so tests get
// quicker only when the last of several is gone.
#include <math.h>

#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/uses.h"
#include "autodd/languages/cuda/semantic/with_uses.h"
#include "common/base/alloc.h"
#include "common/base/str.h"

// That the rest still compiles, for each use that goes.
#define COMPILES_PER_USE 0.93

// By what it costs to compile.
enum library { LIBRARY_C, LIBRARY_STANDARD, LIBRARY_OTHER };

static enum library library_of_header(const char *path) {
    static const char *const c_names[] = {"stddef", "stdint", "stdio",  "stdlib",
                                          "string", "assert", "limits", "float"};
    if (*path++ != '<')
        return LIBRARY_OTHER;
    size_t len = strcspn(path, "/.>\n");
    bool is_bare = path[len] == '>', is_c = is_bare ? *path == 'c' : str_starts_with(path + len, ".h>");
    for (size_t i = 0; i < COUNT_OF(c_names) && is_c; i++)
        if (len - is_bare == strlen(c_names[i]) && str_starts_with(path + is_bare, c_names[i]))
            return LIBRARY_C;
    return is_bare ? LIBRARY_STANDARD : LIBRARY_OTHER;
}

// Whether `t` starts a qualified name with a namespace that the file does not declare.
static bool starts_library_name(const struct pass_context *c, uint32_t t) {
    return c->at[t].kind == TOKEN_NAME && c->at[t + 1].word == KW_SCOPE &&
           !names_declaration_of(c->unit, t) && !c->names->first_of_word[c->at[t].word] &&
           qualified_name_start(c->tokens, t) + 2 > t &&
           (c->at[t - 1].word != KW_SCOPE || !ends_operand(c->tokens, t - 2));
}

static enum library library_of_name(const struct pass_context *c, uint32_t t) {
    if (!token_is(c->tokens, t, "std"))
        return LIBRARY_OTHER;
    struct word name = token_text(c->tokens, t + 2);
    bool is_c_type =
        name.len > 2 && str_starts_with(name.text + name.len - 2, "_t") && c->at[t + 3].word != '<';
    return is_c_type ? LIBRARY_C : LIBRARY_STANDARD;
}

// Where a value is needed, a call leaves its arguments: std::move(x) and std::max(x, y) mostly compile
// without their names. Returns false if too much depends on the use.
static bool draft_without_use(struct pass_context *c, uint32_t t, uint32_t *doomed_until) {
    uint32_t n = removable_around(c, t), end = skip_qualified_name(c->tokens, t);
    const struct node *owner = &c->nodes[c->unit->owner[t]];
    bool is_callee = token_opens(c->tokens, end, '(') && c->at[end].partner > end + 1 && t > owner->first;
    if (is_callee && c->nodes[n].kind != NODE_EXPRESSION) {
        draft_delete(c, qualified_name_start(c->tokens, t), end);
        return true;
    }
    *doomed_until = c->nodes[n].end;
    return n && draft_delete_with_uses(c, n) > 0;
}

static size_t draft_without_includes(struct pass_context *c, enum library least) {
    FOR_TOKENS (t, c) {
        const char *path = directive_rest(c->tokens, t, "include");
        if (path && library_of_header(path) >= least &&
            !unit_is_frozen(c->unit, c->at[t].start, token_stop(c->tokens, t)))
            draft_delete(c, t, t + 1);
    }
    return c->draft.len;
}

static bool is_library_namespace(const struct pass_context *c, struct word name, enum library least) {
    if (name.len == strlen("std") && str_starts_with(name.text, "std"))
        return least <= LIBRARY_STANDARD;
    return !c->names->first_of_word[word_find(&c->tokens->table, name.text, name.len)];
}

// If `t` defines a macro that names a library, the macro's word; else 0.
static uint32_t library_macro_at(const struct pass_context *c, uint32_t t, enum library least) {
    const char *at = directive_rest(c->tokens, t, "define"), *end = c->unit->text + token_stop(c->tokens, t);
    if (!at)
        return 0;
    struct word macro = next_identifier(&at, end);
    for (struct word name; (name = next_identifier(&at, end)).len;)
        if (str_starts_with(at, "::") && name.text[-1] != ':' && is_library_namespace(c, name, least))
            return word_find(&c->tokens->table, macro.text, macro.len);
    return 0;
}

// Returns how many there are, or SIZE_MAX if they are too many.
static size_t draft_without_uses(struct pass_context *c, enum library least) {
    struct number_map macros = {0};
    size_t uses = 0;
    for (uint32_t t = 1, doomed_until = 0; t < c->tokens->end && uses != SIZE_MAX; t++) {
        uint32_t macro = library_macro_at(c, t, least);
        if (macro)
            number_map_put(&macros, macro, 1);
        bool is_use = starts_library_name(c, t) ? library_of_name(c, t) >= least
                                                : number_map_get(&macros, c->at[t].word);
        if (is_use && t >= doomed_until &&
            (++uses > MAX_COUPLED_USES || !draft_without_use(c, t, &doomed_until)))
            uses = SIZE_MAX;
    }
    number_map_release(&macros);
    return uses;
}

static void propose_without(struct pass_context *c, enum library least) {
    size_t includes = draft_without_includes(c, least), uses = includes ? draft_without_uses(c, least) : 0;
    // With fewer uses it is a new edit, since the one that mattered may be gone.
    if (uses != SIZE_MAX && includes + uses > 1)
        draft_emit_alone(c, 0, mix_numbers(least, uses),
                         prior_of_deletion(c, 0.7f * (float)pow(COMPILES_PER_USE, (double)uses)));
    draft_discard(c);
}

void propose_libraries(struct pass_context *c) {
    propose_without(c, LIBRARY_STANDARD);
    propose_without(c, LIBRARY_OTHER);
}
