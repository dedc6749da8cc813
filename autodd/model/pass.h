// A pass is one way to make a candidate simpler. It only proposes edits, and never runs a test.
#pragma once

// A stage's edits are asked for only once the earlier stages offer nothing better: later ones propose many
// more.
enum pass_stage {
    // Lays code bare: folds headers, expands macros. An edit that keeps the failure is kept even if it grows
    // the file, so these must run out by themselves.
    STAGE_OPEN,
    STAGE_COARSE, // unreachable code, whole declarations, includes, bodies
    STAGE_MEDIUM, // statements, parameters, templates, inlining
    STAGE_FINE,   // expressions, types, qualifiers, flags
    STAGE_LAST,   // long shots, for when all else is stuck
    STAGE_GROW,   // may cost tokens: an edit is kept only if what follows pays that back
    STAGE_COUNT,
};

// What a phase of the reduction may ask for by itself.
enum pass_role { ROLE_ANY, ROLE_IMPORTS, ROLE_FLAGS };

// What a pass works with. Each language defines its own, which no other code looks into.
struct pass_context;

struct pass {
    const char *name;
    enum pass_stage stage;
    void (*propose)(struct pass_context *context);
    enum pass_role role;
    // For edits that make later tests quicker: each counts as removing this share of its files too.
    double bonus;
};

static inline bool pass_takes(const struct pass *pass, bool shrinks) {
    return pass->stage == STAGE_OPEN || shrinks != (pass->stage == STAGE_GROW);
}
