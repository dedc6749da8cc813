// Runs libclang in a child process, and files what it reports under origins.
#include <string.h>

#include "autodd/languages/cuda/analysis/fact_table.h"
#include "autodd/languages/cuda/clang/inspect.h"
#include "autodd/languages/cuda/clang/probes.h"
#include "autodd/languages/cuda/cuda.h"
#include "autodd/languages/cuda/finish.h"
#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/str.h"

#define MEMORY_LIMIT ((size_t)6 << 30)
#define OUTPUT_LIMIT ((size_t)32 << 20)

// Each takes a parse of CUDA's headers. The others get their turn as the first are emptied.
enum { MAX_SOURCES = 8 };
enum { SMALL_TOKENS = 5000 };

#define BUILT_INS                                                                                            \
    "struct uint3 { unsigned x, y, z; }; extern const uint3 threadIdx, blockIdx; void __syncthreads();\n"    \
    "typedef __SIZE_TYPE__ size_t;\n#define __align__(n) __attribute__((aligned(n)))\n"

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

static bool inspect(struct facts *facts, const struct source *source, const struct clang_setup *setup,
                    bool guesses_bare, struct patience patience, struct error *error) {
    bool is_bare = guesses_bare || str_equal(path_extension(source->name), ".ii");
    char *prelude = xformat("%s%s", probe_prelude, guesses_bare ? BUILT_INS : "");
    struct probed_text probed = {0};
    probes_insert(&probed, source->text, source->len);
    static const char *const flags[] = {"-Wdeprecated-declarations", "-ftemplate-backtrace-limit=1",
                                        "-fno-spell-checking", NULL};
    struct inspection inspection = {
        .setup = setup,
        .reading = is_bare ? CLANG_READS_BARE_CXX : CLANG_READS_CXX,
        .source = {.name = source->name, .text = &probed.text, .prelude = prelude, .flags = flags},
        .is_strict = guesses_bare,
    };

    struct process_spec spec = {.function = inspect_with_clang,
                                .context = &inspection,
                                .timeout = patience.timeout,
                                .is_cancelled = patience.is_cancelled,
                                .memory_limit = MEMORY_LIMIT,
                                .output_limit = OUTPUT_LIMIT};
    struct process_result result;
    bool ok = process_run(&spec, &result, error) && check_result(&result, error);
    if (ok)
        read_facts(facts, source, &probed, result.out.data);
    process_result_release(&result);
    probes_release(&probed);
    free(prelude);
    return ok;
}

struct facts *facts_collect(const struct candidate *candidate, const struct clang_setup *setup,
                            struct patience patience, struct error *error) {
    struct facts *facts = xcalloc(1, sizeof *facts);
    facts->tokens = candidate->tokens;
    bool ok = true;
    for (size_t file = 0, sources = 0; ok && file < candidate->files.len && sources < MAX_SOURCES; file++) {
        const struct source *source = candidate->files.items[file];
        if (file && (!source->tokens || cuda_is_header(source->name)))
            continue;
        sources++;
        struct candidate *whole =
            candidate->files.len > 1 ? candidate_translation_unit(candidate, file) : NULL;
        source = whole ? whole->files.items[0] : source;
        // CUDA's headers take ten times as long as a small file, which seldom needs them.
        ok = (source->tokens < SMALL_TOKENS && !source->imports.count &&
              inspect(facts, source, setup, true, patience, NULL)) ||
             inspect(facts, source, setup, false, patience, error);
        candidate_release(whole);
    }
    if (ok)
        return facts;
    facts_free(facts);
    return NULL;
}
