// Acting on a finished job: learning from it, moving to its candidate, and cancelling what it makes
// pointless.
#pragma once

#include "autodd/search/search.h"

void absorb_job(struct search *search, struct job *job);
// Runs one job to its end while nothing else is started. It may be in the pool already. The caller acts on it
// and releases it.
void absorb_until_finished(struct search *search, struct job *job);
