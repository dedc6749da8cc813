#include "autodd/languages/cuda/passes.h"
#include "common/base/alloc.h"

// A function may have a second row in STAGE_GROW, which gets those of its edits that do not shrink the text.
const struct pass pass_table[] = {
    {"fold-headers", LANGUAGE_CUDA, STAGE_OPEN, propose_fold_headers},
    {"expand-macros", LANGUAGE_CUDA, STAGE_OPEN, propose_expand_macros},

    {"unreachable", LANGUAGE_CUDA, STAGE_COARSE, propose_unreachable},
    {"libraries", LANGUAGE_CUDA, STAGE_COARSE, propose_libraries},
    {"includes", LANGUAGE_CUDA, STAGE_COARSE, propose_includes},
    {"directives", LANGUAGE_CUDA, STAGE_COARSE, propose_directives},
    {"conditionals", LANGUAGE_CUDA, STAGE_COARSE, propose_conditionals},
    {"declarations", LANGUAGE_CUDA, STAGE_COARSE, propose_declarations},
    {"bodies", LANGUAGE_CUDA, STAGE_COARSE, propose_bodies},
    {"slices", LANGUAGE_CUDA, STAGE_COARSE, propose_slices},

    {"entry-points", LANGUAGE_CUDA, STAGE_MEDIUM, propose_entry_points},
    {"shortcuts", LANGUAGE_CUDA, STAGE_MEDIUM, propose_shortcuts},
    {"statements", LANGUAGE_CUDA, STAGE_MEDIUM, propose_statements},
    {"unwrap", LANGUAGE_CUDA, STAGE_MEDIUM, propose_unwrap},
    {"class-bodies", LANGUAGE_CUDA, STAGE_MEDIUM, propose_class_bodies},
    {"with-uses", LANGUAGE_CUDA, STAGE_MEDIUM, propose_declarations_with_uses},
    {"parameters", LANGUAGE_CUDA, STAGE_MEDIUM, propose_parameters},
    {"templates", LANGUAGE_CUDA, STAGE_MEDIUM, propose_templates},
    {"specializations", LANGUAGE_CUDA, STAGE_MEDIUM, propose_specializations},
    {"inline-values", LANGUAGE_CUDA, STAGE_MEDIUM, propose_inline_values},
    {"inline-functions", LANGUAGE_CUDA, STAGE_MEDIUM, propose_inline_functions},
    {"known-types", LANGUAGE_CUDA, STAGE_MEDIUM, propose_known_types},
    {"flatten", LANGUAGE_CUDA, STAGE_MEDIUM, propose_flatten},
    {"bases", LANGUAGE_CUDA, STAGE_MEDIUM, propose_bases},
    {"inline-asm", LANGUAGE_CUDA, STAGE_MEDIUM, propose_inline_asm},
    {"one-macro", LANGUAGE_CUDA, STAGE_MEDIUM, propose_expand_one_macro},
    {"lines", LANGUAGE_CUDA, STAGE_MEDIUM, propose_lines},

    {"expressions", LANGUAGE_CUDA, STAGE_FINE, propose_expressions},
    {"arithmetic", LANGUAGE_CUDA, STAGE_FINE, propose_arithmetic},
    {"stand-ins", LANGUAGE_CUDA, STAGE_FINE, propose_stand_ins},
    {"types", LANGUAGE_CUDA, STAGE_FINE, propose_types},
    {"lists", LANGUAGE_CUDA, STAGE_FINE, propose_lists},
    {"qualifiers", LANGUAGE_CUDA, STAGE_FINE, propose_qualifiers},
    {"declarators", LANGUAGE_CUDA, STAGE_FINE, propose_declarators},
    {"prototypes", LANGUAGE_CUDA, STAGE_FINE, propose_prototypes},
    {"typedef-names", LANGUAGE_CUDA, STAGE_FINE, propose_typedef_names},
    {"comments", LANGUAGE_CUDA, STAGE_FINE, propose_comments},
    {"arguments", LANGUAGE_CUDA, STAGE_FINE, propose_arguments},

    {"merges", LANGUAGE_CUDA, STAGE_LAST, propose_merges},
    {"literals", LANGUAGE_CUDA, STAGE_LAST, propose_literals},
    {"tokens", LANGUAGE_CUDA, STAGE_LAST, propose_tokens},

    {"grow-macro", LANGUAGE_CUDA, STAGE_GROW, propose_expand_one_macro},
    {"grow-templates", LANGUAGE_CUDA, STAGE_GROW, propose_templates},
    {"grow-values", LANGUAGE_CUDA, STAGE_GROW, propose_inline_values},
    {"grow-functions", LANGUAGE_CUDA, STAGE_GROW, propose_inline_functions},

    {"ptx-debug-info", LANGUAGE_PTX, STAGE_COARSE, propose_ptx_debug_info},
    {"ptx-functions", LANGUAGE_PTX, STAGE_COARSE, propose_ptx_functions},
    {"ptx-unused", LANGUAGE_PTX, STAGE_COARSE, propose_ptx_unused},
    {"ptx-blocks", LANGUAGE_PTX, STAGE_COARSE, propose_ptx_blocks},
    {"ptx-instructions", LANGUAGE_PTX, STAGE_MEDIUM, propose_ptx_instructions},
    {"ptx-parameters", LANGUAGE_PTX, STAGE_MEDIUM, propose_ptx_parameters},
    {"ptx-operands", LANGUAGE_PTX, STAGE_FINE, propose_ptx_operands},
    {"ptx-registers", LANGUAGE_PTX, STAGE_FINE, propose_ptx_registers},
    {"ptx-comments", LANGUAGE_PTX, STAGE_FINE, propose_comments},
    {"arguments", LANGUAGE_PTX, STAGE_FINE, propose_arguments},
};
const size_t pass_count = COUNT_OF(pass_table);
