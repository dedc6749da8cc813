#include "autodd/languages/ssa/stand_ins.h"

#include <xxhash.h>

#include "autodd/languages/ssa/functions.h"
#include "autodd/languages/ssa/types.h"
#include "common/base/str.h"

enum { NEIGHBOURS_SEARCHED = 32 };

const char *llvm_zero(const char *type) {
    if (type && (str_starts_with(type, "ptr") || str_ends_with(type, "*")))
        return "null";
    if (type && str_equal(type, "token"))
        return "none";
    if (type && (str_equal(type, "float") || str_equal(type, "double") || str_equal(type, "half")))
        return "0.0";
    return type && type[0] == 'i' ? "0" : "zeroinitializer";
}

static const char *spelling_of(struct ir_cut *cut, uint32_t name) {
    uint32_t t = cut->m->names.items[name].token;
    return cut_copy(cut, t, t + 1);
}

static const char *neighbour_of(struct ir_cut *cut, const struct ir_name *value) {
    const struct ir_module *m = cut->m;
    uint32_t place = value->role == IR_RESULT ? value->op : m->blocks.items[value->block].first_op;
    uint32_t other = value->alike;
    for (int i = 0; other && place < m->ops.len && i < NEIGHBOURS_SEARCHED;
         i++, other = m->names.items[other].alike)
        if (!cut_is_gone(cut, m->names.items[other].token) && ir_is_visible(m, other, place))
            return spelling_of(cut, other);
    return NULL;
}

static bool may_become_parameter(struct ir_cut *cut, const struct ir_name *value) {
    const struct ir_module *m = cut->m;
    uint32_t function = ir_function_around(m, value);
    struct ir_function parts = ir_function_of(m, function);
    bool is_one = value->role != IR_RESULT && value->op == function && ir_is_entry(m, value->block);
    return value->type && (parts.parameters || parts.types) && !is_one && !ir_is_called(m, function) &&
           !cut_is_gone(cut, m->ops.items[function].opcode);
}

// The definition of an MLIR value that needs no operands.
static const char *mlir_constant(struct ir_cut *cut, const struct ir_name *value) {
    const char *type = value->type;
    bool is_shaped = str_starts_with(type, "tensor<") || str_starts_with(type, "vector<");
    if (ir_contains(&cut->m->tokens, cut->m->ops.items[value->op].opcode, "llvm. nvvm. rocdl."))
        return sketch_format(&cut->sketch, "llvm.mlir.undef : %s", type);
    if (cut->repair == REPAIR_UNDEFINED || strpbrk(type, "!?") || (!is_shaped && strchr(type, '<')))
        return sketch_format(&cut->sketch, "builtin.unrealized_conversion_cast to %s", type);
    const char *zero = mlir_is_float(type) ? "0.0" : "0";
    return sketch_format(&cut->sketch, is_shaped ? "arith.constant dense<%s> : %s" : "arith.constant %s : %s",
                         zero, type);
}

// Defines the value anew, at the start of its function.
static void define_as_constant(struct ir_cut *cut, uint32_t name) {
    const struct ir_module *m = cut->m;
    const struct ir_name *value = &m->names.items[name];
    uint32_t function = ir_function_around(m, value);
    uint32_t block = function ? m->ops.items[function].blocks : m->ops.items[value->op].block;
    cut_insert(cut, m->blocks.items[block].body,
               sketch_format(&cut->sketch, "%s = %s\n", spelling_of(cut, name), mlir_constant(cut, value)));
}

const char *cut_stand_in(struct ir_cut *cut, uint32_t name) {
    const struct ir_name *value = &cut->m->names.items[name];
    const char **text = &cut_state_of(cut, name)->substitute;
    if (*text || (cut->repair == REPAIR_NEIGHBOUR && (*text = neighbour_of(cut, value))))
        return *text;
    if (!cut->m->is_llvm && value->type)
        cut->guesses += XXH3_64bits(value->type, strlen(value->type));
    if (cut->repair <= REPAIR_PARAMETER && may_become_parameter(cut, value))
        vec_push(&cut->new_parameters, name);
    else if (cut->m->is_llvm)
        return *text = cut->repair == REPAIR_UNDEFINED ? "undef" : llvm_zero(value->type);
    else if (value->type)
        define_as_constant(cut, name);
    else
        cut->has_failed = true;
    return *text = spelling_of(cut, name);
}

// New items go in front, where they suit a list that another edit shortens. An empty list takes only one
// edit's, since the commas depend on it.
static void prepend(struct ir_cut *cut, uint32_t open, const char *items) {
    if (cut->m->at[open].partner == open + 1)
        cut_replace(cut, open, open + 1, sketch_format(&cut->sketch, "(%s", items));
    else
        cut_insert(cut, open + 1, sketch_format(&cut->sketch, "%s, ", items));
}

void cut_add_parameters(struct ir_cut *cut) {
    const struct ir_module *m = cut->m;
    uint32_t function = ir_function_around(m, &m->names.items[cut->new_parameters.items[0]]);
    struct strbuf parameters = {0}, types = {0};
    size_t left = 0;
    for (size_t i = 0; i < cut->new_parameters.len; i++) {
        uint32_t name = cut->new_parameters.items[i];
        const char *comma = types.len ? ", " : "", *type = m->names.items[name].type;
        if (ir_function_around(m, &m->names.items[name]) != function) {
            cut->new_parameters.items[left++] = name;
            continue;
        }
        if (m->is_llvm)
            strbuf_addf(&parameters, "%s%s %s", comma, type, spelling_of(cut, name));
        else
            strbuf_addf(&parameters, "%s%s: %s", comma, spelling_of(cut, name), type);
        strbuf_addf(&types, "%s%s", comma, type);
    }
    cut->new_parameters.len = left;
    struct ir_function parts = ir_function_of(m, function);
    uint32_t body = m->blocks.items[m->ops.items[function].blocks].open;
    if (parts.parameters)
        prepend(cut, parts.parameters, parameters.data);
    else
        cut_replace(cut, body, body + 1, sketch_format(&cut->sketch, "{\n^entry(%s):", parameters.data));
    if (parts.types)
        prepend(cut, parts.types, types.data);
    FOR_USES (use, m, m->ops.items[function].symbol)
        if (ir_types_at_use(m, *use) && !cut_is_gone(cut, *use))
            prepend(cut, ir_types_at_use(m, *use), types.data);
    strbuf_release(&parameters);
    strbuf_release(&types);
}
