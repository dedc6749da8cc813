// The subcommands of kerf-attn. Each gets the arguments from its own name on, and returns the exit status.
#pragma once

enum { EXIT_SKIPPED = 77 };

int command_check(int argc, char **argv);
int command_bench(int argc, char **argv);
int command_precompile(int argc, char **argv);
int command_traits(int argc, char **argv);
int command_emit(int argc, char **argv);
int command_trace(int argc, char **argv);
int command_repro(int argc, char **argv);
