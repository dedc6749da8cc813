// Who is there: the sruns, and the agents that they have brought. For cluster.c, which gives those their
// work.
#pragma once

#include "autodd/testers/slurm/bodies.h"
#include "autodd/testers/slurm/srun.h"

struct agent {
    uint64_t number;
    size_t srun;
    int task;
    struct hello hello;
    double arrived, heard;
    bool is_silent, has_left, is_refused;

    // Its work.
    int lanes;          // none until it has passed the setup
    VEC(uint64_t) owed; // ids of the letters that it has yet to answer
    bool works_alone;   // on the one that it owes
    size_t lessons;     // how much of the syllabus it was sent
    int setup_version;
};

static inline bool agent_is_present(const struct agent *agent) {
    return !agent->is_silent && !agent->has_left && !agent->is_refused;
}

struct roster_plan {
    struct strlist argv; // of srun; the roster takes it over
    const char *folder;  // see letter.h
    int jobs;            // tests at a time, for which more sruns are started; 0: as many as one srun can do
    struct progress *progress;
};

// Fill in the plan and the two functions, and zero the rest.
struct roster {
    struct roster_plan plan;
    void (*take_reply)(struct roster *roster, struct agent *agent, struct letter *letter);
    void (*take_back_work)(struct roster *roster, const struct agent *agent);

    VEC(struct srun) sruns;
    VEC(struct agent) agents; // of the sruns that run
    uint64_t met;             // agents, ever
    bool has_admitted_one;
    double spoke;
    struct error refusal; // the latest
    struct error failure; // why there will be no more agents; empty until then
};

#define FOR_AGENTS(agent, roster)                                                                            \
    for (struct agent *agent = (roster)->agents.items; /* NOLINT(bugprone-macro-parentheses) */              \
         (agent) && (agent) < (roster)->agents.items + (roster)->agents.len; (agent)++)

// Starts what is due, and takes in the news, waiting up to `seconds` for some.
void roster_serve(struct roster *roster, double seconds);
void roster_send(struct roster *roster, const struct agent *agent, enum letter_kind kind, uint64_t id,
                 const struct wire *body);
void roster_admit(struct roster *roster, struct agent *agent, int lanes);
void roster_refuse(struct roster *roster, struct agent *agent, const char *why);
// Leaves no job behind.
void roster_release(struct roster *roster);
