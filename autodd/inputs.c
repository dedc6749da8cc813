#include "autodd/inputs.h"

#include <string.h>

#include "autodd/headers.h"
#include "common/base/alloc.h"
#include "common/base/claims.h"
#include "common/base/file.h"
#include "common/base/process.h"

// A script's options follow no known rules, so any part of a word may be a path: "@FILE", "--flags=A,B".
static void add_possible_paths(const char *word, struct strlist *paths) {
    strlist_add(paths, word);
    char *copy = xstrdup(word), *rest = NULL;
    for (char *part = strtok_r(copy, " \t\n=,@<;&|()", &rest); part;
         part = strtok_r(NULL, " \t\n=,@<;&|()", &rest))
        strlist_add(paths, part);
    free(copy);
}

bool inputs_claim(const struct task *task, const struct options *options, struct error *error) {
    struct strlist words = {0}, paths = {0};
    strlist_add_all(&words, &task->setup.command);
    if (options->failure.valid_with)
        strlist_split_shell(&words, options->failure.valid_with, NULL);
    if (options->failure.differs_from)
        strlist_split_shell(&words, options->failure.differs_from, NULL);
    for (size_t i = 0; i < task->candidate->files.len; i++)
        strlist_add(&paths, task->candidate->files.items[i]->name);
    for (size_t i = 0; i < words.len; i++)
        add_possible_paths(words.items[i], &paths);
    struct compiler_command meaning = command_meaning(&task->command);
    compiler_command_inputs(&meaning, &paths);
    compiler_command_release(&meaning);
    char *program = words.len ? process_find_program(words.items[0], NULL) : NULL;
    bool ok = claim_input(program, error);
    headers_add_included(&paths, &task->command);
    for (size_t i = 0; ok && i < paths.len; i++)
        ok = dir_exists(paths.items[i]) || claim_input(paths.items[i], error);
    free(program);
    strlist_release(&paths);
    strlist_release(&words);
    return ok;
}
