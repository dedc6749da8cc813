// What is known of a subject: the cases that it was given, and how each ended.
#pragma once

#include "kernels/cli/suite/suite.h"

struct observation {
    struct attn_case words;
    char *text, *detail;
    struct shape shape;
    enum outcome outcome;
    enum failure failure;
    struct verdict verdict;
    bool is_from_suite, is_explained;
};

typedef VEC(struct observation *) observation_vec;
typedef VEC(struct attn_case) case_vec;

struct evidence {
    const struct suite *settings;
    observation_vec seen;
    double deadline; // by clock_seconds(), or 0
    bool expects_hangs;
    struct error trouble; // why nothing could run, or ""
};

// A job's tuning joins its case's words.
void evidence_add_suite(struct evidence *evidence, const struct suite *suite);
// Runs those of the cases that are new and have a shape, and stops after `max_faults` unless that is 0.
void evidence_try(struct evidence *evidence, const struct attn_case *cases, size_t count, int max_faults);
// NULL if the case has not been run.
struct observation *evidence_find(const struct evidence *evidence, const struct attn_case *c);
void evidence_release(struct evidence *evidence);

// A suite of no cases that reports nothing, for experiments.
struct suite quiet_suite_like(const struct suite *settings);

// Whether `seen` fails as `model` does: in the same way, and with the model's first wrong result among its
// own.
bool fails_like(const struct observation *seen, const struct observation *model);
// Whether `seen` would have shown such a failure, and did not.
bool is_free_of(const struct observation *seen, const struct observation *model);
// As fails_like(), but a wrong out also accounts for any other wrong result.
bool follows_from(const struct observation *seen, const struct observation *model);
bool has_wrong_out(const struct observation *seen);
// Whether each try of such a case costs a new process.
bool is_fault(const struct observation *seen);
