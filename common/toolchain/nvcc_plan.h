// The steps that an nvcc command would run, from --dryrun, so that they can be replayed one by one.
#pragma once

#include "common/base/strlist.h"
#include "common/base/vec.h"

enum nvcc_step_kind {
    NVCC_PREPROCESS_HOST,
    NVCC_PREPROCESS_DEVICE,
    NVCC_CUDAFE,
    NVCC_CICC,
    NVCC_PTXAS,
    NVCC_FATBINARY,
    NVCC_NVLINK,
    NVCC_HOST_COMPILE, // or link
    NVCC_REMOVE,       // nvcc's own tidying; may name a file that a replay never made
    NVCC_INTERNAL,     // done inside nvcc, such as filtering dependencies: cannot be replayed
    NVCC_OTHER,
};

struct nvcc_step {
    enum nvcc_step_kind kind;
    char *tool;          // the program without its folder: "cicc", "gcc"
    struct strlist argv; // with variables such as $CICC_PATH expanded
    char *stdout_path;   // where the step's line redirects its output, or NULL
};

struct nvcc_plan {
    struct strlist env; // NAME=VALUE, for process_spec.env
    VEC(struct nvcc_step) steps;
};

// Runs `command` (nvcc and its arguments) with --dryrun in `dir` (NULL: here), with `env` as in process_spec.
// Intermediate files are named in $TMPDIR, or after the source in the folder given by `--keep --keep-dir
// DIR`. When nvcc refuses the command, the error quotes it. Release the plan either way.
bool nvcc_plan_query(struct nvcc_plan *plan, const struct strlist *command, const char *dir, char *const *env,
                     struct error *error);
bool nvcc_plan_parse(struct nvcc_plan *plan, const char *dryrun_output, struct error *error);
void nvcc_plan_release(struct nvcc_plan *plan);

// The word after `option`, such as "-o" or "--gen_device_file_name", or NULL.
const char *nvcc_step_option(const struct nvcc_step *step, const char *option);
// The rest of the word that starts with `prefix`, such as "--create=", or NULL.
const char *nvcc_step_joined_option(const struct nvcc_step *step, const char *prefix);
