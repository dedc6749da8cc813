// The passes that ptx.c lists.
#pragma once

#include "autodd/languages/cuda/draft.h"

void propose_ptx_debug_info(struct pass_context *c);
void propose_ptx_functions(struct pass_context *c);
void propose_ptx_unused(struct pass_context *c);
void propose_ptx_blocks(struct pass_context *c);
void propose_ptx_instructions(struct pass_context *c);
void propose_ptx_parameters(struct pass_context *c);
void propose_ptx_operands(struct pass_context *c);
void propose_ptx_registers(struct pass_context *c);
