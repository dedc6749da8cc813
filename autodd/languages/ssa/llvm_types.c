// Types in LLVM IR, which writes one before nearly every operand.
#include "autodd/languages/ssa/types.h"
#include "common/base/str.h"

#define LLVM_TYPE_WORDS                                                                                      \
    "ptr void float double half bfloat fp128 x86_fp80 ppc_fp128 x86_mmx x86_amx label metadata token"

static bool is_integer_type(const struct ir_module *m, uint32_t t) {
    const char *text = ir_text(&m->tokens, t);
    return text[0] == 'i' && char_is_digit(text[1]) &&
           1 + (int)strspn(text + 1, "0123456789") == ir_len(&m->tokens, t, t + 1);
}

static uint32_t llvm_base_type_end(const struct ir_module *m, uint32_t t) {
    const struct ir_token *token = &m->at[t];
    if (token->kind == IR_WORD && token[1].kind == '(' && ir_is(&m->tokens, t, "target"))
        return ir_skip(&m->tokens, t + 1);
    if (token->kind == IR_WORD)
        return t + (is_integer_type(m, t) || ir_is(&m->tokens, t, LLVM_TYPE_WORDS));
    if (token->kind == '%')
        return t + (token->name && m->names.items[token->name].role == IR_SYMBOL);
    if (token->partner <= t || token->opens_region)
        return t;
    bool is_sequence = (token->kind == '[' || token->kind == '<') && ir_is(&m->tokens, t + 2, "x");
    bool is_struct =
        (token->kind == '{' && token[-1].kind != IR_OTHER) || (token->kind == '<' && token[1].kind == '{');
    return is_sequence || is_struct ? token->partner + 1 : t;
}

uint32_t llvm_type_end(const struct ir_module *m, uint32_t t) {
    uint32_t end = llvm_base_type_end(m, t);
    while (end > t && !m->at[end].starts_line) {
        if (m->at[end].kind == '*' || m->at[end].kind == '(')
            end = ir_skip(&m->tokens, end);
        else if (m->at[end + 1].kind == '(' && ir_is(&m->tokens, end, "addrspace"))
            end = ir_skip(&m->tokens, end + 1);
        else
            break;
    }
    return end;
}

// The end of a constant of several tokens that starts at `t`, after its type; or `t`.
static uint32_t llvm_constant_end(const struct ir_module *m, uint32_t t, bool follows_type) {
    if (m->at[t].kind != IR_WORD)
        return follows_type && m->at[t].partner > t && !m->at[t].opens_region ? m->at[t].partner + 1 : t;
    if (m->at[t + 1].kind == IR_STRING && ir_is(&m->tokens, t, "c"))
        return t + 2;
    if (!ir_is(&m->tokens, t, LLVM_CONSTANT_OPCODES))
        return t;
    uint32_t open = t + 1;
    while (m->at[open].kind == IR_WORD)
        open = ir_is(&m->tokens, open, "inrange") ? ir_skip(&m->tokens, open + 1) : open + 1;
    return m->at[open].kind == '(' ? ir_skip(&m->tokens, open) : t;
}

// In LLVM IR an operand has the type that was written last.
static void read_llvm_types(struct ir_module *m, uint32_t first, uint32_t end, const char *type) {
    uint32_t type_end = 0;
    for (uint32_t t = first, next; t < end; t = next) {
        struct ir_token *token = &m->at[t];
        bool follows_type = t == type_end && !ir_is_phi(m, token->op);
        uint32_t constant_end = type ? llvm_constant_end(m, t, follows_type) : t;
        next = ir_skip(&m->tokens, t);
        if (constant_end > t) {
            vec_push(&m->constants, (struct ir_constant){t, constant_end, type});
        } else if (llvm_type_end(m, t) > t) {
            type = ir_type_at(m, t);
            next = type_end = llvm_type_end(m, t);
            continue;
        }
        if (ir_is_value(m, token->name) && token[1].kind != '(' && type && !m->names.items[token->name].type)
            m->names.items[token->name].type = type;
        if (token->partner > t && !token->opens_region)
            read_llvm_types(m, t + 1, token->partner, token->kind == '[' ? type : NULL);
    }
}

void llvm_infer_types(struct ir_module *m) {
    FOR_OPS (o, m)
        read_llvm_types(m, m->ops.items[o].opcode + 1, m->ops.items[o].end, NULL);
}
