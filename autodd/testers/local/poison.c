#include "autodd/testers/local/poison.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/lines.h"
#include "common/base/str.h"
#include "common/base/strlist.h"

// Any run of FILL_BYTE is a huge positive number, which no maximum hides. TRAP_BYTE is not text.
#define FILL_BYTE 0x5f
#define TRAP_BYTE 0xdd

enum { MAX_NAME = 1024 };

struct rewrite {
    struct strbuf *out;
    int shared_byte;
    struct strlist outer_shared; // declarations outside any function, which every kernel fills
    int loops;
    bool in_kernel, in_body;
};

static unsigned long long repeated(int byte, int bits) {
    return 0x0101010101010101ULL * (unsigned)byte >> (64 - bits);
}

// `.shared .align 4 .b8 name[64];` or `.shared .align 4 .f32 name;`. Dynamic shared memory has no bound.
static bool read_variable(const char *declaration, char name[MAX_NAME], char size[32]) {
    const char *type = strrchr(declaration, '.');
    char bits[4];
    int end = 0;
    if (!type || sscanf(type, ".%*1[bsuf]%3[0-9] %1023[^[; ]%n", bits, name, &end) != 2)
        return false;
    long count = type[end] == '[' ? strtol(type + end + 1, NULL, 10) : 1;
    if (count)
        snprintf(size, 32, "%ld", count * strtol(bits, NULL, 10) / 8);
    else
        snprintf(size, 32, "%%dynamic_smem_size");
    return true;
}

// The threads of a block share the work of filling shared memory, and then wait for each other.
static void add_fill(struct rewrite *rewrite, const char *declaration, bool shared) {
    char name[MAX_NAME], size[32];
    if (!read_variable(declaration, name, size))
        return;
    struct strbuf *out = rewrite->out;
    int loop = rewrite->loops++;
    strbuf_add_str(out, "{ .reg .b32 %unset_at, %unset_step, %unset_n; .reg .b64 %unset_base, %unset_to;\n"
                        ".reg .pred %unset_done; mov.u32 %unset_at, 0; mov.u32 %unset_step, 1;\n");
    for (const char *axis = "xyz"; shared && *axis; axis++)
        strbuf_addf(
            out,
            "mov.u32 %%unset_n, %%tid.%c; mad.lo.u32 %%unset_at, %%unset_n, %%unset_step, %%unset_at;\n"
            "mov.u32 %%unset_n, %%ntid.%c; mul.lo.u32 %%unset_step, %%unset_step, %%unset_n;\n",
            *axis, *axis);
    strbuf_addf(out,
                "mov.u32 %%unset_n, %s; mov.u64 %%unset_base, %s;\n"
                "$L__unset%d: setp.ge.u32 %%unset_done, %%unset_at, %%unset_n; @%%unset_done bra $L__set%d;\n"
                "cvt.u64.u32 %%unset_to, %%unset_at; add.u64 %%unset_to, %%unset_to, %%unset_base;\n"
                "st.%s.u8 [%%unset_to], %d; add.u32 %%unset_at, %%unset_at, %%unset_step; bra $L__unset%d;\n"
                "$L__set%d: %s}\n",
                size, name, loop, loop, shared ? "shared" : "local",
                shared ? rewrite->shared_byte : FILL_BYTE, loop, loop, shared ? "bar.sync 0; " : "");
}

// `.reg .f32 %f<8>;`
static void add_register_fill(struct strbuf *out, const char *declaration) {
    char bits[4], family[8], count[10];
    if (sscanf(declaration, ".reg .%*1[bsuf]%3[0-9] %%%7[a-z]<%9[0-9]>", bits, family, count) != 3)
        return;
    int width = (int)strtol(bits, NULL, 10);
    for (long i = strtol(count, NULL, 10); width >= 16 && width <= 64 && --i > 0;)
        strbuf_addf(out, "mov.b%d %%%s%ld, %#llx;\n", width, family, i, repeated(FILL_BYTE, width));
}

// `ld.shared.f32 %f5, [%r2];`, or the same with a generic address. Narrower values would match by chance.
static void add_trap(struct strbuf *out, const char *load) {
    static const char *const safe[] = {".param", ".global", ".const", ".local"};
    char opcode[64], family[8], number[10];
    if (sscanf(load, "%63s %%%7[a-z]%9[0-9],", opcode, family, number) != 3)
        return;
    for (size_t i = 0; i < COUNT_OF(safe); i++)
        if (strstr(opcode, safe[i]))
            return;
    int width = str_ends_with(family, "d") ? 64 : 32;
    if (str_ends_with(opcode, width == 64 ? "64" : "32"))
        strbuf_addf(out, "{ .reg .pred %%unset; setp.eq.b%d %%unset, %%%s%s, %#llx; @%%unset trap; }\n",
                    width, family, number, repeated(TRAP_BYTE, width));
}

// Adds what follows a line. Only the braces of a function's body stand at the start of theirs.
static void follow_line(struct rewrite *rewrite, const char *line) {
    const char *code = line + strspn(line, " \t");
    bool is_shared = str_starts_with(code, ".shared ") || str_starts_with(code, ".extern .shared ");
    if (!rewrite->in_body && *code == '.' && (strstr(code, ".entry ") || strstr(code, ".func "))) {
        rewrite->in_kernel = strstr(code, ".entry ");
    } else if (!rewrite->in_body && is_shared) {
        strlist_add(&rewrite->outer_shared, code);
    } else if (!rewrite->in_body && str_equal(line, "{")) {
        rewrite->in_body = true;
        for (size_t i = 0; rewrite->in_kernel && i < rewrite->outer_shared.len; i++)
            add_fill(rewrite, rewrite->outer_shared.items[i], true);
    } else if (str_equal(line, "}")) {
        rewrite->in_body = false;
    } else if (is_shared ? rewrite->in_kernel : str_starts_with(code, ".local ")) {
        add_fill(rewrite, code, is_shared);
    } else if (str_starts_with(code, ".reg ")) {
        add_register_fill(rewrite->out, code);
    } else if (rewrite->shared_byte == TRAP_BYTE && str_starts_with(code, "ld.") &&
               str_ends_with(code, ";")) {
        add_trap(rewrite->out, code);
    }
}

void poison_ptx(const struct strbuf *ptx, enum poison poison, struct strbuf *out) {
    struct rewrite rewrite = {.out = out, .shared_byte = poison == POISON_TRAP ? TRAP_BYTE : FILL_BYTE};
    bool in_user_asm = false;
    for (struct line rest = {ptx->data, ptx->len}, line; line_next(&rest, &line);) {
        char *text = xmemdup(line.text, line.len);
        strbuf_addf(out, "%s\n", text);
        if (strstr(text, "// begin inline asm") || strstr(text, "// end inline asm"))
            in_user_asm = strstr(text, "// begin");
        else if (!in_user_asm)
            follow_line(&rewrite, text);
        free(text);
    }
    strlist_release(&rewrite.outer_shared);
}
