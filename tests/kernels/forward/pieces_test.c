// Cutting sequences of keys into pieces, as the GPU does it.
#include <math.h>
#include <string.h>

#include "common/base/rng.h"
#include "kernels/device/shared/hopper_params.h"
#include "kernels/device/shared/line_walk.h"
#include "kernels/device/shared/queues.h"
#include "kernels/host/forward/line_seats.h"
#include "tests/support/check_main.h"

enum {
    WORKERS = 132,
    SLOTS = 4 * WORKERS,
    TILE = 128,
    PACK = 4,
    MAX_BATCH = 40,
    MAX_TILES = 16,
    MAX_BLOCKS = 300
};

struct batch {
    int starts[MAX_BATCH + 1], keys[MAX_BATCH];
    struct attention_params p;
    struct tile_order order;
    struct ranked_sequence ranking[MAX_BATCH];
    int full_length, thin_length;
    // How often each block of keys of each tile was taken, and each slot.
    char taken[MAX_BATCH][MAX_TILES][MAX_BLOCKS], slot_taken[SLOTS];
};

static void batch_init(struct batch *b, int head_packs) {
    memset(b, 0, sizeof *b);
    b->p = (struct attention_params){
        .max_seq_k = TILE * MAX_BLOCKS, .limit_q = TILE, .cache_seqlens = b->keys, .cu_seqlens_q = b->starts};
    b->order = (struct tile_order){.tile_rows = TILE,
                                   .pack = divisor_make(PACK),
                                   .splits = 1,
                                   .head_packs = head_packs,
                                   .tiles = INT32_MAX,
                                   .ranking = b->ranking,
                                   .workers = WORKERS,
                                   .partial.slots = SLOTS};
}

static void add_sequence(struct batch *b, int queries, int keys) {
    b->keys[b->p.batch++] = keys;
    b->starts[b->p.batch] = b->p.total_q += queries;
}

static struct sequence_load load_at(const struct batch *b, int index) {
    return load_of(MASK_NONE, &b->p, &b->order, index, TILE);
}

// Of the sequences of one kind, under their length with this index.
static struct tally tally_at(const struct batch *b, bool thin, int index, int *length) {
    float blocks = 0;
    int longest = 1;
    for (int i = 0; i < b->p.batch; i++) {
        blocks += (float)load_at(b, i).tiles * load_at(b, i).mean;
        longest = int_max(longest, load_at(b, i).is_thin == thin ? load_at(b, i).longest : 1);
    }
    *length = piece_length(index, &b->order, blocks, longest);
    struct tally sum = {0};
    for (int i = 0; i < b->p.batch; i++)
        if (load_at(b, i).is_thin == thin)
            sum = tally_sum(sum, tally_of(load_at(b, i), *length, TILE));
    return sum;
}

static void choose_lengths(struct batch *b) {
    float best_time = INFINITY;
    for (int pair = 0, full, thin; pair < PIECE_LENGTHS * PIECE_LENGTHS; pair++) {
        float time = tally_time(tally_at(b, false, pair % PIECE_LENGTHS, &full),
                                tally_at(b, true, pair / PIECE_LENGTHS, &thin), &b->order);
        if (time < best_time) {
            b->full_length = full;
            b->thin_length = thin;
            best_time = time;
        }
    }
}

static int pieces_at(const struct batch *b, int index) {
    return pieces_of(load_at(b, index), load_at(b, index).is_thin ? b->thin_length : b->full_length);
}

// Returns the blocks of the piece.
static int take(struct batch *b, const struct tile_index *tile) {
    struct key_blocks all = visible_blocks(MASK_NONE, &b->p.mask, 0, 0, b->keys[tile->batch], TILE);
    struct range blocks = piece_of_blocks(all, tile).all;
    for (int block = blocks.begin; block < blocks.end; block++)
        b->taken[tile->batch][tile->m_block * b->order.head_packs + tile->head_pack][block]++;
    if (tile->piece.count > 1) {
        int slot = slot_of_piece(&tile->piece, tile->piece.index);
        ck_assert(slot >= 0 && slot < SLOTS && tile->piece.index < tile->piece.count);
        ck_assert_int_eq(b->slot_taken[slot]++, 0);
    }
    return blocks.end - blocks.begin;
}

// Whoever merges a tile finds all its pieces.
static void expect_pieces_stored(const struct batch *b, const struct piece *piece) {
    for (int i = 0; piece->count > 1 && i < piece->count; i++)
        ck_assert_int_eq(b->slot_taken[slot_of_piece(piece, i)], 1);
}

static void expect_each_block_once(const struct batch *b) {
    int wrong = 0;
    for (int i = 0; i < b->p.batch; i++)
        for (int tile = 0; tile < MAX_TILES; tile++)
            for (int block = 0; block < MAX_BLOCKS; block++)
                wrong +=
                    b->taken[i][tile][block] != (tile < load_at(b, i).tiles && block * TILE < b->keys[i]);
    ck_assert_int_eq(wrong, 0);
}

START_TEST(pieces_cover_every_block_once) {
    static struct batch b;
    struct rng rng = {(uint64_t)_i};
    batch_init(&b, 1 + _i % 2);
    b.order.forced_pieces = _i % 3 ? 0 : _i;
    for (int count = 1 + (int)rng_below(&rng, MAX_BATCH); count--;)
        add_sequence(&b, (int)rng_below(&rng, _i % 4 ? 3 : TILE),
                     (int)rng_below(&rng, 1 + rng_below(&rng, b.p.max_seq_k)));
    choose_lengths(&b);
    int tiles = 0, slots = 0;
    for (int i = 0; i < b.p.batch; i++) {
        int pieces = pieces_at(&b, i);
        tiles += pieces * load_at(&b, i).tiles;
        slots += pieces > 1 ? pieces * load_at(&b, i).tiles : 0;
        b.ranking[i] = (struct ranked_sequence){i, pieces, tiles, slots};
    }
    for (int number = 0; number < tiles; number++) {
        struct tile_index tile = tile_at(&b.p, &b.order, number, true);
        take(&b, &tile);
    }
    for (int number = 0; number < tiles; number++) {
        struct tile_index tile = tile_at(&b.p, &b.order, number, true);
        expect_pieces_stored(&b, &tile.piece);
    }
    expect_each_block_once(&b);
}
END_TEST

START_TEST(few_long_tiles_fill_one_round_and_many_stay_whole) {
    static struct batch b;
    batch_init(&b, 8);
    add_sequence(&b, 64, 32768);
    choose_lengths(&b);
    ck_assert_int_eq(16L * pieces_at(&b, 0), 128);
    while (b.p.batch < 33)
        add_sequence(&b, 64, 32768);
    choose_lengths(&b);
    ck_assert_int_eq(pieces_at(&b, 0), 1);
}
END_TEST

START_TEST(decodes_are_cut_to_fill_the_gaps_of_a_chunk_that_stays_whole) {
    static struct batch b;
    batch_init(&b, 32);
    add_sequence(&b, TILE, 55 * TILE);
    add_sequence(&b, 1, 20 * TILE);
    choose_lengths(&b);
    ck_assert_int_eq(pieces_at(&b, 0), 1);
    ck_assert_int_ge(pieces_at(&b, 1), 2);
}
END_TEST

static struct tally equal_tiles(int count, int blocks, bool thin) {
    return tally_of((struct sequence_load){count, blocks, (float)blocks, thin}, blocks, TILE);
}

START_TEST(only_a_batch_with_many_rounds_of_both_kinds_has_two_queues) {
    struct tally chunk = equal_tiles(512, 26, false), decodes = equal_tiles(256, 20, true);
    struct tile_queues queues = choose_queues(chunk, decodes, WORKERS);
    ck_assert_int_eq(queues.first_thin, 512);
    ck_assert_int_eq(ceil_div(512, queues.full_workers), 5);
    ck_assert_int_eq(choose_queues(chunk, equal_tiles(8, 20, true), WORKERS).first_thin, ONE_QUEUE);
    ck_assert_int_eq(choose_queues(chunk, equal_tiles(32, 150, true), WORKERS).first_thin, ONE_QUEUE);
    ck_assert_int_eq(choose_queues(equal_tiles(64, 60, false), decodes, WORKERS).first_thin, ONE_QUEUE);
    ck_assert_int_eq(choose_queues(equal_tiles(0, 1, false), decodes, WORKERS).first_thin, ONE_QUEUE);
}
END_TEST

START_TEST(queues_hand_out_every_tile_once) {
    struct rng rng = {(uint64_t)_i};
    int full = 1 + (int)rng_below(&rng, 500), thin = (int)rng_below(&rng, 500), tiles = full + thin;
    struct tile_queues queues = choose_queues(equal_tiles(full, 1 + (int)rng_below(&rng, 30), false),
                                              equal_tiles(thin, 1 + (int)rng_below(&rng, 30), true), WORKERS);
    char taken[1000] = {0};
    for (int worker = 0; worker < int_min(WORKERS, tiles); worker++) {
        ck_assert_int_lt(first_queued_tile(&queues, worker), tiles);
        taken[first_queued_tile(&queues, worker)]++;
    }
    for (int kind = 0; kind < (queues.first_thin == ONE_QUEUE ? 1 : 2); kind++)
        for (int count = 0; count < tiles; count++) {
            int tile = queued_tile(&queues, WORKERS, tiles, kind, count);
            if (tile >= 0 && tile < tiles)
                taken[tile]++;
        }
    for (int tile = 0; tile < tiles; tile++)
        ck_assert_int_eq(taken[tile], 1);
}
END_TEST

// Returns by how much the worker overruns its part, where each tile after its first costs a gap.
static int walk_the_line(struct batch *b, int worker, struct piece **pieces) {
    const struct tile_order *order = &b->order;
    int ends[MAX_BATCH + 2] = {0}, first = 0, blocks = -order->gap;
    for (int i = 0; i < b->p.batch; i++)
        ends[i + 1] = ends[i] + column_groups(order) * line_weight(MASK_NONE, &b->p, order, i, TILE);
    struct line_seat seat = seat_of(&b->p, order, worker);
    int length = part_length(order, ends[b->p.batch], seat.parts);
    while (first < b->p.batch && ends[first + 1] <= seat.part * length)
        first++;
    ends[b->p.batch + 1] = ends[b->p.batch];
    struct line_walk walk = walk_from(order, seat, length, first, ends[first], ends[first + 1]);
    while (!walk_has_ended(&b->p, order, &walk)) {
        int weight = line_weight(MASK_NONE, &b->p, order, walk.batch, TILE);
        struct tile_index tile = tile_on_line(order, &walk, weight, worker, 1);
        blocks += order->gap + take(b, &tile);
        *(*pieces)++ = tile.piece;
        walk_on(order, &walk, weight);
    }
    return blocks - length;
}

START_TEST(a_line_covers_every_block_once_in_equal_parts) {
    static struct batch b;
    static struct piece pieces[MAX_TILES * (WORKERS + MAX_BATCH)];
    struct rng rng = {(uint64_t)_i};
    kerf_attn_problem problem = {.kv_heads = 1 + _i % 2, .max_batch = 1 + (int)rng_below(&rng, MAX_BATCH)};
    batch_init(&b, problem.kv_heads * (1 + _i / 2 % 2));
    problem.heads = PACK * b.order.head_packs;
    b.order.tile_rows = LEAN_TILE_ROWS;
    b.order.gap = _i % 7;
    b.p.cu_seqlens_q = NULL;
    b.p.max_seq_q = 1 + (int)rng_below(&rng, 4 * LEAN_TILE_ROWS / PACK);
    for (int i = 0; i < problem.max_batch; i++)
        add_sequence(&b, 0, (int)rng_below(&rng, 1 + rng_below(&rng, _i % 5 ? b.p.max_seq_k : 300)));
    line_seat_workers(&problem, b.p.max_seq_q, WORKERS, &b.order);
    ck_assert_int_le(b.order.workers, WORKERS);

    struct piece *end = pieces;
    for (int worker = 0; worker < b.order.workers; worker++)
        ck_assert_int_le(walk_the_line(&b, worker, &end), 1);
    while (end > pieces)
        expect_pieces_stored(&b, --end);
    expect_each_block_once(&b);
}
END_TEST

START_TEST(a_last_tile_with_few_rows_gets_fewer_workers) {
    static struct batch b;
    batch_init(&b, 8);
    b.order.tile_rows = LEAN_TILE_ROWS;
    kerf_attn_problem problem = {.heads = 8 * PACK, .kv_heads = 8, .max_batch = 1};
    line_seat_workers(&problem, 2 * LEAN_TILE_ROWS / PACK + 1, WORKERS, &b.order);
    ck_assert_int_eq(b.order.workers, WORKERS);
    ck_assert(b.order.lean_workers > 0 && b.order.lean_workers < WORKERS / 3);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, pieces_cover_every_block_once, 0, 60);
    tcase_add_test(tests, few_long_tiles_fill_one_round_and_many_stay_whole);
    tcase_add_test(tests, decodes_are_cut_to_fill_the_gaps_of_a_chunk_that_stays_whole);
    tcase_add_test(tests, only_a_batch_with_many_rounds_of_both_kinds_has_two_queues);
    tcase_add_loop_test(tests, queues_hand_out_every_tile_once, 0, 60);
    tcase_add_loop_test(tests, a_line_covers_every_block_once_in_equal_parts, 0, 140);
    tcase_add_test(tests, a_last_tile_with_few_rows_gets_fewer_workers);
}
