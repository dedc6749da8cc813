#include "irdump/views/commands.h"

#include "irdump/dump/dump.h"

#define AND_THE_REST "[options] [-- NVCC_FLAGS... | -- COMMAND...]"

const struct command_row irdump_commands[COMMAND_COUNT + 1] = {
    [COMMAND_DUMP] =
        {.summary = "show every stage of a CUDA compile, down to single passes",
         .usage = "[COMMAND] INPUT " AND_THE_REST "\n"
                  "[COMMAND] [options] -- PROGRAM...\n"
                  "COMPILER ARGS...",
         .about = "Shows every stage of a CUDA compile. INPUT is CUDA source, PTX, a binary or a wheel, a "
                  "cache of Triton or TileLang, a bundle, a profile of Nsight Compute, or a dump. Its dump "
                  "goes to INPUT.irdump, and without a command irdump prints each step's time and each "
                  "kernel's resources.\n\n"
                  "With a PROGRAM, it dumps each kernel that the program launches. With a COMPILER, it "
                  "compiles as usual and dumps beside the output.",
         .statuses =
             "0 compiled, 1 the compile failed, 2 bad usage or a missing tool. With a COMPILER, its status.",
         .examples = "irdump gemm.cu -- -arch=sm_90a -O3\n"
                     "irdump gemm.cu -p build --all\n"
                     "irdump list libkernels.so --gpu A100\n"
                     "irdump loops -- python train.py\n"
                     "cmake -B build -DCMAKE_CUDA_COMPILER_LAUNCHER=irdump"},
    [COMMAND_LIST] = {"list", "every kernel, its resources, and whether a card runs it",
                      "list INPUT " AND_THE_REST,
                      "Lists every kernel with its architectures and resources. It disassembles nothing.",
                      "0 listed, 1 no kernel matches or the card cannot run one, 2 trouble.",
                      "irdump list libcublasLt.so.13 --kernel gemv --arch sm_90\n"
                      "irdump list flash_attn.whl --gpu 'RTX 4090'"},
    [COMMAND_SHOW] = {"show", "print one stage, with its source lines", "show STAGE INPUT " AND_THE_REST,
                      "Prints one stage, with its source lines:\n"
                      "  ii         your code after preprocessing      nvvm   optimised LLVM IR\n"
                      "  host       what the host compiler is given    mir    machine IR\n"
                      "  templates  instantiations and their times     ptx    PTX\n"
                      "  device     device code after instantiation    sass   machine code\n"
                      "  and from Triton's cache: ttir, ttgir, llir",
                      "0 shown, 1 nothing matches, 2 the stage cannot be had.",
                      "irdump show ptx gemm.cu --kernel 'gemm<half'\n"
                      "irdump show sass gemm.cu --line 42\n"
                      "irdump show templates gemm.cu --body 17",
                      .operands = {artifact_names, STAGE_COUNT}, .names_one_operand = true},
    [COMMAND_STATS] = {"stats", "instruction mix, occupancy and findings", "stats INPUT " AND_THE_REST,
                       "Gives each kernel's resources, occupancy and instruction mix, and findings with "
                       "their source lines.",
                       "0 fine, 1 a finding named by --fail-on, 2 trouble.",
                       "irdump stats gemm.cu --block-size 384 --dynamic-shared 98304\n"
                       "irdump stats -p build --fail-on spill,wgmma --json stats.json"},
    [COMMAND_LOOPS] =
        {"loops", "the nest of loops, and what each does", "loops INPUT " AND_THE_REST,
         "Prints each kernel's loops with their instruction mix, loads and stores by width, use of tensor "
         "cores, TMA and asynchronous copies, barriers, spills and live registers.",
         "0 shown, 1 no kernel matches, 2 trouble.",
         "irdump loops gemm.cu -- -arch=sm_90a\n"
         "irdump loops libkernels.so --kernel attention --profile run.ncu-rep"},
    [COMMAND_PASSES] =
        {"passes", "list, show and bisect the optimiser's passes", "passes INPUT " AND_THE_REST,
         "Lists the optimiser's passes and marks those that changed the code. Snapshot N is the code at "
         "instruction selection with only the first N optional passes on; with clang, the IR after pass N.",
         "0 done, 1 a search found no such pass, 2 trouble.",
         "irdump passes gemm.cu --changed\n"
         "irdump passes gemm.cu --diff 209\n"
         "irdump passes gemm.cu --kernel gemm --find 'load <4 x float>'\n"
         "irdump passes gemm.cu --test 'nvcc -arch=sm_90 gemm.cu && ./a.out'"},
    [COMMAND_DIFF] =
        {"diff", "compare two inputs, or check a build against a baseline",
         "diff A B [options] [-- NVCC_FLAGS...]",
         "Compares two inputs, ignoring how registers and labels are numbered. Where either is a build "
         "folder or saved JSON, it only checks for more registers, more spills and lower occupancy.",
         "0 the same or no worse, 1 different or worse, 2 trouble.",
         "irdump gemm.cu -o fast -- --use_fast_math && irdump diff gemm.cu fast\n"
         "irdump diff old/gemm.cu gemm.cu --stage ptx\n"
         "irdump diff gemm.cu gemm.cu --arch sm_90,sm_100\n"
         "irdump list -p build --json base.json; irdump diff base.json -p build"},
    [COMMAND_HTML] = {"html", "one page with the stages side by side", "html INPUT " AND_THE_REST,
                      "Writes one self-contained page with the source and the stages side by side.",
                      "0 written, 1 no kernel matches, 2 trouble.",
                      "irdump html gemm.cu -o gemm.html -- -arch=sm_90a\n"
                      "irdump html ~/.triton/cache --kernel matmul --profile run.ncu-rep"},
};
