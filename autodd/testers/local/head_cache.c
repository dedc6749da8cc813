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
    for (int i = 0; i < count; i++) {
        cache->heads[i].path = xformat("%s/head%d.ii", dir, i);
        cache->heads[i].macros_path = xformat("%s/head%d.h", dir, i);
    }
    return cache;
}

static void head_clear(struct head *head) {
    table_clear(&head->macros);
    for (int i = 0; i < HEAD_KEYWORDS; i++)
        free(head->expansions[i]);
    *head = (struct head){.path = head->path, .macros_path = head->macros_path, .macros.value_size = 1};
}

void head_cache_free(struct head_cache *cache) {
    if (!cache)
        return;
    for (int i = 0; i < cache->count; i++) {
        head_clear(&cache->heads[i]);
        free(cache->heads[i].path);
        free(cache->heads[i].macros_path);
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

static bool directive_starts(const char *hash, const char *end, const char *word) {
    const char *name = directive_name(hash, end);
    return bytes_start_with(name, (size_t)(end - name), word);
}

size_t head_length(const char *text, size_t len) {
    struct lexer lexer = {.language = LANGUAGE_CUDA, .at = text, .end = text + len};
    size_t head = 0;
    int depth = 0;
    bool in_directive = false, in_body = false, includes_more = false;
    for (struct lexeme lexeme; lexer_next(&lexer, &lexeme);) {
        const char *start = lexer.at - lexeme.len;
        if (lexeme.kind == LEXEME_SPACE) {
            const char *newline = memchr(start, '\n', lexeme.len);
            if (!in_directive || !newline || memchr(start, '\\', (size_t)(newline - start)))
                continue;
            in_directive = false;
            if (includes_more && !depth && !in_body) {
                head = (size_t)(newline + 1 - text);
                includes_more = false;
            }
        } else if (lexeme.kind != LEXEME_COMMENT && !in_directive) {
            in_directive = *start == '#';
            in_body |= !in_directive;
            if (in_directive) {
                includes_more |= directive_starts(start, lexer.end, "include");
                depth +=
                    directive_starts(start, lexer.end, "if") - directive_starts(start, lexer.end, "endif");
            }
        }
    }
    return includes_more ? SIZE_MAX : head;
}

// Without comments and blank lines, so that edits to those leave the head as it is.
void head_add_probe(struct strbuf *probe, const char *text, size_t head_len) {
    struct lexer lexer = {.language = LANGUAGE_CUDA, .at = text, .end = text + head_len};
    for (struct lexeme lexeme; lexer_next(&lexer, &lexeme);) {
        bool starts_line = !probe->len || probe->data[probe->len - 1] == '\n';
        const char *start = lexer.at - lexeme.len;
        if (lexeme.kind == LEXEME_SPACE ? !starts_line && memchr(start, '\\', lexeme.len)
                                        : lexeme.kind != LEXEME_COMMENT)
            strbuf_add(probe, start, lexeme.len);
        else if (!starts_line)
            strbuf_add_char(probe,
                            lexeme.kind == LEXEME_SPACE && memchr(start, '\n', lexeme.len) ? '\n' : ' ');
    }
    for (int i = 0; i < HEAD_KEYWORDS; i++)
        strbuf_addf(probe, MARK "\n%s\n", keywords[i]);
    strbuf_add_str(probe, MARK "\n__COUNTER__\n");
}

// The body's count goes on from the head's.
static void add_counting(struct strbuf *macros, const struct strbuf *count) {
    for (long left = strtol(strbuf_text(count), NULL, 10); left > 0; left--)
        strbuf_add_str(macros, "#if __COUNTER__\n#endif\n");
}

// A front end is silent about the code that a system header's macro expands to. The compiler's own macros
// count as such, since they are defined a second time.
static void add_marker(struct strbuf *macros, struct line marker) {
    const char *name = memchr(marker.text, '"', marker.len), *flags = memrchr(marker.text, '"', marker.len);
    if (name && char_is_digit(marker.text[2]))
        strbuf_addf(macros, "# 1 \"macros\"%s\n",
                    name[1] == '<' || memchr(flags, '3', (size_t)(marker.text + marker.len - flags)) ? " 3"
                                                                                                     : "");
}

void head_fill(struct head *head, const struct strbuf *output) {
    struct strbuf text = {0}, macros = {0}, expansions[HEAD_KEYWORDS + 1] = {0};
    int marks = 0;
    for (struct line rest = {output->data, output->len}, line; line_next(&rest, &line);) {
        bool defines = str_starts_with(line.text, "#define ");
        if (defines) {
            const char *name = line.text + strlen("#define ");
            table_insert(&head->macros, XXH3_64bits(name, strcspn(name, " (\n")));
        }
        if (str_starts_with(line.text, "# "))
            add_marker(&macros, line);
        if (defines || str_starts_with(line.text, "#undef "))
            strbuf_addf(&macros, "%.*s\n", (int)line.len, line.text);
        else if (str_starts_with(line.text, MARK) && marks <= HEAD_KEYWORDS)
            marks++;
        else if (marks && line.text[0] != '#')
            strbuf_addf(&expansions[marks - 1], " %.*s ", (int)line.len, line.text);
        else if (!marks)
            strbuf_add(&text, line.text, line.len);
        if (!marks)
            strbuf_add_char(&text, '\n');
    }
    add_counting(&macros, &expansions[HEAD_KEYWORDS]);
    strbuf_release(&expansions[HEAD_KEYWORDS]);
    for (size_t i = 0; i < COUNT_OF(built_ins); i++)
        table_insert(&head->macros, XXH3_64bits(built_ins[i], strlen(built_ins[i])));
    for (int i = 0; i < HEAD_KEYWORDS; i++)
        head->expansions[i] = strbuf_detach(&expansions[i]);
    head->usable = marks > HEAD_KEYWORDS && file_write(head->path, strbuf_text(&text), text.len, NULL) &&
                   file_write(head->macros_path, macros.data, macros.len, NULL);
    strbuf_release(&macros);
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
        } else if (lexeme.kind == LEXEME_SPACE
                       ? strspn(start, " \t\r\n") < lexeme.len
                       : *start == '#' && !directive_starts(start, lexer.end, "pragma")) {
            return false; // joined lines, a byte order mark, or a directive
        } else {
            strbuf_add(out, start, lexeme.len);
        }
    }
    strbuf_add_char(out, '\n');
    return true;
}

bool head_expand_body(const struct head *head, struct line text, size_t head_len, const char *name,
                      struct strbuf *body) {
    strbuf_addf(body, "# %zu \"%s\"\n", count_lines(text.text, head_len) + 1, name);
    return add_body(body, head, text.text + head_len, text.len - head_len);
}

void head_add_lone_body(struct strbuf *source, struct line text, size_t head_len) {
    strbuf_addf(source, MARK "\n#line %zu\n", count_lines(text.text, head_len) + 1);
    strbuf_add(source, text.text + head_len, text.len - head_len);
}

bool head_find_body(const struct strbuf *output, struct strbuf *body) {
    const char *mark = strstr(strbuf_text(output), MARK "\n");
    strbuf_set_len(body, 0);
    if (mark)
        strbuf_add_str(body, mark + strlen(MARK "\n"));
    return mark;
}

bool head_write_with_body(const struct head *head, const struct strbuf *body, const char *path) {
    struct mapped_file known;
    if (!file_map(head->path, &known, NULL))
        return false;
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool ok = fd >= 0 && fd_write_all(fd, known.data, known.size) && fd_write_all(fd, body->data, body->len);
    if (fd >= 0)
        close(fd);
    file_unmap(&known);
    return ok;
}
