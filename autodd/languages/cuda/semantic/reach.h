// Finds the declarations that a set of roots needs, and drafts the removal of all others. It goes by names,
// so it works on code that clang cannot parse; clang's facts, where there are some, sharpen it.
#pragma once

#include "autodd/languages/cuda/draft.h"
#include "autodd/languages/cuda/semantic/cut_memory.h"

#define EVERY_GROUP (SUSPECT - 1)
#define NO_GROUP (SUSPECT - 2)

struct reach;

// Only bodies of `group` are emptied; see cut_memory.h. Frozen code and directives are always roots.
struct reach *reach_create(struct pass_context *c, enum boldness boldness, uint32_t group);
void reach_free(struct reach *reach);

// What a compiler would emit code for, and whatever is under suspicion of failing.
void reach_keep_entry_points(struct reach *reach);
// Treats a range as already deleted.
void reach_ignore(struct reach *reach, struct span range);
void reach_keep(struct reach *reach, uint32_t n);
void reach_keep_names_in(struct reach *reach, const char *text);

// Finishes the search, then lists the outermost dead nodes.
void reach_list_dead(struct reach *reach, index_vec *dead);
// Finishes the search, then drafts the cut and describes it.
void reach_draft_cut(struct reach *reach, struct cut *cut);

// Whether clang saw that the code in these braces is never instantiated.
bool is_never_instantiated(const struct pass_context *c, uint32_t brace);
