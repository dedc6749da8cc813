// Works out integer arithmetic, and makes literals plainer.
#include <inttypes.h>

#include "autodd/languages/cuda/passes.h"

enum { MAX_FOLDED_TOKENS = 64, FAR_SMALLER = 64 };

struct calculation {
    const struct pass_context *c;
    uint32_t t, end;
    bool failed;
};

static int64_t calculate(struct calculation *state, int tightest);

static int64_t size_of_type(uint32_t word) {
    return word == KW_CHAR || word == KW_BOOL                          ? 1
           : word == KW_SHORT                                          ? 2
           : word == KW_LONG || word == KW_DOUBLE                      ? 8
           : word == KW_INT || word == KW_FLOAT || word == KW_UNSIGNED ? 4
                                                                       : 0;
}

static int64_t calculate_operand(struct calculation *state) {
    const struct pass_context *c = state->c;
    uint32_t t = state->t++;
    if (t < state->end && c->at[t].kind == TOKEN_NUMBER) {
        char *stop;
        int64_t value = strtoll(c->unit->text + c->at[t].start, &stop, 0);
        state->failed |= stop != c->unit->text + token_stop(c->tokens, t) || value > INT32_MAX;
        return state->failed ? 0 : value;
    }
    if (t < state->end && c->at[t].word == KW_SIZEOF && token_opens(c->tokens, t + 1, '(')) {
        state->t = token_skip(c->tokens, t + 1);
        int64_t size = size_of_type(c->at[state->t - 2].word);
        state->failed |= !size;
        return size;
    }
    if (t < state->end && token_opens(c->tokens, t, '(')) {
        int64_t value = calculate(state, 0);
        state->failed |= state->t++ != c->at[t].partner;
        return value;
    }
    state->failed = true;
    return 0;
}

static int64_t calculate(struct calculation *state, int tightest) {
    int64_t left = calculate_operand(state);
    while (!state->failed && state->t < state->end) {
        uint32_t word = state->c->at[state->t].word;
        int level = word == '*' || word == '/' || word == '%' ? 3
                    : word == '+' || word == '-'              ? 2
                                                              : word == KW_SHIFT;
        if (level <= tightest)
            break;
        state->t++;
        int64_t right = calculate(state, level);
        state->failed |= ((word == '/' || word == '%') && !right) || (word == KW_SHIFT && right > 30);
        if (state->failed)
            break;
        left = word == '*'   ? left * right
               : word == '/' ? left / right
               : word == '%' ? left % right
               : word == '+' ? left + right
               : word == '-' ? left - right
                             : left << right;
        state->failed |= left < 0 || left > INT32_MAX;
    }
    return state->failed ? 0 : left;
}

// The token past the constant expression that starts at `t`, if it is worth folding; else t + 1.
static uint32_t propose_folding(struct pass_context *c, uint32_t t) {
    uint32_t before = c->at[t - 1].word,
             end = t + MAX_FOLDED_TOKENS < c->tokens->end ? t + MAX_FOLDED_TOKENS : c->tokens->end;
    if (ends_operand(c->tokens, t - 1) || (c->at[t - 1].kind == TOKEN_KEYWORD && before != KW_RETURN))
        return t + 1;
    struct calculation state = {c, t, end, false};
    bool is_operand = before == '*' || before == '/' || before == '%' || before == '-';
    int64_t value = is_operand ? calculate_operand(&state) : calculate(&state, 0);
    if (state.failed || state.t <= t + 1)
        return t + 1;
    draft_replace(c, t, state.t, text_format(c, "%" PRId64, value));
    draft_emit(c, t, 0, 0.95f);
    return state.t;
}

void propose_arithmetic(struct pass_context *c) {
    for (uint32_t t = 1; t < c->tokens->end;)
        t = propose_folding(c, t);
}

// For a size, a grid or a count that cannot be 1. Powers of two keep what is aligned so.
static void propose_smaller_number(struct pass_context *c, uint32_t t) {
    char *suffix;
    const char *text = text_of(c, t, t + 1);
    unsigned long long value = strtoull(text, &suffix, 10), half = 2;
    if (value <= 2 || *text == '0' || suffix[strspn(suffix, "uUlL")])
        return;
    while (half < value / 2 + value % 2)
        half *= 2;
    for (unsigned long long smaller = half; smaller >= 2; smaller /= FAR_SMALLER) {
        draft_replace(c, t, t + 1, text_format(c, "%llu%s", smaller, suffix));
        draft_emit(c, t, smaller, 0.3f);
    }
}

void propose_literals(struct pass_context *c) {
    FOR_TOKENS (t, c) {
        if (c->at[t].kind == TOKEN_NUMBER)
            draft_replace(c, t, t + 1, "1");
        else if (c->at[t].kind == TOKEN_STRING && c->at[t - 1].word != KW_EXTERN)
            draft_replace(c, t, t + 1, "\"\"");
        draft_emit(c, t, 0, 0.5f);
        if (c->at[t].kind == TOKEN_NUMBER)
            propose_smaller_number(c, t);
    }
}
