#include "autodd/search/hedges.h"
#include "tests/support/check_main.h"

enum { MOST_EDITS = 24 };

static struct edit edits[MOST_EDITS];

// Lists the parts of a merge of so many edits, each with a bit for each of its edits. Returns their number.
static int list_parts(int count, unsigned *parts) {
    edit_set merge = {0};
    for (int i = 0; i < count; i++)
        vec_push(&merge, &edits[i]);
    int number = 0;
    for (edit_set part; (part = hedges_choose(&merge, number)).len; number++) {
        parts[number] = 0;
        for (size_t i = 0; i < part.len; i++)
            parts[number] |= 1U << (part.items[i] - edits);
        vec_release(&part);
    }
    vec_release(&merge);
    return number;
}

START_TEST(some_part_lacks_any_one_edit_and_keeps_half_of_the_merge) {
    unsigned parts[MOST_EDITS];
    int count = list_parts(_i, parts);
    for (int culprit = 0; culprit < _i; culprit++) {
        bool is_covered = false;
        for (int i = 0; i < count; i++)
            is_covered |= !(parts[i] >> culprit & 1) && __builtin_popcount(parts[i]) >= _i / 2;
        ck_assert_msg(is_covered, "edit %d of %d", culprit, _i);
    }
}
END_TEST

START_TEST(no_part_is_the_whole_or_comes_twice) {
    unsigned parts[MOST_EDITS];
    int count = list_parts(_i, parts);
    ck_assert_int_eq(count > 0, _i > 1);
    for (int i = 0; i < count; i++) {
        ck_assert_int_lt(__builtin_popcount(parts[i]), _i);
        for (int other = 0; other < i; other++)
            ck_assert_uint_ne(parts[i], parts[other]);
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, some_part_lacks_any_one_edit_and_keeps_half_of_the_merge, 2, MOST_EDITS);
    tcase_add_loop_test(tests, no_part_is_the_whole_or_comes_twice, 1, MOST_EDITS);
}
