// Includes make every test slow, so a candidate that is rid of some wins over smaller ones that still have
// them.
#pragma once

#include "autodd/search/search.h"

// Whether a success has removed includes, and took far less time than others.
bool shedding_paid_off(const struct search *search, const struct job *job);
// Stops the tests that still have those includes.
void shedding_cancel_slow_tests(struct search *search, const struct job *job);
