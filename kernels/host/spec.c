#include "kernels/host/spec.h"

#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/str.h"

enum { MAX_TUNED_VALUE = 1 << 16 };

static const char *const kernel_names[KERNEL_KINDS + 1] = {
    [KERNEL_AUTO] = "auto",
    [KERNEL_PORTABLE] = "portable",
    [KERNEL_HOPPER] = "hopper",
    [KERNEL_PORTABLE_BACKWARD] = "portable_backward",
    [KERNEL_HOPPER_BACKWARD] = "hopper_backward",
    [KERNEL_DECODE] = "decode",
    [KERNEL_APPEND] = "append",
    [KERNEL_MERGE] = "merge",
    [KERNEL_UNUSED_ROWS] = "unused_rows",
    [KERNEL_LATENT] = "latent",
    [KERNEL_CLASSIFY] = "classify",
};
static const char *const dtype_names[] = {"default", "fp16", "bf16", "e4m3", NULL};
static const char *const mask_names[] = {"none", "causal", "local", NULL};
static const char *const sparse_names[] = {"dense", "indices", "headmask", "querymask", NULL};
static const char *const scheduler_names[] = {"single", "static", "dynamic", "clc", "line", NULL};

const struct spec_field spec_fields[] = {
#define FIELD(member, macro, tag, role, names)                                                               \
    {#member, #macro, tag, FIELD_##role, names, offsetof(struct kernel_spec, member)},
#include "kernels/host/spec_fields.def"
#undef FIELD
    {0},
};

int spec_value(const struct kernel_spec *spec, const struct spec_field *field) {
    return *(const int *)((const char *)spec + field->offset);
}

// Adds the value's name, or its number.
static void spec_add_value_text(const struct kernel_spec *spec, const struct spec_field *field,
                                struct strbuf *out) {
    if (field->value_names)
        strbuf_add_str(out, field->value_names[spec_value(spec, field)]);
    else
        strbuf_addf(out, "%d", spec_value(spec, field));
}

const char *spec_kernel_name(enum kernel_kind kind) {
    return kernel_names[kind];
}

const char *spec_scheduler_name(int scheduler) {
    return scheduler_names[scheduler];
}

bool spec_same_kernel(const struct kernel_spec *a, const struct kernel_spec *b) {
    for (const struct spec_field *field = spec_fields; field->name; field++)
        if (field->role != FIELD_LAUNCH && spec_value(a, field) != spec_value(b, field))
            return false;
    return true;
}

void spec_add_name(const struct kernel_spec *spec, struct strbuf *out) {
    // What merely repeats another field is left out.
    struct kernel_spec shown = *spec;
    shown.kv_dtype *= spec->kv_dtype != spec->dtype;
    shown.out_dtype *= spec->out_dtype != spec->dtype;
    shown.head_dim_v *= spec->head_dim_v != spec->head_dim;

    strbuf_add_str(out, "kerf");
    for (const struct spec_field *field = spec_fields; field->name; field++) {
        int value = spec_value(&shown, field);
        if (!field->tag || !value)
            continue;
        strbuf_addf(out, "_%s", field->tag);
        if (field->value_names || value > 1 || strlen(field->tag) == 1)
            spec_add_value_text(&shown, field, out);
    }
}

void spec_add_defines(const struct kernel_spec *spec, struct strbuf *out) {
    strbuf_add_str(out, "#define KERNEL_NAME ");
    spec_add_name(spec, out);
    strbuf_add_char(out, '\n');
    for (const struct spec_field *field = spec_fields; field->name; field++) {
        if (field->role == FIELD_LAUNCH)
            continue;
        strbuf_addf(out, "#define %s %d", field->macro, spec_value(spec, field));
        if (field->value_names)
            strbuf_addf(out, " // %s", field->value_names[spec_value(spec, field)]);
        strbuf_add_char(out, '\n');
    }
}

static bool parse_value(const struct spec_field *field, const char *text, int *value, struct error *error) {
    if (!field->value_names) {
        int64_t number;
        if (!str_to_int(text, 0, MAX_TUNED_VALUE, &number))
            return error_set(error, "%s takes a number from 0 to %d, not '%s'", field->name, MAX_TUNED_VALUE,
                             text);
        *value = (int)number;
        return true;
    }
    for (*value = 0; field->value_names[*value]; ++*value)
        if (str_equal(field->value_names[*value], text))
            return true;
    error_set(error, "%s cannot be '%s'; it is one of", field->name, text);
    for (const char *const *name = field->value_names; error && *name; name++)
        error_set(error, "%s %s", error->message, *name);
    return false;
}

static bool apply_setting(struct kernel_spec *spec, char *setting, struct error *error) {
    char *equals = strchr(setting, '=');
    if (!equals)
        return error_set(error, "'%s' is not of the form name=value", setting);
    *equals = '\0';
    bool adds = str_equal(setting, "flags+"), removes = str_equal(setting, "flags-");
    const struct spec_field *field = spec_fields;
    while (field->name && !str_equal(field->name, adds || removes ? "flags" : setting))
        field++;
    if (!field->name || field->role == FIELD_PROBLEM || field->role == FIELD_DERIVED)
        return error_set(error, "'%s' is not a choice that can be tuned", setting);

    int value = 0, *member = (int *)((char *)spec + field->offset);
    if (!parse_value(field, equals + 1, &value, error))
        return false;
    *member = adds ? *member | value : removes ? *member & ~value : value;
    return true;
}

bool spec_apply_tuning(struct kernel_spec *spec, const char *tuning, struct error *error) {
    char *copy = xstrdup(tuning ? tuning : ""), *rest;
    bool applied = true;
    for (char *word = strtok_r(copy, ", ", &rest); word && applied; word = strtok_r(NULL, ", ", &rest))
        applied = apply_setting(spec, word, error);
    free(copy);
    return applied;
}
