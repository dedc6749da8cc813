#include "autodd/languages/ssa/functions.h"

#include "autodd/languages/ssa/types.h"
#include "common/base/str.h"

// It is the type that ends at the name, after any attributes.
static struct ir_span llvm_result_type(const struct ir_module *m, uint32_t first, uint32_t name) {
    for (uint32_t t = first; t < name; t = ir_skip(&m->tokens, t))
        if (ir_type_end(m, t) == name)
            return (struct ir_span){t, name};
    return (struct ir_span){0};
}

static uint32_t generic_type_list(const struct ir_module *m, uint32_t op) {
    FOR_OWN_TOKENS (t, m, op)
        if (m->at[t + 1].kind == '=' && ir_is(&m->tokens, t, "function_type type"))
            for (uint32_t open = t + 2; open < m->ops.items[op].end; open++)
                if (m->at[open].kind == '(')
                    return open;
    return 0;
}

struct ir_function ir_function_of(const struct ir_module *m, uint32_t o) {
    const struct ir_op *op = &m->ops.items[o];
    struct ir_function function = {0};
    uint32_t name = m->names.items[op->symbol].token, entry = m->blocks.items[op->blocks].first;
    if (!op->is_function || !op->symbol)
        return function;
    if (!ir_is_generic(m, o)) {
        function.parameters = m->at[name + 1].kind == '(' ? name + 1 : 0;
    } else {
        function.types = generic_type_list(m, o);
        function.parameters =
            op->blocks && m->at[entry].kind == '^' && m->at[entry + 1].kind == '(' ? entry + 1 : 0;
    }
    uint32_t arrow = ir_skip(&m->tokens, function.types ? function.types : function.parameters);
    if (m->is_llvm) {
        function.results = llvm_result_type(m, op->opcode, name);
    } else if (m->at[arrow].kind == IR_ARROW) {
        function.arrow = arrow;
        function.results = m->at[arrow + 1].kind == '('
                               ? (struct ir_span){arrow + 2, m->at[arrow + 1].partner}
                               : (struct ir_span){arrow + 1, ir_type_end(m, arrow + 1)};
    }
    return function;
}

uint32_t ir_call_arguments(const struct ir_module *m, uint32_t use) {
    const struct ir_op *op = &m->ops.items[m->at[use].op];
    if (!ir_contains(&m->tokens, op->opcode, "call invoke"))
        return 0;
    uint32_t open = ir_is_generic(m, m->at[use].op) ? op->opcode + 1 : use + 1;
    return m->at[open].kind == '(' ? open : 0;
}

uint32_t ir_types_at_use(const struct ir_module *m, uint32_t use) {
    uint32_t close = use - 1 - (m->at[use - 1].kind == '*'), open = m->at[close].partner;
    return m->is_llvm && m->at[close].kind == ')' && open && !ir_is(&m->tokens, open - 1, "addrspace") ? open
                                                                                                       : 0;
}

bool ir_is_called(const struct ir_module *m, uint32_t op) {
    FOR_USES (use, m, m->ops.items[op].symbol)
        if (ir_call_arguments(m, *use))
            return true;
    return false;
}

uint32_t ir_local_linkage(const struct ir_module *m, uint32_t op) {
    FOR_OWN_TOKENS (t, m, op)
        if (ir_is(&m->tokens, t, "internal private \"private\" linkonce linkonce_odr available_externally"))
            return t;
    return 0;
}

bool ir_is_intrinsic(const struct ir_module *m, uint32_t op) {
    return str_starts_with(ir_text(&m->tokens, m->names.items[m->ops.items[op].symbol].token), "@llvm.");
}
