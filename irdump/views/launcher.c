// irdump as CMAKE_CUDA_COMPILER_LAUNCHER. The real command runs untouched, because a dump adds line tables
// that would change the object; the dump is a second compile, into OUTPUT.irdump.
#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/path.h"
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

static void dump_beside(const char *source, const char *output, const struct request_options *options) {
    char *dir = xformat("%s.irdump", output ? output : path_basename(source));
    struct dump dump;
    struct error error;
    if (!dump_obtain(&dump, source, dir, options, true, &error))
        cli_warning("no dump of %s: %s", source, error.message);
    dump_release(&dump);
    free(dir);
}

int launch_compiler(char **argv) {
    int status = run_untouched(argv);
    struct request_options options = {0};
    for (char **word = argv; *word; word++)
        strlist_add(&options.words, *word);
    struct compiler_command command;
    const char *source =
        compiler_command_read(&command, &options.words, "", NULL) ? command_source(&command) : NULL;
    const char *output = compiler_command_last(&command, ROLE_OUTPUT);
    if (source && status != EXIT_NOT_FOUND && !(output && strncmp(output, "/dev/", strlen("/dev/")) == 0))
        dump_beside(source, output, &options);
    compiler_command_release(&command);
    strlist_release(&options.words);
    return status;
}
