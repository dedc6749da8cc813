// The kernel under test: Kerf's own, a shared library with the same functions, or a Python function.
#pragma once

#include "kernels/cli/suite/trial.h"

struct test_file {
    const char *path, *heading, *results;
    double hang_seconds; // or 0
};

struct subject_kind {
    // Before a suite's first case, in the process that runs them. Opens `card`, or at least names it.
    bool (*prepare)(struct suite *suite, struct card *card, struct error *error);
    // These fill in the turn: its plan, its workspace's size and its job's kernel, or else its error.
    kerf_status (*plan)(struct turn *turn, const kerf_attn_problem *problem);
    kerf_status (*run)(struct turn *turn, const struct instance *instance, struct CUstream_st *stream);
    void (*drop_plan)(struct turn *turn);
    void (*release)(struct subject *subject);

    // The rest are for a subject that runs in processes of its own, each of which serves as a card.
    struct card *(*take_card)(struct subject *subject);
    void (*return_card)(struct subject *subject, struct card *card);
    // Fills in the seconds of each of `count` runs, on the device and on the host.
    kerf_status (*time)(struct turn *turn, const struct instance *instance, int count, double *device,
                        double *host);
    // Writes a pytest file that makes the turn's call and compares the listed results.
    kerf_status (*write_test)(struct turn *turn, const struct instance *instance,
                              const struct test_file *file);
};

// As the user gave it. With neither a library nor a function, it is Kerf.
struct subject_choice {
    const char *library, *python, *adapter;
    const char *skipped_errors; // a pattern, or NULL
    bool on_cpu;
};

struct subject {
    const struct subject_kind *kind;
    struct subject_choice choice;
    struct regex *skipped_errors;
    int cards;          // how many take_card() has
    bool uses_autograd; // its gradients come with a forward pass of their own
};

struct subject *subject_of(const struct suite *suite);
// Unless the choice is Kerf, sets suite->subject, and any conventions that the subject declares and the user
// left open.
bool subject_open(struct suite *suite, const struct subject_choice *choice, struct error *error);
void subject_close(struct subject *subject);

// Why the subject cannot be given this case, or NULL.
const char *subject_obstacle(const struct subject *subject, const struct workload *work);
// Adds the options that name the suite's subject and conventions, each after a space.
void subject_add_options(const struct suite *suite, struct strbuf *out);

struct subject *kerf_subject(void);
struct subject *library_subject_open(const struct subject_choice *choice, struct error *error);
struct subject *python_subject_open(struct suite *suite, const struct subject_choice *choice,
                                    struct error *error);
