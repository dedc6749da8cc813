#include "autodd/testers/local/errand.h"

#include "autodd/testers/local/needs.h"
#include "autodd/testers/local/versions.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/str.h"

// nvcc preprocesses once for the host and once for the device; the text that the failing step saw is wanted.
static char *preprocess_with_nvcc(struct oracle *oracle, struct worker *worker, struct observation *run,
                                  struct error *error) {
    if (!oracle->replay.chain.len) {
        replay_release(&oracle->replay);
        if (!replay_init(&oracle->replay, &oracle->command, oracle->layout.file, oracle->workers,
                         oracle->worker_count, (struct step_name){"cicc", 0}, oracle->dir, error))
            return NULL;
    }
    const char *output = nvcc_step_option(replay_step(&oracle->replay, 0), "-o");
    replay_run(&oracle->replay, worker, 1, run);
    return path_join(worker->sandbox.work_dir, output ? output : "");
}

static char *preprocess_directly(const struct oracle *oracle, struct worker *worker,
                                 struct observation *run) {
    struct strlist argv = {0};
    command_expand(&oracle->command, oracle->layout.file, SANDBOX_SCRATCH, &argv);
    bool has_one_output = str_equal(argv.items[argv.len - 2], "-o");
    char *output = has_one_output ? path_join(worker->sandbox.work_dir, vec_last(&argv)) : NULL;
    strlist_add(&argv, "-E");
    worker_run(worker, &(struct launch){.argv = argv.items}, run);
    strlist_release(&argv);
    return output;
}

static bool preprocess(struct errand *errand, struct oracle *oracle, struct worker *worker) {
    struct observation run = {0};
    struct error *error = &errand->error;
    char *output = NULL;
    error_set(error, "the preprocessor failed");
    if (oracle_stage(oracle, worker, &(struct test){.candidate = errand->candidate}))
        output = oracle->command.kind == COMMAND_NVCC ? preprocess_with_nvcc(oracle, worker, &run, error)
                                                      : preprocess_directly(oracle, worker, &run);
    bool ok = output && observation_succeeded(&run) && file_read(output, &errand->text, error) &&
              source_check(strbuf_text(&errand->text), errand->text.len, error);
    free(output);
    observation_release(&run);
    return ok;
}

static bool make_ptx(struct errand *errand, const struct oracle *oracle, struct worker *worker) {
    const struct replay *replay = &oracle->replay;
    size_t steps = replay->chain.len;
    if (steps < 2 || replay_step(replay, steps - 1)->kind != NVCC_PTXAS)
        return error_set(&errand->error, "the failure is not in ptxas");
    struct observation run = {0};
    if (oracle_stage(oracle, worker, &(struct test){.candidate = errand->candidate}))
        replay_run(replay, worker, steps - 1, &run);
    observation_release(&run);
    strlist_add_all(&errand->words, &replay_step(replay, steps - 1)->argv);
    char *path = path_join(worker->sandbox.work_dir, nvcc_step_option(replay_step(replay, steps - 2), "-o"));
    bool ok = file_read(path, &errand->text, &errand->error);
    free(path);
    return ok;
}

static bool find_versions(struct errand *errand, const struct oracle *oracle) {
    char *versions = command_versions(&oracle->command);
    strbuf_add_str(&errand->text, versions);
    free(versions);
    return true;
}

static bool carry_out(struct errand *errand, struct oracle *oracle, struct worker *worker) {
    switch (errand->kind) {
    case ERRAND_VERSIONS:
        return find_versions(errand, oracle);
    case ERRAND_SAMPLE:
        errand->tests = 1;
        return oracle_sample(oracle, worker, &(struct test){.candidate = errand->candidate}) == VERDICT_KEPT;
    case ERRAND_PREPROCESS:
        return preprocess(errand, oracle, worker);
    case ERRAND_MAKE_PTX:
        return make_ptx(errand, oracle, worker);
    case ERRAND_FIND_NEEDS:
        errand->tests = needs_hide_the_rest(oracle, errand->candidate, errand->progress);
        return true;
    case ERRAND_MEND:
        return oracle_mend_shortcut(oracle);
    }
    BUG("an unknown errand");
}

void errand_run(struct errand *errand, struct oracle *oracle, struct worker *worker) {
    errand->succeeded = carry_out(errand, oracle, worker);
}

void errand_release(struct errand *errand) {
    strbuf_release(&errand->text);
    strlist_release(&errand->words);
}
