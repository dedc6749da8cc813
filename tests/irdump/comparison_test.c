#include "irdump/listing/comparison.h"

#include "common/base/alloc.h"
#include "common/base/rng.h"
#include "irdump/text/edit_script.h"
#include "tests/support/check_main.h"

enum { LONGEST = 40 };

static size_t longest_common(const int *a, size_t a_len, const int *b, size_t b_len) {
    size_t table[LONGEST + 1][LONGEST + 1] = {0};
    for (size_t i = 1; i <= a_len; i++)
        for (size_t j = 1; j <= b_len; j++)
            table[i][j] = a[i - 1] == b[j - 1]                ? table[i - 1][j - 1] + 1
                          : table[i - 1][j] > table[i][j - 1] ? table[i - 1][j]
                                                              : table[i][j - 1];
    return table[a_len][b_len];
}

// Checks that what the script keeps is the same on both sides, and returns how much that is.
static size_t kept_by_script(const int *a, size_t a_len, const int *b, size_t b_len) {
    bool *a_changed = xcalloc(a_len + b_len + 1, sizeof *a_changed), *b_changed = a_changed + a_len;
    edit_script_find(a, a_len, b, b_len, a_changed, b_changed);
    size_t i = 0, j = 0, kept = 0;
    for (;; i++, j++, kept++) {
        while (i < a_len && a_changed[i])
            i++;
        while (j < b_len && b_changed[j])
            j++;
        if (i == a_len || j == b_len || a[i] != b[j])
            break;
    }
    ck_assert(i == a_len && j == b_len);
    free(a_changed);
    return kept;
}

static void fill(int *items, size_t len, uint64_t symbols, struct rng *rng) {
    for (size_t i = 0; i < len; i++)
        items[i] = (int)rng_below(rng, symbols);
}

START_TEST(the_edit_script_is_the_shortest) {
    struct rng rng = {1};
    for (int round = 0; round < 3000; round++) {
        int a[LONGEST], b[LONGEST];
        size_t a_len = rng_below(&rng, LONGEST), b_len = rng_below(&rng, LONGEST);
        fill(a, a_len, 2 + round % 9, &rng);
        fill(b, b_len, 2 + round % 9, &rng);
        ck_assert_uint_eq(kept_by_script(a, a_len, b, b_len), longest_common(a, a_len, b, b_len));
    }
}

START_TEST(a_search_that_gives_up_is_still_right) {
    static int a[9000], b[3000];
    struct rng rng = {2};
    fill(a, COUNT_OF(a), 50, &rng);
    fill(b, COUNT_OF(b), 50, &rng);
    ck_assert_uint_gt(kept_by_script(a, COUNT_OF(a), b, COUNT_OF(b)), 500);
}

#define PTX(name, body) ".visible .entry " name "()\n{\n" body "}\n"
#define SASS(first, second, third)                                                                           \
    ".section .text.k,\"ax\"\n /*0000*/ " first " ;\n /*0010*/ " second " ;\n /*0020*/ " third " ;\n"

static const struct {
    enum artifact stage;
    const char *a, *b;
    size_t added;
} pairs[] = {
    // Other numbers, and another name for the kernel.
    {STAGE_PTX, PTX("k", "$L__BB0_1:\nld.param.u32 %r1, [k_param_0];\n@%p1 bra $L__BB0_1;\n"),
     PTX("j", "$L__BB3_9:\nld.param.u32 %r7, [j_param_0];\n@%p4 bra $L__BB3_9;\n"), 0},
    // A label to which nothing refers, and one to which something does.
    {STAGE_PTX, PTX("k", "mov.u32 %r1, 1;\nret;\n"), PTX("k", "mov.u32 %r1, 1;\n$L__BB0_1:\nret;\n"), 0},
    {STAGE_SASS, SASS("NOP", "S2R R0, SR_TID.X", "EXIT"),
     SASS("NOP ;\n.L_x_4:\n", "S2R R0, SR_TID.X", "EXIT"), 0},
    {STAGE_PTX, PTX("k", "$L__BB0_1:\nmov.u32 %r1, 1;\nbra $L__BB0_1;\n"),
     PTX("k", "mov.u32 %r1, 1;\n$L__BB0_1:\nbra $L__BB0_1;\n"), 1},
    // Swapped operands.
    {STAGE_PTX, PTX("k", "mov.u32 %r1, 1;\nmov.u32 %r2, 2;\nsub.s32 %r3, %r1, %r2;\n"),
     PTX("k", "mov.u32 %r1, 1;\nmov.u32 %r2, 2;\nsub.s32 %r3, %r2, %r1;\n"), 1},
    // A branch to another label.
    {STAGE_PTX, PTX("k", "$L__BB0_1:\nret;\n$L__BB0_2:\nbra $L__BB0_1;\n"),
     PTX("k", "$L__BB0_1:\nret;\n$L__BB0_2:\nbra $L__BB0_2;\n"), 1},
    {STAGE_PTX, PTX("k", "mov.u32 %r1, 1;\n"), PTX("k", "mov.u32 %r1, 2;\n"), 1},
    {STAGE_PTX, PTX("k", "mov.u32 %r1, %tid.x;\n"), PTX("k", "mov.u32 %r1, %tid.y;\n"), 1},
    // One allocation reuses a register and the other does not.
    {STAGE_SASS, SASS("MOV R0, 0x1", "IADD3 R0, R0.reuse, 0x2", "STS [RZ], R0"),
     SASS("MOV R4, 0x1", "IADD3 R5, R4, 0x2", "STS [RZ], R5"), 0},
    {STAGE_SASS, SASS("MOV R4, 0x1", "IADD3 R5, R4, 0x2", "STS [RZ], R4"),
     SASS("MOV R4, 0x1", "IADD3 R5, R4, 0x2", "STS [RZ], R5"), 1},
    {STAGE_NVVM, "define void @k() #1 {\nloop:\n  %1 = add i32 1, 2, !dbg !4\n  br label %loop\n}\n",
     "define void @k() #7 {\nagain:\n  %sum = add i32 1, 2, !dbg !9\n  br label %again\n}\n", 0},
};

START_TEST(numbering_is_ignored_but_data_flow_is_not) {
    struct dump dump = {0};
    struct listing listings[2];
    bool *lines[2];
    for (int side = 0; side < 2; side++) {
        struct strbuf text = {0};
        strbuf_add_str(&text, side ? pairs[_i].b : pairs[_i].a);
        listing_parse(&listings[side], &dump, NULL, pairs[_i].stage, &text, NULL);
        ck_assert_uint_eq(listings[side].functions.len, 1);
        lines[side] = select_lines(&listings[side], &(struct filter){0});
    }
    struct comparison comparison;
    comparison_make(&comparison, &listings[0], lines[0], &listings[1], lines[1]);
    ck_assert_uint_eq(comparison.added, pairs[_i].added);
    ck_assert_uint_eq(comparison.removed, pairs[_i].added);
    comparison_release(&comparison);
    for (int side = 0; side < 2; side++) {
        listing_release(&listings[side]);
        free(lines[side]);
    }
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, the_edit_script_is_the_shortest);
    tcase_add_test(tests, a_search_that_gives_up_is_still_right);
    tcase_add_loop_test(tests, numbering_is_ignored_but_data_flow_is_not, 0, COUNT_OF(pairs));
}
