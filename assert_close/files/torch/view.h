// From the call that would rebuild a tensor to a view of its storage.
#pragma once

#include "assert_close/files/torch/pickle.h"
#include "assert_close/tensor.h"

// What a persistent id says.
struct storage {
    const char *key;
    const struct dtype *type; // bytes, for an untyped one
};

bool storage_from_id(const struct pickle_value *persistent, struct storage *storage, struct error *error);

struct view {
    struct storage storage;
    struct tensor tensor; // without data
    uint64_t start, end;  // the bytes of the storage that it spans
    bool negated, conjugated;
};

bool view_from_call(const struct pickle_value *call, struct view *view, struct error *error);
// Points the tensor into the storage's bytes. PyTorch negates and conjugates lazily: for such a view, *copy
// receives the changed elements, for the caller to free.
bool view_attach(struct view *view, struct mapped_file bytes, char **copy, struct error *error);
