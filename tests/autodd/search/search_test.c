// The search on a virtual clock, with a language of words and failures that are predicates on the text.
#include "autodd/search/search.h"
#include "autodd/testers/simulated/simulated.h"
#include "common/base/alloc.h"
#include "common/base/str.h"
#include "tests/support/check_main.h"

struct pass_context {
    const struct source *file;
    const struct pass *pass;
    struct edit_list *out;
};

// Whether a word can go only after the one that follows it.
static bool words_are_chained;

// Every word ends with a space.
static size_t count_words(const char *text, size_t len) {
    size_t count = 0;
    for (size_t i = 0; i < len; i++)
        count += text[i] == ' ';
    return count;
}

static void propose_words(struct pass_context *c) {
    for (uint32_t start = 0, end; start < c->file->len; start = end) {
        end = start + (uint32_t)strcspn(c->file->text + start, " ") + 1;
        if (words_are_chained && end < c->file->len)
            continue;
        struct replacement *cut = arena_alloc(&c->out->arena, sizeof *cut);
        *cut = (struct replacement){.start = start, .end = end, .text = ""};
        vec_push(&c->out->edits,
                 (struct edit){source_origin(c->file, start) | 1, c->pass, cut, 1, 1, 0.5F, .alone = false});
    }
}

// Whether w1 stands for three words, as a macro would.
static bool has_macro;

static void propose_expansion(struct pass_context *c) {
    const char *macro = has_macro ? strstr(c->file->text, "w1 ") : NULL;
    if (!macro)
        return;
    uint32_t start = (uint32_t)(macro - c->file->text);
    struct replacement *change = arena_alloc(&c->out->arena, sizeof *change);
    *change = (struct replacement){.start = start, .end = start + 3, .text = "x x x ", .len = 6};
    vec_push(&c->out->edits, (struct edit){UINT64_MAX, c->pass, change, 1, -2, 0.95F, .alone = true});
}

static void *open_reader(const struct language_setup *setup) {
    (void)setup;
    return NULL;
}

static void propose(void *reader, struct candidate *files, const struct pass *pass, struct edit_list *out) {
    (void)reader;
    pass->propose(&(struct pass_context){files->files.items[0], pass, out});
}

// A study takes longer the larger its text, and tells nothing but its size.
static bool studies_are_wanted;
static size_t studied_words;

static bool wants_study(void *reader, struct candidate *files) {
    (void)reader;
    return studies_are_wanted && (!studied_words || 2 * files->tokens < studied_words);
}

static void *make_study(const struct language_setup *setup, const struct candidate *files,
                        const struct trial *trial, double timeout, struct error *error) {
    (void)setup, (void)timeout, (void)error;
    trial->run(trial->context, (struct candidate *)files);
    return xmemdup(&files->tokens, sizeof files->tokens);
}

static void take_study(void *reader, void *study) {
    (void)reader;
    studied_words = *(size_t *)study;
    free(study);
}

static const struct language_study study = {
    .is_wanted = wants_study, .make = make_study, .take = take_study, .free = free};

static const struct pass passes[] = {{"expansion", STAGE_OPEN, .propose = propose_expansion},
                                     {"words", STAGE_COARSE, .propose = propose_words}};
static const struct language words = {.count_tokens = count_words,
                                      .passes = passes,
                                      .pass_count = COUNT_OF(passes),
                                      .open = open_reader,
                                      .close = free,
                                      .propose = propose,
                                      .study = &study};

enum { WORDS = 300 };

// What the tests of one search do, and what they saw.
struct world {
    int workers, levels, files;
    int stride;         // the failure needs every word whose number is a multiple of this
    bool needs_either;  // and one of w1 and w2
    bool needs_balance; // and both of w4 and w5, or neither
    bool shortcut_errs; // shortcuts do not need w0
    bool hates_comments;
    bool has_checks;  // which need w3, and which shortcuts leave out
    size_t breaks_at; // the tester cannot go on from this test
    double deadline;
    bool wraps_up;
    struct candidate *resumed;
    const char *flags; // of which the failure needs "-a" and "-c"; NULL if the search ends with its text

    struct search search;
    size_t tests, shortcuts, saves, unexpanded;
    size_t early_confirmations; // of a candidate that was not current yet
    struct candidate *saved;
    double begun_seconds, reduced_seconds, seconds;
    uint64_t trail; // a hash of all that was tested, in order
};

static bool holds(const struct candidate *candidate, int number) {
    char word[16];
    snprintf(word, sizeof word, "w%d ", number);
    return strstr(candidate->files.items[(size_t)number % candidate->files.len]->text, word);
}

static bool fails(const struct world *world, const struct candidate *candidate, int level) {
    for (int number = level && world->shortcut_errs ? world->stride : 0; number < WORDS;
         number += world->stride)
        if (!holds(candidate, number))
            return false;
    if (world->needs_balance && holds(candidate, 4) != holds(candidate, 5))
        return false;
    return (!world->needs_either || holds(candidate, 1) || holds(candidate, 2)) &&
           !(world->hates_comments && candidate->files.items[0]->text[0] == '#');
}

// Times vary, so that results come back out of order.
static void judge(void *context, const struct test *test, struct outcome *outcome) {
    struct world *world = context;
    world->shortcuts += test->level > 0;
    world->early_confirmations += test->candidate->files.items[0]->text[0] == '#' &&
                                  test->candidate->tokens < search_current(&world->search)->tokens;
    world->trail = mix_numbers(world->trail, test->candidate->hash);
    outcome->seconds = (test->level ? 0.1 : 1) * (1 + (double)(test->candidate->hash % 100) / 200);
    if (test->is_trial)
        outcome->seconds = (double)test->candidate->tokens / 10;
    if (has_macro && holds(test->candidate, 1))
        world->unexpanded++;
    else if (has_macro)
        outcome->seconds *= 2;
    outcome->verdict = fails(world, test->candidate, test->level) ? VERDICT_KEPT : VERDICT_LOST;
    bool is_checked = world->has_checks && !test->level && test->part != ONLY_FAILURE;
    if (test->part == ONLY_CHECKS)
        outcome->verdict = VERDICT_KEPT;
    else if (is_checked)
        outcome->seconds *= 2;
    if (is_checked && !holds(test->candidate, 3))
        outcome->verdict = VERDICT_LOST;
    if (test->flags && !(strlist_contains(test->flags, "-a") && strlist_contains(test->flags, "-c")))
        outcome->verdict = VERDICT_LOST;
    if (++world->tests == world->breaks_at)
        *outcome = (struct outcome){VERDICT_CUT_SHORT, .broken = true, .error = {"the disk is full"}};
}

static bool save(void *context, struct error *error) {
    (void)error;
    struct world *world = context;
    struct candidate *confirmed = search_confirmed(&world->search);
    ck_assert_msg(fails(world, confirmed, 0), "saved a candidate that does not fail");
    candidate_release(world->saved);
    world->saved = candidate_retain(confirmed);
    world->saves++;
    return true;
}

static struct candidate *make_input(int files) {
    struct candidate *input = candidate_create();
    for (int file = 0; file < files; file++) {
        struct strbuf text = {0};
        for (int number = file; number < WORDS; number += files)
            strbuf_addf(&text, "w%d ", number);
        candidate_add_file(input, &words, (char[]){(char)('a' + file), 0}, text.data, text.len);
        strbuf_release(&text);
    }
    return input;
}

static void reduce(struct world *world) {
    static const struct language_setup setup;
    static struct progress silence;
    struct tester *tester =
        simulated_tester_create(&(struct simulation){world->workers, world->levels ? world->levels : 1,
                                                     .first_seconds = 1, .judge = judge, .context = world});
    tester->has_checks = world->has_checks;
    struct search *search = &world->search;
    struct candidate *input = make_input(world->files ? world->files : 1);
    search_init(search,
                &(struct search_plan){tester, &setup, "#comment\n", .progress = &silence, .save = save,
                                      .context = world},
                input, &(struct strbuf){0});
    candidate_release(input);
    if (world->deadline)
        status_set_deadline(&search->status, world->deadline);
    if (!world->resumed)
        search_choose_level(search);
    bool confirmed = world->resumed && !search_resume(search, world->resumed);
    struct strlist flags = {0};
    if (world->flags && strlist_split_shell(&flags, world->flags, NULL))
        search_expect_ending(search, (struct ending){.kept_names = "", .flags = &flags});
    world->begun_seconds = tester->now(tester);
    while (!confirmed && search_run(search, (struct goal){0})) {
        world->reduced_seconds = tester->now(tester);
        if (world->flags)
            search_rehearse(search);
        if (!search_confirm(search, &confirmed))
            break;
    }
    if (world->wraps_up)
        search_wrap_up(search, false);
    if (world->flags)
        search_drop_flags(search);
    world->seconds = tester->now(tester);
    search_expect_ending(search, (struct ending){0});
    strlist_release(&flags);
}

static void clean_up(struct world *world) {
    struct tester *tester = world->search.plan.tester;
    search_release(&world->search);
    tester->free(tester);
    candidate_release(world->saved);
}

static void expect_smallest(const struct world *world) {
    ck_assert(search_is_going(&world->search));
    ck_assert_uint_eq(world->saved->tokens,
                      (WORDS + world->stride - 1) / world->stride + world->needs_either + world->has_checks);
}

static const int worker_counts[] = {1, 2, 5, 16, 64};

START_TEST(any_number_of_workers_and_files_ends_at_the_smallest) {
    struct world world = {worker_counts[_i / 2], .levels = 2, .files = 1 + _i % 2 * 2, .stride = 20};
    reduce(&world);
    expect_smallest(&world);
    ck_assert_uint_eq(world.search.history.rollbacks, 0);
    ck_assert_uint_gt(world.shortcuts, world.tests * 3 / 4);
    clean_up(&world);
}
END_TEST

START_TEST(successes_that_cannot_be_merged_lose_nothing) {
    struct world world = {worker_counts[_i], .stride = 7, .needs_either = true};
    reduce(&world);
    expect_smallest(&world);
    clean_up(&world);
}
END_TEST

START_TEST(merging_makes_many_workers_quicker) {
    struct world one = {1, .stride = 5}, many = {16, .stride = 5};
    reduce(&one);
    reduce(&many);
    expect_smallest(&many);
    ck_assert_double_lt(many.seconds, one.seconds / 5);
    clean_up(&one);
    clean_up(&many);
}
END_TEST

START_TEST(spare_workers_go_on_from_tests_that_have_no_verdict_yet) {
    struct world one = {1, .stride = WORDS}, many = {64, .stride = WORDS};
    words_are_chained = true;
    reduce(&one);
    reduce(&many);
    words_are_chained = false;
    expect_smallest(&many);
    ck_assert_double_lt(many.seconds, one.seconds / 8);
    clean_up(&one);
    clean_up(&many);
}
END_TEST

START_TEST(an_expansion_that_comes_late_takes_over) {
    struct world world = {2, .stride = WORDS};
    words_are_chained = has_macro = true;
    reduce(&world);
    words_are_chained = has_macro = false;
    expect_smallest(&world);
    ck_assert_uint_lt(world.unexpanded, 5);
    ck_assert_uint_eq(world.search.agenda.openings, 1);
    clean_up(&world);
}
END_TEST

START_TEST(flags_are_dropped_and_many_workers_try_them_beside_the_confirmation) {
    struct world world = {worker_counts[_i], .levels = 2, .stride = 50, .flags = "-a -b -c -d"};
    reduce(&world);
    expect_smallest(&world);
    const struct strlist *left = &world.saved->args;
    ck_assert(left->len == 2 && str_equal(left->items[0], "-a") && str_equal(left->items[1], "-c"));
    if (world.workers >= 16) // no real test takes longer
        ck_assert_double_le(world.seconds - world.reduced_seconds, 1.5);
    clean_up(&world);
}
END_TEST

START_TEST(many_workers_find_edits_that_succeed_only_together) {
    struct world world = {64, .stride = 50, .needs_balance = true,
                          .resumed = candidate_of_text(&words, "a", "w0 w4 w5 w50 w100 w150 w200 w250 ", 33)};
    reduce(&world);
    expect_smallest(&world);
    clean_up(&world);
}
END_TEST

START_TEST(pairs_take_no_time_of_their_own) {
    static const char smallest[] = "w0 w20 w40 w60 w80 w100 w120 w140 w160 w180 w200 w220 w240 w260 w280 ";
    struct world world = {64, .stride = 20,
                          .resumed = candidate_of_text(&words, "a", smallest, strlen(smallest))};
    reduce(&world);
    expect_smallest(&world);
    ck_assert_uint_ge(world.tests, 64);
    ck_assert_double_le(world.reduced_seconds - world.begun_seconds, 1.5); // no single test takes longer
    clean_up(&world);
}
END_TEST

START_TEST(idle_workers_confirm_a_merge_before_its_verdict) {
    struct world world = {64, .levels = 2, .stride = 100, .flags = "-a -c"};
    reduce(&world);
    expect_smallest(&world);
    ck_assert_uint_gt(world.early_confirmations, 0);
    clean_up(&world);
}
END_TEST

START_TEST(a_study_of_a_far_larger_text_is_not_waited_for) {
    struct world world = {worker_counts[_i], .levels = 2, .stride = 50};
    studies_are_wanted = true;
    studied_words = 0;
    reduce(&world);
    studies_are_wanted = false;
    expect_smallest(&world);
    ck_assert(studied_words && studied_words <= 2 * world.saved->tokens);
    ck_assert_double_lt(world.seconds, WORDS / 10.0);
    clean_up(&world);
}
END_TEST

START_TEST(a_search_repeats_exactly) {
    struct world first = {8, .levels = 3, .stride = 9}, second = first;
    reduce(&first);
    reduce(&second);
    ck_assert(first.trail == second.trail && first.seconds == second.seconds);
    clean_up(&first);
    clean_up(&second);
}
END_TEST

START_TEST(a_misleading_shortcut_is_rolled_back_once) {
    struct world world = {worker_counts[_i], .levels = 2, .stride = 30, .shortcut_errs = true};
    reduce(&world);
    expect_smallest(&world);
    ck_assert_uint_eq(world.search.history.rollbacks, 1);
    clean_up(&world);
}
END_TEST

START_TEST(either_half_of_a_confirmation_may_object) {
    struct world world = {worker_counts[_i / 2], .levels = 2, .stride = 30, .shortcut_errs = _i % 2,
                          .has_checks = true};
    reduce(&world);
    expect_smallest(&world);
    ck_assert_uint_eq(world.search.history.rollbacks, 1);
    if (world.workers >= 16) // one after the other, the halves take 2 or more
        ck_assert_double_le(world.seconds - world.reduced_seconds, 1.5);
    clean_up(&world);
}
END_TEST

START_TEST(a_comment_that_hides_the_failure_is_left_out) {
    struct world world = {2, .stride = 100, .hates_comments = true};
    reduce(&world);
    expect_smallest(&world);
    ck_assert(!world.search.history.preamble && !world.search.history.rollbacks);
    clean_up(&world);
}
END_TEST

START_TEST(a_stopped_search_resumes_from_what_it_saved) {
    struct world stopped = {2, .stride = 25, .deadline = 20}, afresh = {2, .stride = 25};
    reduce(&stopped);
    ck_assert_int_eq(stopped.search.status.state, SEARCH_OUT_OF_TIME);
    ck_assert_double_lt(stopped.seconds, 20.1);
    ck_assert(stopped.saved->tokens < WORDS && stopped.saved->tokens > WORDS / 25);
    struct world resumed = {2, .stride = 25, .resumed = candidate_retain(stopped.saved)};
    reduce(&resumed);
    reduce(&afresh);
    expect_smallest(&resumed);
    ck_assert_uint_lt(resumed.tests, afresh.tests);
    clean_up(&stopped);
    clean_up(&resumed);
    clean_up(&afresh);
}
END_TEST

START_TEST(the_last_confirmation_fits_before_the_deadline) {
    struct world world = {2, .levels = 2, .stride = 3, .deadline = 12, .wraps_up = true};
    reduce(&world);
    ck_assert_int_eq(world.search.status.state, SEARCH_OUT_OF_TIME);
    ck_assert_ptr_eq(world.saved, search_current(&world.search));
    ck_assert_double_lt(world.seconds, 12.3);
    clean_up(&world);
}
END_TEST

START_TEST(a_lost_last_confirmation_saves_the_steps_that_hold) {
    struct world world = {
        4, .levels = 2, .stride = 25, .shortcut_errs = true, .deadline = 1.9, .wraps_up = true};
    reduce(&world);
    ck_assert_int_eq(world.search.status.state, SEARCH_OUT_OF_TIME);
    ck_assert_uint_eq(world.search.history.rollbacks, 1);
    ck_assert(world.saved && world.saved->tokens < WORDS);
    clean_up(&world);
}
END_TEST

START_TEST(a_state_that_fails_no_longer_is_not_resumed) {
    struct world world = {2, .stride = 25, .resumed = candidate_of_text(&words, "a", "w1 ", 3)};
    reduce(&world);
    ck_assert_uint_eq(world.saves, 0);
    ck_assert_uint_eq(search_current(&world.search)->tokens, WORDS);
    clean_up(&world);
}
END_TEST

START_TEST(a_broken_tester_stops_the_search) {
    struct world world = {4, .stride = 10, .breaks_at = 30};
    reduce(&world);
    ck_assert_int_eq(world.search.status.state, SEARCH_BROKEN);
    ck_assert_str_eq(world.search.status.error.message, "the disk is full");
    ck_assert_uint_le(world.tests, 30 + 4);
    clean_up(&world);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, any_number_of_workers_and_files_ends_at_the_smallest, 0,
                        2 * COUNT_OF(worker_counts));
    tcase_add_loop_test(tests, successes_that_cannot_be_merged_lose_nothing, 0, COUNT_OF(worker_counts));
    tcase_add_test(tests, merging_makes_many_workers_quicker);
    tcase_add_test(tests, spare_workers_go_on_from_tests_that_have_no_verdict_yet);
    tcase_add_loop_test(tests, flags_are_dropped_and_many_workers_try_them_beside_the_confirmation, 0,
                        COUNT_OF(worker_counts));
    tcase_add_test(tests, an_expansion_that_comes_late_takes_over);
    tcase_add_test(tests, many_workers_find_edits_that_succeed_only_together);
    tcase_add_test(tests, pairs_take_no_time_of_their_own);
    tcase_add_test(tests, idle_workers_confirm_a_merge_before_its_verdict);
    tcase_add_loop_test(tests, a_study_of_a_far_larger_text_is_not_waited_for, 1, COUNT_OF(worker_counts));
    tcase_add_test(tests, a_search_repeats_exactly);
    tcase_add_loop_test(tests, a_misleading_shortcut_is_rolled_back_once, 0, COUNT_OF(worker_counts));
    tcase_add_loop_test(tests, either_half_of_a_confirmation_may_object, 0, 2 * COUNT_OF(worker_counts));
    tcase_add_test(tests, a_comment_that_hides_the_failure_is_left_out);
    tcase_add_test(tests, a_stopped_search_resumes_from_what_it_saved);
    tcase_add_test(tests, the_last_confirmation_fits_before_the_deadline);
    tcase_add_test(tests, a_lost_last_confirmation_saves_the_steps_that_hold);
    tcase_add_test(tests, a_state_that_fails_no_longer_is_not_resumed);
    tcase_add_test(tests, a_broken_tester_stops_the_search);
}
