// What the letters hold. Each function serves both ends; see wire.h.
#pragma once

#include "autodd/testers/local/calibrate.h"
#include "autodd/testers/local/errand.h"
#include "autodd/testers/slurm/wire.h"

// Testers know no languages, so one that reads a candidate is told how to find them.
typedef const struct language *language_finder(const char *name, struct error *error);

struct hello {
    char build[32]; // first, so that another build can read it
    char node[64];
    int tasks; // of its srun
    int slots; // tests at a time
};

// Tells one build of autodd from another.
void hello_name_build(struct hello *hello);

// What an agent needs besides the command line.
struct setup {
    struct command command;
    struct scope scope;
    char *work_dir;
    char *sandboxes; // what to call its own folder of sandboxes in any output
    bool validates;  // --valid-with applies
    char *known_words;
    struct known_failure known;
    struct candidate *input;
};

void wire_setup(struct wire *wire, struct setup *setup, language_finder *find);
// For one that was read.
void setup_release(struct setup *setup);

// The reply to a setup. If the agent is calibrated, its lessons follow.
struct setup_reply {
    enum calibration outcome;
    struct findings findings;
    char *failure; // in the words of signature_describe()
    int lanes;
};

void wire_setup_reply(struct wire *wire, struct setup_reply *reply);
void setup_reply_release(struct setup_reply *reply);

struct order {
    struct test test;
    bool learns; // see soundness_set_learning()
    // What the test points to, once it was read.
    struct candidate *candidate;
    struct strlist flags;
};

void wire_order(struct wire *wire, struct order *order, language_finder *find);
void order_release(struct order *order);
// `stray` is another failure that the test met, or NULL.
void wire_outcome(struct wire *wire, struct outcome *outcome, char **stray);

// Reading gives the caller a candidate to release.
void wire_errand(struct wire *wire, struct errand *errand, language_finder *find);
void wire_errand_reply(struct wire *wire, struct errand *errand);
