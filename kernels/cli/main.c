#include <stdio.h>

#include "common/base/alloc.h"
#include "common/base/cli.h"
#include "common/base/str.h"
#include "common/toolchain/version.h"
#include "kernels/cli/commands.h"

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *help;
} commands[] = {
    {"check", command_check, "test Kerf's kernels, or any other, against a float64 reference"},
    {"bench", command_bench, "time cases, or search for their best tuning"},
    {"traits", command_traits, "list the kernels that cases use, with their tiles and resources"},
    {"emit", command_emit, "print a kernel as one self-contained .cu file"},
    {"precompile", command_precompile, "fill the kernel cache, with or without a GPU"},
    {"trace", command_trace, "check and draw a log of scheduler traces"},
    {"repro", command_repro, "shrink a failing case and write it as a program for autodd"},
};

static void print_help(void) {
    puts("Usage: kerf-attn COMMAND [options]\n\nTests, times and inspects Kerf's attention "
         "kernels.\n\nCommands:");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        printf("  %-12s%s\n", commands[i].name, commands[i].help);
    puts(
        "\nkerf-attn COMMAND --help lists a command's options; kerf-attn --version [--verbose] the version.\n"
        "\nExit status: 0 done, 1 a case or a kernel failed, 2 bad usage or a missing tool, 77 all were "
        "skipped.\n"
        "\nExamples:\n"
        "  kerf-attn check --case 'dim=64 seq=129 causal'\n"
        "  kerf-attn bench dense\n"
        "  kerf-attn emit --arch sm_90a --dtype bf16 --head-dim 128 --causal > attention.cu");
}

int main(int argc, char **argv) {
    cli_set_program("kerf-attn");
    if (version_answer(argc, argv))
        return cli_finish(0);
    if (argc < 2)
        return cli_usage_error("no command is given");
    if (str_equal(argv[1], "--help") || str_equal(argv[1], "-h")) {
        print_help();
        return cli_finish(0);
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (str_equal(argv[1], commands[i].name))
            return cli_finish(commands[i].run(argc - 1, argv + 1));
    return cli_usage_error("unknown %s '%s'", argv[1][0] == '-' ? "option" : "command", argv[1]);
}
