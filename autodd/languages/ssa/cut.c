#include "autodd/languages/ssa/cut.h"

#include <xxhash.h>

#include "autodd/languages/ssa/functions.h"
#include "autodd/languages/ssa/types.h"
#include "common/base/alloc.h"
#include "common/base/str.h"

// A pass makes a cut for each operation, so in a long file each may take along only a little. The rest is
// found unused afterwards.
enum { REACH_OF_A_PASS = 400000, LEAST_REACH = 50, NEIGHBOURS_SEARCHED = 32 };

bool ir_is_passive(const struct ir_module *m, uint32_t o) {
    const struct ir_op *op = &m->ops.items[o];
    const struct ir_token *name = &m->at[m->names.items[op->symbol].token];
    if (!op->symbol || op->is_function)
        return op->symbol && op->after == o + 1;
    bool is_named_metadata =
        m->is_llvm && name->kind == '!' && !char_is_digit(m->tokens.text[name->start + 1]);
    return name->kind != '@' && name->kind != IR_STRING && !is_named_metadata;
}

bool ir_is_optional(const struct ir_module *m, uint32_t o) {
    const struct ir_op *op = &m->ops.items[o];
    if (op->symbol)
        return op->is_function || !op->blocks || ir_contains(&m->tokens, op->opcode, "global");
    return op->result_count && !op->is_terminator && !ir_opcode_is(m, o, "landingpad catchpad cleanuppad");
}

const char *llvm_zero(const char *type) {
    if (type && (str_starts_with(type, "ptr") || str_ends_with(type, "*")))
        return "null";
    if (type && str_equal(type, "token"))
        return "none";
    if (type && (str_equal(type, "float") || str_equal(type, "double") || str_equal(type, "half")))
        return "0.0";
    return type && type[0] == 'i' ? "0" : "zeroinitializer";
}

static bool is_code(const struct ir_module *m, uint32_t t) {
    const struct ir_op *op = &m->ops.items[m->at[t].op];
    return op->function || (!op->symbol && (op->block || !m->is_llvm));
}

void ir_cut_init(struct ir_cut *cut, const struct ir_module *m) {
    *cut = (struct ir_cut){.m = m,
                           .gone = xcalloc(m->tokens.end + 1, sizeof *cut->gone),
                           .names = xcalloc(m->names.len, sizeof *cut->names)};
    for (uint32_t t = 1; t < m->tokens.end; t++)
        cut->code_tokens += is_code(m, t);
    cut_discard(cut);
}

void ir_cut_release(struct ir_cut *cut) {
    free(cut->gone);
    free(cut->names);
    vec_release(&cut->changes);
    vec_release(&cut->dangling);
    vec_release(&cut->orphans);
    vec_release(&cut->unreached);
    vec_release(&cut->lost_edges);
    vec_release(&cut->new_parameters);
}

void cut_discard(struct ir_cut *cut) {
    cut->number++;
    cut->changes.len = cut->dangling.len = cut->orphans.len = cut->lost_edges.len = cut->new_parameters.len =
        0;
    cut->unreached.len = cut->code_gone = 0;
    cut->reach = LEAST_REACH + REACH_OF_A_PASS / (uint32_t)cut->m->ops.len;
    cut->repair = cut->m->is_llvm ? REPAIR_ZERO : REPAIR_PARAMETER;
    cut->is_deep = true;
    cut->guesses = 0;
    cut->has_failed = false;
}

bool cut_is_gone(const struct ir_cut *cut, uint32_t t) {
    return cut->gone[t] == cut->number;
}

static struct cut_name *state_of(struct ir_cut *cut, uint32_t name) {
    if (cut->names[name].cut != cut->number)
        cut->names[name] = (struct cut_name){.cut = cut->number};
    return &cut->names[name];
}

static void take_token(struct ir_cut *cut, uint32_t t) {
    const struct ir_module *m = cut->m;
    uint32_t name = m->at[t].name;
    cut->gone[t] = cut->number;
    cut->code_gone += is_code(m, t);
    if (name && !ir_is_use(m, t))
        vec_push(&cut->dangling, name);
    if (m->at[t].holds && ++state_of(cut, name)->lost_holds == m->names.items[name].holds)
        vec_push(m->names.items[name].role == IR_LABEL ? &cut->unreached : &cut->orphans, name);
    if (m->is_llvm && ir_uses_label(m, t) && m->ops.items[m->at[t].op].is_terminator)
        vec_push(&cut->lost_edges, t);
}

void cut_replace(struct ir_cut *cut, uint32_t first, uint32_t end, const char *text) {
    end = end < cut->m->tokens.end ? end : cut->m->tokens.end;
    if (!first || first > end || (first == end && !*text))
        return;
    vec_push(&cut->changes, (struct cut_change){first, end, .text = text});
    for (uint32_t t = first; t < end; t++)
        if (!cut_is_gone(cut, t))
            take_token(cut, t);
}

void cut_remove(struct ir_cut *cut, uint32_t first, uint32_t end) {
    cut_replace(cut, first, end, "");
}

void cut_remove_op(struct ir_cut *cut, uint32_t op) {
    cut_remove(cut, cut->m->ops.items[op].first, cut->m->ops.items[op].end);
}

void cut_remove_item(struct ir_cut *cut, struct ir_span item) {
    size_t count = cut->changes.len;
    cut_remove(cut, item.first, item.end);
    if (cut->changes.len > count)
        vec_last(&cut->changes).is_item = true;
}

void cut_insert(struct ir_cut *cut, uint32_t t, const char *text) {
    cut_replace(cut, t, t, text);
}

void cut_remove_operand(struct ir_cut *cut, uint32_t t) {
    const struct ir_module *m = cut->m;
    struct ir_span type = {m->at[t].type, m->at[t].type ? ir_type_end(m, m->at[t].type) : 0};
    bool is_only_type = m->at[type.first - !!type.first].kind == ':' && m->at[type.end].kind != ',';
    bool empties_successor = is_only_type && m->at[t - 1].kind == '(' && m->at[t - 2].kind == '^';
    if (empties_successor) {
        cut_remove(cut, t - 1, type.end + 1);
        return;
    }
    cut_remove_item(cut, (struct ir_span){t, t + 1});
    if (is_only_type)
        cut_remove(cut, type.first - 1, type.end);
    else
        cut_remove_item(cut, type);
}

const char *cut_copy(struct ir_cut *cut, uint32_t first, uint32_t end) {
    for (uint32_t t = first; t < end; t++)
        state_of(cut, cut->m->at[t].name)->is_kept = true;
    return sketch_format(&cut->sketch, "%.*s", IR_PRINT(&cut->m->tokens, first, end));
}

void cut_substitute(struct ir_cut *cut, uint32_t name, const char *text) {
    state_of(cut, name)->substitute = text;
    vec_push(&cut->dangling, name);
}

static const char *stand_in(struct ir_cut *cut, uint32_t name);

void cut_forward(struct ir_cut *cut, uint32_t name, uint32_t first, uint32_t end) {
    uint32_t source = end == first + 1 ? cut->m->at[first].name : 0;
    if (!cut->m->names.items[name].use_count)
        return;
    bool is_lost = ir_is_value(cut->m, source) && cut_is_gone(cut, cut->m->names.items[source].token);
    cut_substitute(cut, name, is_lost ? stand_in(cut, source) : cut_copy(cut, first, end));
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

static uint32_t function_around(const struct ir_module *m, const struct ir_name *value) {
    return m->ops.items[value->op].is_function ? value->op : m->ops.items[value->op].function;
}

static bool may_become_parameter(struct ir_cut *cut, const struct ir_name *value) {
    const struct ir_module *m = cut->m;
    uint32_t function = function_around(m, value);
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
    uint32_t function = function_around(m, value);
    uint32_t block = function ? m->ops.items[function].blocks : m->ops.items[value->op].block;
    cut_insert(cut, m->blocks.items[block].body,
               sketch_format(&cut->sketch, "%s = %s\n", spelling_of(cut, name), mlir_constant(cut, value)));
}

// The text for the uses of a value that is gone. It is its own name if the value is defined anew.
static const char *stand_in(struct ir_cut *cut, uint32_t name) {
    const struct ir_name *value = &cut->m->names.items[name];
    const char **text = &state_of(cut, name)->substitute;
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

static bool may_take_along(struct ir_cut *cut, uint32_t first, uint32_t end) {
    if (cut_is_gone(cut, first) || end - first > cut->reach)
        return false;
    cut->reach -= end - first;
    return true;
}

static bool is_debug_record(const struct ir_module *m, uint32_t op) {
    return m->is_llvm && m->at[m->ops.items[op].opcode].kind == '#';
}

static void repair_use(struct ir_cut *cut, uint32_t name, uint32_t t) {
    const struct ir_module *m = cut->m;
    const struct ir_op *user = &m->ops.items[m->at[t].op];
    const char *text = state_of(cut, name)->substitute;
    bool is_value = ir_is_value(m, name), is_global = m->at[t].kind == '@';
    bool loses_user = is_value ? cut->repair == REPAIR_USERS || is_debug_record(m, m->at[t].op)
                               : is_global && (!m->is_llvm || ir_call_arguments(m, t));
    if (!text && loses_user && !user->is_terminator && may_take_along(cut, user->first, user->end))
        cut_remove_op(cut, m->at[t].op);
    else if (text || is_value)
        text = stand_in(cut, name);
    else if (is_global && m->is_llvm)
        text = "null";
    else // a phi loses its entry with the edge
        cut->has_failed |= !ir_is_phi(m, m->at[t].op);
    if (text && !ir_is(&m->tokens, t, text)) {
        // A new target is no lost edge.
        size_t edges = cut->lost_edges.len;
        cut_replace(cut, t, t + 1, text);
        cut->lost_edges.len = edges;
    }
}

// Removes one entry for the lost edge from each phi of its target.
static void mend_phis(struct ir_cut *cut, uint32_t edge) {
    const struct ir_module *m = cut->m;
    uint32_t from = m->blocks.items[m->ops.items[m->at[edge].op].block].label, last_phi = 0;
    FOR_USES (use, m, from) {
        uint32_t phi = m->at[*use].op, open = m->at[*use + 1].partner;
        if (phi == last_phi || cut_is_gone(cut, *use) || !ir_is_phi(m, phi) || !open ||
            m->ops.items[phi].block != m->names.items[m->at[edge].name].block)
            continue;
        last_phi = phi;
        cut_remove_item(cut, (struct ir_span){open, *use + 2});
        bool has_entry = false;
        FOR_OWN_TOKENS (t, m, phi)
            has_entry |= ir_uses_label(m, t) && !cut_is_gone(cut, t);
        if (!has_entry)
            cut_remove_op(cut, phi);
    }
}

static bool is_needed(struct ir_cut *cut, uint32_t name) {
    const struct cut_name *state = state_of(cut, name);
    return state->is_kept || state->lost_holds < cut->m->names.items[name].holds;
}

static void take_block(struct ir_cut *cut, uint32_t label) {
    uint32_t b = cut->m->names.items[label].block;
    const struct ir_block *block = &cut->m->blocks.items[b];
    if (is_needed(cut, label) || ir_is_entry(cut->m, b) || cut_is_gone(cut, block->first))
        return;
    // Blocks that stayed would hide how much the edit takes away.
    if (may_take_along(cut, block->first, block->end))
        cut_remove(cut, block->first, block->end);
    else
        cut->has_failed = true;
}

static void take_orphan(struct ir_cut *cut, uint32_t name) {
    const struct ir_module *m = cut->m;
    const struct ir_name *orphan = &m->names.items[name];
    const struct ir_op *op = &m->ops.items[orphan->op];
    if (is_needed(cut, name) || orphan->role == IR_PARAMETER || orphan->role == IR_ARGUMENT)
        return;
    for (uint32_t i = 0; i < op->result_count; i++)
        if (is_needed(cut, op->results + i))
            return;
    bool goes =
        ir_is_passive(m, orphan->op) || (cut->is_deep && !op->is_function && ir_is_optional(m, orphan->op));
    if (goes && may_take_along(cut, op->first, op->end))
        cut_remove_op(cut, orphan->op);
}

// Blocks go first, which saves repairing the uses in them. Orphans go last, since a repair may use one.
static void settle(struct ir_cut *cut) {
    while (!cut->has_failed) {
        if (cut->lost_edges.len) {
            mend_phis(cut, vec_pop(&cut->lost_edges));
        } else if (cut->unreached.len) {
            take_block(cut, vec_pop(&cut->unreached));
        } else if (cut->dangling.len) {
            uint32_t name = vec_pop(&cut->dangling);
            FOR_USES (use, cut->m, name)
                if (!cut_is_gone(cut, *use))
                    repair_use(cut, name, *use);
        } else if (cut->orphans.len) {
            take_orphan(cut, vec_pop(&cut->orphans));
        } else {
            break;
        }
    }
}

// New items go in front, where they suit a list that another edit shortens. An empty list takes only one
// edit's, since the commas depend on it.
static void prepend(struct ir_cut *cut, uint32_t open, const char *items) {
    if (cut->m->at[open].partner == open + 1)
        cut_replace(cut, open, open + 1, sketch_format(&cut->sketch, "(%s", items));
    else
        cut_insert(cut, open + 1, sketch_format(&cut->sketch, "%s, ", items));
}

// Adds those of one function, and leaves the others in the list.
static void add_parameters(struct ir_cut *cut) {
    const struct ir_module *m = cut->m;
    uint32_t function = function_around(m, &m->names.items[cut->new_parameters.items[0]]);
    struct strbuf parameters = {0}, types = {0};
    size_t left = 0;
    for (size_t i = 0; i < cut->new_parameters.len; i++) {
        uint32_t name = cut->new_parameters.items[i];
        const char *comma = types.len ? ", " : "", *type = m->names.items[name].type;
        if (function_around(m, &m->names.items[name]) != function) {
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

static int compare_changes(const void *left, const void *right) {
    const struct cut_change *a = left, *b = right;
    if (a->first != b->first)
        return a->first < b->first ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

// Deletions that touch become one, which takes the space and the comments between them.
static void sketch_changes(struct ir_cut *cut) {
    const struct ir_token *at = cut->m->at;
    vec_sort(&cut->changes, compare_changes);
    for (size_t i = 0; i < cut->changes.len; i++) {
        struct cut_change change = cut->changes.items[i];
        for (const struct cut_change *next; !*change.text && !change.is_item && i + 1 < cut->changes.len;
             i++) {
            next = &cut->changes.items[i + 1];
            if (next->first != change.end || *next->text || next->is_item)
                break;
            change.end = next->end;
        }
        uint32_t start = at[change.first].start,
                 stop = change.first < change.end ? at[change.end - 1].stop : start;
        if (change.is_item)
            sketch_delete_item(&cut->sketch, start, stop);
        else
            sketch_replace(&cut->sketch, start, stop, change.text);
    }
}

static struct edit *emit(struct ir_cut *cut, uint32_t anchor, uint64_t variant, float prior,
                         bool is_weighed) {
    settle(cut);
    float left = 1 - (float)cut->code_gone / (float)(cut->code_tokens + 1);
    struct edit *edit = NULL;
    if (!cut->has_failed) {
        while (cut->new_parameters.len)
            add_parameters(cut);
        sketch_changes(cut);
        edit = sketch_emit(&cut->sketch, anchor ? cut->m->at[anchor].start : SKETCH_NO_ANCHOR,
                           variant + cut->guesses, is_weighed ? prior * left * left : prior);
    }
    cut_discard(cut);
    return edit;
}

struct edit *cut_emit(struct ir_cut *cut, uint32_t anchor, uint64_t variant, float fits) {
    return emit(cut, anchor, variant, fits, true);
}

struct edit *cut_emit_with_prior(struct ir_cut *cut, uint32_t anchor, uint64_t variant, float prior) {
    return emit(cut, anchor, variant, prior, false);
}
