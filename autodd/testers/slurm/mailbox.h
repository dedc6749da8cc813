// An agent's end of srun. A thread of its own gives signs of life however busy the agent is, and calls
// process_interrupt() once autodd has gone.
#pragma once

#include "autodd/testers/slurm/letter.h"

struct mailbox;

struct mailbox *mailbox_open(int task, const char *folder, struct error *error);
// Does not wait. The caller releases the body.
bool mailbox_take(struct mailbox *mailbox, struct letter *letter);
bool mailbox_send(struct mailbox *mailbox, enum letter_kind kind, uint64_t id, const struct wire *body,
                  struct error *error);
// Says goodbye. Call it once the process is interrupted. Accepts NULL.
void mailbox_close(struct mailbox *mailbox, const char *reason);
