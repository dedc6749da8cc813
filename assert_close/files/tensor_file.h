// A file or a folder of tensors, in any format. Opening lists the tensors, and loading gives one at a time.
#pragma once

#include "assert_close/tensor.h"
#include "common/base/file.h"
#include "common/base/progress.h"
#include "common/base/strmap.h"
#include "common/base/vec.h"

enum tensor_order { ORDER_BEST, ORDER_NATURAL, ORDER_STORED };

// What raw and text files do not say about themselves. A zeroed one says nothing.
struct read_options {
    const struct dtype *type;
    const struct shape *shape;
    bool has_offset, force_raw;
    int64_t offset;
    enum tensor_order order;
    struct progress *progress; // may be NULL
};

struct named_tensor {
    char *name;           // NULL in a format without names
    char *alias;          // what another format would call it, or NULL
    char *problem;        // why it cannot be read, which must not keep the file's others from being compared
    bool is_plain;        // a number or a list of numbers that was saved beside the tensors
    size_t part;          // for the format to find it by
    struct tensor tensor; // in a format that needs no loading
};

typedef VEC(struct named_tensor) named_tensor_vec;

// In rising order of authority.
enum shape_source { SHAPE_OF_BYTES, SHAPE_OF_ROWS, SHAPE_STATED };

struct loaded_tensor {
    struct tensor tensor;
    enum shape_source shape_source;
    bool lacks_type; // it was only chosen to hold the numbers
    // Of text: how far printing may have moved a number, or 0; and a guess of the reader's that bears on the
    // shape.
    double relative_rounding, absolute_rounding;
    char remark[160];
};

struct tensor_file;

// After a failure of `list`, `close` is still called.
struct tensor_format {
    bool (*list)(struct tensor_file *file, struct error *error);
    // NULL where listing fills in the tensors.
    bool (*load)(struct tensor_file *file, size_t part, struct loaded_tensor *loaded, struct error *error);
    void (*close)(void *state);
    bool keeps_order; // of the program that saved the tensors
    bool takes_shape, takes_offset;
};

struct tensor_file {
    const char *path;
    struct read_options options;
    struct mapped_file map;
    bool owns_map;
    const struct tensor_format *format;
    void *state; // the format's
    named_tensor_vec tensors;
    bool in_stored_order;
    struct strmap places; // in `tensors`, by name and alias
};

// The contents decide the format, then the extension. Every error names the path, which must outlive the
// file. Close the file even after a failure.
bool tensor_file_open(struct tensor_file *file, const char *path, struct read_options options,
                      struct error *error);
// The same for bytes that the caller keeps.
bool tensor_file_open_bytes(struct tensor_file *file, const char *path, struct mapped_file bytes,
                            struct read_options options, struct error *error);
void tensor_file_close(struct tensor_file *file);
// Whether a file in a folder is meant as tensors, unlike its README.
bool tensor_file_is_one(const char *path, const struct read_options *options);

// NULL if there is none.
const struct named_tensor *tensor_file_find(const struct tensor_file *file, const char *name);
// The data lasts until the next load from this file.
bool tensor_file_load(struct tensor_file *file, const struct named_tensor *named,
                      struct loaded_tensor *loaded, struct error *error);
