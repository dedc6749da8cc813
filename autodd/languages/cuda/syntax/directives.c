// Removes includes and other directives.
#include "autodd/languages/cuda/syntax/directives.h"

#include <ctype.h>

#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/syntax/expander.h"
#include "common/base/str.h"

enum { MANY_DIRECTIVES = 8 };

enum conditional_role conditional_role(const struct tokens *tokens, uint32_t t) {
    if (tokens->at[t].kind != TOKEN_DIRECTIVE)
        return CONDITIONAL_NONE;
    if (directive_rest(tokens, t, "if") || directive_rest(tokens, t, "ifdef") ||
        directive_rest(tokens, t, "ifndef"))
        return CONDITIONAL_IF;
    if (directive_rest(tokens, t, "else") || directive_rest(tokens, t, "elif"))
        return CONDITIONAL_ELSE;
    return directive_rest(tokens, t, "endif") ? CONDITIONAL_END : CONDITIONAL_NONE;
}

bool is_attached_pragma(const struct tokens *tokens, uint32_t t) {
    const char *rest = directive_rest(tokens, t, "pragma");
    return rest &&
           (str_starts_with(rest, "nv_exec_check_disable") || str_starts_with(rest, "hd_warning_disable") ||
            str_starts_with(rest, "unroll") || str_starts_with(rest, "omp "));
}

uint32_t unroll_pragma_before(const struct tokens *tokens, uint32_t t) {
    const char *rest = t ? directive_rest(tokens, t - 1, "pragma") : NULL;
    if (rest)
        return str_starts_with(rest, "unroll") ? t - 1 : 0;
    bool is_operator = t > 4 && tokens->at[t - 4].word == KW_PRAGMA && tokens->at[t - 3].partner == t - 1;
    return is_operator && str_starts_with(token_text(tokens, t - 2).text, "\"unroll") ? t - 4 : 0;
}

bool is_line_marker(const struct tokens *tokens, uint32_t t) {
    struct word text = token_text(tokens, t);
    return directive_rest(tokens, t, "line") ||
           (tokens->at[t].kind == TOKEN_DIRECTIVE && text.len > 2 && isdigit((unsigned char)text.text[2]));
}

bool is_inert_directive(const struct tokens *tokens, uint32_t t) {
    return tokens->at[t].word == KW_PRAGMA || directive_rest(tokens, t, "pragma") ||
           is_line_marker(tokens, t);
}

// A header is often named after what it declares, and its folder after their namespace. One that the code
// seems to use goes last, or a far larger one that includes it would have to stay.
static float include_prior(const struct pass_context *c, const char *path, const char *end) {
    struct word first = next_identifier(&path, end), stem = first;
    for (struct word part; (part = next_identifier(&path, end)).len;)
        stem = part.text[-1] == '/' ? part : stem;
    if (word_find(&c->tokens->table, stem.text, stem.len))
        return 0.03f;
    return stem.text != first.text && !word_find(&c->tokens->table, first.text, first.len) ? 0.9f : 0.75f;
}

void propose_includes(struct pass_context *c) {
    FOR_TOKENS (t, c) {
        const char *path = directive_rest(c->tokens, t, "include");
        if (!path)
            continue;
        draft_delete(c, t, t + 1);
        draft_emit(c, t, 0, include_prior(c, path, c->unit->text + token_stop(c->tokens, t)));
    }
}

// Tests skip the headers that come before all code. One in a conditional or in braces stays where it is.
void propose_gather_includes(struct pass_context *c) {
    if (c->runs || c->unit->candidate->files.len > 1)
        return;
    struct strbuf gathered = {0};
    uint32_t head_end = 1; // after the last include before the code
    bool in_code = false, in_guard = false;
    int depth = 0, braces = 0;
    FOR_TOKENS (t, c) {
        braces += (c->at[t].word == '{') - (c->at[t].word == '}');
        enum conditional_role role = conditional_role(c->tokens, t);
        if (role == CONDITIONAL_IF && depth++ == 0)
            in_guard = directive_rest(c->tokens, t, "ifndef") && directive_rest(c->tokens, t + 1, "define");
        depth -= role == CONDITIONAL_END;
        in_code |= c->at[t].kind != TOKEN_DIRECTIVE;
        if (!directive_rest(c->tokens, t, "include") || depth > in_guard || braces)
            continue;
        if (in_code || depth) {
            strbuf_addf(&gathered, "%s\n", text_of(c, t, t + 1));
            draft_delete(c, t, t + 1);
        } else {
            head_end = t + 1;
        }
    }
    if (gathered.len) {
        uint32_t at = c->at[head_end].start;
        draft_replace_bytes(c, at, at, text_format(c, "%s", gathered.data));
        draft_emit_alone(c, 0, 0, 0.9f);
    }
    strbuf_release(&gathered);
}

static void count_names_in_directives(const struct pass_context *c, struct number_map *counts) {
    FOR_TOKENS (t, c) {
        if (c->at[t].kind != TOKEN_DIRECTIVE || is_line_marker(c->tokens, t) ||
            directive_rest(c->tokens, t, "undef"))
            continue;
        struct word text = token_text(c->tokens, t);
        const char *at = text.text;
        for (struct word name; (name = next_identifier(&at, text.text + text.len)).len;)
            number_map_put(counts, hash_word(name), number_map_get(counts, hash_word(name)) + 1);
    }
}

// Preprocessed text has line markers and pragmas by the thousand, so each kind is first tried whole.
static bool propose_all_of_a_kind(struct pass_context *c, bool (*is_of_kind)(const struct tokens *, uint32_t),
                                  uint64_t variant) {
    FOR_TOKENS (t, c)
        if (c->at[t].kind == TOKEN_DIRECTIVE && is_of_kind(c->tokens, t) &&
            !unit_is_frozen(c->unit, c->at[t].start, token_stop(c->tokens, t)))
            draft_delete(c, t, t + 1);
    if (c->draft.len > MANY_DIRECTIVES)
        return draft_emit(c, 0, variant, 0.9f);
    draft_discard(c);
    return false;
}

void propose_directives(struct pass_context *c) {
    propose_all_of_a_kind(c, is_inert_directive, 1);
    bool has_many_markers = propose_all_of_a_kind(c, is_line_marker, 2);
    struct number_map counts = {0};
    count_names_in_directives(c, &counts);
    FOR_TOKENS (t, c) {
        if (c->at[t].kind != TOKEN_DIRECTIVE || conditional_role(c->tokens, t) ||
            directive_rest(c->tokens, t, "include") ||
            (has_many_markers && c->tokens->end > 10000 && is_line_marker(c->tokens, t)))
            continue;
        const char *defined = directive_rest(c->tokens, t, "define");
        struct word name = defined ? macro_name_at(c, t, defined) : (struct word){"", 0};
        bool is_used = defined && (word_find(&c->tokens->table, name.text, name.len) ||
                                   number_map_get(&counts, hash_word(name)) > 1);
        draft_delete(c, t, t + 1);
        draft_set_exact(c, defined ? !is_used : is_attached_pragma(c->tokens, t));
        draft_emit(c, t, is_used, is_used ? 0.05f : 0.9f);
    }
    number_map_release(&counts);
}
