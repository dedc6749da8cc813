// The reader of CUDA and PTX, as struct language describes it: the parse of the latest files, and what was
// learnt from compilers.
#pragma once

#include "autodd/model/language.h"

void *cuda_reader_open(const struct language_setup *setup);
void cuda_reader_close(void *state);
void cuda_reader_propose(void *state, struct candidate *files, const struct pass *pass,
                         struct edit_list *out);
void cuda_reader_note_failure(void *state, struct candidate *files, struct line output);
bool cuda_reader_note_rejection(void *state, uint64_t key, struct line output);
struct candidate *cuda_reader_rename(void *state, struct candidate *files, const char *keep);
struct candidate *cuda_reader_format(void *state, struct candidate *files);

// Its studies are libclang's facts, and the values that a run shows.
extern const struct language_study cuda_reader_study;

// What that makes. Either part may be NULL.
struct cuda_study {
    struct facts *facts;
    struct values *values;
};
