#include "autodd/languages/cuda/clang/probes.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/syntax/outline.h"

const char probe_prelude[] =
    "template <class> struct kerf_probe { [[deprecated]] static const bool used = true; };\n";
// A class declared inside a template depends on its parameters, so the lookup waits for the instantiation.
static const char probe[] = "struct kerf_l;static_assert(::kerf_probe<kerf_l>::used,\"\");";

enum { PROBE_LEN = sizeof probe - 1 };
enum surroundings { PLAIN, IN_TEMPLATE, SILENT };

// Nothing warns inside what is itself deprecated.
static bool is_deprecated(const struct tokens *tokens, const struct node *node) {
    uint32_t start = tokens->at[node->head].start;
    return memmem(tokens->text + start, tokens->at[node->body].start - start, "deprecated",
                  strlen("deprecated"));
}

static bool takes_probe(const struct tokens *tokens, const struct node *nodes, const struct node *node) {
    if (node->kind == NODE_BLOCK)
        return node->flags & NODE_IS_BRANCH && tokens->at[nodes[node->parent].first + 1].word == KW_CONSTEXPR;
    return node->kind == NODE_FUNCTION ||
           (node->kind == NODE_CLASS && node->name && !(node->flags & NODE_EMBEDDED));
}

static void blank(char *text, const struct tokens *tokens, uint32_t first, uint32_t end) {
    memset(text + tokens->at[first].start, ' ', token_stop(tokens, end - 1) - tokens->at[first].start);
}

static void overwrite(char *text, const char *replacement) {
    while (*replacement)
        *text++ = *replacement++;
}

// Unlike nvcc, clang rejects a constexpr function whose body has been emptied.
static void excuse_empty_body(char *text, const struct tokens *tokens, const struct node *node) {
    if (node->kind != NODE_FUNCTION || !node->type || !node->body || tokens->at[node->body + 1].word != '}' ||
        tokens->at[node->type].word == KW_VOID)
        return;
    for (uint32_t t = node->head; t < node->name; t = token_skip(tokens, t))
        if (tokens->at[t].word == KW_CONSTEXPR || tokens->at[t].word == KW_CONSTEVAL)
            blank(text, tokens, t, t + 1);
}

static void mark_braces(char *text, const struct tokens *tokens, bool *is_probed) {
    struct outline outline;
    outline_read(&outline, tokens);
    uint8_t *surroundings = xcalloc(outline.count, 1);
    for (uint32_t n = 1; n < outline.count; n++) {
        const struct node *node = &outline.at[n];
        excuse_empty_body(text, tokens, node);
        surroundings[n] = surroundings[node->parent];
        if (node->header && surroundings[n] == PLAIN)
            surroundings[n] = IN_TEMPLATE;
        if (node->body && is_deprecated(tokens, node))
            surroundings[n] = SILENT;
        if (node->body && surroundings[n] == IN_TEMPLATE && takes_probe(tokens, outline.at, node))
            is_probed[node->body] = true;
    }
    free(surroundings);
    outline_release(&outline);
}

// Clang knows only the host's constraints, so asm("..." : "=h"(a) : "f"(b)) becomes 0uL, (a), (b).
static void disarm_asm(char *text, const struct tokens *tokens, uint32_t keyword) {
    uint32_t open = keyword + 1 + (word_class(tokens->at[keyword + 1].word) == WORD_SPECIFIER),
             close = tokens->at[open].partner;
    if (!token_opens(tokens, open, '(') || token_find(tokens, open + 1, close, '(') == close)
        return;
    uint32_t first = keyword;
    for (uint32_t t = open + 1; (t = token_find(tokens, t, close, '(')) < close;
         first = t = token_skip(tokens, t)) {
        if (first < t)
            blank(text, tokens, first, t);
        text[tokens->at[t - 1].start] = ',';
    }
    blank(text, tokens, first, close + 1);
    overwrite(text + tokens->at[keyword].start, ASM_MARKER);
}

// gcc's "sequence<T, __integer_pack(N)...>" is clang's "__make_integer_seq<sequence,T,N>", which is no
// longer.
static void respell_integer_pack(char *text, const struct tokens *tokens, uint32_t pack) {
    if (pack < 5 || !token_opens(tokens, pack - 3, '<') || !token_opens(tokens, pack + 1, '('))
        return;
    struct word sequence = token_text(tokens, pack - 4), type = token_text(tokens, pack - 2);
    uint32_t start = tokens->at[pack + 2].start, stop = tokens->at[tokens->at[pack + 1].partner].start;
    char *respelt = xformat("__make_integer_seq<%.*s,%.*s,%.*s>", (int)sequence.len, sequence.text,
                            (int)type.len, type.text, (int)(stop - start), tokens->text + start);
    size_t len = strlen(respelt);
    uint32_t close = tokens->at[pack - 3].partner;
    if (len <= token_stop(tokens, close) - tokens->at[pack - 4].start) {
        blank(text, tokens, pack - 4, close + 1);
        overwrite(text + tokens->at[pack - 4].start, respelt);
    }
    free(respelt);
}

// Takes out what plain C++ lacks, and moves nothing.
static void make_plain(char *text, const struct tokens *tokens) {
    for (uint32_t t = 1; t < tokens->end; t++) {
        uint32_t word = tokens->at[t].word;
        const char *pragma = directive_rest(tokens, t, "pragma");
        if (token_opens(tokens, t, KW_LAUNCH) || (pragma && strncmp(pragma, "GCC ", 4) == 0))
            blank(text, tokens, t, token_skip(tokens, t));
        else if (word_is_asm(word))
            disarm_asm(text, tokens, t);
        else if (token_is(tokens, t, "__integer_pack"))
            respell_integer_pack(text, tokens, t);
    }
}

void probes_insert(struct probed_text *probed, const char *text, size_t len) {
    struct tokens tokens;
    tokens_read(&tokens, LANGUAGE_CUDA, text, len);
    bool *is_probed = xcalloc(tokens.end, 1);
    char *plain = xmemdup(text, len);
    mark_braces(plain, &tokens, is_probed);
    make_plain(plain, &tokens);
    uint32_t copied = 0;
    for (uint32_t t = 1; t < tokens.end; t++) {
        if (!is_probed[t])
            continue;
        uint32_t brace = tokens.at[t].start;
        strbuf_add(&probed->text, plain + copied, brace + 1 - copied);
        strbuf_add_str(&probed->text, probe);
        vec_push(&probed->braces, brace);
        copied = brace + 1;
    }
    strbuf_add(&probed->text, plain + copied, len - copied);
    free(plain);
    free(is_probed);
    tokens_release(&tokens);
}

void probes_release(struct probed_text *probed) {
    strbuf_release(&probed->text);
    vec_release(&probed->braces);
}

uint32_t probes_locate(const struct probed_text *probed, uint32_t offset, bool *is_in_probe) {
    size_t before = 0, high = probed->braces.len; // the probes that start at or before the offset
    while (before < high) {
        size_t middle = (before + high) / 2;
        if (probed->braces.items[middle] + middle * PROBE_LEN < offset)
            before = middle + 1;
        else
            high = middle;
    }
    *is_in_probe = before && offset <= probed->braces.items[before - 1] + before * PROBE_LEN;
    return *is_in_probe ? probed->braces.items[before - 1] : offset - (uint32_t)before * PROBE_LEN;
}
