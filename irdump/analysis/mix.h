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

struct opcode_count {
    char name[24]; // without modifiers: LDG, ld
    int count;
};

struct mix {
    int total, classes[CLASS_COUNT];
    VEC(struct opcode_count) opcodes; // the commonest first
};

enum instruction_class classify_instruction(enum artifact stage, const struct line *line);
// A NULL function has no instructions.
void mix_count(struct mix *mix, const struct listing *listing, const struct function *function);
void mix_release(struct mix *mix);
