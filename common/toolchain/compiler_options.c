// An option needs a row if it has a role, if its value may be a word of its own, or if it starts like one
// that takes a joined value.
#include "common/toolchain/compiler_options.h"

#include "common/base/alloc.h"
#include "common/base/str.h"

enum {
    FLAG = VALUE_NONE,
    VALUE = VALUE_NEXT | VALUE_EQUALS,
    LETTER = VALUE | VALUE_JOINED,     // NVIDIA's tools join a value only to some of their one-letter names
    SHORT = VALUE_NEXT | VALUE_JOINED, // to gcc, the = of -I=dir is part of the value
};

#define ROW(names_, takes_, ...)                                                                             \
    { .names = (names_), .takes = (takes_), .role = __VA_ARGS__ }
#define END                                                                                                  \
    { 0 }

static const struct compiler_option nvcc_options[] = {
    ROW("--compile -c --device-w -dw", FLAG, ROLE_PHASE, .phase = PHASE_OBJECT),
    ROW("--device-c -dc", FLAG, ROLE_PHASE, .phase = PHASE_RELOCATABLE_OBJECT),
    ROW("--ptx -ptx", FLAG, ROLE_PHASE, .phase = PHASE_PTX),
    ROW("--cubin -cubin", FLAG, ROLE_PHASE, .phase = PHASE_CUBIN),
    ROW("--fatbin -fatbin", FLAG, ROLE_PHASE, .phase = PHASE_FATBIN),
    ROW("--link -link --run -run", FLAG, ROLE_PHASE, .phase = PHASE_LINK),
    ROW("--optix-ir -optix-ir --ltoir -ltoir", FLAG, ROLE_PHASE, .phase = PHASE_IR),
    ROW("--cuda -cuda --preprocess -E --generate-dependencies -M "
        "--generate-nonsystem-dependencies -MM --device-link -dlink --lib -lib",
        FLAG, ROLE_PHASE, .phase = PHASE_OTHER),
    ROW("--output-file -o", VALUE, ROLE_OUTPUT),
    ROW("--output-directory -odir", VALUE, ROLE_OUTPUT_DIR),
    ROW("--generate-dependencies-with-compile -MD --generate-nonsystem-dependencies-with-compile -MMD", FLAG,
        ROLE_DEPENDENCIES),
    ROW("--dependency-output -MF", VALUE, ROLE_DEPENDENCIES),
    ROW("--time -time --fdevice-time-trace -fdevice-time-trace", VALUE, ROLE_REPORT_FILE),
    ROW("--generate-dependency-targets -MP --keep -keep --save-temps -save-temps --objdir-as-tempdir "
        "-objtemp "
        "--clean-targets -clean",
        FLAG, ROLE_SIDE_EFFECT),
    ROW("--dependency-target-name -MT --keep-dir -keep-dir", VALUE, ROLE_SIDE_EFFECT),
    ROW("--verbose -v --dryrun -dryrun", FLAG, ROLE_VERBOSE),
    ROW("--threads", VALUE, ROLE_THREADS),
    ROW("-t", LETTER, ROLE_THREADS),
    ROW("--jobserver -jobserver", FLAG, ROLE_THREADS),
    ROW("--include-path", VALUE, ROLE_INCLUDE_DIR, .list = LIST_PATHS),
    ROW("-I", LETTER, ROLE_INCLUDE_DIR, .list = LIST_PATHS),
    ROW("--system-include -isystem", VALUE, ROLE_SYSTEM_DIR, .list = LIST_PATHS),
    ROW("--pre-include -include", VALUE, ROLE_PRE_INCLUDE, .list = LIST_PATHS),
    ROW("--define-macro", VALUE, ROLE_DEFINE, .list = LIST_TEXTS),
    ROW("-D", LETTER, ROLE_DEFINE, .list = LIST_TEXTS),
    ROW("--undefine-macro", VALUE, ROLE_UNDEFINE, .list = LIST_TEXTS),
    ROW("-U", LETTER, ROLE_UNDEFINE, .list = LIST_TEXTS),
    ROW("--library", VALUE, ROLE_LIBRARY, .list = LIST_PATHS),
    ROW("-l", LETTER, ROLE_LIBRARY, .list = LIST_PATHS),
    ROW("--std -std", VALUE, ROLE_STANDARD),
    ROW("--x -x", VALUE, ROLE_LANGUAGE),
    ROW("--gpu-architecture -arch", VALUE, ROLE_ARCH),
    ROW("--gpu-code -code", VALUE, ROLE_CODE, .list = LIST_PATHS),
    ROW("--generate-code -gencode", VALUE, ROLE_GENCODE),
    ROW("--generate-line-info -lineinfo --device-debug -G", FLAG, ROLE_LINE_INFO),
    ROW("--compiler-bindir -ccbin", VALUE, ROLE_HOST_COMPILER),
    ROW("--options-file -optf", VALUE, ROLE_OTHER, .list = LIST_PATHS, .names_options_file = true),
    ROW("-Xcompiler --compiler-options", VALUE, ROLE_OTHER, .list = LIST_TEXTS, .passes_to = DIALECT_GCC),
    ROW("-Xptxas --ptxas-options", VALUE, ROLE_OTHER, .list = LIST_TEXTS, .passes_to = DIALECT_PTXAS),
    ROW("-Xlinker --linker-options", VALUE, ROLE_OTHER, .list = LIST_TEXTS, .passes_to = DIALECT_LINKER),
    ROW("--Ofast-compile -Ofc --host-linker-script -hls", VALUE | VALUE_NONE, ROLE_OTHER),
    ROW("-L -O", LETTER, ROLE_OTHER),
    ROW("-lto -legacy-launch-seq", FLAG, ROLE_OTHER),
    ROW("--library-path --archiver-binary -arbin --cudart -cudart --cudadevrt -cudadevrt "
        "--libdevice-directory -ldir --target-directory -target-dir --optimization-info -opt-info --optimize "
        "--dopt -dopt --ftemplate-backtrace-limit -ftemplate-backtrace-limit "
        "--ftemplate-depth -ftemplate-depth --machine -m --archive-options -Xarchive --nvlink-options "
        "-Xnvlink "
        "--static-global-template-stub -static-global-template-stub --device-entity-has-hidden-visibility "
        "-device-entity-has-hidden-visibility --split-compile -split-compile --split-compile-extended "
        "-split-compile-extended --run-args -run-args --input-drive-prefix -idp --dependency-drive-prefix "
        "-ddp "
        "--drive-prefix -dp --relocatable-device-code -rdc --entries -e --maxrregcount -maxrregcount --ftz "
        "-ftz "
        "--prec-div -prec-div --prec-sqrt -prec-sqrt --fmad -fmad --default-stream -default-stream --Werror "
        "-Werror --qpp-config -qpp-config --diag-error -diag-error --diag-suppress -diag-suppress "
        "--diag-warn "
        "-diag-warn --brief-diagnostics -brief-diag --jump-table-density -jtd "
        "--device-stack-protector -device-stack-protector --compress-mode -compress-mode --frandom-seed "
        "-frandom-seed --sanitize -sanitize",
        VALUE, ROLE_OTHER),
    // Not in --help.
    ROW("--cicc-options -Xcicc --cudafe-options -Xcudafe --fatbin-options -Xfatbin --nvasm-options -Xnvasm "
        "--nvdisasm-options -Xnvdisasm --cuda-api-version --nvvm-version --version-ident",
        VALUE, ROLE_OTHER),
    END,
};

static const struct compiler_option ptxas_options[] = {
    ROW("--output-file -o", VALUE, ROLE_OUTPUT),
    ROW("--gpu-name -arch", VALUE, ROLE_ARCH),
    ROW("--generate-line-info -lineinfo --device-debug -g", FLAG, ROLE_LINE_INFO),
    ROW("--verbose -v", FLAG, ROLE_VERBOSE),
    ROW("--options-file -optf", VALUE, ROLE_OTHER, .list = LIST_PATHS, .names_options_file = true),
    ROW("--Ofast-compile -Ofc --allow-expensive-optimizations -allow-expensive-optimizations "
        "--def-load-cache "
        "-dlcm --def-store-cache -dscm --device-function-maxrregcount -func-maxrregcount "
        "--device-stack-protector -device-stack-protector --entry -e --fmad -fmad --force-load-cache -flcm "
        "--force-store-cache -fscm --input-as-string -ias --machine -m --maxntid -maxntid --maxrregcount "
        "-maxrregcount --minnctapersm -minnctapersm --opt-level -O --position-independent-code -pic "
        "--register-usage-level -regUsageLevel --sanitize -sanitize --split-compile -split-compile",
        VALUE, ROLE_OTHER),
    END,
};

static const struct compiler_option gcc_options[] = {
    ROW("-c --compile", FLAG, ROLE_PHASE, .phase = PHASE_OBJECT),
    ROW("-S --assemble", FLAG, ROLE_PHASE, .phase = PHASE_ASSEMBLY),
    ROW("-E --preprocess -M --dependencies -MM --user-dependencies -fsyntax-only", FLAG, ROLE_PHASE,
        .phase = PHASE_OTHER),
    ROW("--cuda-device-only --cuda-host-only --cuda-compile-host-device --offload-device-only "
        "--offload-host-only --offload-host-device -emit-llvm",
        FLAG, ROLE_FORM),
    ROW("-o", SHORT, ROLE_OUTPUT),
    ROW("--output", VALUE, ROLE_OUTPUT),
    ROW("-MD --write-dependencies -MMD --write-user-dependencies", FLAG, ROLE_DEPENDENCIES),
    ROW("-MF", SHORT, ROLE_DEPENDENCIES),
    ROW("-dependency-file", VALUE_NEXT, ROLE_DEPENDENCIES),
    ROW("-MJ", SHORT, ROLE_REPORT_FILE),
    ROW("-aux-info -dependency-dot -serialize-diagnostics --serialize-diagnostics", VALUE, ROLE_REPORT_FILE),
    ROW("-ftime-trace -foptimization-record-file -fproc-stat-report -time", VALUE_EQUALS | VALUE_NONE,
        ROLE_REPORT_FILE),
    ROW("-fopt-info", VALUE_JOINED, ROLE_SIDE_EFFECT), // which may name a file, but none with a hyphen
    ROW("-MT -MQ", SHORT, ROLE_SIDE_EFFECT),
    ROW("-MP -MG -save-temps --save-temps", VALUE_EQUALS | VALUE_NONE, ROLE_SIDE_EFFECT),
    ROW("-dumpdir --dumpdir -dumpbase --dumpbase -dumpbase-ext --dumpbase-ext -gen-cdb-fragment-path "
        "-module-dependency-dir",
        VALUE_NEXT, ROLE_SIDE_EFFECT),
    ROW("-v --verbose -###", FLAG, ROLE_VERBOSE),
    ROW("-iquote", SHORT, ROLE_QUOTE_DIR),
    ROW("-I", SHORT, ROLE_INCLUDE_DIR),
    ROW("--include-directory", VALUE, ROLE_INCLUDE_DIR),
    ROW("-isystem -cxx-isystem", SHORT, ROLE_SYSTEM_DIR),
    ROW("-idirafter -isystem-after", SHORT, ROLE_LAST_DIR),
    ROW("--include-directory-after", VALUE, ROLE_LAST_DIR),
    ROW("-include", SHORT, ROLE_PRE_INCLUDE),
    ROW("--include", VALUE, ROLE_PRE_INCLUDE),
    ROW("-imacros", SHORT, ROLE_PRE_MACROS),
    ROW("--imacros", VALUE, ROLE_PRE_MACROS),
    ROW("-D", SHORT, ROLE_DEFINE),
    ROW("--define-macro", VALUE, ROLE_DEFINE),
    ROW("-U", SHORT, ROLE_UNDEFINE),
    ROW("--undefine-macro", VALUE, ROLE_UNDEFINE),
    ROW("-l", SHORT, ROLE_LIBRARY),
    ROW("-std", VALUE_EQUALS, ROLE_STANDARD),
    ROW("--std", VALUE, ROLE_STANDARD),
    ROW("-x", SHORT, ROLE_LANGUAGE),
    ROW("--language", VALUE, ROLE_LANGUAGE),
    ROW("--offload-arch --cuda-gpu-arch", VALUE_EQUALS, ROLE_ARCH, .list = LIST_PLAIN),
    ROW("--no-offload-arch --no-cuda-gpu-arch", VALUE_EQUALS, ROLE_CODE, .list = LIST_PLAIN),
    ROW("--cuda-path", VALUE_EQUALS, ROLE_TOOLKIT),
    ROW("--config -include-pch -ivfsoverlay -vfsoverlay -specs --specs -mlink-builtin-bitcode "
        "-mlink-bitcode-file",
        VALUE, ROLE_READ_FILE),
    ROW("-fplugin -fpass-plugin", VALUE_EQUALS, ROLE_READ_FILE),
    ROW("-Wp,", VALUE_JOINED, ROLE_OTHER, .list = LIST_PLAIN, .passes_to = DIALECT_PREPROCESSOR),
    ROW("-Xpreprocessor", VALUE_NEXT, ROLE_OTHER, .passes_to = DIALECT_PREPROCESSOR),
    ROW("-Wl,", VALUE_JOINED, ROLE_OTHER, .list = LIST_PLAIN, .passes_to = DIALECT_LINKER),
    ROW("-Xlinker --for-linker", VALUE, ROLE_OTHER, .passes_to = DIALECT_LINKER),
    ROW("-Xclang", VALUE, ROLE_OTHER, .passes_to = DIALECT_GCC),
    ROW("-Xcuda-ptxas", VALUE_NEXT, ROLE_OTHER, .passes_to = DIALECT_PTXAS),
    ROW("-Xarch_ -Xoffload-linker -Xopenmp-target", VALUE_SUFFIX, ROLE_OTHER),
    ROW("-A -B -b -e -F -G -J -L -T -u -z -arch -target -mllvm -mmlir -meabi -mthread-model -rpath -wrapper "
        "-resource-dir -working-directory -Xanalyzer -Xassembler -Xcuda-fatbinary -iprefix -isysroot "
        "-iwithprefix -iwithprefixbefore -iwithsysroot -iframework -iframeworkwithsysroot -imultiarch "
        "-imultilib -iapinotes-modules -stdlib++-isystem -ccc-install-dir -ccc-gcc-name -ccc-arcmt-migrate "
        "-ccc-objcmt-migrate -arcmt-migrate-report-output -darwin-target-variant "
        "-darwin-target-variant-triple "
        "-dsym-dir -fmodules-user-build-path -fexperimental-openacc-macro-override -hlsl-entry "
        "-fintrinsic-modules-path -Hd -Hf -Xf -gnatO --analyzer-output --assert --dump --entry --force-link "
        "--for-assembler --include-prefix --include-with-prefix --include-with-prefix-after "
        "--include-with-prefix-before --library-directory --param --prefix --stdlib --rtlib --sysroot",
        VALUE_NEXT, ROLE_OTHER),
    END,
};

static const struct compiler_option preprocessor_options[] = {
    ROW("-MD -MMD", VALUE_NEXT, ROLE_DEPENDENCIES),
    END,
};

static const struct compiler_option linker_options[] = {
    ROW("-Map --Map --dependency-file -o --output", VALUE, ROLE_REPORT_FILE),
    ROW("-T --script --version-script", VALUE, ROLE_READ_FILE),
    END,
};

static const struct compiler_option *const tables[][2] = {
    [DIALECT_NVCC] = {nvcc_options},
    [DIALECT_NVRTC] = {nvcc_options},
    [DIALECT_PTXAS] = {ptxas_options},
    [DIALECT_GCC] = {gcc_options},
    [DIALECT_PREPROCESSOR] = {preprocessor_options, gcc_options},
    [DIALECT_LINKER] = {linker_options},
    [DIALECT_ANY] = {nvcc_options, gcc_options},
};

static bool may_go_on_with(const struct compiler_option *option, char next) {
    if (option->takes & (VALUE_JOINED | VALUE_SUFFIX))
        return true;
    return next == '=' ? option->takes & VALUE_EQUALS : !next && option->takes & (VALUE_NEXT | VALUE_NONE);
}

// The longest name wins, so that -lineinfo is no library.
const struct compiler_option *compiler_option_find(enum dialect dialect, const char *word, size_t *name_len) {
    const struct compiler_option *found = NULL;
    *name_len = 0;
    for (size_t i = 0; i < COUNT_OF(tables[dialect]); i++) {
        for (const struct compiler_option *option = tables[dialect][i]; option && option->names; option++) {
            for (const char *name = option->names; *name;) {
                size_t len = strcspn(name, " ");
                if (len > *name_len && strncmp(word, name, len) == 0 && may_go_on_with(option, word[len])) {
                    found = option;
                    *name_len = len;
                }
                name += len + (name[len] == ' ');
            }
        }
    }
    return found;
}
