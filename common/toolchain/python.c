#include "common/toolchain/python.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/str.h"

static bool is_interpreter(const char *word) {
    const char *name = path_basename(word);
    if (!str_starts_with(name, "python"))
        return false;
    name += strlen("python");
    return !name[strspn(name, "0123456789.t")];
}

// The interpreter that a script's first line names, or NULL.
static char *interpreter_of_script(const char *path) {
    char line[4096], first[4096], second[4096];
    FILE *file = fopen(path, "re");
    int count = file && fgets(line, sizeof line, file) ? sscanf(line, "#! %4095s %4095s", first, second) : 0;
    if (file)
        fclose(file);
    const char *word = count == 2 && str_equal(path_basename(first), "env") ? second
                       : count == 1                                         ? first
                                                                            : "";
    return is_interpreter(word) ? xstrdup(word) : NULL;
}

bool python_command_parse(struct python_command *command, const struct strlist *words) {
    *command = (struct python_command){0};
    size_t at = 0;
    if (words->len && str_equal(path_basename(words->items[0]), "env"))
        do
            strlist_add(&command->launcher, words->items[at++]);
        while (at < words->len && strchr(words->items[at], '='));
    if (at == words->len)
        return false;
    if (is_interpreter(words->items[at])) {
        command->interpreter = xstrdup(words->items[at]);
        strlist_add(&command->launcher, words->items[at++]);
        for (; at < words->len && words->items[at][0] == '-' && !str_equal(words->items[at], "-m"); at++) {
            const char *option = words->items[at];
            if (option[1] != 'X' && option[1] != 'W' &&
                (!option[1] || option[1 + strspn(option + 1, "bBEOqsSu")]))
                return false;
            strlist_add(&command->launcher, option);
            if ((option[1] == 'X' || option[1] == 'W') && !option[2] && at + 1 < words->len)
                strlist_add(&command->launcher, words->items[++at]);
        }
    } else {
        char *script = process_find_program(words->items[at++], NULL);
        if (!script)
            return false;
        strlist_add_owned(&command->program, script);
        if (!(command->interpreter = interpreter_of_script(script)))
            return false;
        strlist_add(&command->launcher, command->interpreter);
    }
    for (; at < words->len; at++)
        strlist_add(&command->program, words->items[at]);
    return command->program.len > (command->program.len && str_equal(command->program.items[0], "-m"));
}

char *python_command_versions(const struct python_command *command) {
    static const char script[] =
        "import importlib.metadata as m, sys\n"
        "names = 'triton tilelang torch jax numba nvidia-cutlass-dsl'.split()\n"
        "found = [f'{n} {d.version}' for n in names for d in [*m.distributions(name=n)][:1]]\n"
        "print('Python ' + sys.version.split()[0], *found, sep=', ', end='')";
    struct strlist argv = {0};
    strlist_add_all(&argv, &command->launcher);
    strlist_add(&argv, "-c");
    strlist_add(&argv, script);
    struct process_result result;
    bool ok = process_run(&(struct process_spec){.argv = argv.items, .timeout = 30}, &result, NULL) &&
              process_succeeded(&result);
    char *versions = ok ? strbuf_detach(&result.out) : NULL;
    process_result_release(&result);
    strlist_release(&argv);
    return versions;
}

void python_command_release(struct python_command *command) {
    strlist_release(&command->launcher);
    strlist_release(&command->program);
    free(command->interpreter);
}
