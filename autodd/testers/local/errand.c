#include "autodd/testers/local/errand.h"

#include "autodd/testers/local/mend.h"
#include "autodd/testers/local/needs.h"
#include "autodd/testers/local/preprocess.h"
#include "autodd/testers/local/versions.h"
#include "common/base/file.h"
#include "common/base/path.h"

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
        return preprocess_sources(oracle, worker, errand->candidate, &errand->words, &errand->error);
    case ERRAND_MAKE_PTX:
        return make_ptx(errand, oracle, worker);
    case ERRAND_FIND_NEEDS:
        errand->tests = needs_hide_the_rest(oracle, errand->candidate, errand->progress);
        return true;
    case ERRAND_MEND:
        return mend_shortcut(oracle, errand->candidate);
    }
    BUG("an unknown errand");
}

void errand_run(struct errand *errand, struct oracle *oracle) {
    errand->succeeded = carry_out(errand, oracle, oracle->workers);
}

void errand_release(struct errand *errand) {
    strbuf_release(&errand->text);
    strlist_release(&errand->words);
}
