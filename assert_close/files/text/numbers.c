#include "assert_close/files/text/numbers.h"

#include <errno.h>
#include <math.h>
#include <strings.h>

#include "common/base/alloc.h"
#include "common/base/str.h"

static const char digits[] = "0123456789", typographic_minus[] = "\xe2\x88\x92";

static bool is_among(const char *word, const char *const *words, size_t count) {
    while (count && strcasecmp(word, words[count - 1]) != 0)
        count--;
    return count;
}

bool resembles_number(const char *word) {
    static const char *const values[] = {"nan",   "inf",   "infinity", "true",  "false",   "n/a",
                                         "na",    "null",  "none",     "#n/a",  "#div/0!", "#value!",
                                         "#ref!", "#num!", "#name?",   "#null!"};
    word += str_starts_with(word, typographic_minus) ? strlen(typographic_minus) : 0;
    word += strspn(word, "+-.([$'");
    bool is_wide_digit = str_starts_with(word, "\xef\xbc") && ((unsigned char)word[2] & 0xf0) == 0x90;
    return char_is_digit(*word) || is_wide_digit || is_among(word, values, COUNT_OF(values));
}

static void make_real(struct numbers *numbers) {
    for (size_t i = 0; !numbers->are_real && i < numbers->values.len; i++) {
        union number *value = &numbers->values.items[i];
        value->real = numbers->has_huge ? (double)value->bits : (double)(int64_t)value->bits;
    }
    numbers->are_real = true;
}

// False if it has to be read as a float.
static bool add_integer(struct numbers *numbers, const char *word) {
    const char *unsigned_part = word + (*word == '-' || *word == '+');
    bool is_hexadecimal = strncasecmp(unsigned_part, "0x", 2) == 0, is_negative = *word == '-';
    if (numbers->are_real || !char_is_digit(*unsigned_part))
        return false;
    char *end;
    errno = 0;
    uint64_t size = strtoull(unsigned_part, &end, is_hexadecimal ? 16 : 10);
    bool is_huge = size > (uint64_t)INT64_MAX + is_negative;
    if (*end || errno || ((is_huge || numbers->has_huge) && (is_negative || numbers->has_negative)))
        return false;
    numbers->has_negative |= is_negative;
    numbers->has_huge |= is_huge;
    vec_push(&numbers->values, (union number){.bits = is_negative ? -size : size});
    return true;
}

static void note_precision(struct numbers *numbers, const char *word) {
    word += strspn(word, "+-");
    size_t whole = strspn(word, digits), zeros = strspn(word, "0");
    const char *fraction = word + whole + (word[whole] == '.');
    size_t decimals = strspn(fraction, digits);
    zeros += zeros == whole ? strspn(fraction, "0") : 0;
    numbers->digits = (int)fmax(numbers->digits, fmin(100, (double)(whole + decimals - zeros)));
    numbers->decimals = (int)fmax(numbers->decimals, fmin(100, (double)decimals));
    numbers->has_exponent |= whole + decimals && fraction[decimals];
}

static void note_comma(struct numbers *numbers, const char *word, const char *comma) {
    if (!numbers->has_comma)
        snprintf(numbers->first_with_comma, sizeof numbers->first_with_comma, "%s", word);
    const char *start = word + strspn(word, "+-");
    numbers->has_comma = true;
    numbers->has_decimal_comma |=
        *start == '0' || comma - start > 3 || strspn(comma + 1, digits) != 3 || comma[4];
}

static bool refuse(const char *word, struct error *error) {
    if (!*word)
        return error_set(error, "a cell is empty; if that means NaN, write nan (in pandas, na_rep='nan')");
    if (str_equal(word, "..."))
        return error_set(error, "'...' stands for numbers that were not printed: save the array instead");
    bool is_grouped = resembles_number(word) && strchr(word, ',');
    return error_set(error, "'%.40s' is not a number%s", word,
                     is_grouped ? "; leave out thousands separators" : "");
}

bool numbers_add(struct numbers *numbers, char *word, struct error *error) {
    if (str_starts_with(word, typographic_minus)) {
        word += strlen(typographic_minus) - 1;
        *word = '-';
    }
    if (strcasecmp(word, "true") == 0 || strcasecmp(word, "false") == 0)
        strcpy(word, tolower(*word) == 't' ? "1" : "0"); // NOLINT(clang-analyzer-security.insecureAPI.strcpy)
    if (add_integer(numbers, word))
        return true;

    char *comma = strchr(word, ','), *end;
    numbers->has_point |= strchr(word, '.') != NULL;
    if (comma) {
        note_comma(numbers, word, comma);
        *comma = '.';
    }
    errno = 0;
    double value = strtod(word, &end);
    bool overflows = errno == ERANGE && isinf(value);
    note_precision(numbers, word);
    if (comma)
        *comma = ',';
    if (end == word || *end)
        return refuse(word, error);
    if (overflows)
        return error_set(error, "'%.40s' is too large for float64", word);
    make_real(numbers);
    vec_push(&numbers->values, (union number){.real = value});
    return true;
}

bool numbers_finish(struct numbers *numbers, const struct dtype *type, struct loaded_tensor *loaded,
                    struct error *error) {
    if (numbers->has_comma && (numbers->has_point || !numbers->has_decimal_comma))
        return error_set(error,
                         "the comma in '%s' may be a decimal one or a thousands separator: save the numbers "
                         "with decimal points, and no thousands separators",
                         numbers->first_with_comma);
    if (numbers->decimals || numbers->has_exponent) {
        loaded->relative_rounding = 5 * pow(10, -numbers->digits);
        loaded->absolute_rounding = numbers->has_exponent ? 0 : 0.5 * pow(10, -numbers->decimals);
    }
    struct tensor *tensor = &loaded->tensor;
    if (type && type->from_double) {
        make_real(numbers);
        char *rounded = xcalloc(numbers->values.len + 1, dtype_size(type));
        type->from_double((const double *)numbers->values.items, rounded, numbers->values.len);
        tensor->type = type;
        tensor->data = rounded;
        return true;
    }
    tensor->type = dtype_from_name(numbers->are_real   ? "float64"
                                   : numbers->has_huge ? "uint64"
                                                       : "int64",
                                   NULL);
    tensor->data = (const char *)numbers->values.items;
    numbers->values.items = NULL;
    return true;
}
