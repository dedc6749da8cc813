// vec, arena, strmap, embedded files, rng and parallel_for.
#include <stdalign.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "common/base/arena.h"
#include "common/base/embedded.h"
#include "common/base/parallel.h"
#include "common/base/rng.h"
#include "common/base/strmap.h"
#include "common/base/vec.h"
#include "tests/support/check_main.h"

enum { COUNT = 1000 };

static int rising(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

START_TEST(a_vec_may_push_its_own_item_while_it_grows) {
    VEC(int) numbers = {0};
    vec_sort(&numbers, rising);
    vec_push(&numbers, COUNT);
    while (vec_last(&numbers))
        vec_push(&numbers, vec_last(&numbers) - 1);
    vec_sort(&numbers, rising);
    for (int i = COUNT; i >= 0; i--)
        ck_assert_int_eq(vec_pop(&numbers), i);
    vec_release(&numbers);
}
END_TEST

START_TEST(arena_blocks_are_zeroed_aligned_and_apart) {
    struct arena arena = {0};
    char *first = arena_copy(&arena, "abcdef", 3);
    for (size_t size = 1; size < 1000000; size = size * 3 + 1) {
        char *block = arena_alloc(&arena, size);
        ck_assert((uintptr_t)block % alignof(max_align_t) == 0 && !block[0] && !block[size - 1]);
        memset(block, 'x', size);
    }
    ck_assert_str_eq(first, "abc");
    arena_release(&arena);
}
END_TEST

START_TEST(a_strmap_numbers_copies_of_its_keys_in_order) {
    struct strmap map = {0};
    char key[16];
    ck_assert_int_eq(strmap_get(&map, "", 0), -1);
    for (int i = 0; i < 2 * COUNT; i++)
        ck_assert_int_eq(strmap_number(&map, key, sprintf(key, "%d", i % COUNT)), i % COUNT);
    ck_assert_int_eq(strmap_get(&map, "123", 2), 12);
    ck_assert_int_eq(strmap_get(&map, "12", 3), -1);
    strmap_release(&map);
}
END_TEST

START_TEST(embedded_files_are_found_by_name) {
    static const struct embedded_file table[] = {{"a.h", "one"}, {"b.h", "two"}, {0}};
    ck_assert_str_eq(embedded_find(table, "b.h"), "two");
    ck_assert_ptr_null(embedded_find(table, "b"));
}
END_TEST

START_TEST(random_numbers_are_splitmix64) {
    struct rng rng = {0};
    ck_assert_uint_eq(rng_next(&rng), 0xe220a8397b1dcdaf);
    ck_assert_uint_eq(rng_next(&rng), 0x6e789e6aa1b965f4);
}
END_TEST

static void count_visit(void *visits, size_t index) {
    atomic_fetch_add((atomic_int *)visits + index, 1);
}

START_TEST(parallel_for_visits_each_index_once) {
    static atomic_int visits[COUNT + 1];
    parallel_for(0, 3, count_visit, NULL);
    parallel_for(COUNT, 0, count_visit, visits);
    parallel_for(COUNT, 7, count_visit, visits);
    for (int i = 0; i <= COUNT; i++)
        ck_assert_int_eq(visits[i], i < COUNT ? 2 : 0);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_vec_may_push_its_own_item_while_it_grows);
    tcase_add_test(tests, arena_blocks_are_zeroed_aligned_and_apart);
    tcase_add_test(tests, a_strmap_numbers_copies_of_its_keys_in_order);
    tcase_add_test(tests, embedded_files_are_found_by_name);
    tcase_add_test(tests, random_numbers_are_splitmix64);
    tcase_add_test(tests, parallel_for_visits_each_index_once);
}
