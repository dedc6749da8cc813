// The library that the driver loads into a recorded program. CUPTI tells it of the driver's calls.
// Each file watches some of them; one lock is held while any handler runs.
#pragma once

#include "common/toolchain/driver.h"
#include "replay/record/session.h"

// A call of the driver by the program. The driver reads `arguments` after the first handler, and the program
// `result` after the second, so both may be changed.
struct call {
    void *arguments; // a struct of them, in order
    int *result;
    bool per_thread; // the null stream is the thread's own
    uint64_t *note;  // from `before` to `after`; starts as 0
};

// A table ends with a NULL name.
struct watch {
    const char *function;
    void (*before)(const struct call *call);
    void (*after)(const struct call *call);
    bool after_failure_too;
    bool keeps_lock; // from `before` to `after`
};

extern const struct watch launch_watches[], graph_watches[], memory_watches[], module_watches[],
    descriptor_watches[];

extern struct session *session;
extern const char *session_dir;

// Passes the first failure on to the recording.
void inject_fail(const struct error *error);
// The thread's calls of the driver are from now on this library's own, and not watched.
void inject_own_thread(void);
cu_stream call_stream(const struct call *call, cu_stream stream);
bool stream_is_capturing(cu_stream stream);
