#include "autodd/testers/local/host_view.h"

#include <string.h>
#include <xxhash.h>

#include "common/syntax/tokens.h"

static uint64_t add_token(uint64_t hash, const struct tokens *tokens, uint32_t t) {
    struct word word = token_text(tokens, t);
    return XXH3_64bits_withSeed(word.text, word.len, hash);
}

// A directive in a skipped body may still change what follows.
static uint64_t add_directives(uint64_t hash, const struct tokens *tokens, uint32_t brace) {
    for (uint32_t t = brace; t < tokens->at[brace].partner; t++)
        if (tokens->at[t].kind == TOKEN_DIRECTIVE && !directive_rest(tokens, t, "pragma"))
            hash = add_token(hash, tokens, t);
    return hash;
}

// What has been seen of a declaration so far.
struct head_words {
    uint64_t hash_before;
    bool kernel, device, host, parameters, value;
};

uint64_t host_view_hash(const char *text, size_t len) {
    struct tokens tokens;
    tokens_read(&tokens, LANGUAGE_CUDA, text, len);
    uint64_t hash = 0;
    struct head_words head = {0};
    for (uint32_t t = 1; t < tokens.end; t++) {
        uint32_t word = tokens.at[t].word;
        bool device = token_is(&tokens, t, "__device__");
        head.kernel |= token_is(&tokens, t, "__global__");
        head.device |= device;
        // A lambda's body decides what it captures.
        head.host |= token_is(&tokens, t, "__host__") || (device && tokens.at[t - 1].word == ']');
        head.parameters |= word == ')';
        head.value |= word == '=' && !head.parameters && !head.kernel && head.device;
        if (token_opens(&tokens, t, '{') && (head.kernel || head.device) && head.parameters && !head.host &&
            !head.value) {
            hash = add_directives(head.kernel ? hash : head.hash_before, &tokens, t);
            t = tokens.at[t].partner;
        } else {
            hash = add_token(hash, &tokens, t);
        }
        if (word == ';' || word == '{' || word == '}' || tokens.at[t].kind == TOKEN_DIRECTIVE)
            head = (struct head_words){.hash_before = hash};
    }
    tokens_release(&tokens);
    return hash;
}
