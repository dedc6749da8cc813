#include "autodd/testers/local/replay.h"

#include <xxhash.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/machine.h"
#include "common/base/own_library.h"
#include "common/base/path.h"
#include "common/base/str.h"

#define BARE_PRELUDE                                                                                         \
    "#include <device_launch_parameters.h>\n"                                                                \
    "typedef __SIZE_TYPE__ size_t;\n"                                                                        \
    "extern \"C\" __host__ __device__ unsigned __cudaPushCallConfiguration(\n"                               \
    "    dim3, dim3 = 1, size_t = 0, struct CUstream_st * = 0);\n"                                           \
    "extern \"C\" __device__ __device_builtin__ void __syncthreads(void);\n"

#define LEAN_GUARDS(X)                                                                                       \
    X("_GLIBCXX_BITS_SPECFUN_H") X("__TEXTURE_INDIRECT_FUNCTIONS_H__") X("__SURFACE_INDIRECT_FUNCTIONS_H__")
#define DEFINITION(name) "#define " name "\n"
#define ITEM(name) name,

const char *const lean_guards[] = {LEAN_GUARDS(ITEM) NULL};

static const char *const prelude_texts[PRELUDE_COUNT] = {
    [PRELUDE_LEAN] = LEAN_GUARDS(DEFINITION) "#include <cuda_runtime.h>\n",
    [PRELUDE_STANDARD] = BARE_PRELUDE "#include <assert.h>\n#include <new>\n#include <stddef.h>\n"
                                      "#include <sys/types.h>\n#include <utility>\n",
    [PRELUDE_BARE] = BARE_PRELUDE,
};

#define NO_STEP SIZE_MAX

static size_t find_step(const struct nvcc_plan *plan, struct step_name name) {
    for (size_t i = 0; i < plan->steps.len; i++)
        if (str_equal(plan->steps.items[i].tool, name.tool) && name.repeat-- == 0)
            return i;
    return NO_STEP;
}

// Where a step names the output of another, or NULL.
static char **find_use(const struct nvcc_step *step, const struct nvcc_step *producer) {
    const char *output = nvcc_step_option(producer, "-o");
    for (size_t i = 1; output && i < step->argv.len; i++)
        if (str_equal(step->argv.items[i], output))
            return &step->argv.items[i];
    return NULL;
}

// nvlink takes a cubin as readily as the host object that would wrap it, which is most of the work.
static void link_cubins_directly(struct nvcc_plan *plan, struct nvcc_step *nvlink) {
    const char *cubin = NULL;
    size_t cubins = 0; // since the last object
    for (const struct nvcc_step *step = plan->steps.items; step < nvlink; step++) {
        if (step->kind == NVCC_PTXAS) {
            cubin = nvcc_step_option(step, "-o");
            cubins++;
        }
        char **object = step->kind == NVCC_HOST_COMPILE ? find_use(nvlink, step) : NULL;
        if (object && cubins == 1 && cubin) {
            free(*object);
            *object = xstrdup(cubin);
        }
        cubins = object ? 0 : cubins;
    }
}

// Marks the steps that `target` needs. Host compiles and fatbinary read files that they do not name plainly.
static void mark_needed(const struct nvcc_plan *plan, size_t target, bool *needed) {
    needed[target] = true;
    for (size_t step = target; step > 0; step--) {
        enum nvcc_step_kind kind = plan->steps.items[step].kind;
        bool needs_all = kind == NVCC_HOST_COMPILE || kind == NVCC_FATBINARY || kind == NVCC_OTHER;
        for (size_t i = 0; needed[step] && i < step; i++) {
            const struct nvcc_step *earlier = &plan->steps.items[i];
            needed[i] |= needs_all ? earlier->kind != NVCC_REMOVE && earlier->kind != NVCC_INTERNAL
                                   : find_use(&plan->steps.items[step], earlier) != NULL;
        }
    }
}

static void choose_chain(struct replay *replay, size_t target) {
    struct nvcc_plan *plan = &replay->plan;
    if (plan->steps.items[target].kind == NVCC_NVLINK)
        link_cubins_directly(plan, &plan->steps.items[target]);
    bool *needed = xcalloc(plan->steps.len, sizeof *needed), has_module_id = false;
    mark_needed(plan, target, needed);
    for (size_t i = 0; i <= target; i++) {
        struct nvcc_step *step = &plan->steps.items[i];
        if (!needed[i])
            continue;
        vec_push(&replay->chain, i);
        has_module_id &= step->kind != NVCC_HOST_COMPILE; // the next source has its own
        has_module_id |= strlist_contains(&step->argv, "--gen_module_id_file");
        if (step->kind == NVCC_CICC && !has_module_id) // cudafe++ would have written it
            strlist_add(&step->argv, "--gen_module_id_file");
    }
    free(needed);
}

static bool preprocesses_once(const struct replay *replay) {
    bool once = replay->chain.len > 1 && nvcc_step_option(replay_step(replay, 0), "-o");
    for (size_t i = 0; i < replay->chain.len; i++)
        once &= (replay_step(replay, i)->kind <= NVCC_PREPROCESS_DEVICE) == (i == 0);
    return once;
}

// Those up to the last cicc; or all, unless the rest depend on nothing but PTX.
static size_t count_front_steps(const struct replay *replay) {
    size_t count = replay->chain.len;
    for (size_t i = 0; i < replay->chain.len; i++) {
        const struct nvcc_step *step = replay_step(replay, i);
        if (step->kind == NVCC_CICC && nvcc_step_option(step, "-o"))
            count = i + 1;
        else if (step->kind > NVCC_PREPROCESS_DEVICE && step->kind != NVCC_PTXAS && step->kind != NVCC_NVLINK)
            return replay->chain.len;
    }
    return count;
}

bool replay_caches_init(struct replay_caches *caches, const char *dir, int workers, bool may_pause,
                        struct error *error) {
    char *library = may_pause ? own_library_find("libkerf_pause.so", NULL) : NULL;
    caches->heads = head_cache_create(dir, workers);
    caches->front_ends = library ? front_ends_create(library, workers, machine_memory() / 3) : NULL;
    free(library);
    bool ok = true;
    for (int i = 0; i < PRELUDE_COUNT && ok; i++) {
        if (!prelude_texts[i])
            continue;
        caches->preludes[i] = xformat("%s/prelude%d.h", dir, i);
        ok = file_write(caches->preludes[i], prelude_texts[i], strlen(prelude_texts[i]), error);
    }
    return ok;
}

void replay_caches_release(struct replay_caches *caches) {
    head_cache_free(caches->heads);
    front_ends_free(caches->front_ends);
    for (int i = 0; i < PRELUDE_COUNT; i++)
        free(caches->preludes[i]);
    *caches = (struct replay_caches){0};
}

bool replay_init(struct replay *replay, const struct command *command, const char *file,
                 const struct worker *worker, struct replay_caches caches) {
    *replay = (struct replay){.file = file, .caches = caches};
    if (worker->sandbox.layout->inputs.len > 1)
        replay->caches.heads = NULL;
    struct strlist argv = {0};
    command_expand(command, file, SANDBOX_SCRATCH, &argv);
    bool ok = worker_query_plan(worker, &argv, SANDBOX_SCRATCH, &replay->plan, NULL);
    strlist_release(&argv);
    return ok;
}

static void aim(struct replay *replay, size_t step) {
    if (step == NO_STEP)
        return;
    choose_chain(replay, step);
    if ((replay->front_steps = count_front_steps(replay)) < replay->chain.len)
        replay->back_ends = back_ends_create();
    if (!preprocesses_once(replay))
        replay->caches.heads = NULL;
}

void replay_aim_at(struct replay *replay, struct step_name target) {
    aim(replay, find_step(&replay->plan, target));
}

void replay_aim_at_last(struct replay *replay, enum nvcc_step_kind kind) {
    size_t last = NO_STEP;
    for (size_t i = 0; i < replay->plan.steps.len; i++)
        last = replay->plan.steps.items[i].kind == kind ? i : last;
    aim(replay, last);
}

// The user's own tunables come last, and so win.
void replay_use_huge_pages(struct replay *replay) {
    const char *own = getenv("GLIBC_TUNABLES");
    strlist_add_owned(&replay->plan.env,
                      xformat("GLIBC_TUNABLES=glibc.malloc.hugetlb=1%s%s", own ? ":" : "", own ? own : ""));
}

void replay_release(struct replay *replay) {
    nvcc_plan_release(&replay->plan);
    vec_release(&replay->chain);
    back_ends_free(replay->back_ends);
    *replay = (struct replay){0};
}

// The output of a preprocessor that a front end reads, or NULL.
static const char *input_of_front_end(const struct replay *replay, size_t index) {
    const struct nvcc_step *step = replay_step(replay, index);
    for (size_t i = 0; i < index && (step->kind == NVCC_CUDAFE || step->kind == NVCC_CICC); i++) {
        const struct nvcc_step *earlier = replay_step(replay, i);
        char **use = earlier->kind <= NVCC_PREPROCESS_DEVICE ? find_use(step, earlier) : NULL;
        if (use)
            return *use;
    }
    return NULL;
}

// `prelude` is a file in place of cuda_runtime.h, and `extra` one more argument. Either may be NULL.
static bool run_step(const struct replay *replay, struct worker *worker, size_t index, const char *prelude,
                     const char *extra, struct limits limits, struct observation *observation) {
    const struct nvcc_step *step = replay_step(replay, index);
    char **argv = xcalloc(step->argv.len + 2, sizeof *argv);
    for (size_t i = 0; i < step->argv.len; i++)
        argv[i] = prelude && str_equal(step->argv.items[i], "cuda_runtime.h") ? (char *)prelude
                                                                              : step->argv.items[i];
    argv[step->argv.len] = (char *)extra;
    observation_begin_step(observation, step->tool);
    struct launch launch = {.argv = argv, .env = &replay->plan.env, .limits = limits};
    const char *input = input_of_front_end(replay, index);
    bool ok = input ? front_end_run(replay->caches.front_ends, worker, &launch, input, observation)
                    : worker_run(worker, &launch, observation);
    free(argv);
    return ok;
}

void replay_run(const struct replay *replay, struct worker *worker, size_t count,
                struct observation *observation) {
    for (size_t i = 0; i < count && run_step(replay, worker, i, NULL, NULL, (struct limits){0}, observation);
         i++) {
    }
}

// A test whose first step is taken in parts.
struct preprocessing {
    const struct replay *replay;
    struct worker *worker;
    struct line text;
    struct limits limits;
    char *output;
};

// Runs the first step on `source` in place of the text.
static bool preprocess(const struct preprocessing *step, const struct strbuf *source, const char *prelude,
                       const char *extra, struct strbuf *result) {
    struct worker *worker = step->worker;
    struct observation run = {0};
    bool ok = file_write(worker->sandbox.file, source->data, source->len, NULL) &&
              run_step(step->replay, worker, 0, prelude, extra, step->limits, &run) &&
              file_read(step->output, result, NULL);
    worker->broken |= !file_write(worker->sandbox.file, step->text.text, step->text.len, &worker->error);
    observation_release(&run);
    return ok;
}

// Leaves the first step's output, if it can be made from a cached head.
static bool skip_head(const struct preprocessing *step, enum prelude prelude) {
    const struct replay *replay = step->replay;
    size_t head_len = head_length(step->text.text, step->text.len);
    if (head_len == SIZE_MAX)
        return false;
    struct strbuf source = {0}, result = {0}, body = {0};
    head_add_probe(&source, step->text.text, head_len);
    uint64_t way = prelude + PRELUDE_COUNT * (uint64_t)replay->chain.items[0];
    struct head *head =
        head_cache_take(replay->caches.heads, XXH3_64bits_withSeed(source.data, source.len, way) | 1);
    bool kept = true;
    if (!head->settled) {
        if (preprocess(step, &source, replay->caches.preludes[prelude], "-dD", &result))
            head_fill(head, &result);
        kept = !worker_stopped(step->worker);
    }
    strbuf_set_len(&source, 0);
    strbuf_set_len(&result, 0);
    bool written = head->usable;
    if (written && !head_expand_body(head, step->text, head_len, replay->file, &body)) {
        head_add_lone_body(&source, step->text, head_len);
        written =
            preprocess(step, &source, head->macros_path, NULL, &result) && head_find_body(&result, &body);
    }
    written = written && head_write_with_body(head, &body, step->output);
    head_cache_give_back(replay->caches.heads, head, kept);
    strbuf_release(&body);
    strbuf_release(&result);
    strbuf_release(&source);
    return written;
}

static uint64_t hash_ptx(const struct replay *replay, const struct worker *worker) {
    uint64_t hash = 0;
    for (size_t i = 0; i < replay->front_steps; i++) {
        if (replay_step(replay, i)->kind != NVCC_CICC)
            continue;
        char *path = path_join(worker->sandbox.work_dir, nvcc_step_option(replay_step(replay, i), "-o"));
        struct mapped_file ptx = {0};
        file_map(path, &ptx, NULL);
        hash = XXH3_64bits_withSeed(ptx.data, ptx.size, hash);
        file_unmap(&ptx);
        free(path);
    }
    return hash | 1;
}

static void run_back_ends(const struct replay *replay, struct worker *worker, struct limits limits,
                          struct observation *observation) {
    uint64_t ptx = hash_ptx(replay, worker);
    if (back_ends_recall(replay->back_ends, ptx, observation))
        return;
    struct observation steps = {.cpu_seconds = observation->cpu_seconds}; // which count towards the limit
    for (size_t i = replay->front_steps;
         i < replay->chain.len && run_step(replay, worker, i, NULL, NULL, limits, &steps); i++) {
    }
    back_ends_remember(replay->back_ends, ptx, &steps);
    observation_add_steps(observation, &steps);
    observation_release(&steps);
}

void replay_test(const struct replay *replay, struct worker *worker, enum prelude prelude, const char *text,
                 size_t len, struct limits limits, struct observation *observation) {
    size_t next = 0;
    if (replay->caches.heads) {
        char *output = path_join(worker->sandbox.work_dir, nvcc_step_option(replay_step(replay, 0), "-o"));
        next = skip_head(&(struct preprocessing){replay, worker, {text, len}, limits, output}, prelude);
        free(output);
    }
    while (next < replay->front_steps &&
           run_step(replay, worker, next, replay->caches.preludes[prelude], NULL, limits, observation))
        next++;
    if (replay->back_ends && next == replay->front_steps)
        run_back_ends(replay, worker, limits, observation);
}
