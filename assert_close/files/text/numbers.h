// Words that spell numbers, gathered into one array: of integers, exactly, until a word is none.
#pragma once

#include "assert_close/files/tensor_file.h"

union number {
    uint64_t bits; // of an integer, in two's complement
    double real;
};

// A zeroed one is empty.
struct numbers {
    VEC(union number) values;
    bool are_real, has_negative, has_huge; // huge is past int64
    bool has_exponent, has_point;
    int digits, decimals; // the most of any word
    // "1,234" may have a decimal comma or not, where "1,5" must.
    bool has_comma, has_decimal_comma;
    char first_with_comma[32];
};

// May change the word.
bool numbers_add(struct numbers *numbers, char *word, struct error *error);
// Sets all of `loaded` but the shape. Floats are rounded to `type` if it is given. The caller frees the data.
bool numbers_finish(struct numbers *numbers, const struct dtype *type, struct loaded_tensor *loaded,
                    struct error *error);

// Whether a word was meant as a value, however badly: "1.5%", "(2)" and "n/a" are no headings.
bool resembles_number(const char *word);
