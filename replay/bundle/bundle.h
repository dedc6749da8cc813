// A bundle: launches with the code and the memory that they need. docs/formats.md describes the file.
//
//     struct bundle bundle;
//     if (bundle_read(&bundle, path, error))
//         ... bundle.modules.items[bundle.launches.items[0].module].cubin ...
//     bundle_release(&bundle);
//
// A bundle owns its lists. Strings and blobs lie in its arena, in its mapped file, or elsewhere for longer.
#pragma once

#include <stdint.h>

#include "common/base/arena.h"
#include "common/base/file.h"
#include "common/base/vec.h"

enum { BUNDLE_VERSION = 1 };
#define BUNDLE_EXTENSION ".kerf"

// Bytes in memory or, without `data`, already in the file that is being written. None ends with a NUL.
struct blob {
    const void *data;
    uint64_t size, offset, checksum;
};

typedef VEC(const char *) text_vec;

struct bundle_header {
    const char *name;
    struct blob text;
};

// Any of the three forms may be empty.
struct bundle_module {
    struct blob cubin, ptx, source;
    text_vec options; // that NVRTC was given for the source
    VEC(struct bundle_header) headers;
};

struct bundle_piece {
    uint64_t offset;
    struct blob bytes;
};

typedef VEC(struct bundle_piece) piece_vec;

struct bundle_buffer {
    uint64_t address, size;
    const char *name;   // for people; may be NULL
    const char *symbol; // of a global in the first module; NULL for an allocation
    piece_vec pieces;   // the contents beforehand, in rising order
    unsigned fill;      // the byte between the pieces
    struct blob after;  // empty if the launches left it as it was
};

enum { TENSOR_MAP_BYTES = 128, TENSOR_MAP_RANK = 5 };

// A TMA descriptor among the arguments, by the arguments of cuTensorMapEncodeTiled.
struct bundle_tensor_map {
    uint64_t offset, address, sizes[TENSOR_MAP_RANK], strides[TENSOR_MAP_RANK];
    unsigned type, rank, box[TENSOR_MAP_RANK], steps[TENSOR_MAP_RANK], interleave, swizzle, promotion, fill;
};

struct bundle_parameter {
    uint64_t offset, size;
};

typedef VEC(struct bundle_parameter) parameter_vec;

struct bundle_launch {
    const char *kernel; // as mangled
    const char *place;  // the line of Python that made the launch, or NULL
    uint64_t module;
    uint64_t number; // among the launches of its process, from 1
    uint64_t times;  // that the kernel was launched, in a bundle that is code_only
    unsigned grid[3], block[3], shared_bytes;
    unsigned cluster[3]; // zeros for none
    unsigned carveout;   // the preferred share of shared memory in percent, plus 1; 0 for none
    unsigned stack_bytes;
    bool cooperative, overlaps_previous, in_graph;
    struct blob arguments; // every parameter at its offset
    parameter_vec parameters;
    VEC(struct bundle_tensor_map) tensor_maps;
};

struct bundle {
    const char *command, *gpu; // may be NULL
    unsigned capability;       // 90 for sm_90
    bool code_only;            // it holds no memory and no arguments, and cannot run
    bool has_outputs;          // the launches ran to their end, and `after` was recorded
    unsigned fault;            // the CUresult with which the last launch failed, or 0
    const char *fault_text;
    text_vec gaps; // what could not be captured
    VEC(struct bundle_module) modules;
    VEC(struct bundle_buffer) buffers; // in rising order, and apart
    VEC(struct bundle_launch) launches;

    struct arena arena;
    struct mapped_file file;
};

// Whether the file starts as a bundle does.
bool bundle_is_one(const char *path);
// Checks every checksum, and that the parts fit together. Release the bundle either way.
bool bundle_read(struct bundle *bundle, const char *path, struct error *error);
// Atomically.
bool bundle_write(const struct bundle *bundle, const char *path, struct error *error);
void bundle_release(struct bundle *bundle);

const char *bundle_copy_text(struct bundle *bundle, const char *text);
struct blob bundle_copy_bytes(struct bundle *bundle, const void *bytes, size_t size);
// How many bytes of the program's memory it holds.
uint64_t bundle_data_size(const struct bundle *bundle);
// Part of a buffer's contents before the launches.
void bundle_buffer_read(const struct bundle_buffer *buffer, uint64_t offset, void *out, size_t size);
