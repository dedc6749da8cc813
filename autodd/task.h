// What to reduce, with its command: what the options come to once the files that they name are read.
#pragma once

#include "autodd/model/language.h"
#include "autodd/options.h"

struct task {
    char *folder;       // where autodd was started
    char *input;        // absolute; of a project, its first file
    char *name;         // of the file under test, without a folder
    char *output;       // absolute
    char *shown_output; // as the user would name it
    struct candidate *candidate;
    size_t tokens; // of the input and its own headers
    struct command command;
    const struct language *language; // of the first file
    struct language_setup setup;
    struct scope scope;
};

static inline bool task_is_project(const struct task *task) {
    return task->scope.result;
}

// With --project and one file, changes to the folder of the file's command. Release the task either way.
bool task_load(struct task *task, const struct options *options, struct error *error);
// The task of reducing `ptx` against `ptxas`, the words of a step of the reduction of `source`.
void task_for_ptx(struct task *task, const struct task *source, const struct strbuf *ptx,
                  const struct strlist *ptxas);
void task_release(struct task *task);
