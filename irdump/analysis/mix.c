#include "irdump/analysis/mix.h"

#include <stdio.h>

#include "common/base/alloc.h"
#include "irdump/text/scan.h"

const char *const class_names[CLASS_COUNT] = {
    "tensor", "fp64",   "fp32",  "fp16",     "special", "convert", "integer", "move",
    "global", "shared", "local", "constant", "sync",    "control", "other",
};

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

static int compare_counts(const void *left, const void *right) {
    const struct opcode_count *a = left, *b = right;
    return a->count != b->count ? b->count - a->count : strcmp(a->name, b->name);
}

void mix_count(struct mix *mix, const struct listing *listing, const struct function *function) {
    *mix = (struct mix){0};
    struct strmap index = {0};
    for (size_t i = function ? function->first : 0; function && i < function->end; i++) {
        const struct line *line = &listing->lines.items[i];
        if (line->kind != LINE_CODE)
            continue;
        mix->total++;
        mix->classes[classify_instruction(listing->stage, line)]++;
        size_t len;
        const char *opcode = line_opcode(line, &len);
        size_t slot = strmap_number(&index, opcode, word_length(opcode));
        if (slot >= mix->opcodes.len) {
            struct opcode_count entry = {0};
            snprintf(entry.name, sizeof entry.name, "%.*s", (int)word_length(opcode), opcode);
            vec_push(&mix->opcodes, entry);
        }
        mix->opcodes.items[slot].count++;
    }
    vec_sort(&mix->opcodes, compare_counts);
    strmap_release(&index);
}

void mix_release(struct mix *mix) {
    vec_release(&mix->opcodes);
}
