// A bundle as a program that needs only nvcc. All but the kernel's source is frozen for autodd.
#pragma once

#include "common/base/strlist.h"
#include "replay/bundle/bundle.h"

enum code_form { CODE_SOURCE, CODE_PTX, CODE_CUBIN, CODE_FORMS };

extern const char *const code_form_names[CODE_FORMS];

struct blob code_in_form(const struct bundle_module *module, enum code_form form);
// The first that the module holds.
enum code_form code_best_form(const struct bundle_module *module);

// Rows of floating-point numbers that must lie within atol + rtol * |expected| of float32 `values`.
struct export_check {
    const char *name;
    size_t buffer, dim;
    int exponent_bits, mantissa_bits;
    double atol, rtol;
    struct blob row_offsets, values; // the offsets are in bytes, as 64 bits each
};

struct export_request {
    const char *path;
    enum code_form form;
    const char *heading; // a comment, in place of the usual one
    bool one_file;       // large data becomes text too, and not PATH with the extension .data
    // Without any, recorded outputs are compared byte for byte.
    const struct export_check *checks;
    size_t check_count;
};

// Claims the file of data, but not the program. `data_bytes` becomes the size of the data beside the program,
// or 0 if there is none.
bool export_program(const struct bundle *bundle, const struct export_request *request, uint64_t *data_bytes,
                    struct error *error);
// What nvcc needs besides the file.
void export_flags(const struct bundle *bundle, enum code_form form, struct strlist *flags);
// Adds "// LABEL TEXT" and a newline, so that nothing in the text can end the comment.
void export_add_comment(struct strbuf *out, const char *label, const char *text);
// The usual heading's lines on the launch, and on how to build and run the program.
void export_add_heading(const struct bundle *bundle, const struct export_request *request,
                        struct strbuf *out);
