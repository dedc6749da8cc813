#include "autodd/testers/local/validity.h"

#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/str.h"
#include "common/toolchain/clang_setup.h"

static bool make_command(struct command *command, const char *clang, const struct clang_setup *setup,
                         enum clang_reading reading, const char *dir, struct error *error) {
    char *headers = xformat("%s/clang%d", dir, reading);
    *command = (struct command){.kind = COMMAND_OTHER};
    strlist_add(&command->words, clang);
    bool ok = clang_setup_add_flags(setup, reading, headers, &command->words, error);
    strlist_split_shell(&command->words, "-fsyntax-only -w {}", NULL);
    free(headers);
    return ok;
}

// Makes two clang commands with the language flags of `command`: a full check of host and device code, and a
// quick one that does without CUDA's headers. Both refer to files that this writes in `dir`.
static bool make_commands(const struct command *command, const char *dir, struct command *full,
                          struct command *quick, struct error *error) {
    struct compiler_command meaning = command_meaning(command);
    struct clang_setup setup = {0};
    char *clang = clang_find(error);
    bool ok = clang && clang_setup_init(&setup, &meaning, error) &&
              make_command(full, clang, &setup, CLANG_READS_CUDA, dir, error) &&
              make_command(quick, clang, &setup, CLANG_READS_BARE_CUDA, dir, error);
    free(clang);
    clang_setup_release(&setup);
    compiler_command_release(&meaning);
    return ok;
}

static bool is_front_end_diagnostic(const struct oracle *oracle) {
    const char *tool = oracle->signature.step.tool;
    return oracle->signature.rank == MESSAGE_ERROR &&
           (str_equal(tool, "cudafe++") || str_equal(tool, "cicc") || str_equal(tool, "NVRTC"));
}

// Leaves the oracle without a validator unless clang accepts the input.
static bool clang_accepts_input(struct oracle *oracle, struct observation *check, struct error *why) {
    error_set(why, "clang rejects the input too");
    if (make_commands(&oracle->command, oracle->dir, &oracle->validator, &oracle->quick_validator, why) &&
        oracle_run_validator(oracle, &oracle->workers[0], &oracle->validator, check))
        return true;
    command_release(&oracle->validator);
    command_release(&oracle->quick_validator);
    return false;
}

static void validate_with_clang(struct oracle *oracle, struct findings *findings) {
    struct error why;
    struct observation check = {0};
    if (clang_accepts_input(oracle, &check, &why))
        strlist_add(&findings->notes, "clang accepts the input, so the result stays code that clang accepts "
                                      "(--valid-with true turns this off)");
    else
        strlist_add_owned(&findings->notes,
                          xformat("%s, so the result may be invalid code (see --valid-with)", why.message));
    observation_release(&check);
}

// MLIR's verifier says the same of a broken input as of a pass's broken output. A tool such as mlir-opt,
// given no passes, tells them apart.
static void validate_without_passes(struct oracle *oracle, struct findings *findings) {
    const struct strlist *words = &oracle->command.words;
    struct observation check = {0};
    oracle->validator = (struct command){.kind = COMMAND_OTHER};
    strlist_add(&oracle->validator.words, words->items[0]);
    strlist_split_shell(&oracle->validator.words, "{} -o /dev/null", NULL);
    for (size_t i = 1; i < words->len; i++)
        if (str_ends_with(words->items[i], "-allow-unregistered-dialect") ||
            str_ends_with(words->items[i], "-split-input-file"))
            strlist_add(&oracle->validator.words, words->items[i]);
    if (oracle_run_validator(oracle, &oracle->workers[0], &oracle->validator, &check))
        strlist_add_owned(&findings->notes,
                          xformat("%s accepts the input when it runs no passes, so the result stays valid IR "
                                  "(--valid-with true turns this off)",
                                  path_basename(words->items[0])));
    else
        command_release(&oracle->validator);
    observation_release(&check);
}

static enum calibration validate_as_told(struct oracle *oracle, struct findings *findings) {
    struct strlist line = {0};
    struct observation check = {0};
    enum calibration outcome = CALIBRATED;
    strlist_add(&line, oracle->spec.valid_with);
    if (str_equal(oracle->spec.valid_with, "clang")) {
        if (!clang_accepts_input(oracle, &check, &findings->error))
            outcome = check.end ? CALIBRATION_NO_FAILURE : CALIBRATION_ERROR;
    } else if (!command_from_words(&oracle->validator, &line, oracle->layout.input, &findings->error)) {
        outcome = CALIBRATION_ERROR;
    } else if (!oracle_run_validator(oracle, &oracle->workers[0], &oracle->validator, &check)) {
        outcome = CALIBRATION_NO_FAILURE;
    }
    if (outcome == CALIBRATION_NO_FAILURE) {
        error_set(&findings->error, "the command of --valid-with must accept the input, and does not");
        strbuf_set_len(&findings->output, 0);
        strbuf_add(&findings->output, strbuf_text(&check.output), check.output.len);
    }
    observation_release(&check);
    strlist_release(&line);
    return outcome;
}

enum calibration calibrate_validity(struct oracle *oracle, struct findings *findings) {
    if (oracle->spec.valid_with)
        return validate_as_told(oracle, findings);
    if (is_front_end_diagnostic(oracle))
        validate_with_clang(oracle, findings);
    else if (oracle->command.kind == COMMAND_OTHER && oracle->signature.rank == MESSAGE_ERROR &&
             strstr(path_basename(oracle->command.words.items[0]), "-opt"))
        validate_without_passes(oracle, findings);
    return CALIBRATED;
}
