// How autodd and its agents talk through srun's stdin and stdout. srun copies its input to every task, and
// keeps their output apart only by short lines. So a letter is one such line, and a body that would not fit
// lies in a folder that both ends see.
#pragma once

#include <stdint.h>

#include "autodd/testers/slurm/wire.h"

enum letter_kind {
    LETTER_ALIVE, // either way
    // From an agent.
    LETTER_HELLO,
    LETTER_REPLY,   // to the letter with its id
    LETTER_GOODBYE, // with the reason
    // To an agent, which replies to all but the first. Only tests are out side by side.
    LETTER_CANCEL,
    LETTER_TEST,
    LETTER_SETUP,
    LETTER_ERRAND,
    LETTER_RULING,
};

// How often each end says that it is alive.
#define ALIVE_SECONDS 1.0

// The addressee of a letter to all the tasks of an srun.
enum { EVERY_TASK = -1 };

struct letter {
    int task; // of the agent that it is to or from
    enum letter_kind kind;
    uint64_t id; // unique in the folder, if it has a body that may be long
    struct wire body;
};

// Adds its line to `out`.
bool letter_write(const struct letter *letter, const char *folder, struct strbuf *out, struct error *error);
// Takes the next letter for `task` off the front of `input`, with its body set for reading. Other lines, such
// as a prolog's, are dropped. A body that cannot be fetched is damaged.
bool letter_take(struct strbuf *input, int task, const char *folder, struct letter *letter);
