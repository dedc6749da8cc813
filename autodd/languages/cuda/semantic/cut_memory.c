#include "autodd/languages/cuda/semantic/cut_memory.h"

#include <string.h>

#include "autodd/languages/cuda/analysis/unit.h"
#include "common/base/alloc.h"
#include "common/syntax/lexer.h"

enum { MAX_RECENT = 16, MAX_REPAIRS = 10, SMALLEST_SPLIT = 24, MAX_OUTPUT = 1 << 20 };

void cut_release(struct cut *cut) {
    vec_release(&cut->origins);
    number_map_release(&cut->names);
}

static void forget(struct cut_memory *memory, size_t index) {
    struct cut *cut = &memory->recent.items[index];
    cut_release(cut);
    memmove(cut, cut + 1, (--memory->recent.len - index) * sizeof *cut);
}

static size_t find(const struct cut_memory *memory, uint64_t key) {
    size_t index = 0;
    while (index < memory->recent.len && memory->recent.items[index].key != key)
        index++;
    return index;
}

void cut_memory_add(struct cut_memory *memory, struct cut *cut) {
    size_t same = find(memory, cut->key);
    if (same < memory->recent.len || memory->recent.len == MAX_RECENT)
        forget(memory, same < memory->recent.len ? same : 0);
    vec_push(&memory->recent, *cut);
}

static bool take_back(struct cut_memory *memory, const struct cut *cut, uint64_t name) {
    uint32_t need = number_map_get(&cut->names, name);
    memory->was_blamed |= need != NEED_NONE;
    if (need <= number_map_get(&memory->needed, name))
        return false;
    number_map_put(&memory->needed, name, need);
    return true;
}

// Takes back the names in one quotation, but not those in its template arguments or parameters.
static bool repair_quoted(struct cut_memory *memory, const struct cut *cut, const char *start,
                          const char *end) {
    struct lexer lexer = {.language = LANGUAGE_CUDA, .at = start, .end = end};
    bool learnt = false;
    int depth = 0;
    for (struct lexeme lexeme; lexer_next(&lexer, &lexeme);) {
        const char *text = lexer.at - lexeme.len;
        bool is_alone = text == start && lexer.at == end;
        if (lexeme.kind == LEXEME_PUNCTUATION && !is_alone) {
            depth += strchr("<([", *text) ? (int)lexeme.len : strchr(">)]", *text) ? -(int)lexeme.len : 0;
            continue;
        }
        learnt |= depth <= 0 && take_back(memory, cut, hash_word((struct word){text, (uint32_t)lexeme.len}));
    }
    return learnt;
}

static bool repair_from_quotations(struct cut_memory *memory, const struct cut *cut, char *at) {
    bool learnt = false;
    // gcc's curly quotes become straight ones.
    for (char *curly = at; (curly = strstr(curly, "\xe2\x80")) && curly[2]; curly += 3) {
        size_t quote = curly[2] == '\x98' ? 2 : 0;
        memset(curly, ' ', 3);
        curly[quote] = '\'';
    }
    while (at && (at = strpbrk(at, "\"'"))) {
        char *close = strchr(at + 1, *at);
        if (close)
            learnt |= repair_quoted(memory, cut, at + 1, close);
        at = close ? close + 1 : NULL;
    }
    return learnt;
}

// An error that quotes nothing of use is followed by its source line, in which any name may be the missing
// one.
static bool repair_from_excerpt(struct cut_memory *memory, const struct cut *cut, const char *at) {
    bool learnt = false;
    const char *end = at + strcspn(at, "\n");
    for (struct word name; (name = next_identifier(&at, end)).len;)
        learnt |= take_back(memory, cut, hash_word(name));
    return learnt;
}

static bool repair(struct cut_memory *memory, const struct cut *cut, char *output) {
    bool learnt = false;
    const char *first_excerpt = NULL;
    for (char *line; (line = strsep(&output, "\n"));) {
        char *message = strstr(line, "error");
        if (!message)
            continue;
        learnt |= repair_from_quotations(memory, cut, message);
        first_excerpt = first_excerpt ? first_excerpt : output;
    }
    // Later errors often follow from the first, so that one must not be left as it is.
    return (first_excerpt && (!learnt || memory->repairs) &&
            repair_from_excerpt(memory, cut, first_excerpt)) ||
           learnt;
}

static void split(struct cut_memory *memory, const struct cut *cut) {
    size_t count = cut->origins.len;
    for (size_t i = 0; i < count; i++)
        number_map_put(&memory->group_of, cut->origins.items[i],
                       count < SMALLEST_SPLIT ? SUSPECT : memory->groups + 1 + (i >= count / 2));
    memory->groups += 2;
}

bool cut_memory_learn(struct cut_memory *memory, uint64_t key, const char *output, size_t len) {
    size_t index = find(memory, key);
    if (index == memory->recent.len)
        return false;
    const struct cut *cut = &memory->recent.items[index];
    char *text = xmemdup(len ? output : "", len < MAX_OUTPUT ? len : MAX_OUTPUT);
    memory->was_blamed = memory->repairs >= MAX_REPAIRS;
    if (!memory->was_blamed && repair(memory, cut, text))
        memory->repairs++;
    else if (cut->boldness == CUT_UNLIKELY || (memory->was_blamed && cut->was_bold))
        memory->caution = CUT_UNLIKELY - cut->boldness + 1, memory->repairs = 0;
    else
        split(memory, cut);
    free(text);
    forget(memory, index);
    return true;
}

void cut_memory_note_candidate(struct cut_memory *memory, uint64_t hash, size_t tokens) {
    if (memory->candidate != hash)
        memory->repairs = 0;
    memory->candidate = hash;
    memory->latest_tokens = tokens;
    if (tokens > memory->tokens || tokens * 3 < memory->tokens) {
        number_map_release(&memory->needed);
        memory->tokens = tokens;
    }
}

void cut_memory_suspect(struct cut_memory *memory, uint64_t origin) {
    number_map_put(&memory->group_of, origin, SUSPECT);
}

void cut_memory_note_facts(struct cut_memory *memory) {
    memory->caution = 0;
}

void cut_memory_release(struct cut_memory *memory) {
    while (memory->recent.len)
        forget(memory, 0);
    vec_release(&memory->recent);
    number_map_release(&memory->needed);
    number_map_release(&memory->group_of);
}
