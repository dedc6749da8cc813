// One srun, whose tasks are agents. It is started again when it ends, for as long as that does any good.
#pragma once

#include "autodd/testers/slurm/letter.h"
#include "common/base/process.h"

// A zeroed one is due to start.
struct srun {
    struct process *process; // NULL between two runs
    int socket;
    struct strbuf incoming, outgoing;
    double next_start;
    int fruitless_runs; // in a row; its owner clears this
    struct error last_words;
};

// The words that start `agent` as the tasks of a job or a step with the user's `options`.
bool srun_command(const char *options, const struct strlist *agent, struct strlist *argv,
                  struct error *error);

// If it is time to.
void srun_start(struct srun *srun, const struct strlist *argv);
bool srun_has_given_up(const struct srun *srun);
// Sends and receives for all of them, after waiting up to `seconds` for something to receive.
void sruns_exchange(struct srun *sruns, size_t count, double seconds);
// Whether its process has just ended. What it sent before is still to be taken.
bool srun_has_ended(struct srun *srun);
// The last line that srun or a task has complained of, such as why it waits.
void srun_describe(const struct srun *srun, struct error *words);
// Ends their jobs or steps, running or pending.
void sruns_stop(struct srun *sruns, size_t count);
