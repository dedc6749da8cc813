#include "tests/kernels/emulator/functions.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "kernels/host/functions/extras.h"
#include "kernels/host/functions/functions.h"
#include "tests/kernels/emulator/on_host/evaluate.h"

struct compiled {
    const struct functions *functions;
    __typeof__(evaluate_score) *score;
    __typeof__(evaluate_mask) *mask;
    struct compiled *next;
};

static bool build(const struct functions *functions, const char *dir, const char *library,
                  struct error *error) {
    char *text = path_join(dir, "text.inc"),
         *on_host = path_join(KERF_SOURCE, "tests/kernels/emulator/on_host");
    char *source = path_join(on_host, "evaluate.cu");
    char *argv[] = {"c++",
                    "-xc++",
                    "-std=c++17",
                    "-O1",
                    "-shared",
                    "-fPIC",
                    "-I",
                    on_host,
                    "-I",
                    KERF_SOURCE,
                    "-I",
                    (char *)dir,
                    functions->given.score ? "-DUSER_SCORE=1" : "-DUSER_SCORE=0",
                    functions->given.mask ? "-DUSER_MASK=1" : "-DUSER_MASK=0",
                    source,
                    "-o",
                    (char *)library,
                    NULL};
    struct process_result result = {0};
    bool built = file_write(text, functions->source, strlen(functions->source), error) &&
                 process_run(&(struct process_spec){.argv = argv}, &result, error) &&
                 (process_succeeded(&result) || error_set(error, "%s", strbuf_text(&result.err)));
    process_result_release(&result);
    free(text);
    free(on_host);
    free(source);
    return built;
}

static struct compiled *compile(const struct functions *functions, struct compiled *next,
                                struct error *error) {
    char *dir = dir_make_temp("kerf-functions", error),
         *library = dir ? path_join(dir, "functions.so") : NULL;
    void *handle = dir && build(functions, dir, library, error) ? dlopen(library, RTLD_NOW) : NULL;
    if (dir)
        dir_remove_tree(dir);
    free(dir);
    free(library);
    if (!handle)
        return NULL;
    struct compiled *compiled = xmalloc(sizeof *compiled);
    *compiled = (struct compiled){functions, (__typeof__(evaluate_score) *)dlsym(handle, "evaluate_score"),
                                  (__typeof__(evaluate_mask) *)dlsym(handle, "evaluate_mask"), next};
    return compiled;
}

static struct ref_logit score(const struct ref_input *input, struct ref_pair at, double given,
                              const struct ref_sums *sums) {
    const struct compiled *compiled = input->functions.state;
    struct extra extras[MAX_EXTRAS];
    extras_describe(&input->problem, input->extras, extras);
    struct evaluation plain = compiled->score(extras, &at.batch, (float)given, -1);
    for (int read = 0; sums && read < plain.reads; read++) {
        struct evaluation seeded = compiled->score(extras, &at.batch, (float)given, read);
        for (int32_t i = 0; i < input->problem.functions->extra_count; i++) {
            size_t place = ((uintptr_t)seeded.gradient - (uintptr_t)extras[i].gradient) / sizeof(float);
            if (sums->of_extra[i] && place < ref_extra_elements(input, i))
                sums->of_extra[i][place] += sums->factor * seeded.slope;
        }
    }
    return (struct ref_logit){plain.value, plain.slope};
}

static bool mask(const struct ref_input *input, struct ref_pair at) {
    const struct compiled *compiled = input->functions.state;
    struct extra extras[MAX_EXTRAS];
    extras_describe(&input->problem, input->extras, extras);
    return compiled->mask(extras, &at.batch);
}

bool emulator_add_functions(struct ref_input *call, struct error *error) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct compiled *known;
    const struct functions *functions = functions_of(&call->problem);
    if (!functions)
        return true;
    pthread_mutex_lock(&lock);
    struct compiled *compiled = known;
    while (compiled && compiled->functions != functions)
        compiled = compiled->next;
    if (!compiled && (compiled = compile(functions, known, error)))
        known = compiled;
    pthread_mutex_unlock(&lock);
    if (compiled)
        call->functions = (struct ref_functions){functions->given.score ? score : NULL, mask, compiled};
    return compiled != NULL;
}
