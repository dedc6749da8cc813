// Which of the user's folders a test sees, and how. It is the same for every sandbox of a reduction.
#pragma once

#include "autodd/testers/local/build_tree.h"

// Where a test's temporary files and a compiler's outputs go, relative to the working folder. No test sees
// an entry of the user's folders whose name starts so.
#define SANDBOX_SCRATCH ".autodd-tmp"

enum sandbox_style {
    SANDBOX_EMPTY, // only the file under test
    SANDBOX_LINKS, // for a compiler, whose outputs we direct
    SANDBOX_COPY,  // for a command that may write anywhere: subfolders are real too, and small files are
                   // copies
};

// What a task involves. All paths are absolute, and their folders free of links.
struct scope {
    struct strlist files; // under test, as the candidate lists them
    build_trees trees;
    // The rest is NULL but for a project.
    char *top;    // the folder that holds all of those and the working folder
    char *result; // which no test may see
};

struct sandbox_layout {
    enum sandbox_style style;
    const struct scope *scope;
    char *work_dir;
    struct strlist inputs;  // where the files under test lie
    char *input, *file;     // the first of them, and the way to it inside a sandbox
    struct strlist folders; // in which the command may write; these and all above them are real
    struct strlist outputs; // names that the command writes, and so must not find from an earlier build
    struct strlist hidden;  // paths that tests do without
    struct strlist needed;  // and those beside them that they were shown to need; see needs.h
};

// `scope` outlives the layout.
bool sandbox_layout_init(struct sandbox_layout *layout, enum sandbox_style style, const struct scope *scope,
                         struct error *error);
void sandbox_layout_release(struct sandbox_layout *layout);

// Whether a path is one of layout.folders, or lies above one.
bool sandbox_layout_leads_through(const struct sandbox_layout *layout, const char *path);
// The way to a file under test from the working folder, inside a sandbox. The caller frees it.
char *sandbox_layout_way_to(const struct sandbox_layout *layout, size_t file);
// A path or a name as it is spelled inside a sandbox. The caller frees it.
char *sandbox_layout_spell(const struct sandbox_layout *layout, const char *path);

void scope_release(struct scope *scope);
