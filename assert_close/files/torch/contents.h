// Finds and names the tensors and numbers in what torch.save pickled.
#pragma once

#include "assert_close/files/tensor_file.h"
#include "assert_close/files/torch/pickle.h"

typedef VEC(const struct pickle_value *) leaf_vec;

// Each tensor's `part` is its place in `leaves`: a call that would rebuild it, a number, or a list of
// numbers. Any other object gets an entry with a problem. A root that is itself a leaf has no name.
bool contents_list(const struct pickle_value *root, named_tensor_vec *tensors, leaf_vec *leaves,
                   struct error *error);
