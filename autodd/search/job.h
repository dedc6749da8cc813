// One piece of work for one of the tester's workers.
#pragma once

#include "autodd/search/proposal.h"

enum job_kind {
    JOB_TEST,
    JOB_PROBE,   // whether a candidate that fails does so at a cheaper level too
    JOB_CONFIRM, // with the real command, and the comment that goes in front of a saved result
    JOB_STUDY,
};

// A confirmation whose checks have a worker of their own.
struct halves {
    int out; // how many are with the tester
    bool checks_are_out;
    int checks_ticket;
    struct outcome earlier; // of the one that is back
};

struct job {
    int references;
    enum job_kind kind;
    struct candidate *candidate;
    bool own_flags; // the candidate's flags replace the command's
    int level;
    size_t generation; // of the pool, when the job was made

    // JOB_TEST
    bool cautious;             // a shortcut's success counts only if the real command agrees
    struct proposal *proposal; // of the batch
    struct proposal *assumed_from;
    edit_set batch, assumed; // see struct choice
    bool long_shot;          // not worth finishing once its base is outdated
    bool filler;             // started only because a worker was idle
    bool is_pair;            // see pairs.h
    bool merging;            // the batch is of proven edits
    bool is_hedge;           // and is only a part of another merge; see hedges.h
    int hedges;              // how many of those it has
    size_t openings;         // of the agenda, when the job was made
    double chance; // that the batch keeps the failure, as it seemed at the start; 0 if not worth a bet

    // See bets.h.
    struct job *parent;      // the test that it went on from, or NULL
    struct proposal *sequel; // for its own candidate, or NULL
    double promise;          // the share of that which the latest choice was expected to remove

    const char *preamble; // JOB_CONFIRM; set to NULL if the failure shows only without it
    struct study study;   // JOB_STUDY

    // The pool fills in the rest.
    struct outcome outcome; // of its last test, with the seconds of all
    bool real;              // the real command gave the verdict
    int runs, ticket;
    double started;

    struct halves halves;
    uint64_t rank;           // see struct test
    struct candidate *shown; // to the tester, with the preamble
    struct job *rehearsal;   // whose test it took over, or NULL
    bool cancelled, done;
    bool absorbed; // the pool has handed it back
};

// Takes over the reference to the candidate.
struct job *job_create(enum job_kind kind, struct candidate *candidate, int level);
struct job *job_retain(struct job *job);
void job_release(struct job *job); // accepts NULL

static inline bool job_kept(const struct job *job) {
    return job->outcome.verdict == VERDICT_KEPT;
}

// The first of the tests that it went on from, or else itself.
const struct job *job_root(const struct job *job);
// Whether a test holds an edit of STAGE_OPEN.
bool job_lays_code_bare(const struct job *job);
// And has grown by that.
bool job_opens(const struct job *job);
