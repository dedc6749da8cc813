#include "kernels/cli/suite/variants.h"

#include <sys/mman.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/parallel.h"
#include "common/base/process.h"
#include "common/base/str.h"
#include "common/toolchain/nvrtc.h"
#include "kernels/cli/suite/workload.h"
#include "kernels/host/decode/append.h"
#include "kernels/host/functions/classify.h"
#include "kernels/host/problem.h"

typedef VEC(struct variant) variant_vec;
typedef VEC(struct kernel_spec) spec_vec;

// Shared with the processes that compile, which scale better than threads in NVRTC.
struct queue {
    _Atomic size_t next;
    _Atomic size_t *done;
    size_t count;
    struct variant items[];
};

bool target_open(const char *arch, struct gpu *gpu, struct error *error) {
    if (arch)
        return gpu_describe(arch, gpu, error);
    return gpu_open(0, gpu, error) ||
           error_set(error, "%s; name an architecture with --arch", error->message);
}

static kerf_status select_for(const kerf_attn_problem *given, const struct gpu *gpu, struct kernel_spec *spec,
                              struct error *error) {
    kerf_attn_problem problem;
    kerf_status status = problem_normalize(given, &problem, error);
    return status == KERF_OK ? family_select(&problem, gpu, spec, error) : status;
}

kerf_status select_kernel(const struct attn_case *c, const char *tuning, const struct gpu *gpu,
                          struct kernel_spec *spec, struct error *error) {
    struct shape shape;
    if (!shape_init(&shape, c, error))
        return KERF_INVALID_ARGUMENT;
    char *joined = join_tunings(c->tuning, tuning);
    shape.problem.tuning = joined[0] ? joined : NULL;
    kerf_status status = select_for(&shape.problem, gpu, spec, error);
    free(joined);
    shape_release(&shape);
    return status;
}

static const char *add_variant(variant_vec *variants, const struct kernel_spec *spec) {
    for (size_t i = 0; i < variants->len; i++)
        if (spec_same_kernel(&variants->items[i].spec, spec))
            return variants->items[i].name;
    struct variant variant = {.spec = *spec};
    struct strbuf name = {0};
    spec_add_name(spec, &name);
    snprintf(variant.name, sizeof variant.name, "%s", name.data);
    error_set(&variant.failure, "the compiler crashed on %s", name.data);
    strbuf_release(&name);
    vec_push(variants, variant);
    return vec_last(variants).name;
}

// The kernels that a case needs beside its main one.
static void add_companions(const struct suite *suite, const struct attn_case *c, const struct gpu *gpu,
                           variant_vec *variants) {
    struct shape shape;
    struct kernel_spec spec;
    struct error ignored;
    if (!(c->backward || c->append || c->mask) || !shape_init(&shape, c, &ignored))
        return;
    if (c->append) {
        spec = append_spec(&shape.problem, gpu);
        add_variant(variants, &spec);
    }
    if (classifies_blocks(&shape.problem)) {
        spec = classify_spec(&shape.problem, gpu);
        add_variant(variants, &spec);
    }
    kerf_attn_problem forward = forward_problem_of(shape.problem);
    if (c->backward && (suite->one_at_a_time || shape_needs_sampling(&shape, c)) &&
        select_for(&forward, gpu, &spec, &ignored) == KERF_OK)
        add_variant(variants, &spec);
    shape_release(&shape);
}

static bool add_if_new(spec_vec *seen, const struct kernel_spec *spec) {
    for (size_t i = 0; i < seen->len; i++)
        if (memcmp(&seen->items[i], spec, sizeof *spec) == 0)
            return false;
    vec_push(seen, *spec);
    return true;
}

static variant_vec list_variants(struct suite *suite, const struct gpu *gpu) {
    variant_vec variants = {0};
    spec_vec seen = {0};
    for (struct job *job = suite->jobs; job < suite->jobs + suite->job_count; job++) {
        if (job->outcome != OUTCOME_PENDING)
            continue;
        const struct attn_case *c = &job_case(suite, job)->words;
        struct kernel_spec spec;
        struct error error;
        kerf_status status = select_kernel(c, job_tuning(suite, job), gpu, &spec, &error);
        if (status != KERF_OK) {
            job_finish(suite, job, status == KERF_UNSUPPORTED ? OUTCOME_SKIPPED : OUTCOME_FAILED,
                       error.message);
            continue;
        }
        if (suite->skip_repeated_kernels && !add_if_new(&seen, &spec)) {
            job_finish(suite, job, OUTCOME_SKIPPED, "an earlier tuning makes the same choices");
            continue;
        }
        snprintf(job->kernel, sizeof job->kernel, "%s", add_variant(&variants, &spec));
        if (!suite->main_kernels_only)
            add_companions(suite, c, gpu, &variants);
    }
    vec_release(&seen);
    return variants;
}

static int compile_queue(void *context) {
    struct queue *queue = context;
    for (size_t i; (i = atomic_fetch_add(&queue->next, 1)) < queue->count;) {
        struct variant *variant = &queue->items[i];
        struct cubin cubin = {0};
        variant->built = jit_compile(&variant->spec, &cubin, &variant->origin, &variant->failure) == KERF_OK;
        variant->resources = jit_resources(&variant->spec, &cubin);
        cubin_release(&cubin);
        ++*queue->done;
    }
    return EXIT_SUCCESS;
}

static void compile_in_processes(struct queue *queue, size_t count) {
    struct process **children = xcalloc(count, sizeof *children);
    fflush(stdout);
    for (size_t i = 0; i < count; i++)
        children[i] =
            process_start(&(struct process_spec){.function = compile_queue, .context = queue}, NULL);
    for (size_t i = 0; i < count; i++) {
        if (children[i] && process_wait_any(&children[i], 1, -1) == 0)
            fputs(strbuf_text(&process_result(children[i])->err), stderr);
        process_free(children[i]);
    }
    free(children);
}

static void compile_on_thread(void *context, size_t index) {
    (void)index;
    compile_queue(context);
}

static void compile_all(const struct suite *suite, variant_vec *variants) {
    size_t item_bytes = variants->len * sizeof *variants->items, bytes = sizeof(struct queue) + item_bytes;
    struct queue *queue = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (queue == MAP_FAILED)
        BUG("no memory for %zu variants", variants->len);
    queue->count = variants->len;
    queue->done = &suite->shared->variants_done;
    memcpy(queue->items, variants->items, item_bytes);
    size_t workers = suite->threads ? suite->threads : usable_cores();
    workers = workers < queue->count ? workers : queue->count;
    if (!suite->in_process && workers > 1)
        compile_in_processes(queue, workers);
    parallel_for(workers, (int)workers, compile_on_thread, queue);
    memcpy(variants->items, queue->items, item_bytes);
    munmap(queue, bytes);
}

bool variants_build(struct suite *suite, const struct gpu *gpu, struct variants *variants,
                    struct error *error) {
    struct shared_state *shared = suite->shared;
    double start = clock_seconds();
    *variants = (struct variants){0};
    if (!nvrtc_open(error))
        return false;
    variant_vec list = list_variants(suite, gpu);
    shared->variants = list.len > shared->variants ? list.len : shared->variants;
    if (list.len)
        compile_all(suite, &list);
    for (struct variant *variant = list.items; variant && variant < list.items + list.len; variant++) {
        shared->compiled += variant->built && variant->origin != JIT_FROM_CACHE;
        for (struct job *job = suite->jobs; !variant->built && job < suite->jobs + suite->job_count; job++)
            if (job->outcome == OUTCOME_PENDING && str_equal(job->kernel, variant->name))
                job_finish(suite, job, OUTCOME_FAILED, variant->failure.message);
    }
    shared->compile_seconds += clock_seconds() - start;
    *variants = (struct variants){list.items, list.len};
    return true;
}
