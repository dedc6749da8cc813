// Which agents may judge. The first on which the input fails teaches the login node's oracle, and the others
// must show the same failure.
#pragma once

#include "autodd/testers/slurm/cluster.h"

struct admission {
    struct cluster *cluster;
    struct oracle *oracle;
    const struct candidate *input;
    struct setup_reply first; // of the agent that has taught the oracle, or until then of the first to reply
    bool has_first;
    struct strlist borrowed; // see wire_lessons()
};

// The input outlives it.
void admission_open(struct admission *admission, struct cluster *cluster, struct oracle *likeness,
                    const struct candidate *input);
void admission_release(struct admission *admission);
// Its context is the admission.
agent_examiner admission_examine;
// Once the oracle's rate or its hidden files have changed.
void admission_teach_ruling(struct admission *admission);
