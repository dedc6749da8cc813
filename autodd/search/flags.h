// The one pass that belongs to no language: it removes the command's flags, each with its values.
#pragma once

#include "autodd/model/edit.h"

extern const struct pass flags_pass;

void flags_propose(const struct strlist *flags, struct edit_list *out);
