// Running a bundle, and saying whether it does what was recorded.
#pragma once

#include "replay/run/outputs.h"

struct replay_request {
    enum placement placement;
    struct tolerance tolerance;
    int runs;
    bool edited; // the code is not the recorded one
};

enum replay_verdict {
    REPLAY_IDENTICAL,
    REPLAY_CLOSE,
    REPLAY_RAN, // cleanly, with no outputs to compare
    REPLAY_SAME_FAULT,
    REPLAY_OTHER_FAULT,
    REPLAY_FAULT_GONE,
    REPLAY_DIFFERS,
};

struct replay {
    enum replay_verdict verdict;
    const char *fault_text;
    bool varies; // the same input gave different outputs, as with atomics
    size_t relocated;

    int runs;
    double microseconds; // their median
    struct strbuf report;
};

// Whether this process runs under compute-sanitizer, or under any tool that watches launches.
bool replay_is_sanitized(void);
bool replay_is_watched(void);
// Release `report` either way.
bool replay_bundle(const struct bundle *bundle, const struct replay_request *request, struct replay *replay,
                   struct error *error);
