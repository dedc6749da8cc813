// The passes for LLVM IR and MLIR; docs/internals/autodd-passes.md says what each does.
#pragma once

#include "autodd/languages/ssa/cut.h"

struct pass_context {
    const struct ir_module *m;
    struct ir_cut *cut;
    const struct strmap *clues; // the words in the failure's output
    // Room for a pass's lists.
    ir_index_vec uses, other_uses;
    ir_span_vec items, other_items;
};

void propose_ir_names(struct pass_context *c);
void propose_ir_debug_info(struct pass_context *c);
void propose_ir_unused(struct pass_context *c);
void propose_ir_definitions(struct pass_context *c);
void propose_ir_aliases(struct pass_context *c);
void propose_ir_runs(struct pass_context *c);
void propose_ir_block_runs(struct pass_context *c);
void propose_ir_operations(struct pass_context *c);
void propose_ir_stand_ins(struct pass_context *c);
void propose_ir_operands(struct pass_context *c);
void propose_ir_branches(struct pass_context *c);
void propose_ir_blocks(struct pass_context *c);
void propose_ir_regions(struct pass_context *c);
void propose_ir_carried_values(struct pass_context *c);
void propose_ir_parameters(struct pass_context *c);
void propose_ir_results(struct pass_context *c);
void propose_ir_attribute_kinds(struct pass_context *c);
void propose_ir_attributes(struct pass_context *c);
void propose_ir_comments(struct pass_context *c);

// These two describe one edit in the sketch.
void sketch_short_names(struct sketch *sketch, const struct ir_module *m, const char *keep);
void sketch_layout(struct sketch *sketch, const struct ir_module *m);
