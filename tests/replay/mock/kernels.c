// The kernels of kernels.cu, for the CPU. `gather` heeds two things in its machine code, so that edits
// matter: whether it still asks for its block's index, and whether the three loads that lead to the fault are
// there.
#include <stdio.h>

#include "common/base/alloc.h"
#include "common/base/str.h"
#include "common/toolchain/cubin_file.h"
#include "tests/replay/mock/mock.h"

enum {
    INSTRUCTION_BYTES = 16,
    OPCODE_MASK = 0xfff,
    LOAD = 0x980,
    GLOBAL_LOAD = 0x981,
    READ_SPECIAL = 0x919,
    READ_UNIFORM_SPECIAL = 0x9c3
};

static int count_instructions(cu_module module, int wanted) {
    struct cubin_file file;
    cubin_open(&file, module->cubin, module->size);
    Elf64_Shdr code = cubin_section(&file, ".text.", "gather");
    int count = 0;
    uint16_t opcode;
    for (size_t at = 0; at < code.sh_size; at += INSTRUCTION_BYTES)
        count += cubin_copy(&file, code.sh_offset + at, &opcode, sizeof opcode) &&
                 (opcode & OPCODE_MASK) == wanted;
    return count;
}

static bool gather(cu_module module, const char *bytes, unsigned launched) {
    struct {
        float **tables;
        const int *ids;
        float *out;
    } job;
    memcpy(&job, bytes, sizeof job);
    if (count_instructions(module, LOAD) + count_instructions(module, GLOBAL_LOAD) < 3)
        return true;
    bool reads_index =
        count_instructions(module, READ_SPECIAL) + count_instructions(module, READ_UNIFORM_SPECIAL);
    unsigned block = reads_index ? launched : BAD_ROW;
    if (!mock_may_touch(module, job.tables, sizeof *job.tables, launched) ||
        !mock_may_touch(module, job.ids + block, sizeof *job.ids, launched))
        return false;
    const float *value = (const float *)((uintptr_t)job.tables[0] + job.ids[block] * sizeof *value);
    if (!mock_may_touch(module, value, sizeof *value, launched))
        return false;
    job.out[block] += (module->gain ? *module->gain : 0) * *value;
    return true;
}

// As a sum of atomics does, it changes in its last bits; with MOCK_DRIFT, the same way in one process.
static bool noisy(cu_module module, const char *bytes, unsigned block) {
    static unsigned calls;
    const char *drift = getenv("MOCK_DRIFT");
    float *out;
    (void)module;
    memcpy(&out, bytes, sizeof out);
    out[block] = 1.2345f + (drift ? strtof(drift, NULL) : (float)(++calls % 7) * 1.2e-7f);
    return true;
}

const struct mock_kernel *mock_find_kernel(const char *name) {
    static const struct mock_kernel kernels[] = {{"gather", {{0, 16}, {16, 8}}, 2, gather},
                                                 {"noisy", {{0, 8}}, 1, noisy}};
    for (size_t i = 0; i < COUNT_OF(kernels); i++)
        if (str_equal(kernels[i].name, name))
            return &kernels[i];
    return NULL;
}

// In the text that was judged: the .loc that is put before each instruction takes two lines more.
unsigned mock_line_of_load(cu_module module) {
    const char *ptx = strbuf_text(&module->ptx), *load = strstr(ptx, "global.f32");
    unsigned line = 1;
    for (const char *c = ptx; load && c < load; c++)
        line += *c == '\n' ? 1 - 2 * (islower(c[1]) || c[1] == '@') : 0;
    return line;
}
