// Acting on a finished job: learning from it, moving to its candidate, and cancelling what it makes
// pointless.
#pragma once

#include "autodd/search/search.h"

void absorb_job(struct search *search, struct job *job);
