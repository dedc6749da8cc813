#include "assert_close/walk.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LARGEST_PAGE = 2 << 20 };

struct walk walk_in_index_order(const struct shape *shape) {
    struct walk walk = {.shape = *shape};
    for (int axis = 0; axis < shape->ndim; axis++)
        if (shape->extents[axis] > 1)
            walk.axes[walk.depth++] = axis;
    return walk;
}

struct walk walk_in_memory_order(const struct tensor *tensor) {
    struct walk walk = walk_in_index_order(&tensor->shape);
    for (int i = 1; i < walk.depth; i++) {
        int axis = walk.axes[i], place = i;
        for (; place && llabs(tensor->strides[walk.axes[place - 1]]) < llabs(tensor->strides[axis]); place--)
            walk.axes[place] = walk.axes[place - 1];
        walk.axes[place] = axis;
    }
    return walk;
}

void walk_index(const struct walk *walk, int64_t position, int64_t *index) {
    memset(index, 0, sizeof *index * (size_t)walk->shape.ndim);
    for (int i = walk->depth - 1; i >= 0; i--) {
        int64_t extent = walk->shape.extents[walk->axes[i]];
        index[walk->axes[i]] = position % extent;
        position /= extent;
    }
}

struct reader reader_open(const struct tensor *tensor, const struct walk *walk) {
    struct reader reader = {tensor, 1, {1}, {(int64_t)dtype_size(tensor->type)}};
    for (int i = walk->depth - 1; i >= 0; i--) {
        int64_t extent = tensor->shape.extents[walk->axes[i]], stride = tensor->strides[walk->axes[i]];
        int last = reader.depth - 1;
        if (stride == reader.strides[last] * reader.extents[last]) {
            reader.extents[last] *= extent;
        } else {
            reader.depth += reader.extents[last] > 1;
            reader.extents[reader.depth - 1] = extent;
            reader.strides[reader.depth - 1] = stride;
        }
    }
    return reader;
}

// Always inlined with a constant size, which makes each memcpy one load and one store.
__attribute__((always_inline)) static inline void gather(char *to, const char *from, int64_t stride,
                                                         size_t count, size_t size) {
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * size, from + (int64_t)i * stride, size);
}

static void copy_run(char *to, const char *from, int64_t stride, size_t count, size_t size) {
    if (stride == (int64_t)size)
        memcpy(to, from, count * size);
    else if (size == 1)
        gather(to, from, stride, count, 1);
    else if (size == 2)
        gather(to, from, stride, count, 2);
    else if (size == 4)
        gather(to, from, stride, count, 4);
    else if (size == 8)
        gather(to, from, stride, count, 8);
    else
        gather(to, from, stride, count, MAX_ELEMENT_SIZE);
}

const void *reader_fetch(const struct reader *reader, int64_t position, size_t count, void *scratch) {
    const struct tensor *tensor = reader->tensor;
    size_t size = dtype_size(tensor->type);
    int64_t index[MAX_DIMS] = {0}, offset = 0;
    for (int i = 0; i < reader->depth && position; i++) {
        index[i] = position % reader->extents[i];
        position /= reader->extents[i];
        offset += index[i] * reader->strides[i];
    }
    bool is_one_run = reader->strides[0] == (int64_t)size && reader->extents[0] - index[0] >= (int64_t)count;
    if (is_one_run && !tensor->swapped && ((uintptr_t)(tensor->data + offset) & (size - 1)) == 0)
        return tensor->data + offset;

    for (size_t done = 0; done < count;) {
        size_t run = (size_t)(reader->extents[0] - index[0]);
        run = run < count - done ? run : count - done;
        copy_run((char *)scratch + done * size, tensor->data + offset, reader->strides[0], run, size);
        done += run;
        offset -= index[0] * reader->strides[0];
        index[0] = 0;
        for (int i = 1; i < reader->depth; i++) {
            offset += reader->strides[i];
            if (++index[i] < reader->extents[i])
                break;
            offset -= index[i] * reader->strides[i];
            index[i] = 0;
        }
    }
    if (tensor->swapped)
        swap_bytes(scratch, tensor->type, count);
    return scratch;
}

static int64_t offset_at(const struct reader *reader, int64_t position) {
    int64_t offset = 0;
    for (int i = 0; i < reader->depth; i++) {
        offset += position % reader->extents[i] * reader->strides[i];
        position /= reader->extents[i];
    }
    return offset;
}

// Reading a page maps its neighbours too, even those that were dropped before: hence the margin.
static void drop_pages(const struct tensor *tensor, int64_t first, int64_t last, size_t margin) {
    const struct mapped_file *file = &tensor->file;
    if (!file->size)
        return;
    size_t start = (size_t)(tensor->data + first - file->data), end = start + (size_t)(last - first) + margin;
    start = start > margin ? start - margin : 0;
    start -= start % (size_t)sysconf(_SC_PAGESIZE);
    madvise((void *)(file->data + start), (end < file->size ? end : file->size) - start, MADV_DONTNEED);
}

void reader_drop(const struct reader *reader, int64_t position, int64_t count) {
    for (int i = 1; i < reader->depth; i++)
        if (reader->strides[i] < reader->strides[i - 1] * reader->extents[i - 1])
            return; // the walk comes back to the same pages
    drop_pages(reader->tensor, offset_at(reader, position), offset_at(reader, position + count - 1), 0);
}

void tensor_drop(const struct tensor *tensor) {
    int64_t last = 0;
    for (int axis = 0; axis < tensor->shape.ndim; axis++)
        last += (tensor->shape.extents[axis] - 1) * tensor->strides[axis];
    if (shape_elements(&tensor->shape))
        drop_pages(tensor, 0, last, LARGEST_PAGE);
}
