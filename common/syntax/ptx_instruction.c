#include "common/syntax/ptx_instruction.h"

#include "common/base/str.h"

static bool is_blank(char c) {
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static bool is_in_name(char c) {
    return char_is_word(c) || c == '$' || c == '%' || c == '.';
}

static struct ptx_text cut(struct ptx_text *text, size_t len) {
    struct ptx_text first = {text->at, len};
    *text = (struct ptx_text){text->at + len, text->len - len};
    return first;
}

static struct ptx_text trimmed(struct ptx_text text) {
    while (text.len && is_blank(*text.at))
        cut(&text, 1);
    while (text.len && is_blank(text.at[text.len - 1]))
        text.len--;
    return text;
}

static bool take(struct ptx_text *text, char c) {
    bool found = text->len && *text->at == c;
    cut(text, found);
    return found;
}

static struct ptx_text cut_word(struct ptx_text *text) {
    *text = trimmed(*text);
    size_t len = 0;
    while (len < text->len && (is_in_name(text->at[len]) || text->at[len] == ':' || text->at[len] == '!'))
        len++;
    return cut(text, len);
}

struct ptx_instruction ptx_instruction_read(const char *text, size_t len) {
    struct ptx_text rest = trimmed((struct ptx_text){text, len}), guard = {text, 0};
    while (take(&rest, '{')) // SASS pairs instructions in braces
        rest = trimmed(rest);
    if (take(&rest, '@'))
        guard = cut_word(&rest);
    struct ptx_text opcode = cut_word(&rest);
    const char *semicolon = memchr(rest.at, ';', rest.len);
    rest.len = semicolon ? (size_t)(semicolon - rest.at) : rest.len;
    return (struct ptx_instruction){guard, opcode, trimmed(rest)};
}

bool ptx_text_is(struct ptx_text text, const char *word) {
    return text.len == strlen(word) && bytes_start_with(text.at, text.len, word);
}

bool ptx_next_operand(struct ptx_text *operands, struct ptx_text *operand) {
    if (!operands->len)
        return false;
    size_t len = 0;
    for (int depth = 0; len < operands->len && (depth > 0 || operands->at[len] != ','); len++) {
        char c = operands->at[len];
        depth += (c == '(' || c == '[' || c == '{') - (c == ')' || c == ']' || c == '}');
    }
    *operand = trimmed(cut(operands, len));
    take(operands, ',');
    return true;
}

bool ptx_next_part(struct ptx_text *opcode, struct ptx_text *part) {
    take(opcode, '.');
    const char *dot = memchr(opcode->at, '.', opcode->len);
    *part = cut(opcode, dot ? (size_t)(dot - opcode->at) : opcode->len);
    return part->len > 0;
}

bool ptx_next_name(struct ptx_text *text, struct ptx_text *name) {
    while (text->len) {
        size_t len = 0;
        while (len < text->len && is_in_name(text->at[len]))
            len++;
        *name = cut(text, len ? len : 1);
        if (len && !char_is_digit(*name->at))
            return true;
    }
    return false;
}

bool ptx_is_one_of(const struct ptx_instruction *instruction, const char *operations) {
    struct ptx_text opcode = instruction->opcode, operation;
    ptx_next_part(&opcode, &operation);
    for (const char *word = operations; *word;) {
        size_t len = strcspn(word, " ");
        if (len == operation.len && memcmp(word, operation.at, len) == 0)
            return true;
        word += len + (word[len] == ' ');
    }
    return false;
}

bool ptx_has_modifier(const struct ptx_instruction *instruction, const char *modifier) {
    struct ptx_text opcode = instruction->opcode, part;
    ptx_next_part(&opcode, &part);
    while (ptx_next_part(&opcode, &part))
        if (bytes_start_with(part.at, part.len, modifier) &&
            (part.len == strlen(modifier) || part.at[strlen(modifier)] == ':'))
            return true;
    return false;
}

static int64_t cut_number(struct ptx_text *text) {
    int64_t value = 0;
    while (text->len && char_is_digit(*text->at) && value < INT32_MAX)
        value = value * 10 + (*cut(text, 1).at - '0');
    return value < INT32_MAX ? value : INT32_MAX;
}

int ptx_type_bits(struct ptx_text type) {
    if (!type.len || !strchr("bsuf", *cut(&type, 1).at))
        return 0;
    int64_t bits = cut_number(&type);
    return type.len || bits > 128 ? 0 : (int)bits;
}

enum ptx_flow ptx_flow_of(const struct ptx_instruction *instruction, bool *may_go_on) {
    struct ptx_text operands = instruction->operands, first = {0};
    ptx_next_operand(&operands, &first);
    *may_go_on = instruction->guard.len && !ptx_text_is(instruction->guard, "PT");
    // In SASS a condition may also be the first operand: "BRA P1, `(.L_x_2)".
    if (ptx_is_one_of(instruction, "BRA JMP"))
        *may_go_on |=
            operands.len > 0 || ptx_has_modifier(instruction, "DIV") || ptx_has_modifier(instruction, "CONV");
    if (ptx_is_one_of(instruction, "EXIT"))
        *may_go_on |= first.len > 0;
    if (ptx_is_one_of(instruction, "bra brx BRA BRX BRXU JMP JMX JMXU"))
        return PTX_BRANCHES;
    if (ptx_is_one_of(instruction, "ret exit trap RET EXIT KILL") ||
        ptx_text_is(instruction->opcode, "BPT.TRAP"))
        return PTX_LEAVES;
    bool is_call = ptx_is_one_of(instruction, "call CALL");
    // ptxas also leaves a loop by "calling" a label from which nothing returns.
    if (is_call && bytes_start_with(first.at, first.len, "`(.L_"))
        return PTX_BRANCHES;
    *may_go_on = true;
    return is_call ? PTX_CALLS : PTX_GOES_ON;
}

static void read_directive(struct ptx_text directive, struct ptx_variable *variable) {
    static const char *const spaces[] = {"reg", "shared", "local", "global", "const", "param"};
    for (struct ptx_text part; ptx_next_part(&directive, &part);) {
        for (size_t i = 0; i < sizeof spaces / sizeof *spaces; i++)
            if (!variable->space.len && ptx_text_is(part, spaces[i]))
                variable->space = part;
        if (ptx_type_bits(part))
            variable->bits = ptx_type_bits(part);
        if (part.len == 2 && *part.at == 'v' && char_is_digit(part.at[1]))
            variable->count = part.at[1] - '0';
    }
}

bool ptx_variable_read(const char *text, size_t len, struct ptx_variable *variable) {
    *variable = (struct ptx_variable){.count = 1};
    struct ptx_text rest = {text, len};
    while (ptx_next_name(&rest, &variable->name) && *variable->name.at == '.') {
        read_directive(variable->name, variable);
        rest = trimmed(rest);
        if (ptx_text_is(variable->name, ".align") &&
            !variable->bits) // after the type, it is a pointer's target's
            variable->alignment = (int)cut_number(&rest);
    }
    variable->alignment = variable->alignment ? variable->alignment : (variable->bits + 7) / 8;
    variable->is_family = take(&rest, '<');
    if (variable->is_family)
        variable->count = cut_number(&rest);
    while (take(&rest, '[') && variable->count <= INT32_MAX) {
        variable->count *= cut_number(&rest);
        take(&rest, ']');
    }
    return variable->space.len && variable->bits && is_in_name(*variable->name.at) &&
           *variable->name.at != '.';
}
