// One parse for LLVM IR and MLIR: operations that hold blocks of operations, and names with their uses. It
// goes by the shape of the text and not by a grammar, so that versions and dialects need not be known. In
// LLVM IR a function, a global and a metadata node are operations too.
//
// Operations and blocks are numbered in the order of the text. Number 0 is the file, and elsewhere "none".
#pragma once

#include "autodd/languages/ssa/tokens.h"
#include "common/base/arena.h"
#include "common/base/strlist.h"
#include "common/base/strmap.h"

struct ir_op {
    uint32_t first, opcode, end;    // tokens; the results come before the opcode
    uint32_t after;                 // the next operation that is not inside this one
    uint32_t block;                 // that holds it
    uint32_t function;              // around it
    uint32_t blocks;                // the first of its own
    uint32_t results, result_count; // names
    uint32_t symbol;                // the name that it defines for the whole file
    bool is_function, is_terminator;
};

struct ir_block {
    uint32_t first, body, end; // tokens; the label and its arguments come before the body
    uint32_t open;             // the brace of its region
    uint32_t op;               // that holds it
    uint32_t first_op, last_op, end_op;
    uint32_t next; // in the same operation, maybe in another region
    uint32_t label;
};

enum ir_role {
    IR_RESULT,
    IR_PARAMETER, // defined in an operation's own text, for its regions
    IR_ARGUMENT,  // of a block
    IR_LABEL,
    IR_SYMBOL, // a function, global, named type, alias, attribute group or metadata node
};

struct ir_name {
    enum ir_role role;
    uint32_t token; // 0 for what LLVM numbers silently
    uint32_t op, block;
    uint32_t first_use, use_count; // in `uses`
    uint32_t holds;                // how many of the uses do
    uint32_t alike;                // the value before it that has the same type
    const char *type;              // equal types are one string; NULL if unknown
    bool is_repeated;              // its function defines another of the same spelling
};

// A constant of several tokens, in LLVM IR.
struct ir_constant {
    uint32_t first, end;
    const char *type;
};

struct ir_module {
    struct ir_tokens tokens;
    struct ir_token *at; // the tokens'
    bool is_llvm;
    VEC(struct ir_op) ops;
    VEC(struct ir_block) blocks;
    VEC(struct ir_name) names;
    uint32_t *uses; // tokens
    VEC(struct ir_constant) constants;
    struct strmap type_numbers;
    VEC(const char *) types;
    struct arena arena;
};

// `text` ends with a NUL, and outlives the module. `corrections`, unless NULL, lists values' names, each
// followed by the type that a tool has said it has.
struct ir_module *ir_parse(enum ir_syntax syntax, const char *text, const struct strlist *corrections);
void ir_free(struct ir_module *m); // accepts NULL

// The steps of the parse that follow the tree.
void ir_resolve_names(struct ir_module *m);
void ir_infer_types(struct ir_module *m, const struct strlist *corrections);

static inline bool ir_opcode_is(const struct ir_module *m, uint32_t op, const char *words) {
    return op && ir_is(&m->tokens, m->ops.items[op].opcode, words);
}

// MLIR's generic form quotes the opcode.
static inline bool ir_is_generic(const struct ir_module *m, uint32_t op) {
    return m->at[m->ops.items[op].opcode].kind == IR_STRING;
}

static inline bool ir_is_phi(const struct ir_module *m, uint32_t op) {
    return m->is_llvm && ir_opcode_is(m, op, "phi");
}

static inline bool ir_is_entry(const struct ir_module *m, uint32_t block) {
    return m->blocks.items[block].first == m->blocks.items[block].open + 1;
}

static inline bool ir_is_value(const struct ir_module *m, uint32_t name) {
    return name && m->names.items[name].role <= IR_ARGUMENT;
}

static inline bool ir_is_use(const struct ir_module *m, uint32_t t) {
    return m->at[t].name && m->names.items[m->at[t].name].token != t;
}

static inline bool ir_uses_value(const struct ir_module *m, uint32_t t) {
    return ir_is_use(m, t) && ir_is_value(m, m->at[t].name);
}

static inline bool ir_uses_label(const struct ir_module *m, uint32_t t) {
    return ir_is_use(m, t) && m->names.items[m->at[t].name].role == IR_LABEL;
}

// The function that the name belongs to, or 0.
static inline uint32_t ir_function_around(const struct ir_module *m, const struct ir_name *name) {
    const struct ir_op *op = &m->ops.items[name->op];
    return op->is_function && name->role != IR_SYMBOL ? name->op : op->function;
}

// The operation's next token that is not in one of its regions.
static inline uint32_t ir_next_own(const struct ir_module *m, uint32_t t) {
    return m->at[t].opens_region ? m->at[t].partner : t + 1;
}

// The operation's own tokens that use a value, or a label. They replace those in `uses`.
void ir_list_operands(const struct ir_module *m, uint32_t op, ir_index_vec *uses);
void ir_list_successors(const struct ir_module *m, uint32_t op, ir_index_vec *uses);
// Whether the value is sure to be defined where the operation stands.
bool ir_is_visible(const struct ir_module *m, uint32_t name, uint32_t op);

#define FOR_OPS(o, m) for (uint32_t o = 1; (o) < (m)->ops.len; (o)++)
#define FOR_BLOCKS(b, m) for (uint32_t b = 1; (b) < (m)->blocks.len; (b)++)
#define FOR_BLOCKS_OF(b, m, op)                                                                              \
    for (uint32_t b = (m)->ops.items[op].blocks; b; (b) = (m)->blocks.items[b].next)
#define FOR_OPS_IN(o, m, block)                                                                              \
    for (uint32_t o = (m)->blocks.items[block].first_op; (o) < (m)->blocks.items[block].end_op;              \
         (o) = (m)->ops.items[o].after)
#define FOR_OWN_TOKENS(t, m, op)                                                                             \
    for (uint32_t t = (m)->ops.items[op].first; (t) < (m)->ops.items[op].end; (t) = ir_next_own(m, t))
#define FOR_USES(use, m, name)                                                                               \
    for (const uint32_t *(use) = (m)->uses + (m)->names.items[name].first_use;                               \
         (use) < (m)->uses + (m)->names.items[name].first_use + (m)->names.items[name].use_count; (use)++)
