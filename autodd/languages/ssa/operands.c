// Makes an operation's operands plainer, or fewer.
#include "autodd/languages/ssa/functions.h"
#include "autodd/languages/ssa/passes.h"
#include "autodd/languages/ssa/types.h"
#include "common/base/str.h"

static void propose_zero(struct pass_context *c, uint32_t first, uint32_t end, const char *type) {
    cut_replace(c->cut, first, end, llvm_zero(type));
    cut_emit(c->cut, first, 0, 0.45f);
}

// A constant expression becomes zero, or its first operand.
static void propose_constant(struct pass_context *c, const struct ir_constant *constant) {
    const struct ir_module *m = c->m;
    propose_zero(c, constant->first, constant->end, constant->type);
    if (m->at[constant->end - 1].kind != ')')
        return;
    ir_split_group(&m->tokens, m->at[constant->end - 1].partner, &c->items);
    for (const struct ir_span *item = c->items.items; item < c->items.items + c->items.len; item++) {
        uint32_t value = ir_type_end(m, item->first), end = value;
        while (end < item->end && !ir_is(&m->tokens, end, "to"))
            end = ir_skip(&m->tokens, end);
        if (value == end || !ir_is(&m->tokens, item->first, constant->type) || value != item->first + 1)
            continue;
        cut_remove(c->cut, constant->first, value);
        cut_remove(c->cut, end, constant->end);
        cut_emit(c->cut, constant->first, 1, 0.3f);
        return;
    }
}

// The constraints without the one for argument `dropped`, or with -1 without the clobbers.
static const char *constraints_without(struct pass_context *c, uint32_t t, int dropped) {
    struct strbuf text = {0};
    const char *at = ir_text(&c->m->tokens, t) + 1, *end = at + ir_len(&c->m->tokens, t, t + 1) - 2;
    for (int argument = 0, len; at < end; at += len + 1) {
        len = (int)strcspn(at, ",\"\n");
        bool is_argument = *at != '~' && (*at != '=' || at[1] == '*');
        if (is_argument ? argument++ != dropped : *at != '~' || dropped >= 0)
            strbuf_addf(&text, "%s%.*s", text.len ? "," : "", len, at);
    }
    const char *result = sketch_format(&c->cut->sketch, "\"%s\"", strbuf_text(&text));
    strbuf_release(&text);
    return result;
}

static void propose_assembly_lines(struct pass_context *c, uint32_t code) {
    static const char newline[] = "\\0A";
    const char *text = c->m->tokens.text;
    for (uint32_t start = c->m->at[code].start + 1, stop = c->m->at[code].stop - 1, end; start < stop;
         start = end) {
        const char *found = memmem(text + start, stop - start, newline, strlen(newline));
        end = found ? (uint32_t)(found - text + strlen(newline)) : stop;
        sketch_replace(&c->cut->sketch, start, end, "");
        sketch_emit(&c->cut->sketch, start, 0, 0.5f);
    }
}

// An argument of inline assembly goes with its constraint, and with the code that counts on its number.
static void propose_assembly(struct pass_context *c, uint32_t o) {
    const struct ir_module *m = c->m;
    uint32_t code = ir_find(&m->tokens, m->ops.items[o].opcode, m->ops.items[o].end, IR_STRING);
    if (!code || m->at[code + 2].kind != IR_STRING || m->at[code + 3].kind != '(')
        return;
    cut_replace(c->cut, code, code + 1, "\"\"");
    cut_emit(c->cut, code + 1, 0, 0.7f);
    propose_assembly_lines(c, code);
    cut_replace(c->cut, code + 2, code + 3, constraints_without(c, code + 2, -1));
    cut_emit(c->cut, code + 1, 1, 0.7f);
    ir_split_group(&m->tokens, code + 3, &c->items);
    for (size_t i = 0; i < c->items.len; i++) {
        cut_replace(c->cut, code, code + 1, "\"\"");
        cut_replace(c->cut, code + 2, code + 3, constraints_without(c, code + 2, (int)i));
        cut_remove_item(c->cut, c->items.items[i]);
        cut_emit(c->cut, c->items.items[i].first, 2, 0.5f);
    }
}

// An address needs no indices, and a variadic or indirect call no arguments.
static void propose_llvm_lists(struct pass_context *c, uint32_t o) {
    const struct ir_module *m = c->m;
    const struct ir_op *op = &m->ops.items[o];
    if (ir_opcode_is(m, o, "getelementptr")) {
        ir_split(&m->tokens, op->opcode, op->end, &c->items);
        if (c->items.len > 2)
            cut_remove_item(c->cut, vec_last(&c->items));
        cut_emit(c->cut, op->opcode, 3, 0.3f);
    }
    FOR_OWN_TOKENS (t, m, o) {
        bool is_variadic = m->at[t].kind == '@' && ir_types_at_use(m, t) && ir_is(&m->tokens, t - 2, "...");
        if (m->at[t + 1].kind != '(' || !op->block || !(is_variadic || ir_uses_value(m, t)))
            continue;
        ir_split_group(&m->tokens, t + 1, &c->items);
        for (size_t i = 0; i < c->items.len; i++) {
            cut_remove_item(c->cut, c->items.items[i]);
            cut_emit(c->cut, c->items.items[i].first, 3, 0.4f);
        }
    }
}

static void propose_llvm_operands(struct pass_context *c) {
    const struct ir_module *m = c->m;
    for (size_t i = 0; i < m->constants.len; i++)
        propose_constant(c, &m->constants.items[i]);
    for (uint32_t t = 1; t < m->tokens.end; t++) {
        if (ir_uses_value(m, t))
            propose_zero(c, t, t + 1, m->at[t + 1].kind == '(' ? "ptr" : m->names.items[m->at[t].name].type);
        else if (m->at[t].kind == '@' && ir_is_use(m, t) &&
                 !ir_is_intrinsic(m, m->names.items[m->at[t].name].op))
            propose_zero(c, t, t + 1, "ptr");
    }
    FOR_OPS (o, m) {
        if (ir_opcode_is(m, o, "call invoke"))
            propose_assembly(c, o);
        propose_llvm_lists(c, o);
    }
}

// The generic form counts the operands of each kind. The last kind that has any loses one.
static void shorten_last_segment(struct pass_context *c, uint32_t o) {
    const struct ir_module *m = c->m;
    FOR_OWN_TOKENS (t, m, o) {
        if (!ir_is(&m->tokens, t, "operandSegmentSizes operand_segment_sizes") || m->at[t + 3].kind != '<')
            continue;
        for (uint32_t size = m->at[t + 3].partner; size > t; size--) {
            long count = m->at[size].kind == IR_NUMBER ? strtol(ir_text(&m->tokens, size), NULL, 10) : 0;
            if (count > 0) {
                cut_replace(c->cut, size, size + 1, sketch_format(&c->cut->sketch, "%ld", count - 1));
                return;
            }
        }
    }
}

// The last operand may be optional, like a mask, or one of any number.
static void propose_mlir_operands(struct pass_context *c) {
    const struct ir_module *m = c->m;
    FOR_OPS (o, m) {
        const struct ir_op *op = &m->ops.items[o];
        ir_list_operands(m, o, &c->uses);
        if (c->uses.len < 2 || op->is_terminator || op->blocks ||
            ir_contains(&m->tokens, op->opcode, "arith. math. call"))
            continue;
        uint32_t last = vec_last(&c->uses);
        if (m->at[last + 1].kind == ']') // an index
            continue;
        if (m->at[last - 1].kind == ',') {
            cut_remove_operand(c->cut, last);
            shorten_last_segment(c, o);
        } else if (m->at[last - 1].kind == IR_WORD) { // as in "mask %m"
            cut_remove(c->cut, last - 1, last + 1);
        }
        cut_emit(c->cut, last, 0,
                 c->uses.len > 2 && ir_contains(&m->tokens, op->opcode, "load store atomic copy") ? 0.4f
                                                                                                  : 0.08f);
    }
}

void propose_ir_operands(struct pass_context *c) {
    (c->m->is_llvm ? propose_llvm_operands : propose_mlir_operands)(c);
}
