// What spare workers do during the first run, when the failure is not known yet: the runs that calibration
// would ask for next, to be judged once it is, and the warming up of every shortcut that it may call for.
#pragma once

#include "autodd/testers/local/oracle.h"

struct side_runs;

// As many as there are workers to spare, which are those from the second on. Nothing runs yet.
struct side_runs *side_runs_plan(struct oracle *oracle, const struct candidate *input, int spare_workers);
void side_runs_free(struct side_runs *runs);
size_t side_runs_count(const struct side_runs *runs);

// On any thread. Returns the CPU time that it took.
double side_runs_do(struct side_runs *runs, size_t index);
// Once the first run is over: cuts short those that it has made pointless, and then those that lag far
// behind.
void side_runs_wind_up(struct side_runs *runs, bool failure_is_known);

// When all are over:

// Whether the command fails the same way on empty files. VERDICT_CUT_SHORT if that is still to be found out.
enum verdict side_runs_judge_emptied(const struct side_runs *runs);
// How many runs of the input have shown the failure again; 0 if one has missed it.
int side_runs_count_repeats(const struct side_runs *runs);
// Adds the keys of the warm-ups that no test will wait for.
void side_runs_list_warm_ups(const struct side_runs *runs, warm_up_keys *keys);
