// A compile whose commands irdump writes itself, one set for each architecture: all but nvcc's.
#pragma once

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
    struct strlist archs, flags;
    job_list jobs;
    VEC(struct product) products; // what each target gets if a job passes
};

// Gives the dump a target for each architecture. End with direct_finish() either way.
bool direct_begin(struct direct_build *build, struct dump *dump, const char *fallback_arch,
                  struct error *error);
// If `ok`, runs the jobs and gives the targets their files. Releases the build.
bool direct_finish(struct direct_build *build, bool ok, struct error *error);

// Runs `command` with `option` (or NULL) and "-o FILE". The job is valid until the next is added.
struct job *direct_add_job(struct direct_build *build, size_t target, const char *name,
                           const struct strlist *command, const char *option, enum artifact artifact);
struct job *direct_add_ptxas_job(struct direct_build *build, size_t target, const char *ptxas,
                                 const struct strlist *flags, const char *ptx_file);
// Names one more file that the latest job makes.
const char *direct_add_product(struct direct_build *build, size_t target, enum artifact artifact);

// Sets the dump's toolchain to `name` and its compiler's version.
void direct_name_toolchain(struct dump *dump, const char *name);
