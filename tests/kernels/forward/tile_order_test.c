// The numbering of tiles and the clamping of lengths that the GPU runs.
#include <string.h>

#include "common/base/rng.h"
#include "kernels/device/shared/tile_order.h"
#include "tests/support/check_main.h"

enum {
    MAX_BATCH = 6,
    MAX_PACKS = 7,
    MAX_LENGTH = 300,
    TILE_ROWS = 64,
    MAX_BLOCKS = 2 * MAX_LENGTH / TILE_ROWS + 1
};

static void rank_sequences(const struct attention_params *p, struct tile_order *order) {
    for (int batch = 0; batch < p->batch; batch++) {
        int rank = 0, tiles = sequence_tiles(order, query_extent(p, batch).length);
        for (int other = 0; other < p->batch; other++) {
            if (ranks_before(other, key_extent(p, other).length, batch, key_extent(p, batch).length)) {
                rank++;
                tiles += sequence_tiles(order, query_extent(p, other).length);
            }
        }
        order->ranking[rank] = (struct ranked_sequence){batch, 1, tiles, 0};
    }
}

START_TEST(every_tile_has_exactly_one_number) {
    struct rng rng = {(uint64_t)_i};
    struct attention_params p = {.batch = 1 + (int)rng_below(&rng, MAX_BATCH), .max_seq_k = MAX_LENGTH};
    p.max_seq_q = 1 + (int)rng_below(&rng, MAX_LENGTH);
    struct tile_order order = {
        .tile_rows = TILE_ROWS, .pack = divisor_make(_i % 2 ? 2 : 1), .splits = 1 + _i / 2 % 2};
    order.head_packs = 1 + (int)rng_below(&rng, MAX_PACKS);
    order.section_keys = (int)rng_below(&rng, 2000);
    order.tiles = p.batch * sequence_tiles(&order, p.max_seq_q);

    int starts[MAX_BATCH + 1] = {0};
    struct ranked_sequence ranking[MAX_BATCH];
    if (_i / 4 % 2) {
        for (int batch = 0; batch < p.batch; batch++)
            starts[batch + 1] = starts[batch] + (rng_below(&rng, 4) ? (int)rng_below(&rng, MAX_LENGTH) : 0);
        p.cu_seqlens_q = p.cu_seqlens_k = starts;
        p.limit_q = p.max_seq_q;
        p.limit_k = p.max_seq_k;
        p.total_q = p.total_k = starts[p.batch];
        order.ranking = ranking;
        rank_sequences(&p, &order);
    }

    static char taken[MAX_BATCH][MAX_PACKS][MAX_BLOCKS][2];
    memset(taken, 0, sizeof taken);
    int expected = 0, previous_keys = MAX_LENGTH;
    for (int batch = 0; batch < p.batch; batch++)
        expected += sequence_tiles(&order, query_extent(&p, batch).length);
    ck_assert_int_eq(tile_count(&p, &order), expected);
    for (int number = 0; number < expected; number++) {
        struct tile_index tile = tile_at(&p, &order, number, false);
        ck_assert(tile.batch < p.batch && tile.head_pack < order.head_packs && tile.split < order.splits);
        ck_assert_int_lt(tile.m_block, row_blocks(&order, query_extent(&p, tile.batch).length));
        ck_assert_int_eq(taken[tile.batch][tile.head_pack][tile.m_block][tile.split]++, 0);
        ck_assert_int_le(key_extent(&p, tile.batch).length, previous_keys);
        previous_keys = key_extent(&p, tile.batch).length;
    }
}

START_TEST(a_section_starts_with_its_longest_tiles) {
    // Five columns of three blocks, two at a time: the odd column goes first.
    static const int blocks[] = {2, 1, 0, 2, 2, 1, 1, 0, 0, 2, 2},
                     columns[] = {0, 0, 0, 1, 2, 1, 2, 1, 2, 3, 4};
    for (unsigned number = 0; number < 11; number++) {
        ck_assert_int_eq(tile_in_sections(number, 5, 3, 2).m_block, blocks[number]);
        ck_assert_int_eq(tile_in_sections(number, 5, 3, 2).head_pack, columns[number]);
    }
}

START_TEST(the_static_deal_gives_each_tile_to_one_worker) {
    enum { WORKERS = 7, TILES = 40 };
    int dealt[TILES] = {0};
    for (int worker = 0; worker < WORKERS; worker++)
        for (int round = 0, tile; (tile = dealt_tile(worker, WORKERS, round)) < TILES; round++)
            dealt[tile]++;
    for (int tile = 0; tile < TILES; tile++)
        ck_assert_int_eq(dealt[tile], 1);
}

START_TEST(bad_lengths_and_indices_stay_inside_the_tensors) {
    static const int starts[] = {-5, 70, 20, 500};
    for (int batch = 0; batch < 3; batch++) {
        struct extent rows = packed_extent(starts, batch, 100, 60);
        ck_assert(rows.start >= 0 && rows.length >= 0 && rows.length <= 60 &&
                  rows.start + rows.length <= 100);
    }
    struct attention_params p = {
        .max_seq_k = 32, .seq_new = 2, .cache_slots = 4, .page_size = divisor_make(8)};
    p.cache_seqlens = (const int[]){-3, 99, 10};
    p.cache_batch_index = (const int[]){1, 3, 4};
    ck_assert_int_eq(key_extent(&p, 0).length, 2);
    ck_assert_int_eq(key_extent(&p, 1).length, 32);
    ck_assert_int_eq(key_extent(&p, 2).length, 0);

    p.cache_leftpad = (const int[]){7, 99, -1};
    ck_assert_int_eq(key_extent(&p, 0).start, 0);
    ck_assert_int_eq(key_extent(&p, 1).start, 30);
    ck_assert_int_eq(key_extent(&p, 1).length, 2);
    ck_assert_int_eq(key_extent(&p, 2).start, 0);

    p.block_table = (const int[]){3, 4, -2, 1};
    struct extent keys = {0, 0, 26};
    ck_assert_int_eq(paged_row(&p, keys, 5).page, 3);
    ck_assert_int_eq(paged_row(&p, keys, 8).page, -1);
    ck_assert_int_eq(paged_row(&p, keys, 16).page, -1);
    ck_assert_int_eq(paged_row(&p, keys, 25).row, 1);
    ck_assert_int_eq(paged_row(&p, keys, 26).page, -1);
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, every_tile_has_exactly_one_number, 0, 120);
    tcase_add_test(tests, a_section_starts_with_its_longest_tiles);
    tcase_add_test(tests, the_static_deal_gives_each_tile_to_one_worker);
    tcase_add_test(tests, bad_lengths_and_indices_stay_inside_the_tensors);
}
