// Comparing tensors from files, which may not know their own shape or may have lost digits.
#pragma once

#include "assert_close/files/compare_files.h"

// There is one for each of the request's paths. Their shapes may be changed.
struct comparison compare_loaded(const struct file_request *request, struct loaded_tensor *loaded);
