// Several files in several languages.
#include "autodd/languages/table.h"
#include "autodd/search/proposer.h"
#include "common/base/alloc.h"
#include "common/base/str.h"
#include "tests/support/check_main.h"

static const struct language_setup setup;

static struct candidate *make_project(void) {
    static const char *const files[][2] = {
        {"main.cu", "void shared(); void own();\nvoid caller() { shared(); own(); }\n"},
        {"lib.ll", "define void @shared() {\n  ret void\n}\ndefine void @other() {\n  ret void\n}\n"},
        {"more.cu", "void own() {}\n// autodd: freeze\nint kept;\n"},
    };
    struct candidate *project = candidate_create();
    for (size_t i = 0; i < COUNT_OF(files); i++)
        candidate_add_file(project, language_of_path(files[i][0]), files[i][0], files[i][1],
                           strlen(files[i][1]));
    return project;
}

// Which files spell `word`, a bit for each.
static unsigned files_with(const struct candidate *project, const char *word) {
    unsigned bits = 0;
    for (size_t i = 0; i < project->files.len; i++)
        bits |= (unsigned)(strstr(project->files.items[i]->text, word) != NULL) << i;
    return bits;
}

// Whether one edit removes `gone` everywhere, and leaves `kept` where it was.
static bool offers(const char *gone, const char *kept) {
    struct candidate *project = make_project();
    struct proposer *proposer = proposer_create(project, &setup);
    struct edit_list list = {0};
    proposer_propose(proposer, project, STAGE_COARSE, ROLE_ANY, &list);
    proposer_propose(proposer, project, STAGE_MEDIUM, ROLE_ANY, &list);
    bool found = false;
    for (size_t i = 0; i < list.edits.len; i++) {
        const struct edit *edit = &list.edits.items[i];
        struct candidate *result = candidate_apply(project, &edit, 1, NULL);
        found |= !files_with(result, gone) && files_with(result, kept) == files_with(project, kept);
        candidate_release(result);
    }
    edit_list_release(&list);
    proposer_free(proposer);
    candidate_release(project);
    return found;
}

START_TEST(a_name_goes_from_all_files_at_once) {
    ck_assert(offers("own", "shared"));
    ck_assert(offers("shared", "other"));
    ck_assert(offers("shared", "own"));
}
END_TEST

START_TEST(a_file_with_frozen_code_is_not_emptied) {
    ck_assert(offers("define", "caller"));
    ck_assert(!offers("kept", "caller"));
}
END_TEST

START_TEST(renaming_keeps_what_another_language_spells) {
    struct candidate *project = make_project();
    struct proposer *proposer = proposer_create(project, &setup);
    struct candidate *renamed = proposer_rename(proposer, project, NULL);
    ck_assert_uint_eq(files_with(renamed, "shared"), files_with(project, "shared"));
    ck_assert(!files_with(renamed, "own") && !files_with(renamed, "caller"));
    candidate_release(renamed);
    proposer_free(proposer);
    candidate_release(project);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_name_goes_from_all_files_at_once);
    tcase_add_test(tests, a_file_with_frozen_code_is_not_emptied);
    tcase_add_test(tests, renaming_keeps_what_another_language_spells);
}
