// Rewrites of a whole candidate, which the caller tests like any other. Each returns a new candidate.
#pragma once

#include "autodd/model/candidate.h"

// Gives short names to what the files declare, but not to names in frozen code or in `keep` (any text, such
// as the failure's signature; may be NULL).
struct candidate *candidate_rename(struct candidate *candidate, const char *keep);
// Lays the files out tidily and drops comments, but for frozen code. The cost in bytes may rise.
struct candidate *candidate_format(struct candidate *candidate);

// The first of `files` alone, with each #include of another replaced by that file.
struct candidate *candidate_fold_headers(struct candidate *files);
// The same for any of them, to be read and not edited: the headers' bytes keep their origins.
struct candidate *candidate_translation_unit(const struct candidate *files, size_t file);
// Makes a candidate whose sources include nothing. `texts` has the preprocessor's output, with line markers,
// for each file, or is empty for one that stays. Whatever the compiler includes by itself (cuda_runtime.h) is
// left out, so that the result compiles under the same command, and CUDA's keywords get their usual spelling
// back.
struct candidate *candidate_from_preprocessed(const struct candidate *candidate, const char *const *texts);
