#include "autodd/testers/local/validity.h"

#include <math.h>

#include "autodd/model/citation.h"
#include "autodd/model/language.h"
#include "autodd/testers/local/clang_command.h"
#include "autodd/testers/local/precompiled.h"
#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/str.h"

#define CLANG_CHECK                                                                                          \
    "-fsyntax-only -ferror-limit=0 -fno-caret-diagnostics -Wno-error -Wuninitialized -Winfinite-recursion"
#define LEAST_TIMEOUT 60.0

enum { MAX_CHECKED_FILES = 4 };
// Keys of precompiled headers.
enum { DEVICE_HEADERS = 2, HOST_HEADERS = 4 };

bool command_runs_a_compiler(const struct command *command) {
    if (command->kind != COMMAND_SCRIPT && command->kind != COMMAND_OTHER)
        return command->compiler != COMPILER_PTXAS;
    struct regex *builder =
        regex_compile("(?<![\\w.])(nvcc|clang|gcc|g\\+\\+|c\\+\\+|make|cmake|ninja)(?!\\w)", NULL);
    struct strlist words = {0};
    command_flatten(command, &words);
    bool found = false;
    for (size_t i = 0; i < words.len && !found; i++) {
        struct mapped_file script = {0};
        found =
            regex_matches(builder, path_basename(words.items[i])) ||
            (file_map(words.items[i], &script, NULL) && bytes_start_with(script.data, script.size, "#!") &&
             regex_search(builder, script.data, script.size, NULL, 0));
        file_unmap(&script);
    }
    strlist_release(&words);
    regex_free(builder);
    return found;
}

static bool run_on_file(const struct oracle *oracle, struct worker *worker, const struct command *validator,
                        size_t file, struct observation *check) {
    char *path = sandbox_layout_way_to(&oracle->layout, file);
    struct strlist argv = {0};
    command_expand(validator, path, SANDBOX_SCRATCH, &argv);
    free(path);
    observation_release(check);
    bool ok = worker_run(
        worker, &(struct launch){.argv = argv.items, .limits.timeout = oracle->validity.timeout}, check);
    strlist_release(&argv);
    return ok;
}

static bool run_validator(const struct oracle *oracle, struct worker *worker, const struct command *validator,
                          struct observation *check) {
    return run_on_file(oracle, worker, validator, 0, check);
}

static struct line first_error(const struct strbuf *complaints) {
    for (struct line rest = {complaints->data, complaints->len}, line; line_next(&rest, &line);)
        if (message_rank(line) >= MESSAGE_ERROR)
            return line;
    return (struct line){"", 0};
}

static void add_objection(const struct strbuf *complaints, const char *who, struct strbuf *output) {
    struct line first = first_error(complaints);
    strbuf_addf(output, OBJECTION "%s rejects it: %.*s\n", who, (int)first.len, first.text);
}

static bool passes_check(const struct oracle *oracle, struct worker *worker, const struct command *command,
                         size_t file, struct strbuf *output) {
    const struct validity *validity = &oracle->validity;
    struct observation check = {0};
    struct strbuf why = {0};
    bool valid = run_on_file(oracle, worker, command, file, &check);
    if (validity->is_clang && oracle->soundness) // which may tolerate some errors
        valid = observation_finished(&check) && (valid || check.output.len) &&
                soundness_accepts_messages(oracle->soundness, WITNESS_CLANG, &check.output, &why);
    if (!valid) {
        strbuf_set_len(output, 0);
        strbuf_add(output, strbuf_text(&check.output), check.output.len);
        if (observation_succeeded(&check))
            strbuf_add(output, strbuf_text(&why), why.len);
        else
            add_objection(&check.output,
                          validity->is_clang        ? "clang"
                          : oracle->spec.valid_with ? "the command of --valid-with"
                                                    : "the verifier",
                          output);
    }
    strbuf_release(&why);
    observation_release(&check);
    return valid;
}

static bool all_files_pass(const struct oracle *oracle, struct worker *worker, const struct command *command,
                           const struct candidate *candidate, struct strbuf *output) {
    const struct validity *validity = &oracle->validity;
    bool valid = passes_check(oracle, worker, command, 0, output);
    for (size_t i = 0; valid && i < validity->other_files.len; i++) {
        size_t file = validity->other_files.items[i];
        valid = !candidate->files.items[file]->tokens || passes_check(oracle, worker, command, file, output);
    }
    return valid;
}

// Makes the header with `clang`, a command without its file.
static bool precompile(const struct oracle *oracle, struct worker *worker, const struct command *clang,
                       const struct precompiled *header) {
    struct command maker = command_copy(clang);
    struct observation run = {0};
    precompiled_add_making(header, &maker.words);
    bool made = run_validator(oracle, worker, &maker, &run);
    observation_release(&run);
    command_release(&maker);
    return made;
}

// Adds to `clang` the precompiled `includes`, which it first makes if it `may_make` them. False without them.
static bool use_includes(const struct oracle *oracle, struct worker *worker, const struct strbuf *includes,
                         bool may_make, struct command *clang) {
    const struct validity *validity = &oracle->validity;
    uint64_t key = precompiled_key(includes);
    struct precompiled header = precompiled_at(oracle->dir, key);
    if (may_make && precompiled_claim(&header, includes)) {
        if (precompile(oracle, worker, &validity->bare_check, &header))
            precompiled_remove(oracle->dir, atomic_exchange(validity->newest_includes, key));
        else if (worker_stopped(worker))
            precompiled_remove(oracle->dir, key);
    }
    *clang = command_copy(&validity->bare_check);
    bool is_made = precompiled_add_use(&header, &clang->words);
    strlist_add(&clang->words, "{}");
    precompiled_release(&header);
    return is_made;
}

// An error in a header may come of precompiling it: one without a guard cannot be read a second time.
static bool faults_the_file(const struct oracle *oracle, const struct strbuf *complaints) {
    return cited_line(first_error(complaints), path_basename(oracle->layout.file));
}

// Includes are worth precompiling once a second success has them.
static bool passes_with_includes(const struct oracle *oracle, struct worker *worker, const struct test *test,
                                 const struct strbuf *includes, struct strbuf *complaints) {
    const struct validity *validity = &oracle->validity;
    bool may_make = (test->level || oracle->level_count == 1) &&
                    fingerprint_set_has(validity->passed, precompiled_key(includes));
    struct command clang = {0};
    fingerprint_set_add(validity->passed, precompiled_key(includes));
    bool passes = use_includes(oracle, worker, includes, may_make, &clang) &&
                  passes_check(oracle, worker, &clang, 0, complaints);
    command_release(&clang);
    return passes;
}

static bool passes_first_check(const struct oracle *oracle, struct worker *worker, const struct test *test,
                               struct strbuf *output) {
    const struct validity *validity = &oracle->validity;
    const struct candidate *candidate = test->candidate;
    if (fingerprint_set_has(validity->passed, candidate->hash)) // at another level
        return true;
    struct strbuf includes = {0}, complaints = {0};
    bool reordered =
        validity->bare_check.words.len &&
        precompiled_list_includes(test_file(test), oracle->levels[test->level].hoists_includes, &includes);
    bool passes = includes.len && passes_with_includes(oracle, worker, test, &includes, &complaints);
    bool is_refused = !passes && !reordered && faults_the_file(oracle, &complaints);
    if (is_refused) {
        strbuf_set_len(output, 0);
        strbuf_add(output, complaints.data, complaints.len);
    }
    strbuf_release(&complaints);
    strbuf_release(&includes);
    if (is_refused || (passes && reordered))
        return passes;
    if (!passes && !all_files_pass(oracle, worker, &validity->checks[0], candidate, output))
        return false;
    fingerprint_set_add(validity->passed, candidate->hash);
    return true;
}

bool validity_holds(const struct oracle *oracle, struct worker *worker, const struct test *test,
                    struct strbuf *output) {
    const struct validity *validity = &oracle->validity;
    // Flags are no part of the text.
    int count = test->flags ? 0 : (int)COUNT_OF(validity->checks) - oracle->levels[test->level].spared_checks;
    for (int i = 0; i < count && validity->checks[i].words.len; i++) {
        if (i ? all_files_pass(oracle, worker, &validity->checks[i], test->candidate, output)
              : passes_first_check(oracle, worker, test, output))
            continue;
        if (!test->level && !worker_stopped(worker))
            *validity->objected = i + 1;
        return false;
    }
    return true;
}

// Once a front end has passed the code, clang seldom objects.
static bool fails_after_front_end(const struct oracle *oracle, const char *output) {
    const struct replay *replay = &oracle->replay;
    if (oracle->command.compiler == COMPILER_CLANG) // its stack dump names the pass
        return strstr(output, ".\tRunning pass ");
    if (!replay->chain.len)
        return false;
    enum nvcc_step_kind step = replay_step(replay, replay->chain.len - 1)->kind;
    return step > NVCC_CICC || (step == NVCC_CICC && oracle->signature.rank != MESSAGE_ERROR);
}

int validity_checks_to_spare(const struct oracle *oracle, const char *first_output) {
    if (oracle->validity.is_clang && fails_after_front_end(oracle, first_output))
        return COUNT_OF(oracle->validity.checks);
    return oracle->validity.checks[1].words.len > 0;
}

static bool make_clang_command(const struct oracle *oracle, struct command *command, struct error *error) {
    if (oracle->command.compiler == COMPILER_CLANG) { // its own flags may be all that makes the file valid
        *command = command_copy(&oracle->command);
        return strlist_split_shell(&command->words, CLANG_CHECK, error);
    }
    return clang_command_init(command, oracle, oracle->dir, error) &&
           strlist_split_shell(&command->words, CLANG_CHECK " {}", error);
}

// Both sides of a CUDA file under way.
struct sides {
    struct oracle *oracle;
    const struct command *whole;
    const struct candidate *input;
    bool includes_more;
    struct observation runs[2];
};

// Returns whether the check with the input's own includes precompiled too has settled the matter.
static bool precompile_includes(struct sides *sides, struct worker *helper, const struct command *clang,
                                struct observation *check) {
    struct strbuf includes = {0};
    struct command with_includes = {0};
    sides->oracle->validity.bare_check = command_copy(clang);
    precompiled_list_includes(sides->input->files.items[0], false, &includes);
    bool is_settled = includes.len && use_includes(sides->oracle, helper, &includes, true, &with_includes) &&
                      (run_validator(sides->oracle, helper, &with_includes, check) ||
                       faults_the_file(sides->oracle, &check->output));
    strbuf_release(&includes);
    command_release(&with_includes);
    return is_settled;
}

// CUDA's headers take clang far longer than most files, so each side has them precompiled. With C++20's
// modules, clang would take a host function and its device twin in them for two definitions of one.
static bool check_side(void *context, struct worker *helper, size_t side) {
    struct sides *sides = context;
    struct oracle *oracle = sides->oracle;
    struct command *check = &oracle->validity.checks[side];
    *check = command_copy(sides->whole);
    strlist_remove(&check->words, check->words.len - 1); // the file
    strlist_add(&check->words, side ? "--cuda-host-only" : "--cuda-device-only");
    strlist_split_shell(&check->words, "-Xclang -fno-cxx-modules", NULL);
    struct precompiled cuda = precompiled_at(oracle->dir, side ? HOST_HEADERS : DEVICE_HEADERS);
    // A header that the command includes by itself may be edited.
    bool is_settled = !sides->includes_more && precompiled_claim(&cuda, &(struct strbuf){0}) &&
                      precompile(oracle, helper, check, &cuda) && precompiled_add_use(&cuda, &check->words) &&
                      !side && sides->input->files.len == 1 &&
                      precompile_includes(sides, helper, check, &sides->runs[side]);
    precompiled_release(&cuda);
    strlist_add(&check->words, "{}");
    if (!is_settled)
        run_validator(oracle, helper, check, &sides->runs[side]);
    return observation_succeeded(&sides->runs[side]);
}

static bool check_both_sides(struct oracle *oracle, struct worker *worker, const struct command *whole,
                             const struct candidate *input, struct observation *check) {
    struct compiler_command meaning = command_meaning(&oracle->command);
    struct sides sides = {oracle, whole, input,
                          .includes_more =
                              compiler_command_has(&meaning, ROLE_PRE_INCLUDE | ROLE_PRE_MACROS)};
    compiler_command_release(&meaning);
    worker_share_out(worker, COUNT_OF(sides.runs), check_side, &sides);
    // A side that rejects the input cuts the other short.
    bool of_host = observation_succeeded(&sides.runs[0]) ||
                   (!observation_finished(&sides.runs[0]) && observation_finished(&sides.runs[1]));
    soundness_accepts_messages(oracle->soundness, WITNESS_CLANG, &sides.runs[!of_host].output, NULL);
    *check = sides.runs[of_host];
    observation_release(&sides.runs[!of_host]);
    return observation_succeeded(check);
}

// Leaves the oracle without a validator unless clang accepts the input.
static bool clang_accepts_input(struct oracle *oracle, struct worker *worker, const struct candidate *input,
                                struct observation *check, struct error *why) {
    struct validity *validity = &oracle->validity;
    struct command clang = {0};
    error_set(why, "clang rejects the input too");
    bool accepts = make_clang_command(oracle, &clang, why);
    if (accepts && (oracle->command.compiler == COMPILER_CLANG || oracle->command.compiler == COMPILER_GCC)) {
        validity->checks[0] = command_copy(&clang);
        accepts = run_validator(oracle, worker, &clang, check);
    } else if (accepts) {
        accepts = check_both_sides(oracle, worker, &clang, input, check);
    }
    soundness_accepts_messages(oracle->soundness, WITNESS_CLANG, &check->output, NULL);
    for (size_t i = 0; !accepts && i < COUNT_OF(validity->checks); i++)
        command_release(&validity->checks[i]);
    command_release(&clang);
    return validity->is_clang = accepts;
}

// Headers are read with the sources, and a clang of the user's own has all the files in its command. Each
// source costs every success a run of clang, so only a few are taken.
static void add_other_files(struct oracle *oracle, struct worker *worker, const struct candidate *input) {
    struct validity *validity = &oracle->validity;
    for (size_t file = 1;
         file < input->files.len && file < MAX_CHECKED_FILES && oracle->command.compiler != COMPILER_CLANG;
         file++) {
        const struct source *source = input->files.items[file];
        bool accepts =
            source->language->is_read_by_clang && !path_extension_is_among(source->name, HEADER_EXTENSIONS);
        struct observation check = {0};
        for (size_t i = 0; accepts && i < COUNT_OF(validity->checks) && validity->checks[i].words.len; i++)
            if ((accepts = run_on_file(oracle, worker, &validity->checks[i], file, &check)))
                soundness_accepts_messages(oracle->soundness, WITNESS_CLANG, &check.output, NULL);
        observation_release(&check);
        if (accepts)
            vec_push(&validity->other_files, file);
    }
}

static enum calibration validate_as_told(struct oracle *oracle, struct worker *worker,
                                         const struct candidate *input, struct observation *check,
                                         struct findings *findings) {
    struct strlist line = {0};
    enum calibration outcome = CALIBRATED;
    strlist_add(&line, oracle->spec.valid_with);
    if (str_equal(oracle->spec.valid_with, "clang")) {
        if (!clang_accepts_input(oracle, worker, input, check, &findings->error))
            outcome = check->end ? CALIBRATION_NO_FAILURE : CALIBRATION_ERROR;
    } else if (!command_from_words(&oracle->validity.checks[0], &line, oracle->layout.input,
                                   &findings->error) ||
               !command_locate(&oracle->validity.checks[0], &findings->error)) {
        outcome = CALIBRATION_ERROR;
    } else if (!run_validator(oracle, worker, &oracle->validity.checks[0], check)) {
        outcome = CALIBRATION_NO_FAILURE;
    }
    if (outcome == CALIBRATION_NO_FAILURE) {
        error_set(&findings->error, "the command of --valid-with must accept the input, and does not");
        strbuf_add(&findings->output, strbuf_text(&check->output), check->output.len);
    }
    strlist_release(&line);
    return outcome;
}

enum calibration calibrate_validity(struct oracle *oracle, struct worker *worker,
                                    const struct candidate *input, struct findings *findings) {
    struct observation check = {0};
    struct error why;
    enum calibration outcome = CALIBRATED;
    oracle->validity.timeout = fmax(LEAST_TIMEOUT, 3 * oracle->spec.timeout);
    oracle->validity.objected = xcalloc(1, sizeof *oracle->validity.objected);
    oracle->validity.newest_includes = xcalloc(1, sizeof *oracle->validity.newest_includes);
    if (oracle->spec.valid_with)
        outcome = validate_as_told(oracle, worker, input, &check, findings);
    else if (!input->files.items[0]->language->is_read_by_clang || !command_runs_a_compiler(&oracle->command))
        outcome = CALIBRATED;
    else if (clang_accepts_input(oracle, worker, input, &check, &why))
        strlist_add(&findings->notes, "clang accepts the input, so the result stays code that clang accepts "
                                      "(--valid-with true turns this off)");
    else
        strlist_add_owned(&findings->notes,
                          xformat("%s, so the result may be invalid code (see --valid-with)", why.message));
    if (oracle->validity.is_clang) {
        add_other_files(oracle, worker, input);
        fingerprint_set_add(oracle->validity.passed, input->hash);
    }
    oracle->validity.timeout += 8 * check.seconds;
    observation_release(&check);
    return outcome;
}

void calibrate_ir_validity(struct oracle *oracle, struct findings *findings) {
    const struct strlist *words = &oracle->command.words;
    if (oracle->spec.valid_with || oracle->validity.checks[0].words.len ||
        oracle->command.kind != COMMAND_OTHER || oracle->signature.rank != MESSAGE_ERROR ||
        !strstr(path_basename(words->items[0]), "-opt"))
        return;
    struct command *validator = &oracle->validity.checks[0];
    struct observation check = {0};
    *validator = (struct command){.kind = COMMAND_OTHER};
    strlist_add(&validator->words, words->items[0]);
    strlist_split_shell(&validator->words, "{} -o /dev/null", NULL);
    for (size_t i = 1; i < words->len; i++)
        if (str_ends_with(words->items[i], "-allow-unregistered-dialect") ||
            str_ends_with(words->items[i], "-split-input-file"))
            strlist_add(&validator->words, words->items[i]);
    if (run_validator(oracle, &oracle->workers[0], validator, &check))
        strlist_add_owned(&findings->notes,
                          xformat("%s accepts the input when it runs no passes, so the result stays valid IR "
                                  "(--valid-with true turns this off)",
                                  path_basename(words->items[0])));
    else
        command_release(validator);
    observation_release(&check);
}
