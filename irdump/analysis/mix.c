#include "irdump/analysis/mix.h"

#include <stdio.h>

#include "common/base/alloc.h"
#include "irdump/text/scan.h"

const char *const class_names[CLASS_COUNT] = {
    "tensor", "fp64",   "fp32",  "fp16",     "special", "convert", "integer", "move",
    "global", "shared", "local", "constant", "sync",    "control", "other",
};

const char *const group_names[GROUP_COUNT] = {"opcodes", "loads",        "stores",   "atomics", "tensor",
                                              "tma",     "async_copies", "barriers", "spills"};

// The first row with a word that begins the opcode, or for `anywhere` that it holds, decides.
struct rule {
    const char *words;
    enum instruction_class class;
    bool anywhere;
};

static const struct rule sass_rules[] = {
    {"BAR MEMBAR DEPBAR LDGDEPBAR WARPSYNC WARPGROUP SYNCS ARRIVES FENCE ERRBAR CGAERRBAR UCGABAR "
     "UTCBAR CCTL UTMACMDFLUSH BSSY BSYNC ENDCOLLECTIVE",
     CLASS_SYNC, false},
    {"MMA", CLASS_TENSOR, true},
    {"LDTM STTM UTC", CLASS_TENSOR, false},
    {"F2F F2I I2F I2I FRND UF2 UI2", CLASS_CONVERT, false},
    {"MOV UMOV IMAD.MOV S2R S2UR CS2R R2UR R2P P2R SEL USEL FSEL PRMT UPRMT SHFL VOTE ELECT", CLASS_MOVE,
     false},
    {"DADD DMUL DFMA DSETP DMNMX", CLASS_FP64, false},
    {"FADD FMUL FFMA FSET FMNMX FCHK FSWZADD UFADD UFMUL UFFMA", CLASS_FP32, false},
    {"HADD2 HMUL2 HFMA2 HSET HMNMX2", CLASS_FP16, false},
    {"MUFU", CLASS_SPECIAL, false},
    {"LDS STS STAS ATOMS", CLASS_SHARED, false},
    {"LDL STL", CLASS_LOCAL, false},
    {"LDC ULDC", CLASS_CONSTANT, false},
    {"I UI VI LEA ULEA LOP ULOP PLOP UPLOP SHF USHF SHL SHR POPC UPOPC FLO UFLO BREV BMSK SGXT "
     "REDUX VABSDIFF",
     CLASS_INTEGER, false},
    {"LD ST ATOM RED UTMA UBLK TEX TLD SU", CLASS_GLOBAL, false},
    {"BRA BRX JMP JMX CALL RET EXIT BREAK BPT YIELD NANOSLEEP NOP LEPC", CLASS_CONTROL, false},
    {NULL, CLASS_OTHER, false},
};

static const struct rule ptx_rules[] = {
    {"bar membar fence mbarrier griddepcontrol", CLASS_SYNC, false},
    {".fence .commit .wait", CLASS_SYNC, true},
    {"mma wmma wgmma tcgen05", CLASS_TENSOR, false},
    {"mov cvta selp prmt shfl vote elect", CLASS_MOVE, false},
    {"cvt", CLASS_CONVERT, false},
    {"ld.param st.param ld.const", CLASS_CONSTANT, false},
    {".local", CLASS_LOCAL, true},
    {".global", CLASS_GLOBAL, true},
    {".shared matrix", CLASS_SHARED, true},
    {"ld st atom red. tex su. prefetch", CLASS_GLOBAL, false},
    {"bra brx call ret exit trap", CLASS_CONTROL, false},
    {".f64", CLASS_FP64, true},
    {"ex2 lg2 sin cos tanh rcp rsqrt sqrt", CLASS_SPECIAL, false},
    {".f32", CLASS_FP32, true},
    {".f16 .bf16", CLASS_FP16, true},
    {".s .u .b .pred", CLASS_INTEGER, true},
    {NULL, CLASS_OTHER, false},
};

static bool rule_applies(const struct rule *rule, const char *opcode, size_t len) {
    for (const char *word = rule->words; *word;) {
        size_t word_len = (size_t)(strchrnul(word, ' ') - word);
        if (word_len <= len && (rule->anywhere ? memmem(opcode, len, word, word_len) != NULL
                                               : memcmp(opcode, word, word_len) == 0))
            return true;
        word += word_len + (word[word_len] == ' ');
    }
    return false;
}

enum instruction_class classify_instruction(enum artifact stage, const struct line *line) {
    size_t len;
    const char *opcode = line_opcode(line, &len);
    if (stage == STAGE_SASS && str_starts_with(opcode, "HFMA2.MMA")) // plain arithmetic, despite its name
        return CLASS_FP16;
    const struct rule *rule = stage == STAGE_SASS ? sass_rules : ptx_rules;
    while (rule->words && !rule_applies(rule, opcode, len))
        rule++;
    return rule->class;
}

int access_bits(const struct ptx_instruction *instruction) {
    struct ptx_text opcode = instruction->opcode, part;
    for (ptx_next_part(&opcode, &part); ptx_next_part(&opcode, &part);) {
        int bits = scan_number(part.at + (*part.at == 'U' || *part.at == 'S'));
        if (bits >= 8 && bits <= 256 && !(bits & (bits - 1)))
            return bits;
    }
    return 32;
}

static enum opcode_group group_of(const struct line *line, const struct ptx_instruction *instruction,
                                  enum instruction_class class) {
    static const struct {
        enum opcode_group group;
        const char *operations;
    } groups[] = {
        {GROUP_LOADS, "LD LDG LDS LDL LDSM LDTM TEX TLD TLD4 SULD ld ldu ldmatrix tex suld"},
        {GROUP_STORES, "ST STG STS STL STSM STTM STAS SUST st stmatrix sust"},
        {GROUP_ATOMICS, "ATOM ATOMG ATOMS RED REDG atom red"},
        {GROUP_TMA, "UTMALDG UTMASTG UTMAREDG UTMAPF UBLKCP UBLKRED UBLKPF"},
        {GROUP_ASYNC_COPY, "LDGSTS"},
        {GROUP_BARRIERS, "BAR MEMBAR SYNCS UCGABAR_ARV UCGABAR_WAIT UTCBAR bar barrier membar mbarrier"},
    };
    if (line->is_spill)
        return GROUP_SPILLS;
    if (class == CLASS_CONSTANT || ptx_text_is(instruction->guard, "!PT")) // which never runs
        return GROUP_OPCODES;
    if (ptx_is_one_of(instruction, "cp") && class != CLASS_SYNC)
        return ptx_has_modifier(instruction, "bulk") ? GROUP_TMA : GROUP_ASYNC_COPY;
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (ptx_is_one_of(instruction, groups[i].operations))
            return groups[i].group;
    bool multiplies = memmem(instruction->opcode.at, instruction->opcode.len, "MMA", 3) ||
                      memmem(instruction->opcode.at, instruction->opcode.len, "mma", 3);
    return class == CLASS_TENSOR && multiplies ? GROUP_TENSOR : GROUP_OPCODES;
}

// Whether a modifier gives a width, a shape or a kind of memory, and not a cache policy or the like.
static bool tells_width(struct ptx_text part, enum artifact stage) {
    static const char *const spaces[] = {"global", "shared", "local", "async", "bulk"};
    if (stage == STAGE_SASS)
        return char_is_digit(*part.at) || (strchr("USx", *part.at) && char_is_digit(part.at[1]));
    for (size_t i = 0; i < COUNT_OF(spaces); i++)
        if (bytes_start_with(part.at, part.len, spaces[i]))
            return true;
    return ptx_type_bits(part) || (strchr("vxm", *part.at) && char_is_digit(part.at[1]));
}

static void name_opcode(struct opcode_count *entry, struct ptx_text opcode, enum opcode_group group,
                        enum artifact stage) {
    struct ptx_text part;
    ptx_next_part(&opcode, &part);
    bool moves_data =
        group == GROUP_LOADS || group == GROUP_STORES || group == GROUP_SPILLS || group == GROUP_ASYNC_COPY;
    bool is_matrix = part.len == 4 && str_starts_with(part.at + 2, "SM");
    size_t plain = part.len,
           len = (size_t)snprintf(entry->name, sizeof entry->name, "%.*s", (int)part.len, part.at);
    while (group != GROUP_OPCODES && len < sizeof entry->name && ptx_next_part(&opcode, &part))
        if (group == GROUP_BARRIERS ? len == plain : tells_width(part, stage) && !(is_matrix && part.len > 1))
            len += (size_t)snprintf(entry->name + len, sizeof entry->name - len, ".%s%.*s",
                                    is_matrix ? "x" : "", (int)part.len, part.at);
    if (moves_data && stage == STAGE_SASS && len == plain && len < sizeof entry->name)
        snprintf(entry->name + len, sizeof entry->name - len, is_matrix ? ".x1" : ".32");
}

static bool comes_before(const struct opcode_count *a, const struct opcode_count *b) {
    return a->count != b->count ? a->count > b->count : strcmp(a->name, b->name) < 0;
}

static void count_in_group(struct mix *mix, enum opcode_group group, struct ptx_text opcode,
                           enum artifact stage) {
    struct opcode_count entry = {.count = 1};
    name_opcode(&entry, opcode, group, stage);
    size_t at = 0;
    while (at < mix->groups[group].len && !str_equal(mix->groups[group].items[at].name, entry.name))
        at++;
    if (at == mix->groups[group].len)
        vec_push(&mix->groups[group], entry);
    else
        entry.count += mix->groups[group].items[at].count;
    struct opcode_count *counts = mix->groups[group].items;
    for (; at > 0 && comes_before(&entry, &counts[at - 1]); at--)
        counts[at] = counts[at - 1];
    counts[at] = entry;
}

void mix_add(struct mix *mix, const struct listing *listing, size_t first, size_t end) {
    for (size_t i = first; i < end; i++) {
        const struct line *line = &listing->lines.items[i];
        if (line->kind != LINE_CODE)
            continue;
        struct ptx_instruction instruction = line_instruction(line);
        enum instruction_class class = classify_instruction(listing->stage, line);
        enum opcode_group group = group_of(line, &instruction, class);
        mix->total++;
        mix->classes[class]++;
        mix->peak_live = line->live > mix->peak_live ? line->live : mix->peak_live;
        count_in_group(mix, GROUP_OPCODES, instruction.opcode, listing->stage);
        if (group != GROUP_OPCODES)
            count_in_group(mix, group, instruction.opcode, listing->stage);
    }
}

void mix_count(struct mix *mix, const struct listing *listing, const struct function *function) {
    *mix = (struct mix){0};
    if (function)
        mix_add(mix, listing, function->first, function->end);
}

int mix_group_total(const struct mix *mix, enum opcode_group group) {
    int total = 0;
    for (size_t i = 0; i < mix->groups[group].len; i++)
        total += mix->groups[group].items[i].count;
    return total;
}

void mix_release(struct mix *mix) {
    for (int group = 0; group < GROUP_COUNT; group++)
        vec_release(&mix->groups[group]);
}
