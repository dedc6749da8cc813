// Runs libclang in a child process, and files what it reports under origins.
#include <string.h>

#include "autodd/languages/cuda/analysis/fact_table.h"
#include "autodd/languages/cuda/clang/inspect.h"
#include "autodd/languages/cuda/clang/probes.h"
#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/str.h"
#include "common/toolchain/libclang.h"

#define MEMORY_LIMIT ((size_t)6 << 30)
#define OUTPUT_LIMIT ((size_t)32 << 20)

static const char *const fixed_flags[] = {"-xc++",
                                          "-std=gnu++17",
                                          "-Wno-everything",
                                          "-Wdeprecated-declarations",
                                          "-ferror-limit=0",
                                          "-ftemplate-backtrace-limit=1",
                                          "-fno-spell-checking",
                                          "-fno-access-control",
                                          "-D__malloc__(...)=__malloc__",
                                          "-fsized-deallocation",
                                          "-D__CUDACC__",
                                          "-D__NVCC__",
                                          "-D__NV_NO_HOST_COMPILER_CHECK",
                                          "-D__CUDACC_VER_MAJOR__=13",
                                          "-D__CUDACC_VER_MINOR__=0",
                                          "-D__CUDACC_VER_BUILD__=0"};

// What nvcc includes by itself, and what stands in for it when there is no toolkit.
static const char runtime_header[] =
    "#include <cuda_runtime.h>\n#include <assert.h>\n#include <stdio.h>\n#include <new>\n"
    "#undef __noinline__\n#define __noinline__\n#undef __shared__\n#define __shared__\n";
static const char keywords[] =
    "#define __global__\n#define __device__\n#define __host__\n#define __shared__\n"
    "#define __constant__\n#define __noinline__\n#define __forceinline__ inline\n#define "
    "__launch_bounds__(...)\n";

static void add_flags(struct strlist *flags, const struct strlist *command, const char *cuda_headers,
                      bool is_preprocessed) {
    for (size_t i = 0; i < COUNT_OF(fixed_flags); i++)
        strlist_add(flags, fixed_flags[i]);
    libclang_add_source_flags(flags, command);
    if (!cuda_headers || is_preprocessed)
        return;
    strlist_add_owned(flags, xformat("-isystem%s", cuda_headers));
    strlist_add_owned(flags, xformat("-isystem%s/cccl", cuda_headers));
}

static void read_facts(struct facts *facts, const struct source *source, const struct probed_text *probed,
                       char *report) {
    bool probes_work = false;
    for (char *line; (line = strsep(&report, "\n")) && *line;) {
        bool is_in_probe, target_is_in_probe;
        enum fact_kind kind = (enum fact_kind)strtol(line, &line, 10);
        uint32_t offset = probes_locate(probed, (uint32_t)strtoul(line, &line, 10), &is_in_probe);
        uint32_t target = probes_locate(probed, (uint32_t)strtoul(line, &line, 10), &target_is_in_probe);
        if (*line == ' ' && is_in_probe == (kind == FACT_INSTANTIATED))
            facts_add(facts, kind, source_origin(source, offset), source_origin(source, target), line + 1);
        probes_work |= is_in_probe && kind == FACT_INSTANTIATED;
    }
    // Silence from every probe more likely means that clang gave up than that nothing is instantiated.
    for (size_t i = 0; i < probed->braces.len && probes_work; i++)
        facts_add(facts, FACT_PROBED, source_origin(source, probed->braces.items[i]), 0, "");
}

static bool check_result(const struct process_result *result, struct error *error) {
    if (process_succeeded(result))
        return !result->truncated || error_set(error, "libclang reported more than can be kept");
    if (result->end == PROCESS_EXITED && result->err.len)
        return error_set(error, "%s", result->err.data);
    struct strbuf end = {0};
    process_describe_end(result, &end);
    error_set(error, "libclang %s", strbuf_text(&end));
    strbuf_release(&end);
    return false;
}

struct facts *facts_collect(const struct candidate *candidate, const struct strlist *command,
                            const char *cuda_headers, double timeout, struct error *error) {
    const struct source *source = candidate->files.items[0];
    bool is_preprocessed = str_equal(path_extension(source->name), ".ii");
    struct probed_text probed = {0};
    probes_insert(&probed, source->text, source->len);
    char *prelude =
        xformat("%s%s", probe_prelude, cuda_headers && !is_preprocessed ? runtime_header : keywords);
    struct inspection inspection = {.name = source->name, .text = &probed.text, .prelude = prelude};
    add_flags(&inspection.flags, command, cuda_headers, is_preprocessed);

    struct process_spec spec = {.function = inspect_with_clang,
                                .context = &inspection,
                                .timeout = timeout,
                                .memory_limit = MEMORY_LIMIT,
                                .output_limit = OUTPUT_LIMIT};
    struct process_result result;
    struct facts *facts = NULL;
    if (process_run(&spec, &result, error) && check_result(&result, error)) {
        facts = xcalloc(1, sizeof *facts);
        facts->tokens = candidate->tokens;
        read_facts(facts, source, &probed, result.out.data);
        facts->errors = arena_copy(&facts->arena, strbuf_text(&result.err), result.err.len);
    }
    process_result_release(&result);
    strlist_release(&inspection.flags);
    free(prelude);
    probes_release(&probed);
    return facts;
}
