// Visiting the elements of tensors of one shape in one order, whatever the strides of each.
// A position counts the elements visited before.
#pragma once

#include "assert_close/tensor.h"

// The elements that a thread takes at a time, and so the most of a file that it keeps mapped.
enum { CHUNK = 1 << 21 };

struct walk {
    struct shape shape;
    int depth;
    int axes[MAX_DIMS]; // those longer than 1, from the slowest to the fastest
};

// C order: the last axis varies fastest.
struct walk walk_in_index_order(const struct shape *shape);
// The order in which `tensor` lies in memory.
struct walk walk_in_memory_order(const struct tensor *tensor);
void walk_index(const struct walk *walk, int64_t position, int64_t *index);

// One tensor's strides along a walk, with neighbouring axes joined where they leave no gap.
struct reader {
    const struct tensor *tensor;
    int depth;
    int64_t extents[MAX_DIMS], strides[MAX_DIMS]; // from the fastest to the slowest
};

struct reader reader_open(const struct tensor *tensor, const struct walk *walk);
// `count` elements from `position` on: packed, aligned and in the machine's byte order. They are copied to
// `scratch` only if they do not already lie so.
const void *reader_fetch(const struct reader *reader, int64_t position, size_t count, void *scratch);
// Gives back the pages of a mapped file that held these elements, so that memory stays constant.
void reader_drop(const struct reader *reader, int64_t position, int64_t count);
// The same for all of a tensor.
void tensor_drop(const struct tensor *tensor);
