#include "autodd/model/candidate.h"

#include <string.h>
#include <xxhash.h>

#include "autodd/model/language.h"
#include "common/base/alloc.h"
#include "common/base/number_map.h"
#include "common/base/str.h"
#include "common/syntax/lexer.h"

static bool nests_too_deeply(const char *text, size_t len) {
    struct lexer lexer = {.language = LANGUAGE_CUDA, .at = text, .end = text + len};
    size_t depth = 0;
    for (struct lexeme lexeme; lexer_next(&lexer, &lexeme);) {
        if (lexeme.kind != LEXEME_PUNCTUATION)
            continue;
        char c = lexer.at[-1];
        if ((c == '(' || c == '[' || c == '{') && ++depth > SOURCE_MAX_NESTING)
            return true;
        if ((c == ')' || c == ']' || c == '}') && depth)
            depth--;
    }
    return false;
}

bool source_check(const char *text, size_t len, struct error *error) {
    if (len > SOURCE_MAX_BYTES)
        return error_set(error, "it is larger than the limit of %d MiB", SOURCE_MAX_BYTES >> 20);
    if (len >= 2 && (!memcmp(text, "\xff\xfe", 2) || !memcmp(text, "\xfe\xff", 2)))
        return error_set(error, "it is UTF-16 text; convert it to UTF-8 first");
    if (memchr(text, '\0', len))
        return error_set(error, "it is a binary file, not source code");
    if (nests_too_deeply(text, len))
        return error_set(error, "its brackets nest deeper than the limit of %d", SOURCE_MAX_NESTING);
    return true;
}

uint64_t sum_of_numbers(const char *text, size_t len) {
    uint64_t sum = 0, number = 0;
    for (size_t i = 0; i < len; i++) {
        if (!char_is_digit(text[i])) {
            sum += number;
            number = 0;
        } else if (number < UINT32_MAX) {
            number = 10 * number + (uint64_t)(text[i] - '0');
        }
    }
    return sum + number;
}

uint64_t source_origin(const struct source *source, uint32_t offset) {
    const struct origin_run *runs = source->origins.items;
    size_t low = 0, high = source->origins.len;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (runs[middle].offset <= offset)
            low = middle;
        else
            high = middle;
    }
    return runs[low].origin + (offset - runs[low].offset);
}

void source_set_origins(struct source *source, const struct origin_run *runs, size_t count) {
    if (count)
        source->origins.len = 0;
    for (size_t i = 0; i < count; i++)
        vec_push(&source->origins, runs[i]);
}

static void source_release(struct source *source) {
    if (atomic_fetch_sub(&source->references, 1) > 1)
        return;
    free(source->name);
    free(source->text);
    vec_release(&source->origins);
    free(source);
}

struct candidate *candidate_create(void) {
    struct candidate *candidate = xcalloc(1, sizeof *candidate);
    candidate->references = 1;

    return candidate;
}

void candidate_share_file(struct candidate *candidate, struct source *source) {
    atomic_fetch_add(&source->references, 1);
    vec_push(&candidate->files, source);
    candidate->tokens += source->tokens;
    candidate->cost.tokens += source->tokens;
    candidate->cost.bytes += source->len;
    candidate->cost.numbers += source->numbers;
    candidate->imports.count += source->imports.count;
    if (source->imports.count)
        candidate->imports.hash = mix_numbers(candidate->imports.hash, source->imports.hash);
    candidate->hash = XXH3_64bits_withSeed(&source->hash, sizeof source->hash, candidate->hash);
}

void candidate_add_file(struct candidate *candidate, const struct language *language, const char *name,
                        const char *text, size_t len) {
    struct source *source = xcalloc(1, sizeof *source);
    source->language = language;
    source->name = xstrdup(name);
    source->text = xmemdup(len ? text : "", len);
    source->len = len;
    // The preprocessor ends a line at a lone CR, and nothing here need know that.
    for (char *cr = source->text; (cr = memchr(cr, '\r', len - (size_t)(cr - source->text))); cr++)
        if (cr[1] != '\n')
            *cr = '\n';
    source->tokens = language->count_tokens(source->text, len);
    source->numbers = sum_of_numbers(source->text, len);
    if (language->imports)
        source->imports = language->imports(source->text, len);
    source->hash = XXH3_64bits_withSeed(source->text, len, XXH3_64bits(name, strlen(name)));
    vec_push(&source->origins, (struct origin_run){0, source->hash});
    candidate_share_file(candidate, source);
}

void candidate_add_arg(struct candidate *candidate, const char *arg) {
    strlist_add(&candidate->args, arg);
    candidate->cost.tokens++;
    candidate->cost.bytes += strlen(arg);
    candidate->hash = XXH3_64bits_withSeed(arg, strlen(arg), candidate->hash);
}

struct candidate *candidate_of_text(const struct language *language, const char *name, const char *text,
                                    size_t len) {
    struct candidate *candidate = candidate_create();
    candidate_add_file(candidate, language, name, text, len);
    return candidate;
}

struct candidate *candidate_retain(struct candidate *candidate) {
    atomic_fetch_add(&candidate->references, 1);
    return candidate;
}

void candidate_release(struct candidate *candidate) {
    if (!candidate || atomic_fetch_sub(&candidate->references, 1) > 1)
        return;
    for (size_t i = 0; i < candidate->files.len; i++)
        source_release(candidate->files.items[i]);
    vec_release(&candidate->files);
    strlist_release(&candidate->args);
    free(candidate);
}

size_t candidate_count_needed(const struct candidate *candidate) {
    size_t count = 0;
    for (size_t i = 0; i < candidate->files.len; i++)
        count += candidate->files.items[i]->tokens > 0;
    return count;
}

struct candidate *candidate_emptied(const struct candidate *candidate) {
    struct candidate *empty = candidate_create();
    for (size_t i = 0; i < candidate->files.len; i++)
        candidate_add_file(empty, candidate->files.items[i]->language, candidate->files.items[i]->name, "",
                           0);
    return empty;
}
