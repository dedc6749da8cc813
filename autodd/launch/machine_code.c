#include "autodd/launch/machine_code.h"

#include <string.h>

#include "common/toolchain/cubin_file.h"

// From sm_70 on, an instruction is two words. The first holds the opcode, the guard, the destination and an
// immediate; the second, a special register's number and the scheduling.
enum { FIRST_CAPABILITY = 70, OPCODE_MASK = 0xfff, GUARD_AND_DESTINATION = 0xfff000 };
enum { S2R = 0x919, S2UR = 0x9c3, MOV = 0x802, UMOV = 0x882, CTAID_X = 0x25, ALL_BYTES = 0xf00 };

#define BARRIERS_AWAITED (UINT64_C(0x3f) << 52)
// A move sets no barrier for its readers to wait on, so it stalls for as long as it can.
#define LONGEST_STALL UINT64_C(0x000fde0000000000)

static bool pin(uint64_t *words, const unsigned *block) {
    uint64_t opcode = words[0] & OPCODE_MASK, axis = (words[1] >> 8 & 0xff) - CTAID_X;
    if ((opcode != S2R && opcode != S2UR) || axis > 2)
        return false;
    words[0] =
        (opcode == S2R ? MOV : UMOV) | (words[0] & GUARD_AND_DESTINATION) | (uint64_t)block[axis] << 32;
    words[1] = (words[1] & BARRIERS_AWAITED) | LONGEST_STALL | (opcode == S2R ? ALL_BYTES : 0);
    return true;
}

bool machine_code_pin_block(char *cubin, size_t size, const char *kernel, const unsigned *block) {
    struct cubin_file file;
    if (!cubin_open(&file, cubin, size) || cubin_capability(&file) < FIRST_CAPABILITY)
        return false;
    Elf64_Shdr code = cubin_section(&file, ".text.", kernel);
    bool pinned = false;
    uint64_t words[2];
    for (uint64_t at = code.sh_offset;
         at - code.sh_offset < code.sh_size && cubin_copy(&file, at, words, sizeof words); at += sizeof words)
        if (pin(words, block)) {
            memcpy(cubin + at, words, sizeof words);
            pinned = true;
        }
    return pinned;
}
