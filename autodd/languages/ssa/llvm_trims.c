// LLVM gains attributes with each version, so every word is taken for one unless it is known to be more.
#include "autodd/languages/ssa/trims.h"
#include "autodd/languages/ssa/types.h"

#define LLVM_GRAMMAR                                                                                         \
    "x to label unwind global constant alias ifunc type opaque asm c within from caller triple datalayout "  \
    "... vscale any null undef poison zeroinitializer true false none catch filter atomic external "         \
    "eq ne ugt uge ult ule sgt sge slt sle oeq ogt oge olt ole one ord ueq une uno "                         \
    "unordered monotonic acquire release acq_rel seq_cst "                                                   \
    "xchg and nand or max min umax umin fadd fsub fmax fmin " LLVM_CONSTANT_OPCODES

// The end of the attribute that starts with a word.
static uint32_t llvm_attribute_end(const struct ir_module *m, uint32_t t, uint32_t limit) {
    const struct ir_token *next = &m->at[t + 1];
    if (next->kind == '(' && next->start == m->at[t].stop)
        return ir_skip(&m->tokens, t + 1);
    if (ir_is(&m->tokens, t, "personality prefix prologue")) {
        uint32_t value = ir_type_end(m, t + 1);
        return ir_skip(&m->tokens, value + (m->at[value + 1].kind == '('));
    }
    if (next->kind == '=')
        return t + 3 < limit ? t + 3 : limit;
    return t + 1 + ir_is(&m->tokens, t, "align cc section gc partition code_model");
}

static void add_llvm_attribute(const struct ir_module *m, trim_vec *trims, uint32_t t, uint32_t end) {
    uint32_t first =
        t - (m->at[t - 1].kind == ',' && (m->at[end].kind == ',' || m->at[end].op != m->at[t].op));
    // These change what is compiled, or how.
    bool matters = ir_is(&m->tokens, t,
                         "internal private common appending byval elementtype immarg personality cleanup "
                         "ptx_kernel amdgpu_kernel \"target-features\" \"target-cpu\" noinline optnone");
    vec_push(trims, (struct trim){m->at[t].kind == '#' ? 0 : kind_of(m, t, t + 1),
                                  {first, end},
                                  matters ? SCOPE_KIND : SCOPE_ANY,
                                  .prior = matters ? 0.5f : 0.85f});
}

// The fields of a debug node, or the items of a plain one or of a structure.
static void add_items(const struct ir_module *m, trim_vec *trims, uint32_t open) {
    ir_span_vec items = {0};
    ir_split_group(&m->tokens, open, &items);
    for (struct ir_span *item = items.items; item < items.items + items.len; item++) {
        // A checksum and its kind go together.
        if (item + 1 < items.items + items.len && ir_is(&m->tokens, item->first, "checksumkind")) {
            item[1].first = item->first;
            continue;
        }
        bool is_field = m->at[item->first + 1].kind == ':';
        bool is_required = ir_is(&m->tokens, item->first,
                                 "tag scope file filename directory baseType unit language types var expr");
        uint64_t kind = kind_of(m, open - 1, open) * 31 + kind_of(m, item->first, item->first + 1);
        vec_push(trims, (struct trim){kind, *item, is_field ? SCOPE_KIND : SCOPE_SELF,
                                      .prior = is_required ? 0.1f
                                               : is_field  ? 0.8f
                                                           : 0.4f,
                                      .is_item = true});
    }
    vec_release(&items);
}

// An array or a vector becomes its element, and a structure a byte.
static void add_llvm_type(const struct ir_module *m, trim_vec *trims, uint32_t first, uint32_t end) {
    for (uint32_t t = first; t < end; t++) {
        uint32_t after = ir_skip(&m->tokens, t);
        struct trim trim = {kind_of(m, t, after), {t, after}, SCOPE_SAME, .prior = 0.25f};
        if (m->at[t + 1].kind == '(' && ir_is(&m->tokens, t, "addrspace")) {
            trim.span.end = ir_skip(&m->tokens, t + 1);
            trim.kind = kind_of(m, t, trim.span.end);
        } else if (after > t + 4 && ir_is(&m->tokens, t + 2, "x")) {
            trim.kept = (struct ir_span){t + 3, after - 1};
        } else if (m->at[t].kind == '{' && ir_is(&m->tokens, t - 1, "type")) {
            add_items(m, trims, t);
            continue;
        } else if (m->at[t].kind == '%' || m->at[t].kind == '{') {
            trim.text = "i8";
        } else {
            continue;
        }
        vec_push(trims, trim);
    }
}

static bool opens_node(const struct ir_module *m, uint32_t t) {
    return m->at[t].partner > t && (m->at[t - 1].kind == '!' || m->at[t - 1].kind == IR_OTHER);
}

void find_llvm_trims(const struct ir_module *m, uint32_t o, trim_vec *trims) {
    const struct ir_op *op = &m->ops.items[o];
    bool has_strings = op->is_function || ir_opcode_is(m, o, "attributes");
    for (uint32_t t = op->first, next; t < op->end; t = next) {
        const struct ir_token *token = &m->at[t];
        uint32_t type_end = token->name && !ir_is_use(m, t) ? t : ir_type_end(m, t);
        next = ir_next_own(m, t);
        if (!op->blocks && op->is_function && ir_is_value(m, token->name)) {
            add_llvm_attribute(m, trims, t, next); // a declaration's parameters need no names
        } else if (t == op->opcode || (token->name && !ir_is_use(m, t)) ||
                   (token->kind == '{' && token[-1].kind == '=')) {
            continue;
        } else if (opens_node(m, t)) {
            for (next = t; next < token->partner; next++)
                if (opens_node(m, next))
                    add_items(m, trims, next);
        } else if (type_end > t || (token[1].kind == '(' && ir_is(&m->tokens, t, "addrspace"))) {
            add_llvm_type(m, trims, t, next = type_end > t ? type_end : ir_skip(&m->tokens, t + 1));
        } else if (token->kind == '!' && token[1].kind == '!' && t + 1 < op->end) {
            add_llvm_attribute(m, trims, t, next = t + 2);
        } else if (token->kind == '#' || (token->kind == IR_STRING && has_strings) ||
                   (token->kind == IR_WORD && !ir_is(&m->tokens, t, LLVM_GRAMMAR))) {
            add_llvm_attribute(m, trims, t, next = llvm_attribute_end(m, t, op->end));
        }
    }
}
