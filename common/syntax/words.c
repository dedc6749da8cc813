#include "common/syntax/words.h"

#include <string.h>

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

void word_table_init(struct word_table *table) {
    *table = (struct word_table){.numbers.borrows_keys = true};
    for (int code = 0; code < 128; code++) {
        bool prints = code >= ' ' && code <= '~';
        vec_push(&table->words, (struct word){prints ? printable + (code - ' ') : "", prints});
    }
    for (size_t i = 0; i < COUNT_OF(keyword_spellings); i++)
        word_intern(table, keyword_spellings[i], strlen(keyword_spellings[i]));
}

void word_table_release(struct word_table *table) {
    vec_release(&table->words);
    strmap_release(&table->numbers);
}

uint32_t word_find(const struct word_table *table, const char *text, size_t len) {
    if (is_own_code(text, len))
        return (uint32_t)*text;
    int number = strmap_get(&table->numbers, text, len);
    return number < 0 ? 0 : 128 + (uint32_t)number;
}

uint32_t word_intern(struct word_table *table, const char *text, size_t len) {
    if (is_own_code(text, len))
        return (uint32_t)*text;
    uint32_t word = 128 + (uint32_t)strmap_number(&table->numbers, text, len);
    if (word == table->words.len)
        vec_push(&table->words, (struct word){text, (uint32_t)len});
    return word;
}
