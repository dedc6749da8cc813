#include "autodd/languages/cuda/analysis/flaws.h"

#include "common/base/alloc.h"

// A longer body is taken to be sound, which keeps nested ones from taking quadratic time.
enum { MAX_TOKENS_READ = 4000, MAX_CONDITION_TOKENS = 64 };

bool owes_a_value(const struct tokens *tokens, const struct node *function) {
    if (function->kind != NODE_FUNCTION || !function->body || !function->type ||
        token_is(tokens, function->name, "main"))
        return false;
    uint32_t arrow = token_find(tokens, function->parameters, function->body, KW_ARROW);
    uint32_t type = arrow < function->body ? arrow + 1 : function->type, word = tokens->at[type].word;
    return word == KW_VOID ? tokens->at[type + 1].word == '*'
                           : word != KW_AUTO && (word != KW_DECLTYPE || arrow < function->body);
}

static bool leaves_function(const struct tokens *tokens, uint32_t t) {
    static const char *const names[] = {"exit", "abort", "__trap", "__builtin_trap", "co_return"};
    bool leaves = tokens->at[t].word == KW_RETURN || tokens->at[t].word == KW_THROW;
    for (size_t i = 0; tokens->at[t].kind == TOKEN_NAME && i < COUNT_OF(names); i++)
        leaves |= token_is(tokens, t, names[i]);
    return leaves;
}

static bool has_way_out(const struct tokens *tokens, uint32_t first, uint32_t end, bool of_loop) {
    for (uint32_t t = first; t < end; t++)
        if (t > first + MAX_TOKENS_READ || leaves_function(tokens, t) ||
            (of_loop && (tokens->at[t].word == KW_BREAK || tokens->at[t].word == KW_GOTO)))
            return true;
    return false;
}

// It is assigned, stepped, or handed to something that may do either.
static bool may_change_at(const struct tokens *tokens, uint32_t t) {
    const struct token *at = tokens->at;
    uint32_t before = at[t - 1].word, end = t + 1;
    while (at[end].word == '.' && at[end + 1].kind == TOKEN_NAME)
        end += 2;
    uint32_t after = at[end].word;
    bool is_argument = (before == ',' || (before == '(' && at[t - 2].kind != TOKEN_KEYWORD)) &&
                       (after == ',' || after == ')');
    return word_assigns(after) || word_steps(after) || word_steps(before) || is_argument || after == '(' ||
           (before == '&' && !ends_operand(tokens, t - 2));
}

// Memory and calls may give something else each time.
static bool condition_may_change(const struct tokens *tokens, uint32_t first, uint32_t end,
                                 uint32_t loop_first, uint32_t loop_end) {
    const struct token *at = tokens->at;
    if (end - first > MAX_CONDITION_TOKENS)
        return true;
    for (uint32_t t = first; t < end; t++) {
        if (at[t].word == '[' || at[t].word == KW_ARROW ||
            (at[t].word == '*' && !ends_operand(tokens, t - 1)))
            return true;
        for (uint32_t use = loop_first; at[t].kind == TOKEN_NAME && use < loop_end; use++)
            if (at[use].word == at[t].word && may_change_at(tokens, use))
                return true;
    }
    return false;
}

// As in `for (int i = 1; i; i *= 2)`, which is what is left of a comparison.
static bool ends_by_overflow(const struct tokens *tokens, uint32_t condition, uint32_t close) {
    const struct token *at = tokens->at;
    uint32_t step = condition + 2;
    if (at[condition].kind != TOKEN_NAME || at[condition + 1].word != ';')
        return false;
    if (close == step + 2 && at[step].word == KW_INCREMENT)
        return at[step + 1].word == at[condition].word;
    return at[step].word == at[condition].word &&
           (at[step + 1].word == KW_INCREMENT || token_is(tokens, step + 1, "*=") ||
            (token_is(tokens, step + 1, "+=") && at[step + 2].word != '-'));
}

static bool is_endless(const struct tokens *tokens, const struct node *loop) {
    uint32_t first = loop->parameters + 1, end = tokens->at[loop->parameters].partner, repeated = loop->first;
    if (tokens->at[loop->first].word == KW_FOR) {
        repeated = first = token_find(tokens, first, end, ';') + 1;
        if (first > end) // over a range
            return false;
        end = token_find(tokens, first, end, ';');
    }
    bool is_false = end == first + 1 && (token_is(tokens, first, "0") || tokens->at[first].word == KW_FALSE);
    return !is_false && !has_way_out(tokens, loop->first, loop->end, true) &&
           (!condition_may_change(tokens, first, end, repeated, loop->end) ||
            ends_by_overflow(tokens, first, tokens->at[loop->parameters].partner));
}

void visit_cuda_flaws(const char *text, size_t len, flaw_visitor *visit, void *context) {
    struct tokens tokens;
    struct outline outline;
    tokens_read(&tokens, LANGUAGE_CUDA, text, len);
    outline_read(&outline, &tokens);
    for (const struct node *node = outline.at + 1; node < outline.at + outline.count; node++) {
        uint32_t word = tokens.at[node->first].word;
        if (node->kind == NODE_FUNCTION && node->body)
            visit(context, tokens.at[node->body].start,
                  owes_a_value(&tokens, node) && !has_way_out(&tokens, node->body, node->end, false)
                      ? "a missing return"
                      : NULL);
        else if (node->kind == NODE_CONTROL && node->parameters &&
                 (word == KW_FOR || word == KW_WHILE || word == KW_DO))
            visit(context, tokens.at[node->first].start,
                  is_endless(&tokens, node) ? "an endless loop" : NULL);
    }
    outline_release(&outline);
    tokens_release(&tokens);
}
