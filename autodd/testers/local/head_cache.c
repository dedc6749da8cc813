#include "autodd/testers/local/head_cache.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/lines.h"
#include "common/base/str.h"
#include "common/syntax/lexer.h"

#define MARK "autodd_keyword_follows"

static const char *const keywords[HEAD_KEYWORDS] = {
    "__global__",  "__device__",      "__host__",     "__shared__",        "__constant__",
    "__managed__", "__forceinline__", "__noinline__", "__grid_constant__",
};

// Macros that -dD does not list.
static const char *const built_ins[] = {
    "__LINE__", "__FILE__",      "__COUNTER__",     "__DATE__",      "__TIME__",
    "_Pragma",  "__has_include", "__has_attribute", "__has_builtin", "__has_cpp_attribute"};

enum { SPARE_HEADS = 6 };

struct head_cache {
    pthread_mutex_t lock;
    pthread_cond_t filled;
    uint64_t uses;
    int count;
    struct head heads[];
};

struct head_cache *head_cache_create(const char *dir, int threads) {
    int count = threads + SPARE_HEADS;
    struct head_cache *cache = xcalloc(1, sizeof *cache + (size_t)count * sizeof *cache->heads);
    pthread_mutex_init(&cache->lock, NULL);
    pthread_cond_init(&cache->filled, NULL);
    cache->count = count;
    for (int i = 0; i < count; i++)
        cache->heads[i].path = xformat("%s/head%d.ii", dir, i);
    return cache;
}

static void head_clear(struct head *head) {
    table_clear(&head->macros);
    for (int i = 0; i < HEAD_KEYWORDS; i++)
        free(head->expansions[i]);
    *head = (struct head){.path = head->path, .macros.value_size = 1};
}

void head_cache_free(struct head_cache *cache) {
    if (!cache)
        return;
    for (int i = 0; i < cache->count; i++) {
        head_clear(&cache->heads[i]);
        free(cache->heads[i].path);
    }
    pthread_cond_destroy(&cache->filled);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

// The entry for `key`, or else the oldest that no thread holds.
static struct head *find_place(struct head_cache *cache, uint64_t key) {
    struct head *oldest = NULL;
    for (struct head *head = cache->heads; head < cache->heads + cache->count; head++) {
        if (head->key == key)
            return head;
        if (!head->users && (!oldest || head->last_use < oldest->last_use))
            oldest = head;
    }
    if (!oldest)
        BUG("more threads hold heads than the cache was made for");
    return oldest;
}

struct head *head_cache_take(struct head_cache *cache, uint64_t key) {
    struct head *head;
    pthread_mutex_lock(&cache->lock);
    while ((head = find_place(cache, key))->key == key && !head->settled)
        pthread_cond_wait(&cache->filled, &cache->lock);
    if (head->key != key) {
        head_clear(head);
        head->key = key;
    }
    head->users++;
    head->last_use = ++cache->uses;
    pthread_mutex_unlock(&cache->lock);
    return head;
}

void head_cache_give_back(struct head_cache *cache, struct head *head, bool kept) {
    pthread_mutex_lock(&cache->lock);
    head->users--;
    if (!kept)
        head_clear(head);
    else if (!head->settled) // other holders read it without the lock
        head->settled = true;
    pthread_cond_broadcast(&cache->filled);
    pthread_mutex_unlock(&cache->lock);
}

size_t head_length(const char *text, size_t len) {
    struct lexer lexer = {.language = LANGUAGE_CUDA, .at = text, .end = text + len};
    size_t head = 0;
    bool in_directive = false, in_body = false;
    for (struct lexeme lexeme; lexer_next(&lexer, &lexeme);) {
        const char *start = lexer.at - lexeme.len;
        if (lexeme.kind == LEXEME_SPACE) {
            const char *newline = memchr(start, '\n', lexeme.len);
            if (in_directive && newline && !memchr(start, '\\', (size_t)(newline - start))) {
                in_directive = false;
                head = (size_t)(newline + 1 - text);
            }
        } else if (lexeme.kind != LEXEME_COMMENT && !in_directive) {
            if (*start == '#' && in_body &&
                !(len - (size_t)(start - text) > 7 && str_starts_with(start, "#pragma")))
                return SIZE_MAX;
            in_body |= *start != '#';
            in_directive = !in_body;
        }
    }
    return in_directive ? SIZE_MAX : head;
}

void head_add_probe(struct strbuf *probe, const char *text, size_t head_len) {
    strbuf_add(probe, text, head_len);
    for (int i = 0; i < HEAD_KEYWORDS; i++)
        strbuf_addf(probe, MARK "\n%s\n", keywords[i]);
}

void head_fill(struct head *head, const struct strbuf *output) {
    struct strbuf text = {0}, expansions[HEAD_KEYWORDS] = {0};
    int marks = 0;
    for (struct line rest = {output->data, output->len}, line; line_next(&rest, &line);) {
        if (str_starts_with(line.text, "#define ")) {
            const char *name = line.text + strlen("#define ");
            table_insert(&head->macros, XXH3_64bits(name, strcspn(name, " (\n")));
        } else if (str_starts_with(line.text, MARK) && marks < HEAD_KEYWORDS) {
            marks++;
        } else if (marks && line.text[0] != '#') {
            strbuf_addf(&expansions[marks - 1], " %.*s ", (int)line.len, line.text);
        } else if (!marks && !str_starts_with(line.text, "#undef ")) {
            strbuf_add(&text, line.text, line.len);
        }
        if (!marks)
            strbuf_add_char(&text, '\n');
    }
    for (size_t i = 0; i < COUNT_OF(built_ins); i++)
        table_insert(&head->macros, XXH3_64bits(built_ins[i], strlen(built_ins[i])));
    for (int i = 0; i < HEAD_KEYWORDS; i++)
        head->expansions[i] = strbuf_detach(&expansions[i]);
    head->usable = marks == HEAD_KEYWORDS && file_write(head->path, strbuf_text(&text), text.len, NULL);
    strbuf_release(&text);
}

static const char *expansion_of(const struct head *head, const char *word, size_t len) {
    for (int i = 0; i < HEAD_KEYWORDS; i++)
        if (strlen(keywords[i]) == len && memcmp(keywords[i], word, len) == 0)
            return head->expansions[i];
    return NULL;
}

static size_t count_lines(const char *text, size_t len) {
    size_t lines = 0;
    for (size_t i = 0; i < len; i++)
        lines += text[i] == '\n';
    return lines;
}

static bool add_body(struct strbuf *out, const struct head *head, const char *body, size_t len) {
    struct lexer lexer = {.language = LANGUAGE_CUDA, .at = body, .end = body + len};
    for (struct lexeme lexeme; lexer_next(&lexer, &lexeme);) {
        const char *start = lexer.at - lexeme.len;
        if (lexeme.kind == LEXEME_WORD && table_find(&head->macros, XXH3_64bits(start, lexeme.len))) {
            const char *expansion = expansion_of(head, start, lexeme.len);
            if (!expansion)
                return false;
            strbuf_add_str(out, expansion);
        } else if (lexeme.kind == LEXEME_COMMENT) {
            strbuf_add_char(out, ' ');
            for (size_t lines = count_lines(start, lexeme.len); lines; lines--)
                strbuf_add_char(out, '\n');
        } else if (lexeme.kind == LEXEME_SPACE && strspn(start, " \t\r\n") < lexeme.len) {
            return false; // joined lines, or a byte order mark
        } else {
            strbuf_add(out, start, lexeme.len);
        }
    }
    strbuf_add_char(out, '\n');
    return true;
}

bool head_write_preprocessed(const struct head *head, const char *text, size_t len, size_t head_len,
                             const char *name, const char *path) {
    struct strbuf body = {0};
    struct mapped_file known;
    strbuf_addf(&body, "# %zu \"%s\"\n", count_lines(text, head_len) + 1, name);
    bool ok = head->usable && add_body(&body, head, text + head_len, len - head_len) &&
              file_map(head->path, &known, NULL);
    if (ok) {
        int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
        ok = fd >= 0 && fd_write_all(fd, known.data, known.size) && fd_write_all(fd, body.data, body.len);
        if (fd >= 0)
            close(fd);
        file_unmap(&known);
    }
    strbuf_release(&body);
    return ok;
}
