// A compile whose commands irdump writes itself, one set for each architecture: all but nvcc's.
#pragma once

#include "common/toolchain/compiler_command.h"
#include "irdump/stages/jobs.h"

// The oldest that every supported toolkit accepts.
#define DEFAULT_ARCH "sm_75"

struct product {
    size_t target, job;
    enum artifact artifact;
    const char *file;
};

struct direct_build {
    struct dump *dump;
    struct compiler_command command; // the request's, without its architectures
    struct strlist archs;            // which are these
    job_list jobs;
    VEC(struct product) products; // what each target gets if a job passes
};

// End with direct_finish().
void direct_begin(struct direct_build *build, struct dump *dump);
bool direct_add_target(struct direct_build *build, const char *arch, struct error *error);
// One for each architecture that the request names, or else for the fallback.
bool direct_add_targets(struct direct_build *build, const char *fallback_arch, struct error *error);
// If `ok`, runs the jobs and gives the targets their files. Releases the build.
bool direct_finish(struct direct_build *build, bool ok, struct error *error);

// Runs `command` with `option` (or NULL) and "-o FILE". The job is valid until the next is added.
struct job *direct_add_job(struct direct_build *build, size_t target, const char *name,
                           const struct strlist *command, const char *option, enum artifact artifact);
// Runs `ptxas`, a whole command, on the target's files and architecture instead of its own.
struct job *direct_add_ptxas_job(struct direct_build *build, size_t target, const struct strlist *ptxas,
                                 const char *ptx_file);
// Names one more file that the latest job makes.
const char *direct_add_product(struct direct_build *build, size_t target, enum artifact artifact);

// Sets the dump's toolchain to `name` and its compiler's version.
void direct_name_toolchain(struct dump *dump, const char *name);
