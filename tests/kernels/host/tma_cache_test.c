// The descriptor cache, over a stand-in for the driver's encoder that records the address.
#include <stdatomic.h>

#include "common/base/parallel.h"
#include "common/toolchain/driver.h"
#include "kernels/host/tma_cache.h"
#include "tests/support/check_main.h"

static atomic_int encodes, wrong_maps;

static int encode(void *map, int type, unsigned rank, void *address, const uint64_t *sizes,
                  const uint64_t *strides, const unsigned *box, const unsigned *steps, int interleave,
                  int swizzle, int promotion, int fill) {
    (void)type, (void)rank, (void)sizes, (void)strides, (void)box, (void)steps;
    (void)interleave, (void)swizzle, (void)promotion, (void)fill;
    *(struct tensor_map *)map = (struct tensor_map){{(uintptr_t)address}};
    encodes++;
    return 0;
}

static struct tma_view view_number(uintptr_t number) {
    struct tensor tensor = {(char *)(16 * (number + 1)), 65536, 512, 128};
    return tma_view_of(&tensor, 2, (struct tma_shape){128, 4, 128, 2}, 128, 1, 64, 0);
}

static bool was_cached(struct tma_view view) {
    int before = encodes;
    struct tensor_map map;
    if (!tma_cache_get(&view, &map, NULL) || map.opaque[0] != (uintptr_t)view.address)
        wrong_maps++;
    return encodes == before;
}

START_TEST(the_least_recently_used_goes_first) {
    struct tma_counts before = tma_cache_counts();
    for (uintptr_t i = 0; i < TMA_CACHE_ENTRIES; i++)
        ck_assert(!was_cached(view_number(i)));
    ck_assert(was_cached(view_number(0)));
    ck_assert(!was_cached(view_number(TMA_CACHE_ENTRIES)));
    ck_assert(was_cached(view_number(0)));
    ck_assert(was_cached(view_number(2)));
    ck_assert(!was_cached(view_number(1)));
    ck_assert_uint_eq(tma_cache_counts().hits - before.hits, 3);
    ck_assert_uint_eq(tma_cache_counts().misses - before.misses, TMA_CACHE_ENTRIES + 2);
}

START_TEST(every_part_of_a_view_is_in_the_key) {
    enum { CHANGES = 6 };
    struct tma_view views[CHANGES + 1];
    for (int i = 0; i <= CHANGES; i++)
        views[i] = view_number(1000);
    views[1].sizes[2]++;
    views[2].stride_bytes[0] += 16;
    views[3].box[2] /= 2;
    views[4].element_bytes = 1;
    views[5].swizzle_bytes = 64;
    views[6].device = 1;
    for (int i = 0; i <= CHANGES; i++)
        ck_assert(!was_cached(views[i]));
    ck_assert(was_cached(views[0]));
}

static void look_up(void *context, size_t index) {
    (void)context;
    was_cached(view_number(2000 + index * index % 700));
}

START_TEST(threads_each_get_their_own_descriptor) {
    parallel_for(100000, 8, look_up, NULL);
    ck_assert_int_eq(wrong_maps, 0);
}

void add_tests(TCase *tests) {
    driver.cuTensorMapEncodeTiled = encode;
    tcase_add_test(tests, the_least_recently_used_goes_first);
    tcase_add_test(tests, every_part_of_a_view_is_in_the_key);
    tcase_add_test(tests, threads_each_get_their_own_descriptor);
}
