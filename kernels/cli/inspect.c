// kerf-attn traits, emit and precompile: the kernels themselves, with or without a GPU.
#include "common/base/alloc.h"
#include "common/base/cli.h"
#include "common/base/output.h"
#include "kernels/cli/commands.h"
#include "kernels/cli/options.h"
#include "kernels/cli/suite/report.h"
#include "kernels/cli/suite/variants.h"
#include "kernels/host/source.h"

static const struct {
    int bit;
    const char *name;
} flag_names[] = {
    {FLAG_ASYNC_Q, "async_q"},
    {FLAG_ASYNC_K, "async_k"},
    {FLAG_ASYNC_V, "async_v"},
    {FLAG_SHARE_KV, "share_kv"},
    {FLAG_HEADS_NOT_INTERLEAVED, "heads_not_interleaved"},
    {FLAG_LIMIT_QK_FRAGMENTS, "limit_qk_fragments"},
    {FLAG_LIMIT_V_FRAGMENTS, "limit_v_fragments"},
    {FLAG_SOFTCAP, "softcap"},
    {FLAG_TILED_HEAD_DIM, "tiled_head_dim"},
    {FLAG_MULTI_TOKEN, "multi_token"},
};

static json_t *variant_json(const struct variant *variant) {
    json_t *object = json_pack("{ss}", "name", variant->name), *flags = json_array();
    for (const struct spec_field *field = spec_fields; field->name; field++) {
        int value = spec_value(&variant->spec, field);
        if (field->role != FIELD_LAUNCH)
            json_object_set_new(object, field->name,
                                field->value_names ? json_string(field->value_names[value])
                                                   : json_integer(value));
    }
    for (size_t i = 0; i < COUNT_OF(flag_names); i++)
        if (variant->spec.flags & flag_names[i].bit)
            json_array_append_new(flags, json_string(flag_names[i].name));
    json_object_set_new(object, "flag_names", flags);
    json_object_set_new(object, "registers", json_integer(variant->resources.registers));
    json_object_set_new(object, "spill_bytes", json_integer(variant->resources.spill_bytes));
    json_object_set_new(object, "wgmma_serialized", json_boolean(variant->resources.wgmma_serialized));
    return object;
}

static bool write_traits_json(const char *path, const struct variants *variants, struct error *error) {
    enum { FORMAT_VERSION = 1 };
    json_t *kernels = json_array(),
           *root = json_pack("{si so}", "format", FORMAT_VERSION, "kernels", kernels);
    for (size_t i = 0; i < variants->count; i++)
        if (variants->items[i].built)
            json_array_append_new(kernels, variant_json(&variants->items[i]));
    bool ok = cli_write_json(path, root, error);
    json_decref(root);
    return ok;
}

static void print_traits(const struct variants *variants) {
    int used_flags = 0;
    puts("  tile  warps stages cluster scheduler  shared registers spills  flags  kernel");
    for (size_t i = 0; i < variants->count; i++) {
        const struct variant *variant = &variants->items[i];
        const struct kernel_spec *spec = &variant->spec;
        if (!variant->built)
            continue;
        printf("%3dx%-3d %5d %6d %7d %-9s %7d %9d %6d %6d  %s%s\n", spec->tile_q, spec->tile_k, spec->warps,
               spec->stages, spec->cluster, spec_scheduler_name(spec->scheduler), spec->shared_bytes,
               variant->resources.registers, variant->resources.spill_bytes, spec->flags, variant->name,
               variant->resources.wgmma_serialized ? "  (wgmma serialized)" : "");
        used_flags |= spec->flags;
    }
    for (size_t i = 0, shown = 0; i < COUNT_OF(flag_names); i++)
        if (used_flags & flag_names[i].bit)
            printf("%s%d %s", shown++ ? ", " : "flags: ", flag_names[i].bit, flag_names[i].name);
    if (used_flags)
        putchar('\n');
}

// Returns the exit status.
static int build_variants(struct options *options, struct variants *variants) {
    struct suite *suite = &options->suite;
    struct gpu gpu;
    struct error error;
    suite_make_jobs(suite);
    if (!target_open(options->arch, &gpu, &error) || !variants_build(suite, &gpu, variants, &error))
        return cli_error("%s", error.message);
    report_obstacles(suite, stderr);
    if (!variants->count)
        return cli_error("no kernel covers these cases on sm_%d", gpu.arch);
    return suite_count(suite, OUTCOME_FAILED) ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int list_traits(struct options *options, struct variants *variants) {
    struct error error;
    options->suite.main_kernels_only = true;
    int status = build_variants(options, variants);
    if (status == CLI_EXIT_ERROR)
        return status;
    if (!options->suite.quiet)
        print_traits(variants);
    if (options->json && !write_traits_json(options->json, variants, &error))
        return cli_error("%s", error.message);
    return status;
}

static int precompile(struct options *options, struct variants *variants) {
    int status = build_variants(options, variants);
    if (status == CLI_EXIT_ERROR)
        return status;
    size_t built = 0;
    for (size_t i = 0; i < variants->count; i++) {
        const struct variant *variant = &variants->items[i];
        if (variant->built && variant->origin == JIT_COMPILED_BUT_NOT_STORED)
            return cli_error("%s", variant->failure.message);
        if (variant->built && options->suite.verbose)
            puts(variant->name);
        built += variant->built;
    }
    char *dir = cubin_cache_dir();
    printf("%zu kernels are in %s; %zu were compiled now, in %.1f s\n", built, dir ? dir : "no cache",
           options->suite.shared->compiled, options->suite.shared->compile_seconds);
    free(dir);
    return status;
}

int command_emit(struct options *options) {
    const struct suite *suite = &options->suite;
    struct gpu gpu;
    struct kernel_spec spec;
    struct error error;
    struct strbuf source = {0};
    if (suite->cases.len > 1 || suite->tunings.len > 1)
        return cli_usage_error("emit takes one case and one tuning");
    const char *tuning = suite->tunings.len ? suite->tunings.items[0] : NULL;
    bool ok = target_open(options->arch, &gpu, &error) &&
              select_kernel(&suite->cases.items[0].words, tuning, &gpu, &spec, &error) == KERF_OK &&
              source_emit(&spec, &source, &error);
    ok = ok && output_write(options->output ? options->output : "-", source.data, source.len, &error);
    strbuf_release(&source);
    return ok ? EXIT_SUCCESS : cli_error("%s", error.message);
}

static int with_variants(struct options *options, int (*act)(struct options *, struct variants *)) {
    struct variants variants = {0};
    int status = act(options, &variants);
    free(variants.items);
    return status;
}

int command_traits(struct options *options) {
    return with_variants(options, list_traits);
}

int command_precompile(struct options *options) {
    return with_variants(options, precompile);
}
