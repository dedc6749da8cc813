// irdump as CMAKE_CUDA_COMPILER_LAUNCHER. The real command runs with nothing added that would change its
// object, such as line tables. The dump, OUTPUT.irdump, is made of the intermediates that it leaves.
#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "irdump/views/view.h"

enum { EXIT_NOT_FOUND = 127, EXIT_SIGNAL_BASE = 128 };

// Not process_run(): the compiler must keep our streams, terminal and process group.
static int run_untouched(char **argv) {
    pid_t child;
    int status = 0;
    if ((errno = posix_spawnp(&child, argv[0], NULL, NULL, argv, environ)) != 0) {
        cli_error("cannot run %s: %s", argv[0], strerror(errno));
        return EXIT_NOT_FOUND;
    }
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

// Only nvcc itself leaves them, and only where the user has no plans of their own for them.
static bool can_keep_intermediates(const struct compiler_command *command, const char *first_word,
                                   const char *source) {
    bool can = compiler_named(first_word) == COMPILER_NVCC && command_is_cuda(command, source);
    size_t inputs = 0;
    for (size_t i = 0; i < command->arguments.len; i++) {
        const struct compiler_argument *argument = &command->arguments.items[i];
        const char *word = argument->words.items[0];
        inputs += argument->role == ROLE_INPUT;
        can &= argument->role != ROLE_VERBOSE && !(argument->role == ROLE_SIDE_EFFECT &&
                                                   (strstr(word, "-keep") || strstr(word, "-save-temps")));
    }
    return can && inputs == 1;
}

// A compile that failed is repeated step by step, to find which.
static int compile_and_dump(const struct compiler_command *command, char **words,
                            const struct request_options *options, const char *source) {
    char *kept = can_keep_intermediates(command, *words, source) ? dir_make_temp("irdump", NULL) : NULL;
    struct strlist argv = {0};
    strlist_add_all(&argv, &options->words);
    if (kept) {
        process_remove_at_exit(kept);
        strlist_add(&argv, "--keep");
        strlist_add_owned(&argv, xformat("--keep-dir=%s", kept));
    }
    int status = run_untouched(argv.items);
    char *dir = command_dump_dir(command, source);
    struct dump dump = {0};
    struct error error;
    if (status != EXIT_NOT_FOUND && !dump_obtain_kept(&dump, source, dir, options, status ? NULL : kept,
                                                      compiler_command_last(command, ROLE_OUTPUT), &error))
        cli_warning("no dump of %s: %s", source, error.message);
    if (kept)
        dir_remove_tree(kept);
    dump_release(&dump);
    strlist_release(&argv);
    free(dir);
    free(kept);
    return status;
}

int launch_compiler(char **argv) {
    struct request_options options = {.is_quiet = true};
    strlist_add(&options.words, *argv);
    for (char **word = argv + 1; *word; word++)
        strlist_add(&options.words, *word);
    struct compiler_command command;
    const char *source =
        compiler_command_read(&command, &options.words, "", NULL) ? command_source(&command) : NULL;
    const char *output = compiler_command_last(&command, ROLE_OUTPUT);
    int status = source && !(output && str_starts_with(output, "/dev/"))
                     ? compile_and_dump(&command, argv, &options, source)
                     : run_untouched(argv);
    compiler_command_release(&command);
    strlist_release(&options.words);
    return status;
}
