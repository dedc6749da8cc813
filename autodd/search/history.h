// Where the search is and has been: the current candidate, the confirmed one, the steps between them, and
// every verdict so far.
#pragma once

#include "autodd/search/job.h"

enum { MAX_STEPS = 16 };

// A candidate, and the cheapest level at which it is known to fail.
struct version {
    struct candidate *candidate;
    int level;
};

struct cached_verdict {
    bool kept, visited; // visited: it has been current
    int level;
};

struct history {
    struct version current, confirmed;
    struct strbuf confirmed_output;
    const char *preamble;      // NULL once it turns out to hide the failure
    bool preamble_confirmed;   // together with `confirmed`
    bool preamble_works;       // it was confirmed with some candidate
    VEC(struct version) steps; // some of the way that shortcuts led, in falling size
    struct table verdicts;
    size_t rollbacks;
    bool cautious; // a shortcut has misled us
};

// `input` is known to fail, printing `output`.
void history_init(struct history *history, struct candidate *input, const struct strbuf *output,
                  const char *preamble);
void history_release(struct history *history);

void history_move(struct history *history, struct candidate *candidate, int level);
// For a candidate that is current or confirmed, or both.
void history_set_level(struct history *history, const struct candidate *candidate, int level);
// Remembers the current candidate as a place to fall back to.
void history_note_step(struct history *history);

// With the preamble, if there is to be one.
static inline bool history_has_confirmed(const struct history *history, const struct candidate *candidate) {
    return candidate->hash == history->confirmed.candidate->hash &&
           (history->preamble_confirmed || !history->preamble);
}

// After the real command has shown the failure in a job.
void history_confirm(struct history *history, const struct job *job, int level);
// Confirms the current candidate without a test, since only its list of flags is new.
void history_take_on_trust(struct history *history);
// After a confirmation has succeeded, with the preamble or without.
void history_note_preamble(struct history *history, const char *preamble);
// Returns to the confirmed candidate or to one of the steps, and forgets all that shortcuts said.
void history_roll_back(struct history *history, struct version sound, bool cautious);

// NULL when there is none that serves for `level`.
const struct cached_verdict *history_verdict(const struct history *history, const struct candidate *candidate,
                                             int level);
void history_note_verdict(struct history *history, const struct job *job);
void history_forget_verdicts(struct history *history);
