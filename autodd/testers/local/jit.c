#include "autodd/testers/local/jit.h"

#include <stdio.h>

#include "common/base/file.h"
#include "common/toolchain/nvrtc.h"

// NVRTC keeps memory from failed compiles.
enum { MAX_USES = 200 };

int jit_serve(const char *file, const char *const *options) {
    while (getchar() != EOF) {
        struct strbuf source = {0};
        struct nvrtc_result result = {0};
        struct error error;
        if (!file_read(file, &source, &error)) {
            puts(error.message);
            return 2;
        }
        struct nvrtc_request request = {.source = strbuf_text(&source), .name = file, .options = options};
        nvrtc_compile(&request, &result, &error);
        // The reply is the log, a byte that holds the result plus one, and a NUL.
        printf("%s\n%c%c", result.code < 0 ? error.message : strbuf_text(&result.log),
               result.code < 0 ? 127 : result.code + 1, 0);
        fflush(stdout);
        nvrtc_result_release(&result);
        strbuf_release(&source);
    }
    return 0;
}

void jit_stop(struct worker *worker) {
    process_free(worker->nvrtc);
    worker->nvrtc = NULL;
    worker->nvrtc_uses = 0;
}

static void start_helper(struct worker *worker, const struct strlist *options, const char *file,
                         struct limits limits) {
    struct strlist argv = {0}, env = {0};
    strlist_add(&argv, "/proc/self/exe");
    strlist_add(&argv, JIT_HELPER_FLAG);
    strlist_add(&argv, file);
    strlist_add_all(&argv, options);
    struct process_spec spec = worker_spec(worker, limits, &env);
    spec.argv = argv.items;
    spec.serves = true;
    worker->nvrtc = process_start(&spec, &worker->error);
    worker->broken = !worker->nvrtc;
    strlist_release(&env);
    strlist_release(&argv);
}

void jit_compile(struct worker *worker, const struct strlist *options, const char *file, bool reuse,
                 struct limits limits, struct observation *observation) {
    if (!reuse || worker->nvrtc_uses >= MAX_USES ||
        (worker->nvrtc && !process_request(worker->nvrtc, "!", 1)))
        jit_stop(worker);
    if (!worker->nvrtc) {
        start_helper(worker, options, file, limits);
        if (worker->nvrtc)
            process_request(worker->nvrtc, "!", 1); // if it is gone already, the wait says how
    }
    worker->nvrtc_uses++;
    observation_begin_step(observation, "NVRTC");
    observation->end = PROCESS_INTERRUPTED;
    bool replied = false;
    if (worker->nvrtc && worker_wait(worker, worker->nvrtc)) {
        struct process_result *result = process_result(worker->nvrtc);
        replied = result->end == PROCESS_REPLIED && result->out.len;
        if (replied) {
            result->code = result->out.data[result->out.len - 1] - 1;
            strbuf_set_len(&result->out, result->out.len - 1);
        }
        observation_add(observation, result, false);
        worker->cpu_seconds += result->cpu_seconds;
    }
    if (!replied || !reuse)
        jit_stop(worker);
}
