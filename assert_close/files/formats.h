// The formats of tensor files, and how each is known by its first bytes.
#pragma once

#include "assert_close/files/archive.h"
#include "assert_close/files/tensor_file.h"

// The two zip formats start from an open archive as the state.
extern const struct tensor_format folder_format, npz_format, raw_format, safetensors_format, text_format,
    torch_zip_format, torch_legacy_format;

// The entry with the pickle of torch.save, or -1.
int64_t torch_pickle_entry(const struct archive *archive);
bool safetensors_has_magic(const struct mapped_file *map);
bool torch_legacy_has_magic(const struct mapped_file *map);

// Lines with numbers in them, or one line of nothing else. Positive FP8 values are printable bytes too.
bool looks_like_text(const struct mapped_file *map);
bool looks_binary(const struct mapped_file *map);
// How many of the first lines are all numbers, from 0 to 1.
double share_of_rows(const struct mapped_file *map);
