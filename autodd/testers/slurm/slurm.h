// The tester for a cluster. Whatever runs the user's tools runs in agents that srun starts (agent.h), and
// only the search stays here.
#pragma once

#include "autodd/testers/local/calibrate.h"
#include "autodd/testers/local/errand.h"

struct slurm_plan {
    const char *options;             // of srun, as one text for the shell
    const struct strlist *arguments; // autodd's own, which agents parse again
    int jobs;                        // 0: as many as one srun gives
    const char *spare_folder;        // that the nodes share, for when the working one is read-only
    struct progress *progress;
};

// `oracle` is initialised, and outlives the tester. It becomes the likeness of lessons.h.
struct tester *slurm_tester_create(const struct slurm_plan *plan, struct oracle *oracle);
// In place of oracle_calibrate(): waits for the first agent that shows the failure.
enum calibration slurm_calibrate(struct tester *tester, const struct candidate *input,
                                 struct findings *findings);
// In place of errand_run().
void slurm_run_errand(struct tester *tester, struct errand *errand);
