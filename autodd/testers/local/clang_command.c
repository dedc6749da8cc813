#include "autodd/testers/local/clang_command.h"

#include "autodd/testers/local/precompiled.h"
#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/str.h"
#include "common/toolchain/clang_setup.h"

#define HOST_FLAGS "--cuda-host-only -Xclang -fno-cxx-modules -fPIC -w -Wno-c++11-narrowing"

static bool compiles_c(const struct oracle *oracle, const struct compiler_command *meaning) {
    return oracle->command.compiler == COMPILER_GCC && str_equal(path_extension(oracle->layout.file), ".c") &&
           !strstr(path_basename(meaning->program), "++");
}

bool clang_command_init(struct command *clang, const struct oracle *oracle, const char *dir,
                        struct error *error) {
    struct compiler_command meaning = command_meaning(&oracle->command);
    struct clang_setup setup = {0};
    char *program = clang_find(error), *headers = path_join(dir, "clang");
    *clang = (struct command){.kind = COMMAND_OTHER};
    strlist_add(&clang->words, program ? program : "");
    bool ok = program && clang_setup_init(&setup, &meaning, error);
    if (ok && compiles_c(oracle, &meaning)) {
        strlist_add(&clang->words, "-xc");
        strlist_add_all(&clang->words, &setup.source_flags);
    } else if (ok) {
        ok = clang_setup_add_flags(
            &setup, oracle->command.compiler != COMPILER_GCC ? CLANG_READS_CUDA : CLANG_READS_BARE_CXX,
            headers, &clang->words, error);
    }
    free(headers);
    free(program);
    clang_setup_release(&setup);
    compiler_command_release(&meaning);
    return ok;
}

bool clang_command_for_host(const struct oracle *oracle, struct worker *worker, const struct source *input,
                            const char *more_flags, struct strlist *words) {
    char *dir = path_join(oracle->dir, "host-compiler");
    struct command clang;
    struct strlist maker = {0};
    struct strbuf includes = {0};
    struct observation run = {0};
    precompiled_list_includes(input, false, &includes);
    struct precompiled header = precompiled_at(dir, precompiled_key(&includes));
    bool ok = clang_command_init(&clang, oracle, dir, NULL) &&
              strlist_split_shell(&clang.words, HOST_FLAGS, NULL) &&
              strlist_split_shell(&clang.words, more_flags, NULL) && precompiled_claim(&header, &includes);
    strlist_add_all(&maker, &clang.words);
    strlist_add(&maker, "-fsyntax-only");
    precompiled_add_making(&header, &maker);
    ok = ok && worker_run(worker, &(struct launch){.argv = maker.items, .limits = oracle->limits}, &run) &&
         precompiled_add_use(&header, &clang.words);
    if (ok) {
        strlist_add_all(words, &clang.words);
        strlist_add(words, oracle->layout.file);
    }
    precompiled_release(&header);
    observation_release(&run);
    strbuf_release(&includes);
    strlist_release(&maker);
    command_release(&clang);
    free(dir);
    return ok;
}
