#include "kernels/cli/commands.h"

#include "kernels/cli/suite/table.h"

#define TABLES                                                                                               \
    "\n\nA TABLE is a file of cases, or one of $CHOICES. Another command's table goes by a name such as "    \
    "check/decode or bench/decode."
#define RUN_STATUSES "0 none failed, 1 one did, 2 bad usage or a missing tool, 77 all were skipped."
#define COMPILE_STATUSES "0 done, 1 a kernel does not compile, 2 bad usage or a missing tool."

static void list_check_tables(struct strlist *names) {
    list_tables("check", names);
}

static void list_bench_tables(struct strlist *names) {
    list_tables("bench", names);
}

static void list_traits_tables(struct strlist *names) {
    list_tables("traits", names);
}

const struct command_row attn_commands[COMMAND_COUNT + 1] = {
    {.summary = "test and time attention kernels, and inspect Kerf's",
     .usage = "COMMAND [options]",
     .about = "Tests and times attention kernels, and inspects Kerf's. A case is one line of words, such as "
              "\"dim=64 seq={63|64} causal\", where braces give one case for each choice. A table is a file "
              "of such lines, or the name of one that is built in.",
     .statuses = "0 done, 1 a case or a kernel failed, 2 bad usage or a missing tool, 77 all were skipped.",
     .examples = "kerf-attn check --case 'dim=64 seq=129 causal'\n"
                 "kerf-attn bench dense\n"
                 "kerf-attn emit --arch sm_90a --dtype bf16 --head-dim 128 --causal > attention.cu"},
    [COMMAND_CHECK] = {"check", "test Kerf's kernels, or any other, against a float64 reference",
                       "check [TABLE...] [options]",
                       "Runs cases on Kerf's kernels, or on yours, against a float64 reference. Without a "
                       "TABLE or --case it runs every table." TABLES,
                       RUN_STATUSES,
                       "kerf-attn check --junit results.xml\n"
                       "kerf-attn check forward --filter 'dim=64.* causal' --tuning kernel=portable\n"
                       "kerf-attn check --case 'heads=8 kv_heads=2 seq_q=1 lens_k=0,77,900 page={1|16}'\n"
                       "kerf-attn check --python my_kernels:attention --layout bhsd --with dtype=fp16\n"
                       "compute-sanitizer kerf-attn check --in-process --sample 40",
                       .operands.list = list_check_tables},
    [COMMAND_BENCH] =
        {"bench", "time cases, or search for their best tuning", "bench [TABLE...] [options]",
         "Times cases on random data with L2 flushed, and checks a sample of each result's rows. Another "
         "kernel is timed beside Kerf's." TABLES,
         RUN_STATUSES,
         "kerf-attn bench dense --filter causal\n"
         "kerf-attn bench --case 'batch=4 heads=16 seq=4096' --tuning kernel=portable --tuning "
         "kernel=hopper\n"
         "kerf-attn bench dense --adapter sdpa:cudnn\n"
         "ncu kerf-attn bench --in-process --repeats 1 --case 'batch=4 heads=16 seq=4096 causal'",
         .operands.list = list_bench_tables},
    [COMMAND_TRAITS] = {"traits", "list the kernels that cases use, with their tiles and resources",
                        "traits [TABLE...] [options]",
                        "Compiles the kernels that the cases use, by default those of its own tables, and "
                        "lists their tiles, warps, stages, shared memory, registers and flags." TABLES,
                        COMPILE_STATUSES,
                        "kerf-attn traits --arch sm_80 --head-dim 64\n"
                        "kerf-attn traits --arch sm_90a bench/dense --json -",
                        .operands.list = list_traits_tables},
    [COMMAND_EMIT] =
        {"emit", "print a kernel as one self-contained .cu file", "emit [options]",
         "Prints the kernel for one case as a self-contained .cu file. A case without lengths is a large "
         "one.",
         "0 done, 2 bad usage or no kernel for the case.",
         "kerf-attn emit --arch sm_80 --dtype bf16 --head-dim 128 --causal > attention.cu\n"
         "kerf-attn emit --arch sm_90a --case 'heads=32 kv_heads=8 seq_q=1 seq_k=8192 page=16' -o decode.cu"},
    [COMMAND_PRECOMPILE] =
        {"precompile", "fill the kernel cache, with or without a GPU", "precompile [TABLE...] [options]",
         "Puts the kernels that the cases use into the kernel cache. Without a TABLE or --case it takes "
         "every table of check." TABLES,
         COMPILE_STATUSES,
         "kerf-attn precompile --arch sm_90a bench/dense bench/decode\n"
         "kerf-attn precompile --arch sm_80 --case 'dim={64|128} seq=4096 causal {backward|}'",
         .operands.list = list_check_tables},
    [COMMAND_TRACE] =
        {"trace", "check and draw a log of scheduler traces", "trace LOG [options]",
         "Reads the [CLC] lines that kernels print at FA_LOG_LEVEL=3, checks that every tile of every launch "
         "was taken exactly once, and draws the load on each SM. A LOG of - is stdin.",
         "0 fine, 1 a tile was missed or taken twice, 2 bad usage or input.",
         "FA_LOG_LEVEL=3 kerf-attn check --case 'heads=8 seq=2000 causal' > run.log\n"
         "kerf-attn trace run.log"},
    [COMMAND_REPRO] =
        {"repro", "shrink a failing case and write it as a program for autodd", "repro CASE [options]",
         "Shrinks a failing case, then writes it as one .cu program (default: repro.cu) that holds the "
         "kernel, the data and a checker. The checker is frozen, ready for autodd --run.",
         "0 written, 1 the case passes, 2 bad usage or a missing tool.",
         "kerf-attn repro 'heads=8 kv_heads=2 seq=700 causal' --tuning kernel=portable\n"
         "kerf-attn repro 'dim=64 seq=65' --no-shrink --arch sm_80 -o small.cu"},
};
