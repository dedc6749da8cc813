// Makes literals plainer.
#include "autodd/languages/cuda/passes.h"

enum { FAR_SMALLER = 64 };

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
