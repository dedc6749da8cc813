// .safetensors files: the length of a JSON header, the header, then the tensors without gaps.
#pragma once

#include "assert_close/files/tensor_file.h"

// The format has no magic string, but a small length before '{"' is as good as one.
bool safetensors_has_magic(const char *bytes, size_t size);

// Adds the tensors, which point into `bytes`. After a failure some may have been added.
bool safetensors_parse(const char *bytes, size_t size, named_tensor_vec *tensors, struct error *error);
