// Words that spell numbers, gathered into one array: of integers, exactly, if all are whole.
#pragma once

#include "assert_close/files/tensor_file.h"

union number {
    uint64_t bits; // of an integer, in two's complement
    double real;
};

// What the words show of a comma or a point. In "1,234" it may group thousands, where in "1,5" it cannot.
struct mark {
    char example[32]; // empty if no word has it
    bool is_decimal;
};

// A zeroed one is empty.
struct numbers {
    VEC(union number) values;
    bool are_real, has_negative, has_huge; // huge is past int64
    bool has_exponent;
    int digits, decimals; // the most of any word
    struct mark comma, point;
    bool points_may_group; // as they do where cells are parted by semicolons
};

// May change the word.
bool numbers_add(struct numbers *numbers, char *word, struct error *error);
// Sets all of `loaded` but the shape. Floats are rounded to `type` if it is given. The caller frees the data.
bool numbers_finish(struct numbers *numbers, const struct dtype *type, struct loaded_tensor *loaded,
                    struct error *error);

// Whether a word was meant as a value, however badly: "1.5%", "(2)" and "n/a" are no headings.
bool resembles_number(const char *word);
