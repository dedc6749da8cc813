// Subjects with the functions of kerf/attention.h: Kerf's own, and any shared library's.
#include <dlfcn.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "kernels/cli/subject/subject.h"
#include "kernels/cli/suite/variants.h"

// All but the first two may be NULL.
struct library {
    struct subject subject;
    __typeof__(kerf_attn_plan_create) *plan_create;
    __typeof__(kerf_attn_run) *run;
    __typeof__(kerf_attn_plan_destroy) *plan_destroy;
    __typeof__(kerf_attn_workspace_size) *workspace_size;
    __typeof__(kerf_attn_plan_kernel_name) *kernel_name;
    __typeof__(kerf_last_error) *last_error;
};

static const struct library *library_of(const struct turn *turn) {
    return (const struct library *)subject_of(turn->trial->suite);
}

static bool open_card(struct suite *suite, struct card *card, struct error *error) {
    if (subject_of(suite)->choice.on_cpu)
        card_open_host(card);
    else if (!card_open(card))
        return error_set(error, "%s", card->error.message);
    return true;
}

static bool compile_up_front(struct suite *suite, struct card *card, struct error *error) {
    struct gpu gpu;
    struct variants variants;
    if (!open_card(suite, card, error) || !gpu_open(0, &gpu, error) ||
        !variants_build(suite, &gpu, &variants, error))
        return false;
    free(variants.items);
    return true;
}

static kerf_status explain(struct turn *turn, kerf_status status) {
    const struct library *library = library_of(turn);
    if (status == KERF_OK)
        return status;
    const char *message = library->last_error ? library->last_error() : NULL;
    error_set(&turn->error, "%s", message && message[0] ? message : kerf_status_name(status));
    return status;
}

static kerf_status plan(struct turn *turn, const kerf_attn_problem *problem) {
    const struct library *library = library_of(turn);
    kerf_status status = library->plan_create(problem, &turn->plan);
    if (status != KERF_OK)
        turn->plan = NULL;
    if (status == KERF_OK && library->workspace_size)
        status = library->workspace_size(turn->plan, &turn->workspace_bytes);
    const char *name = status == KERF_OK && library->kernel_name ? library->kernel_name(turn->plan) : NULL;
    if (name || library->subject.choice.library)
        snprintf(turn->job->kernel, sizeof turn->job->kernel, "%s",
                 name ? name : path_basename(library->subject.choice.library));
    return explain(turn, status);
}

static kerf_status run(struct turn *turn, const struct instance *instance, struct CUstream_st *stream) {
    kerf_status status = library_of(turn)->run(turn->plan, &instance->args, instance_workspace(instance),
                                               instance->workspace_bytes, stream);
    if (explain(turn, status) != KERF_OK)
        error_prefix(&turn->error, "kerf_attn_run");
    return status;
}

static void drop_plan(struct turn *turn) {
    if (turn->plan && library_of(turn)->plan_destroy)
        library_of(turn)->plan_destroy(turn->plan);
}

// The library stays loaded, since it may have left handlers to run at exit.
static void release(struct subject *subject) {
    free(subject);
}

struct subject *kerf_subject(void) {
    static const struct subject_kind kind = {
        .prepare = compile_up_front, .plan = plan, .run = run, .drop_plan = drop_plan};
    static struct library kerf = {.subject = {.kind = &kind},
                                  .plan_create = kerf_attn_plan_create,
                                  .run = kerf_attn_run,
                                  .plan_destroy = kerf_attn_plan_destroy,
                                  .workspace_size = kerf_attn_workspace_size,
                                  .kernel_name = kerf_attn_plan_kernel_name,
                                  .last_error = kerf_last_error};
    return &kerf.subject;
}

#define FIND(handle, function) ((__typeof__(function) *)dlsym(handle, #function))

struct subject *library_subject_open(const struct subject_choice *choice, struct error *error) {
    static const struct subject_kind kind = {
        .prepare = open_card, .plan = plan, .run = run, .drop_plan = drop_plan, .release = release};
    // dlopen() does not look in the working folder.
    char *path = file_exists(choice->library) ? path_absolute(choice->library) : xstrdup(choice->library);
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    free(path);
    if (!handle) {
        error_set(error, "cannot load %s", dlerror());
        return NULL;
    }
    struct library found = {.subject = {.kind = &kind, .choice = *choice},
                            .plan_create = FIND(handle, kerf_attn_plan_create),
                            .run = FIND(handle, kerf_attn_run),
                            .plan_destroy = FIND(handle, kerf_attn_plan_destroy),
                            .workspace_size = FIND(handle, kerf_attn_workspace_size),
                            .kernel_name = FIND(handle, kerf_attn_plan_kernel_name),
                            .last_error = FIND(handle, kerf_last_error)};
    if (!found.plan_create || !found.run) {
        error_set(error, "%s does not export %s, as kerf/attention.h declares it", choice->library,
                  found.plan_create ? "kerf_attn_run" : "kerf_attn_plan_create");
        return NULL;
    }
    struct library *library = xmalloc(sizeof *library);
    *library = found;
    return &library->subject;
}
