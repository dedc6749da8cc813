// Values for a template's parameters, and putting them in.
#pragma once

#include "autodd/languages/cuda/draft.h"

enum { MAX_TEMPLATE_PARAMETERS = 16 };

// A value is NULL where it is unknown.
struct binding {
    uint32_t parameters[MAX_TEMPLATE_PARAMETERS]; // nodes
    const char *values[MAX_TEMPLATE_PARAMETERS];
    size_t count;
};

// Starts a binding for the template `n`. False if it has no parameters or too many.
bool binding_init(struct binding *binding, const struct pass_context *c, uint32_t n);
// Takes the arguments written after the name at `use`, then defaults. With `closed_only`, leaves out those
// that name a local or a parameter.
void binding_read_use(struct binding *binding, struct pass_context *c, uint32_t use, bool closed_only);
// Fills in what is still unknown from a FACT_ARGUMENTS, which may be NULL.
void binding_read_fact(struct binding *binding, struct pass_context *c, const struct fact *fact);
// Drafts the replacement of a parameter's uses within a range.
void draft_substitute(struct pass_context *c, uint32_t parameter, const char *value, struct span range);
// The same for all of them. False if one that is used there has no value.
bool draft_binding(struct pass_context *c, const struct binding *binding, struct span range);
