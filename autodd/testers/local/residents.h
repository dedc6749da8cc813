// The resident processes (see resident.h) that the workers share: a few for each tool and GPU.
#pragma once

#include "autodd/testers/local/worker.h"

struct residents;

// `sanitizer` is the command of compute-sanitizer, without a tool or a log. The logs go in `dir`, which like
// `gpus` outlives the result.
struct residents *residents_create(const struct strlist *gpus, const struct strlist *sanitizer,
                                   const char *dir, size_t memory_limit);
void residents_free(struct residents *residents); // accepts NULL

// Starts one ahead of its first use. `tool` is NULL for none, and outlives `residents`.
void residents_prepare(struct residents *residents, const char *tool, const struct worker *worker);

struct resident_order {
    const char *tool;
    const char *library;  // from the working folder
    const char *freed;    // the value of AUTODD_FREED
    double seconds;       // that the program may take
    double usual_seconds; // of such a run, or 0; one that takes far longer is taken to hang
    // racecheck and initcheck report a kernel only when the program waits for it. The resident always does.
    bool hears_only_awaited;
};

// On a busy GPU each finding takes the tool milliseconds, in which it holds up every other test. A program
// *floods* it with a log of this size. If that takes long it is stopped, and counts as having exited.
enum { FLOOD_BYTES = 256 << 10 };
enum resident_end { RESIDENT_AS_OBSERVED, RESIDENT_STOPPED_FLOOD };

// Like worker_run(). `log` gets what the tool said of this program.
enum resident_end residents_run(struct residents *residents, struct worker *worker,
                                const struct resident_order *order, struct observation *observation,
                                struct strbuf *log);
