// Typical kernel bugs, planted in a tensor of batch, head, row and column, and what the report says of them.
#include "assert_close/compare/comparison.h"
#include "assert_close/report/heat_map.h"
#include "common/base/alloc.h"
#include "common/base/rng.h"
#include "tests/support/check_main.h"

enum { BATCHES = 2, HEADS = 8, ROWS = 200, COLUMNS = 128, ELEMENTS = BATCHES * HEADS * ROWS * COLUMNS };

enum bug {
    HEAD,
    PARTIAL_TILE,
    WHOLE_TILE,
    EIGHTH,
    THIRD,
    TILE_EDGES,
    TWO_ROWS,
    BAND,
    MOSTLY,
    NOISE,
    RARE,
    ALL
};

static const char *const findings[] = {
    [HEAD] = "1: only index 3;",
    [PARTIAL_TILE] = "2: only the last tile, a partial one (indices 192 to 199, past a multiple of 64);",
    [WHOLE_TILE] = "0: only index 1, the last;3: only the last tile of 32 (indices 96 to 127);",
    [EIGHTH] = "3: only every 8th index (index % 8 == 7);",
    [THIRD] = "2: only every 3rd index (index % 3 == 1);",
    [TILE_EDGES] = "2: only 60 to 63 of every 64 indices;",
    [TWO_ROWS] = "2: only indices 10, 50;",
    [BAND] = "2: only indices 17 to 90;",
    [MOSTLY] = "1: 99% at index 5;",
    [NOISE] = "",
    [RARE] = "",
    [ALL] = "",
};

static bool is_wrong(enum bug bug, const int64_t *index, double chance) {
    int64_t batch = index[0], head = index[1], row = index[2], column = index[3];
    const bool wrong[] = {
        [HEAD] = head == 3,
        [PARTIAL_TILE] = row >= 192,
        [WHOLE_TILE] = batch == 1 && column >= 96 && chance < 0.3,
        [EIGHTH] = column % 8 == 7,
        [THIRD] = row % 3 == 1,
        [TILE_EDGES] = row % 64 >= 60,
        [TWO_ROWS] = row == 10 || row == 50,
        [BAND] = row >= 17 && row <= 90,
        [MOSTLY] = head == 5 || chance < 0.001,
        [NOISE] = chance < 0.01,
        [RARE] = chance < 2e-5,
        [ALL] = true,
    };
    return wrong[bug];
}

static struct comparison plant(enum bug bug, struct shape shape, bool fortran_order) {
    static char values[ELEMENTS], zeros[ELEMENTS];
    struct tensor actual = {.type = dtype_from_name("int8", NULL), .data = values, .shape = shape};
    tensor_pack_strides(&actual, fortran_order);
    struct walk walk = walk_in_memory_order(&actual);
    struct rng rng = {1};
    int64_t index[MAX_DIMS] = {0};
    for (int64_t i = 0; i < shape_elements(&shape); i++) {
        walk_index(&walk, i, index + 4 - shape.ndim);
        values[i] = (char)is_wrong(bug, index, rng_unit(&rng));
    }
    struct tensor expected = actual;
    expected.data = zeros;
    return compare_tensors(&actual, &expected, NULL, &(kerf_close_options)KERF_CLOSE_DEFAULTS);
}

static void expect_findings(const struct comparison *comparison, const char *wanted) {
    struct strbuf found = {0};
    for (size_t i = 0; i < comparison->patterns.len; i++)
        strbuf_addf(&found, "%d: %s;", comparison->patterns.items[i].axis,
                    comparison->patterns.items[i].text);
    ck_assert_str_eq(strbuf_text(&found), wanted);
    strbuf_release(&found);
}

static const struct shape attention = {4, {BATCHES, HEADS, ROWS, COLUMNS}};

START_TEST(names_the_pattern_in_either_memory_order) {
    struct comparison comparison = plant(_i / 2, attention, _i % 2);
    ck_assert_int_eq(comparison.verdict, KERF_NOT_CLOSE);
    expect_findings(&comparison, findings[_i / 2]);
    comparison_release(&comparison);
}
END_TEST

START_TEST(maps_the_cells_that_are_wrong) {
    struct comparison comparison = plant(WHOLE_TILE, attention, _i);
    struct heat_map map = heat_map_fit(&comparison.locator->grid, 50, 4);
    uint64_t total = 0;
    for (int row = 0; row < map.rows; row++) {
        for (int column = 0; column < map.columns; column++) {
            double share = heat_map_share(&map, row, column);
            ck_assert(row >= 25 && column == 3 ? share > 0.25 && share < 0.35 : share == 0);
            total += heat_map_count(&map, row, column);
        }
    }
    ck_assert_uint_eq(total, comparison.tally.mismatches);
    comparison_release(&comparison);
}
END_TEST

START_TEST(folds_a_flat_tensor) {
    struct comparison comparison = plant(EIGHTH, (struct shape){1, {100000}}, false);
    expect_findings(&comparison, "0: only every 8th index (index % 8 == 7);");
    struct heat_map map = heat_map_fit(&comparison.locator->grid, 16, 64);
    for (int row = 0; row < map.rows; row++)
        for (int column = 0; column < map.columns; column++)
            ck_assert(heat_map_share(&map, row, column) == 0.125);
    comparison_release(&comparison);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, names_the_pattern_in_either_memory_order, 0, 2 * COUNT_OF(findings));
    tcase_add_loop_test(tests, maps_the_cells_that_are_wrong, 0, 2);
    tcase_add_test(tests, folds_a_flat_tensor);
}
