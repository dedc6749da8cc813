// The passes that cuda.c lists.
#pragma once

#include "autodd/languages/cuda/draft.h"

// syntax/

void propose_expand_macros(struct pass_context *c);
void propose_expand_one_macro(struct pass_context *c);
void propose_checks(struct pass_context *c);
bool has_error_checks(const struct pass_context *c);
void propose_libraries(struct pass_context *c);
void propose_move_headers(struct pass_context *c);
void propose_includes(struct pass_context *c);
void propose_gather_includes(struct pass_context *c);
void propose_directives(struct pass_context *c);
void propose_conditionals(struct pass_context *c);
void propose_declarations(struct pass_context *c);
void propose_bodies(struct pass_context *c);
void propose_class_bodies(struct pass_context *c);
void propose_prototypes(struct pass_context *c);
void propose_forward_declarations(struct pass_context *c);
void propose_runs(struct pass_context *c);
void propose_statements(struct pass_context *c);
void propose_unwrap(struct pass_context *c);
void propose_expressions(struct pass_context *c);
void propose_folding(struct pass_context *c);
void propose_arithmetic(struct pass_context *c);
void propose_literals(struct pass_context *c);
void propose_lists(struct pass_context *c);
void propose_qualifiers(struct pass_context *c);
void propose_register_limits(struct pass_context *c);
void propose_declarators(struct pass_context *c);
void propose_open_classes(struct pass_context *c);
void propose_inline_asm(struct pass_context *c);
void propose_lines(struct pass_context *c);
void propose_tokens(struct pass_context *c);
void propose_stub_files(struct pass_context *c);
void propose_comments(struct pass_context *c);

// semantic/
void propose_unreachable(struct pass_context *c);
void propose_declarations_with_uses(struct pass_context *c);
void propose_slices(struct pass_context *c);
void propose_dead_stores(struct pass_context *c);
void propose_joined_stores(struct pass_context *c);
void propose_zeroed_arrays(struct pass_context *c);
void propose_idle_code(struct pass_context *c);
void propose_last_fields(struct pass_context *c);
void propose_stand_ins(struct pass_context *c);
void propose_parameters(struct pass_context *c);
void propose_unknowns(struct pass_context *c);
void propose_templates(struct pass_context *c);
void propose_specializations(struct pass_context *c);
void propose_inline_values(struct pass_context *c);
void propose_typedef_names(struct pass_context *c);
void propose_inline_functions(struct pass_context *c);
void propose_entry_points(struct pass_context *c);
void propose_shortcuts(struct pass_context *c);
void propose_flatten(struct pass_context *c);
void propose_bases(struct pass_context *c);
void propose_split_structs(struct pass_context *c);
void propose_launches(struct pass_context *c);
void propose_instances(struct pass_context *c);
void propose_wrappers(struct pass_context *c);
void propose_merges(struct pass_context *c);
void propose_types(struct pass_context *c);
void propose_known_types(struct pass_context *c);

// values/
void propose_seen_values(struct pass_context *c);
