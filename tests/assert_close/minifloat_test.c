#include "assert_close/minifloat.h"

#include "common/base/alloc.h"
#include "tests/assert_close/fixtures.h"

static const struct format {
    const char *name;
    unsigned largest_code, one_code;
    double largest, smallest;
} formats[] = {
    {"float16", 0x7bff, 0x3c00, 65504, 0x1p-24},
    {"bfloat16", 0x7f7f, 0x3f80, 0x1.fep127, 0x1p-133},
    {"e4m3", 0x7e, 0x38, 448, 0x1p-9},
    {"e5m2", 0x7b, 0x3c, 57344, 0x1p-16},
};

static double decode(DLDataType type, unsigned code) {
    uint16_t wide = (uint16_t)code;
    uint8_t narrow = (uint8_t)code;
    double value = 0;
    kerf_to_double(type, type.bits == 8 ? (void *)&narrow : &wide, &value, 1);
    return value;
}

static unsigned encode(DLDataType type, double value) {
    uint16_t wide = 0;
    uint8_t narrow = 0;
    kerf_from_double(type, &value, type.bits == 8 ? (void *)&narrow : &wide, 1);
    return wide | narrow;
}

START_TEST(knows_the_landmarks) {
    const struct format *format = &formats[_i];
    DLDataType type = dtype_from_name(format->name, NULL)->dlpack;
    ck_assert(decode(type, 1) == format->smallest);
    ck_assert(decode(type, format->one_code) == 1);
    ck_assert(decode(type, format->largest_code) == format->largest);
    ck_assert(isnan(decode(type, encode(type, NAN))));
    double overflow = decode(type, encode(type, -1e300));
    ck_assert(type.code == KERF_DL_FLOAT8_E4M3FN ? isnan(overflow) : overflow == -INFINITY);
}
END_TEST

START_TEST(rounds_every_gap_to_nearest_even) {
    const struct format *format = &formats[_i];
    DLDataType type = dtype_from_name(format->name, NULL)->dlpack;
    unsigned sign = 1U << (type.bits - 1);
    for (unsigned code = 0; code <= format->largest_code; code++) {
        double low = decode(type, code);
        double high = code < format->largest_code ? decode(type, code + 1) : 2 * low - decode(type, code - 1);
        double middle = (low + high) / 2;
        if (encode(type, low) != code || encode(type, -low) != (code | sign) ||
            decode(type, code | sign) != -low || encode(type, nextafter(middle, 0)) != code ||
            encode(type, middle) != code + code % 2 || encode(type, nextafter(middle, INFINITY)) != code + 1)
            ck_abort_msg("%s rounds wrongly after code %#x", format->name, code);
    }
}
END_TEST

START_TEST(refuses_what_it_cannot_convert) {
    double value = 1;
    int32_t integer = 7;
    ck_assert(!kerf_from_double((DLDataType){kDLInt, 32, 1}, &value, &integer, 1));
    ck_assert(!kerf_to_double((DLDataType){kDLComplex, 64, 1}, &integer, &value, 1));
    ck_assert(integer == 7 && value == 1);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, knows_the_landmarks, 0, COUNT_OF(formats));
    tcase_add_loop_test(tests, rounds_every_gap_to_nearest_even, 0, COUNT_OF(formats));
    tcase_add_test(tests, refuses_what_it_cannot_convert);
}
