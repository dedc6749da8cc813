// Keeps one branch of an #if, or none.
#include "autodd/languages/cuda/analysis/evaluate.h"
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/syntax/directives.h"
#include "autodd/languages/cuda/syntax/expander.h"
#include "common/base/path.h"
#include "common/base/str.h"

enum guess { GUESS_NONE, GUESS_FALSE, GUESS_TRUE };

// Writes a constant for a macro, and a variable for a condition. One that is not plain may take its
// neighbours' guesses with it.
static void add_as_declaration(const struct pass_context *c, uint32_t t, bool is_conditional,
                               struct strbuf *text) {
    const char *stop = c->unit->text + token_stop(c->tokens, t),
               *rest = directive_rest(c->tokens, t, "define");
    if (rest && !is_conditional) {
        struct word name = macro_name_at(c, t, rest);
        rest = name.text + name.len;
        strbuf_addf(text, "const int defined_%.*s = 1;\n", (int)name.len, name.text);
        if (rest < stop && *rest != '(' && token_text(c->tokens, t).len < 200 &&
            !memchr(rest, '{', (size_t)(stop - rest)))
            strbuf_addf(text, "const long %.*s = (%.*s\n);\n", (int)name.len, name.text, (int)(stop - rest),
                        rest);
    } else if ((rest = directive_rest(c->tokens, t, "if")) || (rest = directive_rest(c->tokens, t, "elif"))) {
        strbuf_addf(text, "int _%u = (%.*s\n);\n", t, (int)(stop - rest), rest);
    } else if ((rest = directive_rest(c->tokens, t, "ifdef")) ||
               (rest = directive_rest(c->tokens, t, "ifndef"))) {
        struct word name = macro_name_at(c, t, rest);
        strbuf_addf(text, "int _%u = (%sdefined_%.*s);\n", t,
                    directive_rest(c->tokens, t, "ifdef") ? "" : "!", (int)name.len, name.text);
    }
}

// What the file's own macros say of each condition, by its token.
static struct number_map guess_conditions(const struct pass_context *c) {
    const struct source *file = c->unit->candidate->files.items[0];
    struct number_map guesses = {0};
    struct strbuf text = {0};
    int depth = 0, conditions = 0;
    if (str_equal(path_extension(file->name), ".cu"))
        strbuf_add_str(&text, "const int defined___CUDACC__ = 1;\n");
    FOR_TOKENS (t, c) {
        enum conditional_role role = conditional_role(c->tokens, t);
        if (c->at[t].kind == TOKEN_DIRECTIVE)
            add_as_declaration(c, t, depth > 0, &text);
        depth += (role == CONDITIONAL_IF) - (role == CONDITIONAL_END);
        conditions += role == CONDITIONAL_IF;
    }
    struct candidate *declarations =
        candidate_of_text(file->language, file->name, strbuf_text(&text), conditions ? text.len : 0);
    struct unit *unit = unit_parse(declarations, NULL);
    term_vec terms = terms_read(unit);
    struct integer *values = terms_evaluate(unit, &terms);
    for (size_t i = 1; i < terms.len; i++) {
        const char *name = unit->text + unit->at[unit->nodes[terms.items[i].node].name].start;
        if (!terms.items[i].parent && values[i].type && *name == '_' && char_is_digit(name[1]))
            number_map_put(&guesses, strtoull(name + 1, NULL, 10),
                           values[i].value ? GUESS_TRUE : GUESS_FALSE);
    }
    free(values);
    vec_release(&terms);
    unit_free(unit);
    candidate_release(declarations);
    strbuf_release(&text);
    return guesses;
}

// `lines` are the directives of one conditional, from #if to #endif.
static void propose_branches(struct pass_context *c, const struct number_map *guesses, const uint32_t *lines,
                             size_t count) {
    struct span whole = {lines[0], lines[count - 1] + 1};
    size_t taken = 0; // the last line stands for no branch
    while (number_map_get(guesses, lines[taken]) == GUESS_FALSE && taken + 1 < count)
        taken++;
    bool is_known = number_map_get(guesses, lines[taken]) || taken + 1 == count ||
                    directive_rest(c->tokens, lines[taken], "else");
    for (size_t i = 0; i + 1 < count; i++) {
        draft_keep_only(c, whole, (struct span){lines[i] + 1, lines[i + 1]});
        draft_set_exact(c, is_known && i == taken);
        draft_emit(c, lines[i], 0, !is_known ? 0.45f : i == taken ? 0.98f : 0.05f);
    }
    draft_delete(c, whole.first, whole.end);
    draft_set_exact(c, (is_known && taken + 1 == count) || whole.end - whole.first == count);
    draft_emit(c, lines[0], 1, !is_known ? 0.35f : taken + 1 == count ? 0.98f : 0.2f);
}

void propose_conditionals(struct pass_context *c) {
    struct number_map guesses = guess_conditions(c);
    index_vec lines = {0}, starts = {0};
    FOR_TOKENS (t, c) {
        enum conditional_role role = conditional_role(c->tokens, t);
        if (role == CONDITIONAL_IF)
            vec_push(&starts, (uint32_t)lines.len);
        if (role && starts.len)
            vec_push(&lines, t);
        if (role == CONDITIONAL_END && starts.len) {
            uint32_t start = vec_pop(&starts);
            propose_branches(c, &guesses, lines.items + start, lines.len - start);
            lines.len = start;
        }
    }
    vec_release(&lines);
    vec_release(&starts);
    number_map_release(&guesses);
}
