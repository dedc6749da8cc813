// A mapped file of tensors: .npy, .safetensors or raw elements.
#pragma once

#include "assert_close/tensor.h"
#include "common/base/file.h"
#include "common/base/vec.h"

struct named_tensor {
    char *name; // NULL in a format without names
    struct tensor tensor;
    char
        *unknown_type; // if set, `tensor` is not: such a type must not keep the file's others from being read
};

typedef VEC(struct named_tensor) named_tensor_vec;

// What a raw file does not say about itself. Either may be NULL; without a shape the file is one flat axis.
struct raw_layout {
    const struct dtype *type;
    const struct shape *shape;
    bool even_text;
};

struct tensor_file {
    const char *path;
    struct mapped_file map;
    bool is_raw;
    named_tensor_vec tensors; // sorted by name
};

// The contents decide the format, then the extension. Every error names the path, which must outlive the
// file. Close the file even after a failure.
bool tensor_file_open(struct tensor_file *file, const char *path, struct raw_layout raw, struct error *error);
void tensor_file_close(struct tensor_file *file);
// NULL if there is none.
const struct named_tensor *tensor_file_find(const struct tensor_file *file, const char *name);

void named_tensors_release(named_tensor_vec *tensors);
