// A dump folder and its manifest. The format is described in docs/formats.md.
#pragma once

#include <jansson.h>

#include "common/base/arena.h"
#include "common/base/strlist.h"
#include "common/base/vec.h"
#include "irdump/dump/sources.h"

// Only a dump with modules needs version 2, so the others say 1.
enum { DUMP_FORMAT_VERSION = 2 };

#define MANIFEST_FILE "manifest.json"
#define STAMPS_FILE "inputs.tsv"
#define MESSAGES_FILE "build/messages.txt"

// What a dump can hold for one architecture: the stages, then the files behind them.
enum artifact {
    STAGE_II,
    STAGE_HOST,
    STAGE_TEMPLATES,
    STAGE_DEVICE,
    STAGE_NVVM,
    STAGE_MIR,
    STAGE_PTX,
    STAGE_SASS,
    STAGE_TTIR, // Triton's
    STAGE_TTGIR,
    STAGE_LLIR,
    STAGE_COUNT,
    ARTIFACT_HOST_II = STAGE_COUNT,
    ARTIFACT_CUBIN,
    ARTIFACT_PTXAS_LOG,
    ARTIFACT_PASSES,
    ARTIFACT_LIVE,
    ARTIFACT_UNBOUND_LOG, // of ptxas, with no limits on registers
    ARTIFACT_COUNT,
};
extern const char *const artifact_names[ARTIFACT_COUNT];

enum driver {
    DRIVER_NVCC,
    DRIVER_NVRTC,
    DRIVER_CLANG,
    DRIVER_PTX,
    DRIVER_CUBIN,
    DRIVER_BINARY, // from here on, the dump holds modules
    DRIVER_CACHE,
    DRIVER_PROFILE,
    DRIVER_BUNDLE,
    DRIVER_COUNT
};
extern const char *const driver_names[DRIVER_COUNT];

// What the user gave, from which a request is made.
struct request_options {
    struct strlist words; // after "--": flags, or a whole command
    struct strlist archs; // used unless the words name an architecture
    const char *database; // compile_commands.json or its folder, or NULL
    bool nvrtc;
    bool defers_host; // to its first use, which makes the first compile some three times as fast
    bool is_quiet;    // no progress is shown
};

// One compile, as the user asked for it. It owns its strings.
struct request {
    enum driver driver;
    char *source;         // absolute
    char *source_word;    // as the compiler is given it, which is what __FILE__ holds
    char *directory;      // where the compiler runs
    char *compiler;       // absolute; empty for NVRTC and for a cubin
    struct strlist flags; // with those of options files and variables; without inputs, outputs and the phase
    bool device_only;
    struct request_options given; // kept so that the request can be made again when those have changed
};

void request_keep_options(struct request *request, const struct request_options *options);
void request_copy(struct request *copy, const struct request *request);
bool request_equal(const struct request *a, const struct request *b);
bool request_given_alike(const struct request *a, const struct request *b);
void request_release(struct request *request);

// A figure that the toolchain did not give is -1.
struct kernel {
    const char *name; // mangled
    int registers, shared_bytes, stack_bytes, spill_store_bytes, spill_load_bytes;
    int block_size;            // from __launch_bounds__
    int reserved_shared_bytes; // the driver's, which a cubin counts beside shared_bytes
    int launches, launch_threads, dynamic_shared_bytes; // as a program or Triton launches it
    bool skipped;                                       // by --kernel
};

// With all its figures unknown.
struct kernel kernel_named(const char *name);

static inline bool kernel_spills(const struct kernel *kernel) {
    return kernel->spill_store_bytes > 0 || kernel->spill_load_bytes > 0;
}

// A piece of code that came built.
struct module {
    const char *name;           // NULL for what irdump compiled
    const char *origin;         // the file that it came from
    const char *fatbin, *image; // the dump's file that holds it packed, and its name there; or NULL
};

// The code for one architecture, of a compile or of a module.
struct target {
    struct module module;
    const char *arch;                    // sm_90a, or compute_90 where there is only PTX
    const char *files[ARTIFACT_COUNT];   // below the folder; NULL until made
    const char *missing[ARTIFACT_COUNT]; // why it cannot be made
    struct strlist replay;               // the command that makes the PTX again, less its outputs
    const char *module_id;               // the file from cudafe++ that names internal symbols, or NULL
    VEC(struct kernel) kernels;
};

enum step_outcome { STEP_SKIPPED, STEP_PASSED, STEP_FAILED };

struct step {
    const char *name, *arch, *output; // `arch` and `output` may be NULL
    const char *command;
    enum step_outcome outcome;
    const char *failure; // "exited with status 1"
    double seconds;
    int64_t bytes;
};

struct dump {
    char *dir;        // absolute
    const char *name; // the folder as the user knows it
    struct arena arena;
    struct request request;
    const char *toolchain; // "nvcc 13.0.88"
    struct strlist env;
    VEC(struct step) steps;
    VEC(struct target) targets;
    struct sources sources;
    double seconds;
    bool complete;    // false while the first compile runs
    bool provisional; // made of what a build left, so without line tables or ptxas's log
    bool made_here;   // only then may the commands in the manifest be run
    bool in_use;
    int use; // holds the lock while it is in use

    // Only while the dump is made.
    bool defers_host, is_quiet;         // as in struct request_options
    const char *kept_dir, *kept_output; // what a build left
    size_t fatbin_count;
};

// Starts an empty dump in a folder that is new, empty or an earlier dump. Release the dump either way.
bool dump_create(struct dump *dump, const char *dir, const struct request *request, struct error *error);
// Release the dump either way.
bool dump_load(struct dump *dump, const char *dir, struct error *error);
bool dump_save(const struct dump *dump, struct error *error);
void dump_release(struct dump *dump);

// No other run replaces a dump that is in use. dump_create() and dump_load() start the use.
void dump_start_using(struct dump *dump);
void dump_stop_using(struct dump *dump);
// Tells the guard of the dump's own files, and of all that it was made from.
bool dump_claim_inputs(const struct dump *dump, struct error *error);

json_t *dump_to_json(const struct dump *dump);
json_t *kernel_to_json(const struct kernel *kernel);
// Returns the first key that is wrong, or NULL. The name lies in `object`.
const char *kernel_from_json(const json_t *object, struct kernel *kernel);

// A string that lives as long as the dump.
const char *dump_string(struct dump *dump, const char *format, ...) PRINTF_LIKE(2, 3);
// The caller frees the absolute path.
char *dump_path(const struct dump *dump, const char *file);
// These two fail on a file that was cut short.
bool dump_check(const struct dump *dump, const char *file, struct error *error);
bool dump_read(const struct dump *dump, const char *file, struct strbuf *out, struct error *error);
// Makes the file's folder too.
bool dump_write(const struct dump *dump, const char *file, const struct strbuf *text, struct error *error);
// Adds the plain files below a folder of the dump, at any depth.
void dump_list_files(const struct dump *dump, const char *folder, struct strlist *files);
// After a compile: what build/ holds, and did not hold `before`, is irdump's.
bool dump_adopt_new_files(const struct dump *dump, const struct strlist *before, struct error *error);

// The first step that failed, or NULL.
const struct step *dump_failed_step(const struct dump *dump);
static inline bool dump_has_modules(const struct dump *dump) {
    return dump->request.driver >= DRIVER_BINARY;
}

// Whether such a dump could ever hold the artifact.
bool dump_knows(const struct dump *dump, enum artifact artifact);
// Packed or not.
bool target_has_cubin(const struct target *target);
// Whether --arch, with `archs` or with none, picks the dump's code for `held`. In built code, and without a
// dump, sm_90 also stands for sm_90a and compute_90.
bool arch_is_among(const struct dump *dump, const char *held, const struct strlist *archs);
// The first target when `arch` is NULL.
struct target *dump_find_target(const struct dump *dump, const char *arch, struct error *error);
const struct kernel *target_find_kernel(const struct target *target, const char *name);
