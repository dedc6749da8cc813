// The passes for Python. docs/internals/autodd-passes.md says what each tries.
#pragma once

#include "autodd/languages/python/draft.h"

// Edits that change a definition and its uses together leave a name with more uses alone.
enum { PY_MAX_USES = 96 };

// For a size or a count where 1 is too special: a compiler folds a loop of one turn, and a product needs 16
// rows.
#define PY_AMPLE_NUMBER "16"

void py_propose_layout(struct pass_context *c);
void py_propose_spreads(struct pass_context *c);
void py_propose_direct_call(struct pass_context *c);
void py_propose_unreachable(struct pass_context *c);
void py_propose_imports(struct pass_context *c);
void py_propose_unexecuted(struct pass_context *c);
void py_propose_bodies(struct pass_context *c);
void py_propose_statements(struct pass_context *c);
void py_propose_lone_statements(struct pass_context *c);
void py_propose_unwrap(struct pass_context *c);
void py_propose_assignments(struct pass_context *c);
void py_propose_values(struct pass_context *c);
void py_propose_inline_values(struct pass_context *c);
void py_propose_inline_imports(struct pass_context *c);
void py_propose_inline_functions(struct pass_context *c);
void py_propose_inline_modules(struct pass_context *c);
void py_propose_parameters(struct pass_context *c);
void py_propose_merges(struct pass_context *c);
void py_propose_expressions(struct pass_context *c);
void py_propose_long_shots(struct pass_context *c);
void py_propose_variables(struct pass_context *c);
void py_propose_shared_values(struct pass_context *c);
void py_propose_sinking(struct pass_context *c);
void py_propose_lists(struct pass_context *c);

// These draft a change to the whole program, for py_apply().
void py_draft_layout(struct pass_context *c);
void py_draft_short_names(struct pass_context *c, const char *keep);

// Drafts `text` in place of every use of a symbol. False if that cannot be done.
bool py_replace_uses(struct pass_context *c, uint32_t symbol, const char *text, enum py_binding binding);
