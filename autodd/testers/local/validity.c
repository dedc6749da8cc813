#include "autodd/testers/local/validity.h"

#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/str.h"
#include "common/toolchain/clang_setup.h"
#include "common/toolchain/cuda.h"
#include "common/toolchain/libclang.h"

static const char quick_prelude[] =
    "#define __host__ __attribute__((host))\n"
    "#define __device__ __attribute__((device))\n"
    "#define __global__ __attribute__((global))\n"
    "#define __shared__ __attribute__((shared))\n"
    "#define __constant__ __attribute__((constant))\n"
    "#define __forceinline__ inline __attribute__((always_inline))\n"
    "#include <__clang_cuda_builtin_vars.h>\n"
    "typedef __SIZE_TYPE__ size_t;\n"
    "struct dim3 { __host__ __device__ dim3(unsigned = 1, unsigned = 1, unsigned = 1); };\n"
    "extern \"C\" int __cudaPushCallConfiguration(dim3, dim3, size_t = 0, void * = 0);\n";

static void add_language_flags(struct strlist *words, const struct command *command) {
    struct strlist given = {0};
    command_flatten(command, &given);
    strlist_add(words, "-std=c++17"); // nvcc's default
    libclang_add_source_flags(words, &given);
    strlist_release(&given);
}

// clang wants bin and include side by side, which conda's toolkit has only in its folder for the target.
static void add_cuda_path(struct strlist *words, const char *root, const char *include) {
    char *target = path_dirname(include), *bin = path_join(target, "bin");
    strlist_add_owned(words, xformat("--cuda-path=%s", dir_exists(bin) ? target : root));
    free(bin);
    free(target);
}

// Makes two clang commands with the language flags of `command`: a full check of host and device code, and a
// quick one that does without CUDA's headers. Both refer to files that this writes in `dir`.
static bool make_commands(const struct command *command, const char *dir, struct command *full,
                          struct command *quick, struct error *error) {
    char *clang = clang_find(error), *root = clang ? cuda_find_root(error) : NULL;
    char *include = root ? cuda_find_include_dir(error) : NULL;
    // clang includes a header that CUDA 13 no longer has.
    char *shim = path_join(dir, "texture_fetch_functions.h"), *prelude = path_join(dir, "quick-clang.h");
    bool ok = include && file_write(shim, "", 0, error) &&
              file_write(prelude, quick_prelude, sizeof quick_prelude - 1, error);
    if (ok) {
        *full = *quick = (struct command){.kind = COMMAND_OTHER};
        strlist_add(&full->words, clang);
        strlist_split_shell(&full->words, "-x cuda -fsyntax-only -nocudalib --cuda-gpu-arch=sm_80 -w {}",
                            NULL);
        // A clang that does not know this CUDA would expect the kernel launches of CUDA 9.
        strlist_split_shell(&full->words, "-Xclang -target-sdk-version=12.0", NULL);
        // CUDA 13.2 defines this in a header that clang 19 leaves out.
        strlist_add(&full->words, "-D_NV_RSQRT_SPECIFIER=");
        add_cuda_path(&full->words, root, include);
        add_language_flags(&full->words, command);
        strlist_add_all(&quick->words, &full->words);
        strlist_add_owned(&full->words, xformat("-idirafter%s", dir));
        strlist_add_owned(&full->words, xformat("-isystem%s", include));
        strlist_add_owned(&full->words, xformat("-isystem%s/cccl", include));
        strlist_split_shell(&quick->words, "-nocudainc --cuda-device-only -include", NULL);
        strlist_add(&quick->words, prelude);
    }
    free(prelude);
    free(shim);
    free(include);
    free(root);
    free(clang);
    return ok;
}

static bool is_front_end_diagnostic(const struct oracle *oracle) {
    const char *tool = oracle->signature.step.tool;
    return oracle->signature.rank == MESSAGE_ERROR &&
           (str_equal(tool, "cudafe++") || str_equal(tool, "cicc") || str_equal(tool, "NVRTC"));
}

// Leaves the oracle without a validator unless clang accepts the input.
static bool clang_accepts_input(struct oracle *oracle, struct observation *check, struct error *why) {
    error_set(why, "clang rejects the input too");
    if (make_commands(&oracle->command, oracle->dir, &oracle->validator, &oracle->quick_validator, why) &&
        oracle_run_validator(oracle, &oracle->workers[0], &oracle->validator, check))
        return true;
    command_release(&oracle->validator);
    command_release(&oracle->quick_validator);
    return false;
}

static void validate_with_clang(struct oracle *oracle, struct findings *findings) {
    struct error why;
    struct observation check = {0};
    if (clang_accepts_input(oracle, &check, &why))
        strlist_add(&findings->notes, "clang accepts the input, so the result stays code that clang accepts "
                                      "(--valid-with true turns this off)");
    else
        strlist_add_owned(&findings->notes,
                          xformat("%s, so the result may be invalid code (see --valid-with)", why.message));
    observation_release(&check);
}

// MLIR's verifier says the same of a broken input as of a pass's broken output. A tool such as mlir-opt,
// given no passes, tells them apart.
static void validate_without_passes(struct oracle *oracle, struct findings *findings) {
    const struct strlist *words = &oracle->command.words;
    struct observation check = {0};
    oracle->validator = (struct command){.kind = COMMAND_OTHER};
    strlist_add(&oracle->validator.words, words->items[0]);
    strlist_split_shell(&oracle->validator.words, "{} -o /dev/null", NULL);
    for (size_t i = 1; i < words->len; i++)
        if (str_ends_with(words->items[i], "-allow-unregistered-dialect") ||
            str_ends_with(words->items[i], "-split-input-file"))
            strlist_add(&oracle->validator.words, words->items[i]);
    if (oracle_run_validator(oracle, &oracle->workers[0], &oracle->validator, &check))
        strlist_add_owned(&findings->notes,
                          xformat("%s accepts the input when it runs no passes, so the result stays valid IR "
                                  "(--valid-with true turns this off)",
                                  path_basename(words->items[0])));
    else
        command_release(&oracle->validator);
    observation_release(&check);
}

static enum calibration validate_as_told(struct oracle *oracle, struct findings *findings) {
    struct strlist line = {0};
    struct observation check = {0};
    enum calibration outcome = CALIBRATED;
    strlist_add(&line, oracle->spec.valid_with);
    if (str_equal(oracle->spec.valid_with, "clang")) {
        if (!clang_accepts_input(oracle, &check, &findings->error))
            outcome = check.end ? CALIBRATION_NO_FAILURE : CALIBRATION_ERROR;
    } else if (!command_from_words(&oracle->validator, &line, oracle->layout.input, &findings->error)) {
        outcome = CALIBRATION_ERROR;
    } else if (!oracle_run_validator(oracle, &oracle->workers[0], &oracle->validator, &check)) {
        outcome = CALIBRATION_NO_FAILURE;
    }
    if (outcome == CALIBRATION_NO_FAILURE) {
        error_set(&findings->error, "the command of --valid-with must accept the input, and does not");
        strbuf_set_len(&findings->output, 0);
        strbuf_add(&findings->output, strbuf_text(&check.output), check.output.len);
    }
    observation_release(&check);
    strlist_release(&line);
    return outcome;
}

enum calibration calibrate_validity(struct oracle *oracle, struct findings *findings) {
    if (oracle->spec.valid_with)
        return validate_as_told(oracle, findings);
    if (is_front_end_diagnostic(oracle))
        validate_with_clang(oracle, findings);
    else if (oracle->command.kind == COMMAND_OTHER && oracle->signature.rank == MESSAGE_ERROR &&
             strstr(path_basename(oracle->command.words.items[0]), "-opt"))
        validate_without_passes(oracle, findings);
    return CALIBRATED;
}
