// A merge often fails for one of its edits, or one pair, and takes along every test that went on from it. So
// spare workers test parts of it too, such that one of them is likely to lack the culprit, wherever that is.
#pragma once

#include "autodd/model/edit.h"

// The part with this number, from 0, of a merge whose best edits come first. Empty when there are no more.
edit_set hedges_choose(const edit_set *merge, int number);
