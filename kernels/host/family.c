#include "kernels/host/family.h"

#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/str.h"
#include "kernels/host/backward/backward.h"
#include "kernels/host/decode/decode.h"
#include "kernels/host/forward/forward.h"
#include "kernels/host/functions/classify.h"
#include "kernels/host/functions/functions.h"
#include "kernels/host/log.h"
#include "kernels/host/unused_rows.h"

static const struct kernel_family *const families[KERNEL_KINDS] = {
    [KERNEL_PORTABLE] = &portable_family,
    [KERNEL_HOPPER] = &hopper_family,
    [KERNEL_DECODE] = &decode_family,
    [KERNEL_APPEND] = &append_family,
    [KERNEL_MERGE] = &merge_family,
    [KERNEL_PORTABLE_BACKWARD] = &portable_backward_family,
    [KERNEL_HOPPER_BACKWARD] = &hopper_backward_family,
    [KERNEL_UNUSED_ROWS] = &unused_rows_family,
    [KERNEL_LATENT] = &latent_family,
    [KERNEL_CLASSIFY] = &classify_family,
};

// Best first. The first that accepts a problem takes it, unless it is slow there and a later one is not.
static const enum kernel_kind preference[] = {
    KERNEL_LATENT,
    KERNEL_DECODE,
    KERNEL_HOPPER,
    KERNEL_PORTABLE,
};

const struct kernel_family *family_of(enum kernel_kind kind) {
    return families[kind];
}

static bool accepts(int kind, const kerf_attn_problem *problem, const struct gpu *gpu,
                    struct error *why_not) {
    return families[kind]->accepts ? families[kind]->accepts(problem, gpu, why_not)
                                   : error_set(why_not, "it does not attend");
}

// For gradients, a forward family stands for its backward twin.
static int kind_for(const kerf_attn_problem *problem, int kind) {
    if (!(problem->features & KERF_ATTN_BACKWARD))
        return kind;
    return kind == KERNEL_PORTABLE ? KERNEL_PORTABLE_BACKWARD
           : kind == KERNEL_HOPPER ? KERNEL_HOPPER_BACKWARD
                                   : kind;
}

static int round_head_dim(int dim) {
    static const int sizes[] = {64, 96, 128, 192, 256, 384, 512};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (dim <= sizes[i])
            return sizes[i];
    return dim;
}

static int mask_kind(const kerf_attn_problem *problem) {
    if (problem->window_left >= 0 || problem->chunk)
        return MASK_LOCAL;
    return problem->window_right >= 0 ? MASK_CAUSAL : MASK_NONE;
}

static int sparse_kind(const kerf_attn_problem *problem) {
    if (problem->features & KERF_ATTN_BLOCK_MASK || classifies_blocks(problem))
        return problem->sparse_block_q ? SPARSE_QUERY_MASK : SPARSE_HEAD_MASK;
    return problem->features & KERF_ATTN_BLOCK_INDICES ? SPARSE_INDICES : SPARSE_NONE;
}

static struct kernel_spec spec_of_problem(const kerf_attn_problem *problem, const struct gpu *gpu) {
    int log_level = kerf_get_log_level();
    return (struct kernel_spec){
        .arch = gpu->arch,
        .dtype = (int)problem->dtype,
        .kv_dtype = (int)problem->kv_dtype,
        .out_dtype = (int)problem->out_dtype,
        .head_dim = round_head_dim(problem->head_dim),
        .head_dim_v = round_head_dim(problem->head_dim_v),
        .mask = mask_kind(problem),
        .alibi = (problem->features & KERF_ATTN_ALIBI) != 0,
        .dropout = problem->dropout > 0,
        .paged = problem->page_size > 0,
        .padded_pages = (problem->features & KERF_ATTN_PADDED_PAGES) != 0,
        .seqused = (problem->features & KERF_ATTN_SEQUSED) != 0,
        .qv = (problem->features & KERF_ATTN_QV) != 0,
        .sparse = sparse_kind(problem),
        .unaligned = (problem->features & KERF_ATTN_ANY_STRIDES) != 0,
        .log_level = log_level >= LOG_KERNEL ? log_level : LOG_OFF,
        .flags = problem->softcap > 0 ? FLAG_SOFTCAP : 0,
        .cluster = 1,
    };
}

static kerf_status pick_from_environment(const kerf_attn_problem *problem, const struct gpu *gpu, int *kind,
                                         struct error *error) {
    const char *name = getenv("KERF_KERNEL");
    if (!name || !*name)
        return KERF_OK;
    struct kernel_spec wanted = {0};
    char *setting = xformat("kernel=%s", name);
    bool known = spec_apply_tuning(&wanted, setting, error) || error_prefix(error, "KERF_KERNEL");
    free(setting);
    if (!known || !wanted.kernel)
        return known ? KERF_OK : KERF_INVALID_ARGUMENT;

    struct error why_not;
    wanted.kernel = kind_for(problem, wanted.kernel);
    if (accepts(wanted.kernel, problem, gpu, &why_not)) {
        *kind = wanted.kernel;
        log_host("kernel %s: KERF_KERNEL asks for it", name);
    } else {
        log_host("KERF_KERNEL=%s does not apply: %s", name, why_not.message);
    }
    return KERF_OK;
}

static kerf_status pick_family(const kerf_attn_problem *problem, const struct gpu *gpu, int *kind,
                               struct error *error) {
    if (*kind) {
        *kind = kind_for(problem, *kind);
        if (!accepts(*kind, problem, gpu, error)) {
            error_prefix(error, "tuning asks for the %s kernel", spec_kernel_name(*kind));
            return KERF_UNSUPPORTED;
        }
        log_host("kernel %s: tuning asks for it", spec_kernel_name(*kind));
        return KERF_OK;
    }
    kerf_status status = pick_from_environment(problem, gpu, kind, error);
    if (status != KERF_OK || *kind)
        return status;

    error_set(error, "no kernel covers this problem");
    for (size_t i = 0; i < COUNT_OF(preference); i++) {
        int candidate = kind_for(problem, (int)preference[i]);
        const struct kernel_family *family = families[candidate];
        const char *name = spec_kernel_name(candidate);
        struct error why_not;
        if (!accepts(candidate, problem, gpu, &why_not)) {
            log_host("not the %s kernel: %s", name, why_not.message);
            error_set(error, "%s; %s: %s", error->message, name, why_not.message);
        } else if (!family->is_slow || !family->is_slow(problem, gpu)) {
            *kind = candidate;
            break;
        } else if (!*kind) {
            *kind = candidate;
        }
    }
    if (*kind)
        log_host("kernel %s: the fastest that takes this problem on sm_%d", spec_kernel_name(*kind),
                 gpu->arch);
    return *kind ? KERF_OK : KERF_UNSUPPORTED;
}

static bool configure(const kerf_attn_problem *problem, const struct gpu *gpu, int kind,
                      struct kernel_spec *spec, struct error *error) {
    *spec = spec_of_problem(problem, gpu);
    spec->kernel = kind;
    functions_describe(problem, spec);
    families[kind]->choose(problem, gpu, spec);
    if (!spec_apply_tuning(spec, problem->tuning, error))
        return false;
    spec->kernel = kind;
    if (problem->softcap > 0)
        spec->flags |= FLAG_SOFTCAP;
    else if (spec->flags & FLAG_SOFTCAP)
        return error_set(error, "flag %d needs a softcap", FLAG_SOFTCAP);
    if (!families[kind]->complete(problem, gpu, spec, error))
        return false;
    return spec->shared_bytes <= gpu->block_shared_bytes ||
           error_set(error, "the tiles need %d bytes of shared memory, and sm_%d has %d", spec->shared_bytes,
                     gpu->arch, gpu->block_shared_bytes);
}

kerf_status family_select(const kerf_attn_problem *problem, const struct gpu *gpu, struct kernel_spec *spec,
                          struct error *error) {
    if (!gpu_is_supported(gpu, error))
        return KERF_UNSUPPORTED;
    struct kernel_spec tuned = {0};
    if (!spec_apply_tuning(&tuned, problem->tuning, error)) {
        error_prefix(error, "tuning");
        return KERF_INVALID_ARGUMENT;
    }
    kerf_status status = pick_family(problem, gpu, &tuned.kernel, error);
    if (status == KERF_OK && !configure(problem, gpu, tuned.kernel, spec, error)) {
        error_prefix(error, "tuning of the %s kernel", spec_kernel_name(tuned.kernel));
        return KERF_UNSUPPORTED;
    }
    return status;
}
