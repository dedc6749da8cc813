#include "autodd/languages/cuda/cuda.h"

#include <xxhash.h>

#include "autodd/languages/cuda/analysis/flaws.h"
#include "autodd/languages/cuda/analysis/missing.h"
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/reader.h"
#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/str.h"
#include "common/toolchain/compiler.h"

// A function may have a second row in STAGE_GROW, which gets those of its edits that do not shrink the text.
static const struct pass passes[] = {
    {"checks", STAGE_OPEN, .propose = propose_checks},
    {"zeroed-arrays", STAGE_OPEN, .propose = propose_zeroed_arrays},
    {"gather-includes", STAGE_OPEN, .propose = propose_gather_includes, .bonus = 1},
    {"expand-macros", STAGE_OPEN, .propose = propose_expand_macros},

    {"unreachable", STAGE_COARSE, .propose = propose_unreachable},
    // Without its libraries, the rest of a reduction takes a fraction of the time, and a try is a quick test.
    {"libraries", STAGE_COARSE, .propose = propose_libraries, .bonus = 4},
    {"includes", STAGE_COARSE, .propose = propose_includes, .role = ROLE_IMPORTS, .bonus = 0.04},
    {"register-limits", STAGE_COARSE, .propose = propose_register_limits, .bonus = 0.5},
    {"stub-files", STAGE_COARSE, .propose = propose_stub_files, .bonus = 2},
    {"directives", STAGE_COARSE, .propose = propose_directives},
    {"conditionals", STAGE_COARSE, .propose = propose_conditionals},
    {"declarations", STAGE_COARSE, .propose = propose_declarations},
    {"bodies", STAGE_COARSE, .propose = propose_bodies},
    {"seen-values", STAGE_COARSE, .propose = propose_seen_values},
    {"folding", STAGE_COARSE, .propose = propose_folding},
    {"idle-code", STAGE_COARSE, .propose = propose_idle_code},
    {"slices", STAGE_COARSE, .propose = propose_slices},
    {"dead-stores", STAGE_COARSE, .propose = propose_dead_stores},
    {"joined-stores", STAGE_COARSE, .propose = propose_joined_stores},
    {"last-fields", STAGE_COARSE, .propose = propose_last_fields},
    {"runs", STAGE_COARSE, .propose = propose_runs},

    {"entry-points", STAGE_MEDIUM, .propose = propose_entry_points},
    {"shortcuts", STAGE_MEDIUM, .propose = propose_shortcuts},
    {"statements", STAGE_MEDIUM, .propose = propose_statements},
    {"unwrap", STAGE_MEDIUM, .propose = propose_unwrap},
    {"class-bodies", STAGE_MEDIUM, .propose = propose_class_bodies},
    {"with-uses", STAGE_MEDIUM, .propose = propose_declarations_with_uses},
    {"parameters", STAGE_MEDIUM, .propose = propose_parameters},
    {"templates", STAGE_MEDIUM, .propose = propose_templates},
    {"specializations", STAGE_MEDIUM, .propose = propose_specializations},
    {"inline-values", STAGE_MEDIUM, .propose = propose_inline_values},
    {"inline-functions", STAGE_MEDIUM, .propose = propose_inline_functions},
    {"split-structs", STAGE_MEDIUM, .propose = propose_split_structs},
    {"launches", STAGE_MEDIUM, .propose = propose_launches},
    {"known-types", STAGE_MEDIUM, .propose = propose_known_types},
    {"flatten", STAGE_MEDIUM, .propose = propose_flatten},
    {"bases", STAGE_MEDIUM, .propose = propose_bases},
    {"inline-asm", STAGE_MEDIUM, .propose = propose_inline_asm},
    {"one-macro", STAGE_MEDIUM, .propose = propose_expand_one_macro},
    {"lines", STAGE_MEDIUM, .propose = propose_lines},

    {"expressions", STAGE_FINE, .propose = propose_expressions},
    {"arithmetic", STAGE_FINE, .propose = propose_arithmetic},
    {"stand-ins", STAGE_FINE, .propose = propose_stand_ins},
    {"unknowns", STAGE_FINE, .propose = propose_unknowns},
    {"types", STAGE_FINE, .propose = propose_types},
    {"lists", STAGE_FINE, .propose = propose_lists},
    {"qualifiers", STAGE_FINE, .propose = propose_qualifiers},
    {"declarators", STAGE_FINE, .propose = propose_declarators},
    {"wrappers", STAGE_FINE, .propose = propose_wrappers},
    {"prototypes", STAGE_FINE, .propose = propose_prototypes},
    {"typedef-names", STAGE_FINE, .propose = propose_typedef_names},
    {"move-headers", STAGE_FINE, .propose = propose_move_headers},
    {"comments", STAGE_FINE, .propose = propose_comments},

    {"merges", STAGE_LAST, .propose = propose_merges},
    {"instances", STAGE_LAST, .propose = propose_instances},
    {"forward-declarations", STAGE_LAST, .propose = propose_forward_declarations},
    {"literals", STAGE_LAST, .propose = propose_literals},
    {"tokens", STAGE_LAST, .propose = propose_tokens},

    {"grow-access", STAGE_GROW, .propose = propose_open_classes},
    {"grow-macro", STAGE_GROW, .propose = propose_expand_one_macro},
    {"grow-templates", STAGE_GROW, .propose = propose_templates},
    {"grow-values", STAGE_GROW, .propose = propose_inline_values},
    {"grow-structs", STAGE_GROW, .propose = propose_split_structs},
    {"grow-functions", STAGE_GROW, .propose = propose_inline_functions},
};

static struct imports find_includes(const char *text, size_t len) {
    struct imports includes = {0};
    for (const char *at = text; (at = memchr(at, '#', len - (size_t)(at - text)));) {
        at += 1 + strspn(at + 1, " \t");
        if (str_starts_with(at, "include"))
            includes = (struct imports){includes.count + 1,
                                        XXH3_64bits_withSeed(at, strcspn(at, "\n"), includes.hash)};
    }
    return includes;
}

bool cuda_is_header(const char *path) {
    return path_extension_is_among(path, HEADER_EXTENSIONS);
}

const struct language cuda_language = {
    .name = "cuda",
    .title = "CUDA",
    .extensions = ".cu .c .cc .cpp .cxx .c++ .C .i .ii .hip " HEADER_EXTENSIONS,
    .comment = "//",
    .declaration = "^\\w[^;(){}\\n]*?\\b(?!__)(\\w+) *\\(",
    .is_read_by_clang = true,
    .count_tokens = count_tokens,
    .passes = passes,
    .pass_count = COUNT_OF(passes),
    .open = cuda_reader_open,
    .close = cuda_reader_close,
    .propose = cuda_reader_propose,
    .note_failure = cuda_reader_note_failure,
    .missing_name = missing_name_in,
    .rename = cuda_reader_rename,
    .format = cuda_reader_format,
    .imports = find_includes,
    .visit_flaws = visit_cuda_flaws,
    .joins_files = true,
    .note_rejection = cuda_reader_note_rejection,
    .study = &cuda_reader_study,
};
