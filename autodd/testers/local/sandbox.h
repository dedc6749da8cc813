// A private folder for tests that looks like the user's own, so that relative paths mean what they did.
// The folders from the root down to the working folder and to the input are real, and what else they hold is
// linked. Whatever a test creates there is swept away before the next.
#pragma once

#include <sys/types.h>

#include "common/base/strlist.h"
#include "common/base/vec.h"

// Where a test's temporary files and a compiler's outputs go, relative to the working folder.
#define SANDBOX_SCRATCH ".autodd-tmp"

enum sandbox_style {
    SANDBOX_EMPTY, // only the file under test
    SANDBOX_LINKS, // for a compiler, whose outputs we direct
    SANDBOX_COPY,  // for a command that may write anywhere: subfolders are real too, and small files are
                   // copies
};

// The same for every sandbox of a reduction.
struct sandbox_layout {
    enum sandbox_style style;
    char *work_dir, *input; // the real ones
    char *file;             // the file under test, relative to the working folder
    struct strlist outputs; // names that the command writes, and so must not find from an earlier build
};

// The file under test is called `name` and lies beside `input`, which exists.
bool sandbox_layout_init(struct sandbox_layout *layout, enum sandbox_style style, const char *input,
                         const char *name, struct error *error);
void sandbox_layout_release(struct sandbox_layout *layout);

struct sandbox {
    char *root, *work_dir, *file, *scratch; // absolute
    struct strlist swept;
    VEC(ino_t) furniture; // sorted: what the swept folders held from the start
};

bool sandbox_create(struct sandbox *sandbox, const struct sandbox_layout *layout, const char *root,
                    struct error *error);
// Sweeps the sandbox, and puts `text` in it as the file under test.
bool sandbox_prepare(struct sandbox *sandbox, const char *text, size_t len, struct error *error);
// Leaves the folder to whoever owns `root`.
void sandbox_release(struct sandbox *sandbox);
