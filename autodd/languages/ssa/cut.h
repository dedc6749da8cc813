// An edit that leaves the module well-formed. A pass says what goes; the cut then repairs the uses of what is
// gone, mends the phis of blocks that lose an edge, and takes along what nothing needs any more.
// Ranges are tokens [first, end).
#pragma once

#include "autodd/languages/sketch.h"
#include "autodd/languages/ssa/module.h"

// What stands in for a value whose definition is gone. Where one cannot, the next that can does.
enum repair {
    REPAIR_USERS,     // nothing: its users go too
    REPAIR_NEIGHBOUR, // the nearest value of its type
    REPAIR_PARAMETER, // a new parameter of the function
    REPAIR_ZERO,
    REPAIR_UNDEFINED,
};

struct cut_change {
    uint32_t first, end;
    const char *text;
    bool is_item;
};

struct cut_name {
    uint32_t cut; // the rest holds only while this is the cut's number
    uint32_t lost_holds;
    bool is_kept;
    const char *substitute;
};

struct ir_cut {
    struct sketch sketch;
    const struct ir_module *m;
    enum repair repair; // these two are set anew for each edit
    bool is_deep;       // values and globals that become unused go too, not only declarations

    uint32_t number;
    uint32_t *gone; // for each token, the number of the cut that took it
    struct cut_name *names;
    VEC(struct cut_change) changes;
    ir_index_vec dangling, orphans, unreached, new_parameters; // names
    ir_index_vec lost_edges;                                   // uses of labels
    uint32_t code_tokens, code_gone; // those that are not metadata, declarations or aliases
    uint32_t reach;                  // how many more tokens may be taken along
    uint64_t guesses;                // a hash of the types that its stand-ins take for granted
    bool has_failed;
};

void ir_cut_init(struct ir_cut *cut, const struct ir_module *m);
void ir_cut_release(struct ir_cut *cut);

// `text` must last until the edit ends, and the names in it be kept.
void cut_replace(struct ir_cut *cut, uint32_t first, uint32_t end, const char *text);
void cut_remove(struct ir_cut *cut, uint32_t first, uint32_t end);
void cut_remove_op(struct ir_cut *cut, uint32_t op);
void cut_remove_item(struct ir_cut *cut, struct ir_span item);
// Inserts text right before token `t`.
void cut_insert(struct ir_cut *cut, uint32_t t, const char *text);
// Removes an MLIR operand, with the type that is written for it.
void cut_remove_operand(struct ir_cut *cut, uint32_t t);
// The text of a range, whose names are then kept.
const char *cut_copy(struct ir_cut *cut, uint32_t first, uint32_t end);
// The uses of `name` that are left at the end get the text of this range. It may be substituted in turn.
void cut_forward(struct ir_cut *cut, uint32_t name, uint32_t first, uint32_t end);
void cut_substitute(struct ir_cut *cut, uint32_t name, const char *text);
bool cut_is_gone(const struct ir_cut *cut, uint32_t t);

// Ends the edit. `fits` is the chance that the result is valid and that the place does not matter; the prior
// is less by the share of the code that goes. NULL if there is no edit.
struct edit *cut_emit(struct ir_cut *cut, uint32_t anchor, uint64_t variant, float fits);
// The same with a prior that is taken as it is.
struct edit *cut_emit_with_prior(struct ir_cut *cut, uint32_t anchor, uint64_t variant, float prior);

// A declaration, type, alias, attribute group or metadata node: it does nothing unless it is used.
bool ir_is_passive(const struct ir_module *m, uint32_t op);
// Whether the operation may be there only for its results, or for its symbol.
bool ir_is_optional(const struct ir_module *m, uint32_t op);
// How LLVM IR writes the zero of a type.
const char *llvm_zero(const char *type);
