// Types in MLIR, where each dialect chooses which to write.
#include "autodd/languages/ssa/types.h"
#include "common/base/alloc.h"
#include "common/base/str.h"

uint32_t mlir_type_end(const struct ir_module *m, uint32_t t) {
    while (m->at[t].kind == '(' && m->at[ir_skip(&m->tokens, t)].kind == IR_ARROW)
        t = ir_skip(&m->tokens, t) + 1;
    if (m->at[t].kind == '(')
        return ir_skip(&m->tokens, t);
    if (m->at[t].kind != IR_WORD && m->at[t].kind != '!')
        return t;
    return m->at[t + 1].kind == '<' ? ir_skip(&m->tokens, t + 1) : t + 1;
}

static struct ir_span type_list_at(const struct ir_module *m, uint32_t first, uint32_t limit) {
    if (m->at[first].kind == '(' && m->at[first].partner)
        return (struct ir_span){first + 1, m->at[first].partner};
    uint32_t end = mlir_type_end(m, first);
    while (end < limit && (m->at[end].kind == ',' || m->at[end].kind == '*'))
        end = mlir_type_end(m, end + 1);
    return (struct ir_span){first, end < limit ? end : limit};
}

struct ir_signature ir_signature_in(const struct ir_module *m, uint32_t first, uint32_t end) {
    struct ir_signature signature = {0};
    for (uint32_t t = first; t < end; t = ir_skip(&m->tokens, t)) {
        if (m->at[t].kind == ':')
            signature.colon = t;
        else if (m->at[t].kind == IR_ARROW || (signature.colon && ir_is(&m->tokens, t, "to into")))
            signature.arrow = t;
    }
    if (signature.colon)
        signature.inputs = type_list_at(m, signature.colon + 1, end);
    if (signature.arrow)
        signature.outputs = type_list_at(m, signature.arrow + 1, end);
    if (signature.colon && ir_is(&m->tokens, signature.inputs.end, "from")) {
        signature.outputs = signature.inputs;
        signature.arrow = signature.inputs.end;
        signature.inputs = type_list_at(m, signature.arrow + 1, end);
    }
    return signature;
}

// An MLIR operation writes only the types that its dialect cannot work out, so a value's type is the surest
// of the guesses from its definition and its uses.
enum certainty { UNKNOWN, UNWRITTEN, FIRST_OPERAND, FIRST_TYPE, BY_OPCODE, POSITIONAL, CORRECTED, STATED };

struct inference {
    struct ir_module *m;
    enum certainty *certainty; // of each name
    ir_index_vec operands, types;
};

static void guess(struct inference *in, uint32_t name, const char *type, enum certainty certainty) {
    if (!type || certainty <= in->certainty[name])
        return;
    in->certainty[name] = certainty;
    in->m->names.items[name].type = type;
}

static void list_types(struct inference *in, struct ir_span list) {
    in->types.len = 0;
    for (uint32_t t = list.first; t < list.end; t = mlir_type_end(in->m, t) + 1)
        vec_push(&in->types, t);
}

// The values that a range uses. A list with types of its own, as in ins(%a : f32), is left to itself.
static void list_operands(struct inference *in, uint32_t first, uint32_t end) {
    const struct ir_module *m = in->m;
    in->operands.len = 0;
    for (uint32_t t = first; t < end; t = ir_next_own(m, t)) {
        if (m->at[t].kind == '(' && ir_find(&m->tokens, t + 1, m->at[t].partner, ':'))
            t = m->at[t].partner;
        else if (ir_uses_value(m, t))
            vec_push(&in->operands, t);
    }
}

static void guess_operands(struct inference *in, struct ir_signature signature, uint32_t first,
                           uint32_t opcode) {
    struct ir_module *m = in->m;
    // A loop's condition comes in parentheses, and has no type in the list.
    bool has_condition = m->at[first].kind == IR_WORD && ir_contains(&m->tokens, opcode, ".condition");
    list_operands(in, has_condition ? ir_skip(&m->tokens, first + 1) : first, signature.colon);
    list_types(in, signature.inputs);
    // In "%m[%i] : memref<4xf32>, vector<2xf32>" the counts agree only by chance.
    bool has_indices =
        ir_find(&m->tokens, first, signature.colon, '[') && m->at[signature.colon + 1].kind != '(';
    bool is_positional = in->types.len == in->operands.len && !has_indices;
    bool is_uniform = in->types.len == 1 && ir_contains(&m->tokens, opcode, "arith. math.");
    for (size_t i = 0; i < in->operands.len && in->types.len; i++) {
        struct ir_token *operand = &m->at[in->operands.items[i]];
        bool is_condition = !i && ir_contains(&m->tokens, opcode, "select");
        if (is_positional)
            operand->type = in->types.items[i];
        if (is_positional || (is_uniform && !is_condition))
            guess(in, operand->name, ir_type_at(m, in->types.items[is_positional ? i : 0]), POSITIONAL);
        else if (!i && !is_condition)
            guess(in, operand->name, ir_type_at(m, in->types.items[0]), FIRST_OPERAND);
    }
}

// Where the element's type starts in "tensor<4x?xf32, #layout>", or NULL for a scalar.
static const char *element_of(const char *type) {
    const char *at = str_starts_with(type, "!") ? NULL : strchr(type, '<');
    for (size_t digits; at && (digits = strspn(at + 1, "0123456789?[]*")) && at[1 + digits] == 'x';)
        at += 1 + digits;
    return at ? at + 1 : NULL;
}

bool mlir_is_float(const char *type) {
    const char *scalar = element_of(type) ? element_of(type) : type;
    return scalar[0] == 'f' || str_starts_with(scalar, "bf") || str_starts_with(scalar, "tf");
}

// The end of the item of a type's list that starts here.
static const char *item_end(const char *at) {
    for (int depth = 0; *at && (depth || (*at != ',' && *at != '>')); at++)
        depth += (*at == '<') - (*at == '>');
    return at;
}

static const char *spliced(struct ir_module *m, const char *type, const char *old, const char *new,
                           size_t len) {
    char *text = xformat("%.*s%.*s%s", (int)(old - type), type, (int)len, new, item_end(old));
    const char *interned = ir_intern_type(m, text, strlen(text));
    free(text);
    return interned;
}

// The result's type of a comparison, a size or a load, from that of its operand. NULL for other operations.
static const char *derived_type(struct ir_module *m, uint32_t opcode, const char *type) {
    const char *element = element_of(type), *scalar = element ? element : type,
               *pointee = strstr(scalar, "ptr<");
    if (ir_contains(&m->tokens, opcode, ".cmp .icmp .fcmp"))
        return spliced(m, type, scalar, "i1", 2);
    if (ir_contains(&m->tokens, opcode, ".dim .rank"))
        return ir_intern_type(m, "index", strlen("index"));
    if (!ir_contains(&m->tokens, opcode, ".load tensor.extract"))
        return NULL;
    if (pointee)
        return spliced(m, type, scalar, pointee + 4, (size_t)(item_end(pointee + 4) - pointee - 4));
    return ir_intern_type(m, scalar, (size_t)(item_end(scalar) - scalar));
}

static void guess_results(struct inference *in, const struct ir_op *op, struct ir_signature signature) {
    struct ir_module *m = in->m;
    list_types(in, signature.arrow ? signature.outputs : signature.inputs);
    if (!op->result_count || in->types.len < op->result_count)
        return;
    for (uint32_t i = 0; i < op->result_count; i++)
        guess(in, op->results + i, ir_type_at(m, in->types.items[i]), signature.arrow ? STATED : FIRST_TYPE);
    const char *last = ir_type_at(m, vec_last(&in->types));
    bool is_last = in->types.len > 1 && ir_contains(&m->tokens, op->opcode, "select load read");
    if (last)
        guess(in, op->results, is_last ? last : derived_type(m, op->opcode, last), BY_OPCODE);
}

// Reads "%a: f32", the lists that have types of their own, and "%a = %b", whose sides have one type.
static void guess_from_lists(struct inference *in, uint32_t first, uint32_t end) {
    struct ir_module *m = in->m;
    for (uint32_t t = first; t < end; t = ir_next_own(m, t)) {
        const struct ir_token *token = &m->at[t];
        bool defines =
            ir_is_value(m, token->name) && !ir_is_use(m, t) && m->names.items[token->name].role != IR_RESULT;
        if (defines && token[1].kind == ':')
            guess(in, token->name, ir_type_at(m, t + 2), STATED);
        else if (defines && token[1].kind == '=' && ir_uses_value(m, t + 2))
            guess(in, token->name, m->names.items[token[2].name].type, BY_OPCODE);
        else if (token->kind == '(' && ir_uses_value(m, t + 1))
            guess_operands(in, ir_signature_in(m, t + 1, token->partner), t + 1, 0);
    }
}

void mlir_infer_types(struct ir_module *m, const struct strlist *corrections) {
    struct inference in = {m, .certainty = xcalloc(m->names.len, sizeof *in.certainty)};
    FOR_BLOCKS (b, m)
        guess_from_lists(&in, m->blocks.items[b].first, m->blocks.items[b].body);
    FOR_OPS (o, m) {
        const struct ir_op *op = &m->ops.items[o];
        struct ir_signature signature = ir_signature_in(m, op->opcode, op->end);
        guess_from_lists(&in, op->opcode, op->end);
        guess_operands(&in, signature, op->opcode, op->opcode);
        guess_results(&in, op, signature);
    }
    for (uint32_t n = 1; n < m->names.len; n++) {
        if (!ir_is_value(m, n))
            continue;
        guess(&in, n, ir_intern_type(m, "index", strlen("index")), UNWRITTEN);
        // The latest correction comes first.
        for (size_t i = corrections ? corrections->len : 0; i >= 2; i -= 2)
            if (ir_is(&m->tokens, m->names.items[n].token, corrections->items[i - 2]))
                guess(&in, n, ir_intern_type(m, corrections->items[i - 1], strlen(corrections->items[i - 1])),
                      CORRECTED);
    }
    free(in.certainty);
    vec_release(&in.operands);
    vec_release(&in.types);
}
