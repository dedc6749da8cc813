#include "autodd/testers/local/detour.h"

#include <limits.h>

#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/str.h"
#include "common/syntax/ptx_instruction.h"

// Were all reads to find zero, a length such as `end - start` would be too, and keep the code after it from
// running. So the words of a line are read from different places in turn.
#define GAP ", 0, 0, 0, 0, 0, 0, 0, "
#define HARMLESS_MEMORY(a, b, c, d)                                                                          \
    ".global .align 128 .b32 autodd_detour[64] = {" #a GAP #b GAP #c GAP #d "};\n"

enum { READ_PLACES = 4, PLACE_BYTES = 32 };

bool detour_can_avoid(const struct fault *fault) {
    return fault && str_starts_with(fault->what, "Invalid __") && fault->frames.len &&
           fault->frames.items[0].line;
}

bool detour_realigns(const struct fault *fault) {
    return fault->address == ADDRESS_MISALIGNED && strstr(fault->what, "__global__");
}

// The arguments of a directive, or NULL if the line is another.
static const char *after_directive(struct line line, const char *name) {
    const char *code = line.text + strspn(line.text, " \t");
    return str_starts_with(code, name) && isspace((unsigned char)code[strlen(name)]) ? code + strlen(name)
                                                                                     : NULL;
}

// From `.file 1 "/src/a.cu"`.
static long number_of_file(struct line ptx, const char *name) {
    for (struct line line; line_next(&ptx, &line);) {
        const char *rest = after_directive(line, ".file"), *open = rest ? strchr(rest, '"') : NULL;
        char *path = open ? xmemdup(open + 1, strcspn(open + 1, "\"\n")) : NULL;
        bool found = path && str_equal(path_basename(path), name);
        free(path);
        if (found)
            return strtol(rest, NULL, 10);
    }
    return -1;
}

static const char *space_of(const struct ptx_instruction *instruction) {
    static const char *const spaces[] = {"global", "shared", "local", "param", "const"};
    for (size_t i = 0; i < COUNT_OF(spaces); i++)
        if (ptx_has_modifier(instruction, spaces[i]))
            return spaces[i];
    return NULL;
}

static bool may_be_the_access(const struct ptx_instruction *instruction, const struct fault *fault) {
    if (ptx_is_one_of(instruction, "cp")) // reads one space and writes another
        return memchr(instruction->operands.at, '[', instruction->operands.len) &&
               !ptx_has_modifier(instruction, "mbarrier");
    const char *space = space_of(instruction);
    const char *operations = strstr(fault->what, " read")    ? "ld ldu ldmatrix"
                             : strstr(fault->what, " write") ? "st stmatrix"
                                                             : "atom red";
    return ptx_is_one_of(instruction, operations) && (!space || strstr(fault->what, space));
}

static int harmless_offset(const struct ptx_instruction *instruction, int *words_read) {
    bool is_word = ptx_has_modifier(instruction, "u32") || ptx_has_modifier(instruction, "s32") ||
                   ptx_has_modifier(instruction, "b32");
    return PLACE_BYTES * (!ptx_is_one_of(instruction, "ld ldu") ? READ_PLACES
                          : is_word                             ? (*words_read)++ % READ_PLACES
                                                                : 0);
}

static int bytes_accessed(const struct ptx_instruction *instruction) {
    int bits = CHAR_BIT, count = 1;
    for (struct ptx_text opcode = instruction->opcode, part; ptx_next_part(&opcode, &part);) {
        bits = ptx_type_bits(part) ? ptx_type_bits(part) : bits;
        count = part.len == 2 && *part.at == 'v' ? part.at[1] - '0' : count;
    }
    return bits * count / CHAR_BIT;
}

// What is between the brackets, as in "%rd1+8".
static struct ptx_text address_of(const struct ptx_instruction *instruction) {
    for (struct ptx_text operands = instruction->operands, operand; ptx_next_operand(&operands, &operand);)
        if (*operand.at == '[' && operand.len > 2)
            return (struct ptx_text){operand.at + 1, operand.len - 2};
    return (struct ptx_text){"", 0};
}

static void add_guard(struct strbuf *out, const struct ptx_instruction *instruction) {
    if (instruction->guard.len)
        strbuf_addf(out, "@%.*s ", (int)instruction->guard.len, instruction->guard.at);
}

static void add_access(struct strbuf *out, const struct ptx_instruction *instruction, const char *address) {
    add_guard(out, instruction);
    const char *space = space_of(instruction), *dot = "", *comma = " ";
    for (struct ptx_text opcode = instruction->opcode, part; ptx_next_part(&opcode, &part); dot = ".") {
        if (space && bytes_start_with(part.at, part.len, space))
            part = (struct ptx_text){"global", strlen("global")};
        strbuf_addf(out, "%s%.*s", dot, (int)part.len, part.at);
    }
    for (struct ptx_text operands = instruction->operands, operand; ptx_next_operand(&operands, &operand);
         comma = ", ") {
        if (*operand.at == '[')
            strbuf_addf(out, "%s[%s]", comma, address);
        else
            strbuf_addf(out, "%s%.*s", comma, (int)operand.len, operand.at);
    }
    strbuf_add_str(out, ";\n");
}

// Sets %detour_taken if the address could be the kept fault's. Any other that is bad still faults.
static void add_choice(struct strbuf *out, const struct ptx_instruction *instruction,
                       const struct fault *fault) {
    if (fault->address == ADDRESS_NULL) {
        strbuf_addf(out, "setp.lt.u64 %%detour_taken, %%detour_from, %d;\n", NULL_BYTES);
        return;
    }
    strbuf_addf(out,
                "setp.ge.u64 %%detour_taken, %%detour_from, %d;\n"
                "and.b64 %%detour_to, %%detour_from, %d;\n"
                "setp.%s.and.u64 %%detour_taken, %%detour_to, 0, %%detour_taken;\n",
                NULL_BYTES, bytes_accessed(instruction) - 1, fault_is_misaligned(fault) ? "ne" : "eq");
}

// The aligned load below it stops short of that.
static void add_load_of_last_byte(struct strbuf *out, const struct ptx_instruction *instruction) {
    strbuf_add_str(out, ".reg .b32 %detour_byte;\n");
    add_guard(out, instruction);
    strbuf_addf(out, "ld.volatile%s.u8 %%detour_byte, [%%detour_from+%d];\n",
                space_of(instruction) ? ".global" : "", bytes_accessed(instruction) - 1);
}

static void add_global_detour(struct strbuf *out, const struct ptx_instruction *instruction,
                              const struct fault *fault, int offset) {
    struct ptx_text address = address_of(instruction);
    const char *plus = memchr(address.at, '+', address.len);
    int base_len = (int)(plus ? (size_t)(plus - address.at) : address.len);
    strbuf_addf(out,
                "{ .reg .b64 %%detour_from, %%detour_to; .reg .pred %%detour_taken;\n"
                "add.s64 %%detour_from, %.*s, %ld;\n",
                base_len, address.at, plus ? strtol(plus + 1, NULL, 0) : 0);
    add_choice(out, instruction, fault);
    if (detour_realigns(fault))
        strbuf_addf(out, "and.b64 %%detour_to, %%detour_from, %d;\n", -bytes_accessed(instruction));
    else
        strbuf_addf(out, "%s.u64 %%detour_to, autodd_detour; add.s64 %%detour_to, %%detour_to, %d;\n",
                    space_of(instruction) ? "mov" : "cvta.global", offset);
    strbuf_add_str(out, "selp.b64 %detour_to, %detour_to, %detour_from, %detour_taken;\n");
    if (detour_realigns(fault) && ptx_is_one_of(instruction, "ld ldu"))
        add_load_of_last_byte(out, instruction);
    add_access(out, instruction, "%detour_to");
    strbuf_add_str(out, "}\n");
}

// What cannot go through global memory is left out.
static void add_detour(struct strbuf *out, const struct ptx_instruction *instruction,
                       const struct fault *fault, int *words_read) {
    if (!ptx_is_one_of(instruction, "ld ldu st atom red"))
        return;
    int offset = harmless_offset(instruction, words_read);
    if (strstr(fault->what, "__global__") && fault->address &&
        str_starts_with(address_of(instruction).at, "%rd")) {
        add_global_detour(out, instruction, fault, offset);
        return;
    }
    char *address = xformat("autodd_detour+%d", offset);
    add_access(out, instruction, address);
    free(address);
}

// nvcc writes an instruction to a line. Inline assembly may not, and is then left alone.
static bool is_one_statement(struct line line) {
    const char *semicolon = memchr(line.text, ';', line.len);
    return semicolon && semicolon + 1 + strspn(semicolon + 1, " \t") == line.text + line.len;
}

void detour_ptx(const struct strbuf *ptx, struct detour detour, struct strbuf *out) {
    static const char *const memories[] = {[DETOUR_RISING] = HARMLESS_MEMORY(0, 1, 2, 3),
                                           [DETOUR_FALLING] = HARMLESS_MEMORY(2, 1, 1, 1),
                                           [DETOUR_ZEROS] = HARMLESS_MEMORY(0, 0, 0, 0)};
    const struct fault *fault = detour.fault;
    const struct frame *frame = &fault->frames.items[0];
    struct line rest = {ptx->data, ptx->len};
    long file = number_of_file(rest, frame->file);
    bool on_the_line = false;
    int words_read = 0;
    for (struct line line; line_next(&rest, &line);) {
        char *place = (char *)after_directive(line, ".loc");
        if (place)
            on_the_line = strtol(place, &place, 10) == file && strtol(place, NULL, 10) == frame->line;
        if (on_the_line && is_one_statement(line)) {
            struct ptx_instruction instruction = ptx_instruction_read(line.text, line.len);
            if (may_be_the_access(&instruction, fault)) {
                add_detour(out, &instruction, fault, &words_read);
                continue;
            }
        }
        strbuf_addf(out, "%.*s\n%s", (int)line.len, line.text,
                    after_directive(line, ".address_size") ? memories[detour.values] : "");
    }
}
