// A static count of a function's PTX or SASS instructions, by what they do.
#pragma once

#include "irdump/listing/listing.h"

enum instruction_class {
    CLASS_TENSOR,
    CLASS_FP64,
    CLASS_FP32,
    CLASS_FP16,
    CLASS_SPECIAL,
    CLASS_CONVERT,
    CLASS_INTEGER,
    CLASS_MOVE,
    CLASS_GLOBAL,
    CLASS_SHARED,
    CLASS_LOCAL,
    CLASS_CONSTANT,
    CLASS_SYNC,
    CLASS_CONTROL,
    CLASS_OTHER,
    CLASS_COUNT,
};
extern const char *const class_names[CLASS_COUNT];

// An instruction is counted among the opcodes, and in at most one other group.
enum opcode_group {
    GROUP_OPCODES, // without modifiers: LDG, ld
    GROUP_LOADS,   // with their width: LDG.128, ld.global.v4.f32
    GROUP_STORES,
    GROUP_ATOMICS,
    GROUP_TENSOR, // with their shape: HGMMA.64x128x16
    GROUP_TMA,
    GROUP_ASYNC_COPY,
    GROUP_BARRIERS,
    GROUP_SPILLS,
    GROUP_COUNT,
};
extern const char *const group_names[GROUP_COUNT];

struct opcode_count {
    char name[48];
    int count;
};

// A zeroed one is empty.
struct mix {
    int total, classes[CLASS_COUNT];
    int peak_live;                                // registers; 0 when unknown
    VEC(struct opcode_count) groups[GROUP_COUNT]; // the commonest first
};

enum instruction_class classify_instruction(enum artifact stage, const struct line *line);
// The bits that a SASS load or store moves for each thread.
int access_bits(const struct ptx_instruction *instruction);

// Adds lines [first, end).
void mix_add(struct mix *mix, const struct listing *listing, size_t first, size_t end);
// A NULL function has no instructions.
void mix_count(struct mix *mix, const struct listing *listing, const struct function *function);
int mix_group_total(const struct mix *mix, enum opcode_group group);
void mix_release(struct mix *mix);
