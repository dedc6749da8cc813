// Gives requests to agents, who come and go at any
// time. Each first works through the syllabus, which starts with the setup, so that all judge alike; what one
// leaves unanswered goes to another. For one thread.
#pragma once

#include "autodd/testers/slurm/roster.h"

struct request {
    enum letter_kind kind;
    struct wire body;

    bool done;
    uint64_t answered_by; // an agent's number; 0 if it was cancelled first, or outlived too many agents
    struct wire reply;

    // The cluster's own.
    uint64_t id; // while an agent has it
    int losses;
    bool cancelled;
};

// Judges an agent by its reply to the setup. Returns its lanes, or 0 and why it is of no use.
typedef int agent_examiner(void *context, struct wire *reply, struct error *why);

struct cluster *cluster_open(const struct roster_plan *plan, agent_examiner *examiner, void *context);
// Leaves no job behind. Accepts NULL.
void cluster_close(struct cluster *cluster);

// For the agents that are yet to come, and those that failed with the last. Takes over `body`.
void cluster_set_setup(struct cluster *cluster, struct wire body);
// Adds to the syllabus of every agent but the one with that number. Takes over `body`.
void cluster_teach(struct cluster *cluster, enum letter_kind kind, struct wire body, uint64_t but);

// The request stays the caller's, and in its place until it is done.
void cluster_post(struct cluster *cluster, struct request *request);
void cluster_cancel(struct cluster *cluster, struct request *request);
// Makes it done at once.
void cluster_withdraw(struct cluster *cluster, struct request *request);
// Moves everything on, waiting up to `seconds` for news.
void cluster_serve(struct cluster *cluster, double seconds);

struct census {
    int agents;       // that have not been turned away
    int slots, lanes; // of those that have passed the setup
};

struct census cluster_count(const struct cluster *cluster);
// What srun has last said, while there are no agents.
void cluster_describe_wait(const struct cluster *cluster, struct error *words);
// Why no request will ever be answered, or NULL.
const char *cluster_failure(const struct cluster *cluster);
