#include "common/syntax/words.h"

#include <string.h>
#include <xxhash.h>

#include "common/base/alloc.h"

#define KEYWORD_CLASS(name, spelling, class) WORD_##class,
#define KEYWORD_SPELLING(name, spelling, class) spelling,

const uint8_t keyword_classes[] = {KEYWORDS(KEYWORD_CLASS)};
static const char *const keyword_spellings[] = {KEYWORDS(KEYWORD_SPELLING)};
static const char printable[] = " !\"#$%&'()*+,-./0123456789:;<=>?@ABCDEFGHIJKLMNOPQRSTUVWXYZ[\\]^_`"
                                "abcdefghijklmnopqrstuvwxyz{|}~";

static bool is_own_code(const char *text, size_t len) {
    return len == 1 && *text >= ' ' && *text <= '~';
}

static uint32_t *find_slot(const struct word_table *table, const char *text, size_t len) {
    for (size_t i = XXH3_64bits(text, len);; i++) {
        uint32_t *slot = &table->slots[i & (table->slot_count - 1)];
        const struct word *word = &table->words.items[*slot];
        if (!*slot || (word->len == len && memcmp(word->text, text, len) == 0))
            return slot;
    }
}

static void resize(struct word_table *table, size_t slot_count) {
    free(table->slots);
    table->slots = xcalloc(slot_count, sizeof *table->slots);
    table->slot_count = slot_count;
    for (uint32_t i = 128; i < table->words.len; i++)
        *find_slot(table, table->words.items[i].text, table->words.items[i].len) = i;
}

void word_table_init(struct word_table *table) {
    *table = (struct word_table){0};
    for (int code = 0; code < 128; code++) {
        bool prints = code >= ' ' && code <= '~';
        vec_push(&table->words, (struct word){prints ? printable + (code - ' ') : "", prints});
    }
    for (size_t i = 0; i < COUNT_OF(keyword_spellings); i++)
        vec_push(&table->words, (struct word){keyword_spellings[i], (uint32_t)strlen(keyword_spellings[i])});
    resize(table, 1024);
}

void word_table_release(struct word_table *table) {
    vec_release(&table->words);
    free(table->slots);
}

uint32_t word_find(const struct word_table *table, const char *text, size_t len) {
    return is_own_code(text, len) ? (uint32_t)*text : *find_slot(table, text, len);
}

uint32_t word_intern(struct word_table *table, const char *text, size_t len) {
    if (is_own_code(text, len))
        return (uint32_t)*text;
    uint32_t *slot = find_slot(table, text, len);
    if (*slot)
        return *slot;
    uint32_t word = *slot = (uint32_t)table->words.len;
    vec_push(&table->words, (struct word){text, (uint32_t)len});
    if (table->words.len * 2 > table->slot_count)
        resize(table, table->slot_count * 4);
    return word;
}
