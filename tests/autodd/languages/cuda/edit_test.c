#include "autodd/languages/cuda/finish.h"
#include "common/base/file.h"
#include "common/base/rng.h"
#include "tests/autodd/languages/cuda/helpers.h"

static const struct {
    const char *before;
    struct replacement changes[2];
    const char *after;
    bool second_goes_in;
} merges[] = {
    {"a b c d", {{REPLACE_TEXT, 0, 0, 3, "", 0}, {REPLACE_TEXT, 0, 2, 5, "", 0}}, " d", true},
    {"a b c d", {{REPLACE_TEXT, 0, 0, 5, "x", 1}, {REPLACE_TEXT, 0, 2, 3, "y", 1}}, "x d", true},
    {"a b c d", {{REPLACE_TEXT, 0, 2, 5, "x", 1}, {REPLACE_TEXT, 0, 0, 3, "y", 1}}, "a x d", false},
    {"f(a, b, c)", {{REPLACE_LIST_ITEM, 0, 5, 6, "", 0}, {REPLACE_LIST_ITEM, 0, 8, 9, "", 0}}, "f(a)", true},
    {"a+(+b)c", {{REPLACE_TEXT, 0, 2, 3, "", 0}, {REPLACE_TEXT, 0, 5, 6, "", 0}}, "a+ +b c", true},
    {"a\n  b\nc\n", {{REPLACE_TEXT, 0, 4, 5, "", 0}, {REPLACE_TEXT, 0, 6, 6, "x", 1}}, "a\nx c\n", true},
};

START_TEST(merges_two_edits) {
    struct candidate *base = candidate_of(&cuda_language, merges[_i].before);
    const struct edit first = {.replacements = &merges[_i].changes[0], .count = 1},
                      second = {.replacements = &merges[_i].changes[1], .count = 1};
    bool applied[2];
    struct candidate *result = candidate_apply(base, (const struct edit *[]){&first, &second}, 2, applied);
    ck_assert_str_eq(main_text(result), merges[_i].after);
    ck_assert(applied[0] && applied[1] == merges[_i].second_goes_in);
    candidate_release(result);
    candidate_release(base);
}
END_TEST

START_TEST(keys_survive_other_edits) {
    void *reader = open_reader();
    struct candidate *before = candidate_of(&cuda_language, "void f() { a(); a(); b(); }");
    uint64_t key = expect_offer(reader, before, "statements", "void f() { a(); a(); }").key;
    const struct edit removal = {.replacements = &(struct replacement){.start = 11, .end = 15}, .count = 1},
                      *edit = &removal;
    struct candidate *after = candidate_apply(before, &edit, 1, NULL);
    ck_assert(expect_offer(reader, after, "statements", "void f() { a(); }").key == key);
    ck_assert(expect_offer(reader, after, "statements", "void f() { b(); }").key != key);
    candidate_release(after);
    candidate_release(before);
    cuda_reader_close(reader);
}
END_TEST

START_TEST(refuses_what_is_no_source) {
    char deep[SOURCE_MAX_NESTING + 1];
    memset(deep, '(', sizeof deep);
    struct error error;
    ck_assert(source_check(deep, sizeof deep - 1, &error));
    ck_assert(!source_check(deep, sizeof deep, &error) && strstr(error.message, "nest"));
    ck_assert(!source_check("a\0b", 3, &error) && strstr(error.message, "binary"));
    ck_assert(!source_check("\xff\xfe\x61\0", 4, &error) && strstr(error.message, "UTF-16"));
}
END_TEST

static const char *const samples[] = {"cicc_ice_bitcast",     "ptxas_param_alignment",  "cudafe_bogus_syntax",
                                      "cudafe_assert_vector", "ptxas_wgmma_serialized", NULL};
static const char ptx_sample[] = ".version 8.0\n.target sm_90, debug\n.global .align 4 .b8 g[4] = {1, "
                                 "2};\n.func (.param .b32 r) f(.param .b32 a) { ret; }\n"
                                 ".visible .entry k(.param .u64 p) .maxntid 1, 1, 1 {\n.reg .b32 "
                                 "%r<3>;\n.loc 1 2 3\nL: ld.param.u32 %r1, [p+4];\n"
                                 "{ .param .b32 x; call.uni (x), f, (x); }\n@!%p bra L;\n}\n";
static const char frozen[] = "\nint  frozen_value = 1 + 2; // autodd: freeze\n";

// With `damage`, random bytes are cut out, so that the passes also meet broken code.
static struct candidate *load_sample(const char *name, struct rng *rng, int damage) {
    struct strbuf text = {0};
    char *path = xformat("%s/testcases/autodd/%s/buggy.cu", KERF_SOURCE_DIR, name ? name : "");
    if (name)
        ck_assert(file_read(path, &text, NULL));
    else
        strbuf_add_str(&text, ptx_sample);
    for (size_t at; damage--; strbuf_set_len(&text, text.len - 3)) {
        at = rng_below(rng, text.len - 3);
        memmove(text.data + at, text.data + at + 3, text.len - at - 3);
    }
    strbuf_add_str(&text, frozen);
    struct candidate *candidate = candidate_of(name ? &cuda_language : &ptx_language, text.data);
    strbuf_release(&text);
    free(path);
    return candidate;
}

static bool is_well_formed(const struct edit *edit, const struct candidate *base) {
    uint32_t end = 0;
    for (uint32_t i = 0; i < edit->count; i++) {
        const struct replacement *change = &edit->replacements[i];
        if (change->start < end || change->end < change->start || change->end > base->files.items[0]->len)
            return false;
        end = change->end;
    }
    return edit->key && edit->count && edit->prior > 0 && edit->prior <= 1;
}

// Bytes that an edit did not touch are still there, under their old origins.
static bool keeps_origins(const struct source *original, const struct source *source) {
    for (uint32_t offset = 0; offset < source->len; offset++) {
        uint64_t old = source_origin(source, offset) - source_origin(original, 0);
        if (old < original->len && source->text[offset] != ' ' && source->text[offset] != original->text[old])
            return false;
    }
    return true;
}

static struct candidate *apply_random_edits(void *reader, struct candidate *base, struct rng *rng) {
    struct edit_list list = {0};
    const struct language *language = base->files.items[0]->language;
    for (size_t i = 0; i < language->pass_count; i++)
        cuda_reader_propose(reader, base, &language->passes[i], &list);
    const char *malformed = NULL;
    for (size_t i = 0; i < list.edits.len; i++)
        malformed = is_well_formed(&list.edits.items[i], base) ? malformed : list.edits.items[i].pass->name;
    ck_assert_msg(!malformed, "%s on\n%.2000s", malformed, main_text(base));
    const struct edit *chosen[12];
    size_t count = list.edits.len ? 1 + rng_below(rng, COUNT_OF(chosen)) : 0;
    for (size_t i = 0; i < count; i++)
        chosen[i] = &list.edits.items[rng_below(rng, list.edits.len)];
    bool applied[COUNT_OF(chosen)] = {true};
    struct candidate *result = candidate_apply(base, chosen, count, applied);
    ck_assert(applied[0]);
    edit_list_release(&list);
    return result;
}

START_TEST(any_set_of_edits_applies_cleanly) {
    struct rng rng = {(uint64_t)_i};
    struct candidate *original =
                         load_sample(samples[_i % COUNT_OF(samples)], &rng, _i / (int)COUNT_OF(samples) * 6),
                     *candidate = candidate_retain(original);
    void *reader = open_reader();
    for (int round = 0; round < 20; round++) {
        struct candidate *next = apply_random_edits(reader, candidate, &rng),
                         *renamed = candidate_rename(next, NULL), *tidy = candidate_format(renamed);
        ck_assert(keeps_origins(original->files.items[0], next->files.items[0]));
        ck_assert_uint_eq(next->tokens, count_tokens(main_text(next), strlen(main_text(next))));
        ck_assert_msg(strstr(main_text(tidy), "int  frozen_value = 1 + 2; // autodd: freeze\n"), "%.2000s",
                      main_text(next));
        candidate_release(tidy);
        candidate_release(renamed);
        candidate_release(candidate);
        candidate = next;
    }
    cuda_reader_close(reader);
    candidate_release(candidate);
    candidate_release(original);
}
END_TEST

START_TEST(formatting_keeps_the_tokens) {
    struct candidate *candidate = load_sample(samples[_i], NULL, 0), *tidy = candidate_format(candidate);
    char *before = spaced_tokens(main_text(candidate)), *after = spaced_tokens(main_text(tidy));
    ck_assert(str_equal(before, after));
    free(before);
    free(after);
    candidate_release(tidy);
    candidate_release(candidate);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, merges_two_edits, 0, COUNT_OF(merges));
    tcase_add_test(tests, keys_survive_other_edits);
    tcase_add_test(tests, refuses_what_is_no_source);
    tcase_add_loop_test(tests, any_set_of_edits_applies_cleanly, 0, 4 * COUNT_OF(samples));
    tcase_add_loop_test(tests, formatting_keeps_the_tokens, 0, COUNT_OF(samples));
}
