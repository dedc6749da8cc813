// What a program's own Python knows, if it has one: the line that is running, and where PyTorch's tensors lie
// within the segments that its allocator got from the driver.
#pragma once

#include "replay/bundle/pointers.h"

struct python_answer {
    char *place; // "FILE:LINE", or NULL
    extent_vec segments, tensors;
};

struct python_answer python_ask(bool for_tensors);
void python_answer_release(struct python_answer *answer);
