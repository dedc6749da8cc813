#include "kernels/cli/explain/test_file.h"

#include <xxhash.h>

#include "common/base/alloc.h"
#include "common/base/claims.h"
#include "common/base/cli.h"
#include "common/base/file.h"
#include "common/base/output.h"
#include "common/base/path.h"

#include "kernels/cli/subject/subject.h"
#include "kernels/cli/suite/report.h"

static void write_job(struct trial *trial, struct job *job) {
    const struct subject_kind *kind = trial->suite->subject->kind;
    struct instance instance;
    struct turn turn;
    if (!turn_begin(&turn, trial, job))
        return;
    turn_place(&turn, &instance, 1, 0);
    if (trial->work.sampled)
        error_set(&turn.error, "the case is too large to save");
    else if (!trial->card->failed)
        turn_accept(&turn, kind->write_test(&turn, &instance, trial->suite->context));
    instance_release(&instance);
    turn_end(&turn, NULL, 0);
}

static void write_case(struct suite *suite, struct card *card, size_t case_index) {
    trial_run(suite, card, case_index, false, write_job);
}

// A test that calls the function itself can show only what one call returns, or that it does not.
static bool write_call(const struct suite *suite, const struct observation *failure, struct test_file file) {
    if (!subject_of(suite)->kind->write_test || failure->failure == FAILURE_STRAY_WRITE ||
        failure->failure == FAILURE_UNSTEADY)
        return false;
    struct evidence evidence = {.settings = suite, .expects_hangs = true};
    struct attn_case without_lse = failure->words;
    without_lse.no_lse = true;
    if (!file.results[0] && !without_lse.backward) {
        evidence_try(&evidence, &without_lse, 1, 0);
        const struct observation *seen = evidence_find(&evidence, &without_lse);
        file.results = seen && !fails_like(seen, failure) ? " out lse " : "";
    }
    evidence_release(&evidence);
    struct suite round = quiet_suite_like(suite);
    round.run_case = write_case;
    round.context = &file;
    bool ok = case_list_add_line(&round.cases, failure->text, NULL) && suite_run(&round, NULL) &&
              suite_count(&round, OUTCOME_PASSED);
    suite_release(&round);
    return ok;
}

// A JSON string is a Python string too.
static void add_literal(struct strbuf *out, const char *text) {
    json_t *string = cli_json_string(text);
    char *literal = json_dumps(string, JSON_ENCODE_ANY);
    strbuf_add_str(out, literal);
    free(literal);
    json_decref(string);
}

static bool write_command(const char *command, const struct test_file *file, struct error *error) {
    struct strbuf text = {0};
    char *folder = path_absolute(".");
    strbuf_addf(&text, "%simport subprocess\n\n\ndef test_attention():\n    command = ", file->heading);
    add_literal(&text, command);
    strbuf_add_str(&text,
                   "\n    subprocess.run([\"bash\", \"-c\", command + \" --no-save --explain 0\"], cwd=");
    add_literal(&text, folder);
    strbuf_add_str(&text, ", check=True)\n");
    bool ok = output_write(file->path, text.data, text.len, error);
    strbuf_release(&text);
    free(folder);
    return ok;
}

char *test_file_write(const struct suite *suite, const struct observation *failure, const char *sentence,
                      struct error *error) {
    struct strbuf command = {0}, heading = {0};
    add_check_command(suite, failure->text, "", &command);
    strbuf_addf(&heading, "# %s\n# %s\n", sentence, command.data);
    char *path =
        xformat("%s/test_%08x.py", suite->save_dir, (unsigned)XXH3_64bits(command.data, command.len));
    struct test_file file = {path, heading.data, failure->verdict.wrong,
                             failure->failure == FAILURE_HANG ? suite->timeout : 0};
    if (!dir_make_all(suite->save_dir, error) || !claims_allow_writing(path, error) ||
        (!write_call(suite, failure, file) && !write_command(command.data, &file, error))) {
        free(path);
        path = NULL;
    }
    strbuf_release(&command);
    strbuf_release(&heading);
    return path;
}
