// Many edits become possible only after others. So a worker need not wait for a test's verdict: it may bet on
// its success, and go on from its candidate. Bets on bets make a tree, which grows where a test is expected
// to remove the largest share of its base, times the chance that the base holds.
#pragma once

#include "autodd/search/pool.h"

// Replaces `choice`, which is for `base`, if going on from a running test is worth more. Returns that test,
// or NULL. It proposes for no further test once that has taken `spare_seconds` for those that are running.
struct job *bets_choose(const struct pool *pool, const struct chooser *chooser, const struct candidate *base,
                        double spare_seconds, struct choice *choice);

// Whether a job went on from `ancestor`, at one remove or more.
bool bets_rests_on(const struct job *job, const struct job *ancestor);
// Whether a test that it went on from has no verdict yet.
bool bets_are_open(const struct job *job);
