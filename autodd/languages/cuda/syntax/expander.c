#include "autodd/languages/cuda/syntax/expander.h"

#include <string.h>

#include "common/base/str.h"

enum { MAX_DEPTH = 200, UNDEFINED = INT32_MAX };

// Pieces waiting to be read, last first, and behind them the source from `next` on (0: nothing).
struct input {
    piece_vec stack;
    uint32_t next;
};
typedef VEC(piece_vec) argument_vec;

static bool spells(struct word word, const char *text) {
    return word.len == strlen(text) && memcmp(word.text, text, word.len) == 0;
}

struct word macro_name_at(const struct pass_context *c, uint32_t t, const char *rest) {
    return next_identifier(&rest, c->unit->text + token_stop(c->tokens, t));
}

struct macro *expander_find(const struct expander *expander, struct word name) {
    uint32_t index = number_map_get(&expander->by_name, hash_word(name));
    return index && index != UNDEFINED ? &expander->macros.items[index - 1] : NULL;
}

void expander_undefine(struct expander *expander, struct word name) {
    number_map_put(&expander->by_name, hash_word(name), UNDEFINED);
}

void expander_define(struct expander *expander, uint32_t t, const char *rest) {
    const struct pass_context *c = expander->c;
    struct macro macro = {.name = macro_name_at(c, t, rest), .definition = t};
    struct lexer lexer = {.language = LANGUAGE_CUDA,
                          .at = macro.name.text + macro.name.len,
                          .end = c->unit->text + token_stop(c->tokens, t)};
    bool in_parameters = macro.takes_arguments = lexer.at < lexer.end && *lexer.at == '(', spaced = false,
         named = false;
    for (struct lexeme lexeme; lexer_next(&lexer, &lexeme);) {
        struct piece piece = {{lexer.at - lexeme.len, (uint32_t)lexeme.len}, spaced, 0};
        if ((spaced = lexeme.kind <= LEXEME_COMMENT))
            continue;
        if (!in_parameters)
            vec_push(&macro.body, piece);
        else if (lexeme.kind == LEXEME_WORD)
            vec_push(&macro.parameters, piece);
        else if (spells(piece.text, "...") && (macro.is_variadic = true) && !named)
            vec_push(&macro.parameters, (struct piece){.text = {"__VA_ARGS__", 11}});
        named = lexeme.kind == LEXEME_WORD;
        in_parameters &= *piece.text.text != ')';
    }
    vec_push(&expander->macros, macro);
    number_map_put(&expander->by_name, hash_word(macro.name), (uint32_t)expander->macros.len);
}

void expander_release(struct expander *expander) {
    for (size_t i = 0; i < expander->macros.len; i++) {
        vec_release(&expander->macros.items[i].parameters);
        vec_release(&expander->macros.items[i].body);
    }
    vec_release(&expander->macros);
    number_map_release(&expander->by_name);
}

static void leave_ended_macros(struct expander *expander, struct input *input) {
    while (input->stack.len && vec_last(&input->stack).ends_macro)
        expander->macros.items[vec_pop(&input->stack).ends_macro - 1].is_active = false;
}

static bool peek(struct expander *expander, struct input *input, struct piece *piece) {
    const struct pass_context *c = expander->c;
    leave_ended_macros(expander, input);
    if (input->stack.len) {
        *piece = vec_last(&input->stack);
        return true;
    }
    *piece = (struct piece){token_text(c->tokens, input->next), c->at[input->next].follows_space, 0};
    return c->at[input->next].kind != TOKEN_NONE && c->at[input->next].kind != TOKEN_DIRECTIVE;
}

static void advance(struct input *input) {
    if (input->stack.len)
        input->stack.len--;
    else
        input->next++;
}

static void read_arguments(struct expander *expander, struct input *input, const struct macro *macro,
                           argument_vec *arguments) {
    advance(input);
    vec_push(arguments, (piece_vec){0});
    int depth = 0;
    for (struct piece piece; expander->budget-- > 0 && peek(expander, input, &piece);) {
        advance(input);
        depth += spells(piece.text, "(") - spells(piece.text, ")");
        if (depth < 0) {
            while (arguments->len < macro->parameters.len)
                vec_push(arguments, (piece_vec){0});
            return;
        }
        if (!depth && spells(piece.text, ",") &&
            !(macro->is_variadic && arguments->len == macro->parameters.len))
            vec_push(arguments, (piece_vec){0});
        else
            vec_push(&vec_last(arguments), piece);
    }
    expander->failed = true;
}

static const piece_vec *argument_for(const struct macro *macro, const argument_vec *arguments,
                                     struct word name) {
    for (size_t i = 0; i < macro->parameters.len && i < arguments->len; i++) {
        struct word parameter = macro->parameters.items[i].text;
        if (parameter.len == name.len && memcmp(parameter.text, name.text, name.len) == 0)
            return &arguments->items[i];
    }
    return NULL;
}

static struct word keep_word(struct expander *expander, struct strbuf *text) {
    struct word word = {arena_copy(&expander->c->scratch, strbuf_text(text), text->len), (uint32_t)text->len};
    expander->budget -= word.len / 8;
    strbuf_release(text);
    return word;
}

static struct word stringify(struct expander *expander, const piece_vec *argument) {
    struct strbuf text = {0};
    strbuf_add_char(&text, '"');
    for (size_t i = 0; i < argument->len; i++) {
        struct word word = argument->items[i].text;
        if (i && argument->items[i].follows_space)
            strbuf_add_char(&text, ' ');
        for (uint32_t k = 0; k < word.len; k++) {
            if (word.text[k] == '"' || word.text[k] == '\\')
                strbuf_add_char(&text, '\\');
            strbuf_add_char(&text, word.text[k]);
        }
    }
    strbuf_add_char(&text, '"');
    return keep_word(expander, &text);
}

static void expand_input(struct expander *expander, struct input *input, piece_vec *out);

static void push_reversed(struct input *input, const piece_vec *pieces) {
    for (size_t i = pieces->len; i--;)
        vec_push(&input->stack, pieces->items[i]);
}

static void add_argument(struct expander *expander, const piece_vec *argument, bool is_raw, piece_vec *out) {
    struct input input = {0};
    push_reversed(&input, argument);
    while (is_raw && input.stack.len)
        vec_push(out, vec_pop(&input.stack));
    expand_input(expander, &input, out);
    vec_release(&input.stack);
}

// Joins the piece at `right` to the one before it.
static void paste(struct expander *expander, piece_vec *out, size_t right) {
    struct strbuf text = {0};
    for (size_t i = right - 1; i <= right; i++)
        strbuf_add(&text, out->items[i].text.text, out->items[i].text.len);
    out->items[right - 1].text = keep_word(expander, &text);
    memmove(out->items + right, out->items + right + 1, (--out->len - right) * sizeof *out->items);
}

static void substitute(struct expander *expander, const struct macro *macro, const argument_vec *arguments,
                       piece_vec *out) {
    const struct piece *body = macro->body.items;
    bool left_is_empty = true;
    for (size_t i = 0; i < macro->body.len && !expander->failed; i++) {
        if (spells(body[i].text, "##"))
            continue;
        bool has_next = i + 1 < macro->body.len, is_pasted = i && spells(body[i - 1].text, "##"),
             spaced = body[i].follows_space;
        size_t before = out->len;
        const piece_vec *argument = argument_for(macro, arguments, body[i].text), *quoted;
        expander->failed |= spells(body[i].text, "__VA_OPT__");
        if (has_next && spells(body[i].text, "#") &&
            (quoted = argument_for(macro, arguments, body[i + 1].text)))
            vec_push(out, (struct piece){.text = stringify(expander, (i++, quoted))});
        else if (argument)
            add_argument(expander, argument, is_pasted || (has_next && spells(body[i + 1].text, "##")), out);
        else
            vec_push(out, body[i]);
        bool is_empty = out->len == before;
        if (!is_empty)
            out->items[before].follows_space = spaced;
        if (is_pasted && !left_is_empty && before && spells(out->items[before - 1].text, ","))
            out->len -= is_empty; // GNU's ", ## __VA_ARGS__"
        else if (is_pasted && !left_is_empty && !is_empty && before)
            paste(expander, out, before);
        left_is_empty = is_empty && (!is_pasted || left_is_empty);
    }
}

static void enter_macro(struct expander *expander, struct input *input, struct macro *macro, bool spaced) {
    argument_vec arguments = {0};
    piece_vec replaced = {0};
    if (macro->takes_arguments)
        read_arguments(expander, input, macro, &arguments);
    substitute(expander, macro, &arguments, &replaced);
    if (replaced.len)
        replaced.items[0].follows_space = spaced;
    macro->is_active = macro->was_used = true;
    vec_push(&input->stack, (struct piece){.ends_macro = (uint32_t)(macro - expander->macros.items) + 1});
    push_reversed(input, &replaced);
    expander->budget -= (int64_t)replaced.len + 1;
    vec_release(&replaced);
    for (size_t i = 0; i < arguments.len; i++)
        vec_release(&arguments.items[i]);
    vec_release(&arguments);
}

// Reads until the stack is empty; only a macro's arguments are taken from the source behind it.
static void expand_input(struct expander *expander, struct input *input, piece_vec *out) {
    expander->failed |= ++expander->depth > MAX_DEPTH;
    for (leave_ended_macros(expander, input); input->stack.len; leave_ended_macros(expander, input)) {
        struct piece piece = vec_pop(&input->stack), next;
        expander->failed |= expander->budget < 0;
        struct macro *macro = expander->failed ? NULL : expander_find(expander, piece.text);
        expander->failed |= macro && macro->is_active;
        if (macro && !expander->failed &&
            (!macro->takes_arguments || (peek(expander, input, &next) && spells(next.text, "("))))
            enter_macro(expander, input, macro, piece.follows_space);
        else
            vec_push(out, piece);
    }
    expander->depth--;
}

// Fewer spaces than lexemes_would_fuse() asks for, since a literal's prefix is a piece of its own.
static bool needs_space(struct word left, struct word right) {
    char last = left.text[left.len - 1];
    return char_is_word(last) ? char_is_word(*right.text) : lexemes_would_fuse(last, *right.text);
}

const char *expander_expand(struct expander *expander, uint32_t t, uint32_t *end) {
    struct pass_context *c = expander->c;
    const struct macro *macro = expander_find(expander, token_text(c->tokens, t));
    if (!macro || (macro->takes_arguments && c->at[t + 1].word != '('))
        return NULL;
    struct input input = {.next = t + 1};
    piece_vec out = {0};
    vec_push(&input.stack, (struct piece){.text = macro->name});
    expander->failed = false;
    expand_input(expander, &input, &out);
    *end = input.next;
    struct strbuf text = {0};
    for (size_t i = 0; i < out.len && !expander->failed; i++) {
        if (i && (out.items[i].follows_space || needs_space(out.items[i - 1].text, out.items[i].text)))
            strbuf_add_char(&text, ' ');
        strbuf_add(&text, out.items[i].text.text, out.items[i].text.len);
    }
    vec_release(&out);
    vec_release(&input.stack);
    const char *expansion = keep_word(expander, &text).text;
    return expander->failed ? NULL : expansion;
}
