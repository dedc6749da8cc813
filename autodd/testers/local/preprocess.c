#include "autodd/testers/local/preprocess.h"

#include "common/base/file.h"
#include "common/base/path.h"

#define OUTPUT SANDBOX_SCRATCH "/preprocessed"

static bool names_file(const struct strlist *argv, const struct worker *worker, const char *way) {
    char *file = path_join(worker->sandbox.work_dir, way);
    bool named = false;
    for (size_t i = 1; i < argv->len && !named; i++) {
        char *path = path_join(worker->sandbox.work_dir, argv->items[i]);
        named = file_is_same(path, file);
        free(path);
    }
    free(file);
    return named;
}

// nvcc preprocesses for the host and for each architecture; the text that the failing step saw is wanted. It
// hands C and C++ straight to the host's compiler.
static const struct nvcc_step *step_for(const struct oracle *oracle, const struct nvcc_plan *plan,
                                        const struct worker *worker, const char *way) {
    const struct replay *replay = &oracle->replay;
    enum nvcc_step_kind wanted = replay->chain.len ? replay_step(replay, 0)->kind : NVCC_PREPROCESS_DEVICE;
    const struct nvcc_step *found = NULL;
    for (size_t i = 0; i < plan->steps.len; i++) {
        const struct nvcc_step *step = &plan->steps.items[i];
        bool is_better = !found || (step->kind == wanted && found->kind != wanted) ||
                         (replay->chain.len && i == replay->chain.items[0]);
        if (is_better && (step->kind <= NVCC_PREPROCESS_DEVICE || step->kind == NVCC_HOST_COMPILE) &&
            names_file(&step->argv, worker, way))
            found = step;
    }
    return found;
}

// `argv` is gcc's or clang's, and may compile other files too.
static bool run_preprocessor(const struct strlist *argv, const struct strlist *env, struct worker *worker,
                             const char *way, struct strbuf *text, struct error *error) {
    struct compiler_command command;
    struct strlist words = {0};
    struct observation run = {0};
    compiler_command_guess(&command, argv, "");
    compiler_command_drop(&command, ROLE_INPUT | ROLE_OUTPUT);
    strlist_add(&words, argv->items[0]);
    compiler_command_words(&command, &words);
    strlist_split_shell(&words, "-E -o " OUTPUT, NULL);
    strlist_add(&words, way);
    char *output = path_join(worker->sandbox.work_dir, OUTPUT);
    bool ok = (worker_run(worker, &(struct launch){.argv = words.items, .env = env}, &run) ||
               error_set(error, "the preprocessor failed on %s", way)) &&
              file_read(output, text, error) && source_check(strbuf_text(text), text->len, error);
    free(output);
    observation_release(&run);
    strlist_release(&words);
    compiler_command_release(&command);
    return ok;
}

bool preprocess_sources(const struct oracle *oracle, struct worker *worker, const struct candidate *candidate,
                        struct strlist *texts, struct error *error) {
    struct strlist argv = {0};
    struct nvcc_plan plan = {0};
    bool is_nvcc = oracle->command.kind == COMMAND_NVCC;
    command_expand(&oracle->command, oracle->layout.file, SANDBOX_SCRATCH, &argv);
    bool ok = (oracle_stage(oracle, worker, &(struct test){.candidate = candidate}) ||
               error_set(error, "%s", worker->error.message)) &&
              (!is_nvcc || worker_query_plan(worker, &argv, SANDBOX_SCRATCH, &plan, error));
    size_t bytes = 0;
    for (size_t file = 0; ok && file < candidate->files.len; file++) {
        char *way = sandbox_layout_way_to(&oracle->layout, file);
        struct strbuf text = {0};
        if (candidate->files.items[file]->imports.count) {
            const struct nvcc_step *step = step_for(oracle, &plan, worker, way);
            if (is_nvcc ? step != NULL : names_file(&argv, worker, way))
                ok = run_preprocessor(step ? &step->argv : &argv, &plan.env, worker, way, &text, error);
        }
        if ((bytes += text.len) > SOURCE_MAX_BYTES)
            ok = error_set(error, "with them, the files are larger than the limit of %d MiB",
                           SOURCE_MAX_BYTES >> 20);
        strlist_add_owned(texts, strbuf_detach(&text));
        free(way);
    }
    nvcc_plan_release(&plan);
    strlist_release(&argv);
    return ok;
}
