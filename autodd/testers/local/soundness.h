// Keeps a result from gaining what makes its reader doubt it, and that shows without running it: a missing
// return, an unset variable, an endless loop. Any number of threads may share one.
#pragma once

#include "autodd/model/candidate.h"

struct soundness;

// Whose messages a text is.
enum witness { WITNESS_COMMAND, WITNESS_CLANG, WITNESS_COUNT };

// It starts out learning.
struct soundness *soundness_create(void);
void soundness_free(struct soundness *soundness); // accepts NULL
// While it learns, it objects to nothing, and from then on allows as much as it was shown.
void soundness_set_learning(struct soundness *soundness, bool learning);
// For the thread that sets it.
bool soundness_is_learning(const struct soundness *soundness);

// These add their objection to `why`, which may be NULL while it learns. A NULL `soundness` has none.

bool soundness_accepts_text(struct soundness *soundness, const struct candidate *candidate,
                            struct strbuf *why);
// `messages` may be `why`. Of clang's, the errors count too.
bool soundness_accepts_messages(struct soundness *soundness, enum witness witness,
                                const struct strbuf *messages, struct strbuf *why);
