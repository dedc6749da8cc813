// The backward kernels' view of masks and sequences, against the forward view, key by key.
#include "common/base/alloc.h"
#include "kernels/device/shared/backward_params.h"
#include "tests/support/check_main.h"

enum { OPEN = WINDOW_OPEN, LONGEST = 21 };

static const struct {
    int kind, left, right, chunk;
} masks[] = {
    {MASK_NONE, OPEN, OPEN, 0}, {MASK_CAUSAL, OPEN, 0, 0},   {MASK_CAUSAL, OPEN, 5, 0},
    {MASK_LOCAL, 0, 0, 0},      {MASK_LOCAL, 9, 0, 0},       {MASK_LOCAL, 3, 7, 0},
    {MASK_LOCAL, 2, OPEN, 0},   {MASK_LOCAL, OPEN, OPEN, 8}, {MASK_LOCAL, OPEN, 0, 5},
    {MASK_LOCAL, 2, 3, 7},      {MASK_LOCAL, OPEN, OPEN, 1},
};

struct setting {
    int kind;
    struct mask_rule rule;
    struct lengths seq;
    int tile_q, tile_k;
};

static void for_each_setting(int mask, void (*check)(const struct setting *)) {
    static const int tiles[][2] = {{2, 4}, {4, 4}, {5, 8}, {4, 2}};
    struct setting s = {.kind = masks[mask].kind};
    s.rule = (struct mask_rule){masks[mask].left, masks[mask].right,
                                divisor_make(int_max(masks[mask].chunk, 1)), masks[mask].chunk > 0};
    for (size_t t = 0; t < COUNT_OF(tiles); t++) {
        s.tile_q = tiles[t][0];
        s.tile_k = tiles[t][1];
        for (s.seq.queries = 0; s.seq.queries <= LONGEST; s.seq.queries++)
            for (s.seq.keys = 1; s.seq.keys <= LONGEST; s.seq.keys++)
                check(&s);
    }
}

static bool holds(struct range range, int value) {
    return range.begin <= value && value < range.end;
}

static bool sees(const struct setting *s, int query, int key) {
    return holds(visible_keys(s->kind, &s->rule, query + s->seq.keys - s->seq.queries, s->seq.keys), key);
}

// Check's own assertions cost a system call each, even when they pass.
static void expect(bool right, const struct setting *s, const char *what, int query, int key) {
    if (!right)
        ck_abort_msg("%s is wrong at (%d, %d) of %d x %d in tiles of %d x %d", what, query, key,
                     s->seq.queries, s->seq.keys, s->tile_q, s->tile_k);
}

static void check_queries(const struct setting *s) {
    for (int key = 0; key < s->seq.keys; key++)
        for (int query = 0; query < s->seq.queries; query++)
            expect(holds(seeing_queries(s->kind, &s->rule, key, s->seq), query) == sees(s, query, key), s,
                   "seeing_queries", query, key);
}

static void check_blocks(const struct setting *s) {
    for (int m = 0; m <= ceil_div(s->seq.queries, s->tile_q); m++) {
        int queries = int_clamp(s->seq.queries - m * s->tile_q, 0, s->tile_q), turn = 0;
        for (int n = 0; n < ceil_div(s->seq.keys, s->tile_k); n++) {
            int seen = 0;
            for (int i = 0; i < queries * s->tile_k; i++)
                seen += sees(s, m * s->tile_q + i / s->tile_k, n * s->tile_k + i % s->tile_k);
            struct query_blocks blocks = seeing_blocks(s->kind, &s->rule, n, s->seq, s->tile_q, s->tile_k);
            expect(holds(blocks.all, m) == (seen > 0), s, "all", m, n);
            if (!seen)
                continue;
            expect(holds(blocks.unmasked, m) == (seen == queries * s->tile_k), s, "unmasked", m, n);
            // A turn that is too high would hang the GPU.
            expect(turn_of_key_block(s->kind, &s->rule, n, m, s->seq, s->tile_q, s->tile_k) == turn++, s,
                   "the turn", m, n);
        }
    }
}

START_TEST(queries_that_see_a_key_are_those_that_the_mask_allows) {
    for_each_setting(_i, check_queries);
}
END_TEST

START_TEST(blocks_and_turns_are_exact) {
    for_each_setting(_i, check_blocks);
}
END_TEST

START_TEST(the_longest_sequences_do_not_overflow) {
    struct mask_rule rule = {OPEN, OPEN, divisor_make(OPEN), true};
    struct query_blocks blocks =
        seeing_blocks(MASK_LOCAL, &rule, (1 << 19) - 1, (struct lengths){1 << 26, 1 << 26}, 64, 128);
    ck_assert_int_eq(blocks.all.begin, 0);
    ck_assert_int_eq(blocks.unmasked.end, 1 << 20);
}
END_TEST

START_TEST(each_packed_row_lies_in_one_block) {
    enum { TILE = 4, TOTAL = 33, BATCH = 8 };
    static const int starts[BATCH + 1] = {1, 1, 4, 8, 8, 8, 21, 22, 30};
    struct attention_params p = {.batch = BATCH, .limit_q = 13, .total_q = TOTAL, .cu_seqlens_q = starts};
    int covered[TOTAL] = {0};
    for (int block = 0; block < TOTAL / TILE + BATCH; block++) {
        struct extent rows = query_block_extent(&p, block, TILE);
        int batch = sequence_of_query_block(&p, block, TILE);
        if (rows.length)
            ck_assert_int_eq(rows.start, starts[batch] + (block - first_query_block(&p, batch, TILE)) * TILE);
        for (int i = 0; i < rows.length; i++)
            covered[rows.start + i]++;
    }
    for (int row = 0; row < TOTAL; row++)
        ck_assert_int_eq(covered[row], row >= starts[0] && row < starts[BATCH]);
}
END_TEST

START_TEST(bad_lengths_stay_inside_the_tensor_and_the_workspace) {
    enum { TILE = 4, TOTAL = 20, BATCH = 5, BLOCKS = TOTAL / TILE + BATCH };
    static const int starts[BATCH + 1] = {17, -3, 2000000000, 2, 19, 25};
    struct attention_params p = {.batch = BATCH, .limit_q = 20, .total_q = TOTAL, .cu_seqlens_q = starts};
    for (int block = 0; block < BLOCKS; block++) {
        struct extent rows = query_block_extent(&p, block, TILE);
        ck_assert(rows.start >= 0 && rows.length >= 0 && rows.start + rows.length <= TOTAL);
    }
    for (int batch = 0; batch < BATCH; batch++)
        ck_assert_int_le(first_query_block(&p, batch, TILE) + ceil_div(query_extent(&p, batch).length, TILE),
                         BLOCKS);
}
END_TEST

START_TEST(a_lane_finds_its_terms_side_by_side) {
    for (int first = 0; first < 64; first += 16)
        for (int lane = 0; lane < 4; lane++)
            for (int i = 0; i < 4; i++)
                ck_assert_int_eq(term_slot(first + 2 * lane + i / 2 * 8 + i % 2), first + 4 * lane + i);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, queries_that_see_a_key_are_those_that_the_mask_allows, 0, COUNT_OF(masks));
    tcase_add_loop_test(tests, blocks_and_turns_are_exact, 0, COUNT_OF(masks));
    tcase_add_test(tests, the_longest_sequences_do_not_overflow);
    tcase_add_test(tests, each_packed_row_lies_in_one_block);
    tcase_add_test(tests, bad_lengths_stay_inside_the_tensor_and_the_workspace);
    tcase_add_test(tests, a_lane_finds_its_terms_side_by_side);
}
