// The lists that initialize a plain struct name its fields only by their order.
#pragma once

#include "autodd/languages/cuda/draft.h"

// Sets `fields` to their nodes, in order. False unless `class` is one, without a constructor or a base.
bool list_plain_fields(const struct pass_context *c, uint32_t class, index_vec *fields);
// If `n` is a field of such a struct, drafts the removal of its value from each of them.
void draft_drop_field_values(struct pass_context *c, uint32_t n);
// Whether `n` is a field that may get its value from a list that names no type, as in `f({1, 2})`.
bool may_take_unseen_values(const struct pass_context *c, uint32_t n);
