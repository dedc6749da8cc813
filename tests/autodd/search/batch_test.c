#include <string.h>

#include "autodd/languages/cuda/cuda.h"
#include "autodd/search/batch.h"
#include "autodd/search/blame.h"
#include "autodd/search/flags.h"
#include "common/base/alloc.h"
#include "tests/support/check_main.h"

enum { EDITS = 512 };

static struct replacement cuts[EDITS];
static struct edit edits[EDITS];
static const struct candidate text = {.files.len = 1, .cost.bytes = EDITS};

static const struct pass pass = {.name = "cuts", .stage = STAGE_COARSE};

static void make_edits(float prior) {
    for (uint32_t i = 0; i < EDITS; i++) {
        cuts[i] = (struct replacement){.start = i, .end = i + 1};
        edits[i] = (struct edit){
            .key = i + 1, .pass = &pass, .replacements = &cuts[i], .count = 1, .gain = 5, .prior = prior};
    }
}

// Plays the search against a failure that needs every `stride`th edit to stay undone. Returns the tests used.
static int play(int stride) {
    struct beliefs beliefs;
    beliefs_init(&beliefs);
    struct candidate candidate = {.hash = 1, .tokens = 1000};
    bool done[EDITS] = {0};
    edit_set batch = {0};
    option_vec options = {0};
    int tests = 0;
    for (;; tests++) {
        options.len = 0;
        for (int i = 0; i < EDITS; i++)
            if (!done[i] && beliefs_chance(&beliefs, &edits[i], &candidate) > 0)
                vec_push(&options,
                         (struct option){&edits[i], beliefs_chance(&beliefs, &edits[i], &candidate), 5});
        if (!batch_choose(&options, &text, 1, &batch))
            break;
        bool kept = true;
        for (size_t i = 0; i < batch.len; i++)
            kept &= (batch.items[i] - edits) % stride != 0;
        for (size_t i = 0; i < batch.len && kept; i++)
            done[batch.items[i] - edits] = true;
        if (kept)
            beliefs_note_success(&beliefs, &batch, &candidate);
        else
            beliefs_note_failure(&beliefs, &batch, &candidate);
    }
    for (int i = 0; i < EDITS; i++)
        ck_assert_int_eq(done[i], i % stride != 0);
    vec_release(&options);
    vec_release(&batch);
    beliefs_release(&beliefs);
    return tests;
}

START_TEST(learns_to_batch_despite_a_poor_prior) {
    make_edits(0.2F);
    ck_assert_int_lt(play(128), EDITS / 4);
}
END_TEST

START_TEST(learns_not_to_batch_despite_a_rosy_prior) {
    make_edits(0.9F);
    ck_assert_int_lt(play(1), EDITS + EDITS / 8);
}
END_TEST

START_TEST(a_batch_has_no_overlaps_and_grows_when_success_is_dear) {
    make_edits(0.9F);
    option_vec options = {0};
    for (int i = 0; i < EDITS; i++)
        vec_push(&options, (struct option){&edits[i], 0.9, 5});
    edit_set cheap = {0}, dear = {0};
    batch_choose(&options, &text, 1, &cheap);
    batch_choose(&options, &text, 50, &dear);
    ck_assert_uint_gt(dear.len, 2 * cheap.len);
    for (int i = 0; i < EDITS; i++)
        cuts[i].start = 0;
    batch_choose(&options, &text, 1, &cheap);
    ck_assert_uint_eq(cheap.len, 1);
    vec_release(&cheap);
    vec_release(&dear);
    vec_release(&options);
}
END_TEST

START_TEST(a_failed_edit_returns_for_another_candidate) {
    make_edits(0.5F);
    struct beliefs beliefs;
    beliefs_init(&beliefs);
    struct candidate then = {.hash = 1, .tokens = 1000}, similar = {.hash = 2, .tokens = 999},
                     small = {.hash = 3, .tokens = 100};
    const struct edit *edit = edits;
    beliefs_note_failure(&beliefs, &(edit_set){&edit, 1, 1}, &then);
    ck_assert(beliefs_chance(&beliefs, edit, &then) == 0);
    ck_assert(beliefs_chance(&beliefs, edit, &similar) > 0);
    ck_assert(beliefs_chance(&beliefs, edit, &small) > 100 * beliefs_chance(&beliefs, edit, &similar));
    beliefs_release(&beliefs);
}
END_TEST

START_TEST(an_undefined_name_points_to_the_edit_that_removed_it) {
    make_edits(0.9F);
    struct candidate *base = candidate_of_text(&cuda_language, "a.cu", "a b c", 5);
    const struct edit *cut[] = {&edits[0], &edits[2], &edits[4]};
    struct beliefs beliefs;
    struct strbuf output = {0};
    beliefs_init(&beliefs);
    strbuf_add_str(&output, _i ? "a.cu:1:1: error: use of undeclared identifier 'b'\n"
                               : "a.cu(1): error: identifier \"b\" is undefined\n");
    blame_batch(&beliefs, &(struct job){.batch = {cut, 3, 3},
                                        .proposal = &(struct proposal){.base = base},
                                        .outcome.output = output});
    ck_assert(beliefs_chance(&beliefs, cut[0], base) > 0.7 && beliefs_chance(&beliefs, cut[2], base) > 0.7);
    ck_assert(beliefs_chance(&beliefs, cut[1], base) > 0 && beliefs_chance(&beliefs, cut[1], base) < 0.05);
    strbuf_release(&output);
    beliefs_release(&beliefs);
    candidate_release(base);
}
END_TEST

START_TEST(exact_edits_keep_to_their_own_batches) {
    make_edits(0.99F);
    option_vec options = {0};
    for (int i = 0; i < EDITS; i++) {
        edits[i].exact = i % 2;
        vec_push(&options, (struct option){&edits[i], 0.99, 5});
    }
    edit_set batch = {0};
    batch_choose(&options, &text, 1, &batch);
    ck_assert_uint_gt(batch.len, 10);
    for (size_t i = 0; i < batch.len; i++)
        ck_assert_int_eq(batch.items[i]->exact, batch.items[0]->exact);
    vec_release(&batch);
    vec_release(&options);
}
END_TEST

START_TEST(an_error_points_to_the_exact_edit_on_its_line) {
    make_edits(0.99F);
    struct candidate *base = candidate_of_text(&cuda_language, "a.cu", "a;\nb;\nc;", 8);
    const struct edit *cut[] = {&edits[0], &edits[3], &edits[6]};
    edits[0].exact = edits[3].exact = edits[6].exact = true;
    struct job job = {.batch = {cut, 3, 3},
                      .proposal = &(struct proposal){.base = base},
                      .candidate = candidate_apply(base, cut, 3, NULL)};
    struct beliefs beliefs;
    beliefs_init(&beliefs);
    strbuf_add_str(&job.outcome.output, "a.cu(2): error: expected an expression\n");
    ck_assert(blame_batch(&beliefs, &job));
    ck_assert(beliefs_chance(&beliefs, cut[0], base) > 0.9 && beliefs_chance(&beliefs, cut[2], base) > 0.9);
    ck_assert(beliefs_chance(&beliefs, cut[1], base) < 0.05);
    outcome_release(&job.outcome);
    beliefs_release(&beliefs);
    candidate_release(job.candidate);
    candidate_release(base);
}
END_TEST

START_TEST(each_flag_can_go) {
    static const char *const flags[] = {"-O3", "-Xptxas -v", "-I dir"};
    struct candidate *candidate = candidate_create();
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        candidate_add_arg(candidate, flags[i]);
    struct edit_list list = {0};
    flags_propose(&candidate->args, &list);
    ck_assert_uint_eq(list.edits.len, 3);
    const struct edit *drops[] = {&list.edits.items[1], &list.edits.items[2]};
    struct candidate *result = candidate_apply(candidate, drops, 2, NULL);
    ck_assert_uint_eq(result->args.len, 1);
    ck_assert_str_eq(result->args.items[0], "-O3");
    candidate_release(result);
    edit_list_release(&list);
    candidate_release(candidate);
}
END_TEST

START_TEST(an_error_points_to_the_edits_of_its_file) {
    make_edits(0.9F);
    struct candidate *base = candidate_of_text(&cuda_language, "/p/a.cu", "a", 1);
    candidate_add_file(base, &cuda_language, "/p/ba.cu", "b", 1);
    cuts[1] = (struct replacement){.file = 1, .end = 1};
    const struct edit *both[] = {&edits[0], &edits[1]};
    struct beliefs beliefs;
    struct outcome outcome = {0};
    beliefs_init(&beliefs);
    strbuf_add_str(&outcome.first_error, "/tmp/p/ba.cu:1: error: an empty translation unit");
    blame_batch(&beliefs, &(struct job){.batch = {both, 2, 2},
                                        .proposal = &(struct proposal){.base = base},
                                        .outcome = outcome});
    ck_assert(beliefs_chance(&beliefs, both[0], base) > 0.7 && beliefs_chance(&beliefs, both[1], base) < 0.1);
    outcome_release(&outcome);
    beliefs_release(&beliefs);
    candidate_release(base);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, an_error_points_to_the_edits_of_its_file);
    tcase_add_test(tests, exact_edits_keep_to_their_own_batches);
    tcase_add_test(tests, an_error_points_to_the_exact_edit_on_its_line);
    tcase_add_test(tests, each_flag_can_go);
    tcase_add_loop_test(tests, an_undefined_name_points_to_the_edit_that_removed_it, 0, 2);
    tcase_add_test(tests, learns_to_batch_despite_a_poor_prior);
    tcase_add_test(tests, learns_not_to_batch_despite_a_rosy_prior);
    tcase_add_test(tests, a_batch_has_no_overlaps_and_grows_when_success_is_dear);
    tcase_add_test(tests, a_failed_edit_returns_for_another_candidate);
}
