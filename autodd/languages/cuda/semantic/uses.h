// Questions about a declaration and its uses.
#pragma once

#include "autodd/languages/cuda/draft.h"

// Coupled edits leave names with more uses than this alone, which also keeps them linear.
enum { MAX_COUPLED_USES = 96 };

// The child after `child` (0 for the first) whose name goes with `n`, such as a declarator of a group or an
// enumerator; or 0.
uint32_t next_shared_name(const struct pass_context *c, uint32_t n, uint32_t child);
// Also looks at those children.
bool declares_something_used(const struct pass_context *c, uint32_t n);
// Whether a statement holds a return from which its function's type is deduced.
bool holds_deduced_result(const struct pass_context *c, uint32_t n);
// Sets `uses` to those of what node `n` declares that lie outside it. False if they are too many.
bool find_outside_uses(const struct pass_context *c, uint32_t n, index_vec *uses);
// A use with its qualifiers and template arguments, or with its object if that is a plain name.
struct span use_extent(const struct pass_context *c, uint32_t t);
// The ( of the call whose callee is named at `t`, or 0.
uint32_t call_parentheses(const struct pass_context *c, uint32_t t);
// Whether a range names no local or parameter, so that it means the same elsewhere.
bool is_closed(const struct pass_context *c, struct span range);
// Whether a range is a postfix expression, which needs no parentheses anywhere.
bool is_simple_operand(const struct pass_context *c, struct span range);
// Whether a range is all of an argument, an initializer or a statement, which needs none either.
bool stands_alone(const struct pass_context *c, struct span range);
// Drafts the removal of every declaration of a symbol.
void draft_delete_declarations(struct pass_context *c, uint32_t symbol);
// The children of `n` of one kind.
void list_children(const struct pass_context *c, uint32_t n, enum node_kind kind, index_vec *children);
// Whether `n` is the first of at most a few declarations of its symbol.
bool leads_few_declarations(const struct pass_context *c, uint32_t n);
// A range's text, in parentheses unless it is a simple operand.
const char *operand_text(struct pass_context *c, struct span range);
// Whether the variable that is named at `t` is set there, or has its address taken.
bool is_changed_at(const struct pass_context *c, uint32_t t);
// A list in braces, as an expression of the type that `declaration` has.
const char *typed_list(struct pass_context *c, const struct node *declaration, const char *list);
