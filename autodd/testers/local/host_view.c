#include "autodd/testers/local/host_view.h"

#include <string.h>
#include <xxhash.h>

#include "common/base/alloc.h"
#include "common/syntax/outline.h"

// Each finds what those found before have named, and a name mostly comes after its declaration.
enum { MAX_ROUNDS = 4 };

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

// Also marks the words that the host sees there.
static uint64_t hash_declaration(const struct tokens *tokens, const struct node *node, bool *is_named) {
    uint64_t hash = 0;
    struct head_words head = {0};
    for (uint32_t t = node->first; t < node->end; t++) {
        uint32_t word = tokens->at[t].word;
        bool device = token_is(tokens, t, "__device__");
        head.kernel |= token_is(tokens, t, "__global__");
        head.device |= device;
        // A lambda's body decides what it captures.
        head.host |= token_is(tokens, t, "__host__") || (device && tokens->at[t - 1].word == ']');
        head.parameters |= word == ')';
        head.value |= word == '=' && !head.parameters && !head.kernel && head.device;
        if (token_opens(tokens, t, '{') && (head.kernel || head.device) && head.parameters && !head.host &&
            !head.value) {
            hash = add_directives(head.kernel ? hash : head.hash_before, tokens, t);
            t = tokens->at[t].partner;
        } else {
            hash = add_token(hash, tokens, t);
            is_named[word] = true;
        }
        if (word == ';' || word == '{' || word == '}' || tokens->at[t].kind == TOKEN_DIRECTIVE)
            head = (struct head_words){.hash_before = hash};
    }
    return hash;
}

static bool has_word(const struct tokens *tokens, const struct node *node, const char *word) {
    for (uint32_t t = node->first; t < node->name; t++)
        if (token_is(tokens, t, word))
            return true;
    return false;
}

// Whether it does nothing on the host unless something there names it.
static bool waits_to_be_named(const struct tokens *tokens, const struct node *node) {
    for (uint32_t t = node->first; t < node->end; t++)
        if (directive_rest(tokens, t, "define") || directive_rest(tokens, t, "undef"))
            return false;
    if (!node->name)
        return false;
    if (node->kind == NODE_FUNCTION)
        return has_word(tokens, node, "__device__") && !has_word(tokens, node, "__host__");
    return node->kind == NODE_CLASS || node->kind == NODE_ALIAS ||
           (node->kind == NODE_VARIABLE && has_word(tokens, node, "constexpr")) ||
           (node->kind == NODE_ENUM && has_word(tokens, node, "class"));
}

static void mark_names_in_macros(const struct tokens *tokens, bool *is_named) {
    for (uint32_t t = 1; t < tokens->end; t++) {
        const char *rest = directive_rest(tokens, t, "define");
        struct lexer lexer = {
            .language = LANGUAGE_CUDA, .at = rest, .end = tokens->text + token_stop(tokens, t)};
        for (struct lexeme lexeme; rest && lexer_next(&lexer, &lexeme);)
            is_named[word_find(&tokens->table, lexer.at - lexeme.len, lexeme.len)] = true;
    }
}

uint64_t host_view_hash(const char *text, size_t len) {
    struct tokens tokens;
    struct outline outline;
    tokens_read(&tokens, LANGUAGE_CUDA, text, len);
    outline_read(&outline, &tokens);
    bool *is_named = xcalloc(tokens.table.words.len, 1), *is_seen = xcalloc(outline.count, 1);
    uint64_t *hashes = xcalloc(outline.count, sizeof *hashes), hash = 0;
    mark_names_in_macros(&tokens, is_named);
    for (int round = 0; round < MAX_ROUNDS; round++) {
        for (uint32_t n = outline.count; --n;) {
            struct node node = outline.at[n];
            if (is_seen[n] || (node.parent && outline.at[node.parent].kind != NODE_NAMESPACE) ||
                (waits_to_be_named(&tokens, &node) && !is_named[tokens.at[node.name].word]))
                continue;
            node.end = node.kind == NODE_NAMESPACE && node.body ? node.body : node.end;
            hashes[n] = hash_declaration(&tokens, &node, is_named);
            is_seen[n] = true;
        }
    }
    for (uint32_t n = 1; n < outline.count; n++)
        hash = hashes[n] ? XXH3_64bits_withSeed(&hashes[n], sizeof *hashes, hash) : hash;
    free(hashes);
    free(is_seen);
    free(is_named);
    outline_release(&outline);
    tokens_release(&tokens);
    return hash;
}
