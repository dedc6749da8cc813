// A kernel spec: everything that is fixed when a kernel is compiled. See spec_fields.def.
#pragma once

#include "common/base/strbuf.h"
#include "kernels/device/shared/choices.h"

enum kernel_kind {
    KERNEL_AUTO,
    KERNEL_PORTABLE,
    KERNEL_HOPPER,
    KERNEL_DECODE,
    KERNEL_APPEND,
    KERNEL_MERGE,
    KERNEL_PORTABLE_BACKWARD,
    KERNEL_HOPPER_BACKWARD,
    KERNEL_UNUSED_ROWS,
    KERNEL_LATENT,
    KERNEL_CLASSIFY,
    KERNEL_KINDS,
};

struct kernel_spec {
#define FIELD(member, macro, tag, role, names) int member;
#include "kernels/host/spec_fields.def"
#undef FIELD
};

enum field_role { FIELD_PROBLEM, FIELD_CHOICE, FIELD_DERIVED, FIELD_LAUNCH };

struct spec_field {
    const char *name, *macro, *tag;
    enum field_role role;
    const char *const *value_names; // ends with NULL; NULL for a number
    size_t offset;
};

// Ends with a NULL name.
extern const struct spec_field spec_fields[];

int spec_value(const struct kernel_spec *spec, const struct spec_field *field);
const char *spec_kernel_name(enum kernel_kind kind);
const char *spec_scheduler_name(int scheduler);

// Whether two specs compile to the same kernel.
bool spec_same_kernel(const struct kernel_spec *a, const struct kernel_spec *b);
// A C identifier.
void spec_add_name(const struct kernel_spec *spec, struct strbuf *out);
void spec_add_defines(const struct kernel_spec *spec, struct strbuf *out);

// Sets the fields that a list such as "tile_k=64,scheduler=static" names. `flags+=N` and `flags-=N` switch
// single flags. NULL sets nothing.
bool spec_apply_tuning(struct kernel_spec *spec, const char *tuning, struct error *error);

static inline int dtype_bytes(int dtype) {
    return dtype == TYPE_E4M3 ? 1 : 2;
}
