// Finds the operations, regions and blocks.
#include "autodd/languages/ssa/module.h"

#include "common/base/alloc.h"
#include "common/base/str.h"

#define LLVM_TERMINATORS                                                                                     \
    "ret br switch indirectbr invoke callbr resume catchswitch catchret cleanupret unreachable"

// An operation's region may name those of its own dialect without the prefix.
#define MLIR_BARE_OPCODES "return call call_indirect constant module func yield unrealized_conversion_cast"

static bool is_label(const struct ir_module *m, uint32_t t) {
    if (!m->is_llvm)
        return m->at[t].kind == '^' &&
               m->at[m->at[t + 1].kind == '(' ? ir_skip(&m->tokens, t + 1) : t + 1].kind == ':';
    char kind = m->at[t].kind;
    return (kind == IR_WORD || kind == IR_NUMBER || kind == IR_STRING) && m->at[t + 1].kind == ':';
}

// The token after "%a, %b =", or `t` if no results start there.
static uint32_t skip_results(const struct ir_module *m, uint32_t t) {
    uint32_t last = t;
    while (m->at[last].kind == '%' && m->at[last + 1].kind == ',')
        last += 2;
    return m->at[last].kind == '%' && m->at[last + 1].kind == '=' ? last + 2 : t;
}

static bool starts_mlir_op(const struct ir_module *m, uint32_t t) {
    char kind = m->at[t].kind, next = m->at[t + 1].kind;
    if (kind == IR_WORD)
        return next != '=' && next != ',' &&
               (ir_contains(&m->tokens, t, ".") || ir_is(&m->tokens, t, MLIR_BARE_OPCODES));
    if (kind == '#' || kind == '!')
        return next == '=';
    return (kind == IR_STRING && next == '(') || skip_results(m, t) > t || is_label(m, t) ||
           (kind == '{' && str_starts_with(ir_text(&m->tokens, t), "{-#"));
}

static bool starts_llvm_op(const struct ir_module *m, uint32_t t) {
    return is_label(m, t) || (!strchr("{[(<", m->at[t].kind) && m->at[t].kind != ',' &&
                              !ir_is(&m->tokens, t, "to unwind cleanup catch filter personality"));
}

static bool starts_op(const struct ir_module *m, uint32_t t) {
    char before = m->at[t - 1].kind;
    if (!m->at[t].starts_line || before == ',' || before == '=' || before == IR_ARROW)
        return false;
    return m->is_llvm ? starts_llvm_op(m, t) : starts_mlir_op(m, t);
}

// Tells `{ tt.return }` from the attribute `{tt.flatten}`.
static bool opens_mlir_region(const struct ir_module *m, uint32_t t) {
    uint32_t close = m->at[t].partner;
    if (close == t + 1)
        return m->at[close].starts_line || m->at[t - 1].kind == '(';
    if (close == t + 2)
        return m->at[t + 1].kind == IR_WORD &&
               (m->at[t + 1].starts_line || ir_contains(&m->tokens, t + 1, "return yield"));
    return starts_mlir_op(m, t + 1);
}

// A brace may also start a function's result type, or its prefix data.
static bool opens_llvm_body(const struct ir_module *m, uint32_t op, uint32_t t) {
    uint32_t after = m->at[t].partner + 1;
    return ir_opcode_is(m, op, "define") && m->at[after].starts_line && m->at[after].kind != '{';
}

static void parse_region(struct ir_module *m, uint32_t op, uint32_t open, uint32_t close,
                         uint32_t *last_block);

// Marks the operation's own tokens up to `end`, and parses the regions among them.
static void parse_inside(struct ir_module *m, uint32_t op, uint32_t t, uint32_t end) {
    uint32_t last_block = 0, plain_until = 0;
    for (; t < end; t = ir_next_own(m, t)) {
        struct ir_token *token = &m->at[t];
        token->op = op;
        if (t < plain_until || token->partner < t)
            continue;
        token->opens_region =
            token->kind == '{' && (m->is_llvm ? opens_llvm_body(m, op, t) : opens_mlir_region(m, t));
        if (token->opens_region)
            parse_region(m, op, t, token->partner, &last_block);
        else if (token->kind != '(')
            plain_until = token->partner;
    }
}

static bool is_mlir_terminator(const struct ir_module *m, const struct ir_op *op, uint32_t end) {
    for (uint32_t t = op->opcode; t < op->end; t = ir_next_own(m, t))
        if (m->at[t].kind == '^')
            return true;
    return op->end == end &&
           ir_contains(&m->tokens, op->opcode, "return Return yield .condition terminator unreachable");
}

static bool is_function(const struct ir_module *m, uint32_t op) {
    return m->is_llvm ? ir_opcode_is(m, op, "define declare")
                      : ir_contains(&m->tokens, m->ops.items[op].opcode, "func") &&
                            !ir_contains(&m->tokens, m->ops.items[op].opcode,
                                         "func.call func.return func.constant _func");
}

static uint32_t parse_op(struct ir_module *m, uint32_t block, uint32_t first, uint32_t limit) {
    uint32_t opcode = skip_results(m, first), end = ir_skip(&m->tokens, first), o = (uint32_t)m->ops.len;
    while (end < limit && !starts_op(m, end))
        end = ir_skip(&m->tokens, end);
    if (m->is_llvm && ir_is(&m->tokens, opcode, "tail musttail notail"))
        opcode++;
    uint32_t parent = m->blocks.items[block].op;
    vec_push(&m->ops,
             (struct ir_op){first, opcode < end ? opcode : first, end, .block = block,
                            .function =
                                m->ops.items[parent].is_function ? parent : m->ops.items[parent].function});
    m->ops.items[o].is_function = is_function(m, o);
    parse_inside(m, o, first, end);
    struct ir_op *op = &m->ops.items[o];
    op->after = (uint32_t)m->ops.len;
    op->is_terminator =
        block && (m->is_llvm ? ir_opcode_is(m, o, LLVM_TERMINATORS) : is_mlir_terminator(m, op, limit));
    return end;
}

// Parses operations up to the next label. In LLVM IR a terminator ends a block even if none follows.
static uint32_t parse_block(struct ir_module *m, uint32_t b, uint32_t t, uint32_t close) {
    m->blocks.items[b].first_op = (uint32_t)m->ops.len;
    for (bool has_ended = false; t < close && !has_ended && !(b && is_label(m, t));) {
        uint32_t o = m->blocks.items[b].last_op = (uint32_t)m->ops.len;
        t = parse_op(m, b, t, close);
        has_ended = m->is_llvm && m->ops.items[o].is_terminator;
    }
    m->blocks.items[b].end_op = (uint32_t)m->ops.len;
    return m->blocks.items[b].end = t;
}

static void parse_region(struct ir_module *m, uint32_t op, uint32_t open, uint32_t close,
                         uint32_t *last_block) {
    uint32_t t = open + 1;
    do {
        uint32_t b = (uint32_t)m->blocks.len;
        uint32_t body = t < close && is_label(m, t) ? ir_find(&m->tokens, t, close, ':') + 1 : t;
        vec_push(&m->blocks, (struct ir_block){.first = t, .body = body, .open = open, .op = op});
        *(*last_block ? &m->blocks.items[*last_block].next : &m->ops.items[op].blocks) = b;
        *last_block = b;
        for (; t < body; t++)
            m->at[t].op = op;
        t = parse_block(m, b, body, close);
    } while (t < close);
}

struct ir_module *ir_parse(enum ir_syntax syntax, const char *text, const struct strlist *corrections) {
    struct ir_module *m = xcalloc(1, sizeof *m);
    m->tokens = ir_tokens_read(syntax, text);
    m->at = m->tokens.at;
    m->is_llvm = syntax == IR_LLVM;
    vec_push(&m->ops, (struct ir_op){0});
    vec_push(&m->blocks, (struct ir_block){.first = 1, .body = 1});
    parse_block(m, 0, 1, m->tokens.end);
    m->ops.items[0].after = (uint32_t)m->ops.len;
    ir_resolve_names(m);
    ir_infer_types(m, corrections);
    return m;
}

void ir_free(struct ir_module *m) {
    if (!m)
        return;
    ir_tokens_release(&m->tokens);
    vec_release(&m->ops);
    vec_release(&m->blocks);
    vec_release(&m->names);
    vec_release(&m->constants);
    vec_release(&m->types);
    strmap_release(&m->type_numbers);
    arena_release(&m->arena);
    free(m->uses);
    free(m);
}

bool ir_is_visible(const struct ir_module *m, uint32_t name, uint32_t op) {
    const struct ir_name *value = &m->names.items[name];
    const struct ir_op *definer = &m->ops.items[value->op];
    uint32_t t = m->ops.items[op].first;
    if (value->role == IR_PARAMETER)
        return op > value->op && op < definer->after;
    const struct ir_block *block = &m->blocks.items[value->block];
    uint32_t end = value->block && ir_is_entry(m, value->block) ? m->at[block->open].partner : block->end;
    return t >= (value->role == IR_RESULT ? definer->end : block->body) && t < end;
}

static void list_uses(const struct ir_module *m, uint32_t op,
                      bool (*is_wanted)(const struct ir_module *, uint32_t), ir_index_vec *uses) {
    uses->len = 0;
    FOR_OWN_TOKENS (t, m, op)
        if (is_wanted(m, t))
            vec_push(uses, t);
}

void ir_list_operands(const struct ir_module *m, uint32_t op, ir_index_vec *uses) {
    list_uses(m, op, ir_uses_value, uses);
}

void ir_list_successors(const struct ir_module *m, uint32_t op, ir_index_vec *uses) {
    list_uses(m, op, ir_uses_label, uses);
}
