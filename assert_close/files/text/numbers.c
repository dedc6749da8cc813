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

static void note_mark(struct mark *mark, const char *word, const char *at) {
    if (!at)
        return;
    if (!*mark->example)
        snprintf(mark->example, sizeof mark->example, "%s", word);
    const char *start = word + strspn(word, "+-");
    mark->is_decimal |=
        at == start || *start == '0' || at - start > 3 || strspn(at + 1, digits) != 3 || at[4];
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
    note_mark(&numbers->point, word, strchr(word, '.'));
    note_mark(&numbers->comma, word, comma);
    if (comma)
        *comma = '.';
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

static bool check_marks(const struct numbers *numbers, struct error *error) {
    static const char advice[] =
        "save the numbers with decimal points, no thousands separators, and commas between";
    const struct mark *comma = &numbers->comma, *point = &numbers->point;
    if (*comma->example && *point->example)
        return error_set(error, "'%s' has a comma but '%s' a point: %s", comma->example, point->example,
                         advice);
    const struct mark *mark = *point->example && numbers->points_may_group ? point : comma;
    return !*mark->example || mark->is_decimal ||
           error_set(error, "'%s' may have decimals or a thousands separator: %s", mark->example, advice);
}

// numpy.savetxt prints integers as floats, which must not earn them a tolerance.
static void make_whole(struct numbers *numbers) {
    union number *values = numbers->values.items;
    for (size_t i = 0; numbers->are_real && i < numbers->values.len; i++)
        if (!(fabs(values[i].real) <= 0x1p53) || values[i].real != trunc(values[i].real))
            return;
    for (size_t i = 0; numbers->are_real && i < numbers->values.len; i++)
        values[i].bits = (uint64_t)(int64_t)values[i].real;
    numbers->are_real = false;
}

bool numbers_finish(struct numbers *numbers, const struct dtype *type, struct loaded_tensor *loaded,
                    struct error *error) {
    if (!check_marks(numbers, error))
        return false;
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
    make_whole(numbers);
    loaded->lacks_type = true;
    tensor->type = dtype_from_name(numbers->are_real   ? "float64"
                                   : numbers->has_huge ? "uint64"
                                                       : "int64",
                                   NULL);
    tensor->data = (const char *)numbers->values.items;
    numbers->values.items = NULL;
    return true;
}
