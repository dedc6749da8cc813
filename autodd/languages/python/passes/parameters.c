// Removes a parameter together with its arguments, and with the entries that name it in a kernel's signature,
// constants and tuning keys.
#include "autodd/languages/python/passes.h"

// What the parameter was given.
struct given {
    uint32_t value; // the latest expression that can stand in the body, or 0
    bool differs;
};

static void note_given(struct pass_context *c, struct given *given, uint32_t value, uint32_t parameter) {
    if (!py_is_portable(c->names, value, parameter))
        return;
    given->differs |= given->value && !py_same_text(c->tree, given->value, value);
    given->value = value;
}

static void delete_arguments(struct pass_context *c, uint32_t parameter, struct given *given) {
    const py_nodes *calls = &c->names->of[py_node(c->tree, parameter)->parent].calls;
    uint32_t fallback = py_child(c->tree, parameter, AS_DEFAULT);
    for (size_t i = 0; i < calls->len; i++) {
        uint32_t argument = py_argument(c->names, calls->items[i], parameter);
        uint32_t parent = py_node(c->tree, argument)->parent;
        if (argument)
            py_delete(c, py_node(c->tree, parent)->kind == PY_KEYWORD ? parent : argument);
        if (argument || fallback)
            note_given(c, given, argument ? argument : fallback, parameter);
    }
    if (!calls->len && fallback)
        note_given(c, given, fallback, parameter);
}

static bool mentions(const struct pass_context *c, uint32_t statement, uint32_t function) {
    const py_nodes *uses = &py_symbol(c->names, c->names->of[function].defines)->uses;
    for (size_t i = 0; i < uses->len && i < PY_MAX_USES; i++)
        if (py_node(c->tree, uses->items[i])->statement == statement)
            return true;
    return statement == function;
}

// Whether a keyword argument only passes a name on, as to dict() or to a function's **constants.
static bool passes_name_on(const struct pass_context *c, uint32_t keyword, uint32_t function) {
    uint32_t call = py_node(c->tree, keyword)->parent, callee = c->names->of[call].function;
    if (callee)
        return callee != function && py_child(c->tree, callee, AS_REST);
    return py_is_named(c->tree, call + 1, "dict") || py_is_named(c->tree, call + 1, "warmup");
}

static bool is_type_name(const struct py_tree *tree, uint32_t value, uint32_t parameter) {
    return py_is_string(tree, value) && (!py_child(tree, parameter, AS_ANNOTATION) ||
                                         py_token_is(tree, py_node(tree, value)->head, "\"constexpr\"") ||
                                         py_token_is(tree, py_node(tree, value)->head, "'constexpr'"));
}

static void delete_entries(struct pass_context *c, uint32_t parameter, struct given *given) {
    const struct py_tree *tree = c->tree;
    uint32_t function = py_node(tree, parameter)->parent;
    const py_nodes *labels = &c->names->labels.items[c->names->of[parameter].word];
    bool has_namesake = false;
    for (size_t i = 0; i < labels->len && i < PY_MAX_USES; i++) {
        const struct py_node *label = py_node(tree, labels->items[i]);
        has_namesake |= label->kind == PY_PARAMETER && label->parent != function &&
                        !c->names->of[label->parent].calls.len;
    }
    for (size_t i = 0; i < labels->len && i < PY_MAX_USES; i++) {
        uint32_t n = labels->items[i];
        const struct py_node *label = py_node(tree, n);
        if (py_node(tree, label->parent)->role == AS_DECORATOR && label->statement == function &&
            label->role == AS_ARGUMENT)
            py_delete(c, label->parent); // pytest's parametrize
        bool is_entry = label->kind == PY_KEYWORD ? passes_name_on(c, n, function)
                                                  : label->role == AS_KEY || label->role == AS_ITEM;
        if (!is_entry || (label->role == AS_KEY && py_node(tree, label->parent)->kind != PY_DICT) ||
            (label->statement != function && py_contains(tree, function, n)) ||
            (has_namesake && !mentions(c, label->statement, function)))
            continue;
        py_delete(c, n);
        uint32_t value = label->role == AS_KEY ? label->next : label->child;
        if (value && !is_type_name(tree, value, parameter))
            note_given(c, given, value, parameter);
    }
}

static struct given delete_parameter(struct pass_context *c, uint32_t parameter) {
    struct given given = {0};
    uint32_t function = py_node(c->tree, parameter)->parent;
    py_delete(c, parameter);
    if (py_node(c->tree, parameter)->role == AS_REST)
        return given;
    delete_arguments(c, parameter, &given);
    if (py_child(c->tree, function, AS_DECORATOR) || !c->names->of[function].calls.len)
        delete_entries(c, parameter, &given);
    return given;
}

// Ends an edit in which `text` stands for the parameter.
static void emit_with(struct pass_context *c, uint32_t parameter, const char *text, enum py_binding binding,
                      float chance) {
    uint32_t symbol = c->names->of[parameter].defines, function = py_node(c->tree, parameter)->parent;
    const struct py_symbol *own = py_symbol(c->names, symbol);
    delete_parameter(c, parameter);
    bool is_long = own->uses.len > 1 && py_count_tokens(text, strlen(text)) > 1;
    if (py_node(c->tree, function)->kind == PY_FUNCTION && (own->definitions.len > 1 || is_long)) {
        py_insert_before(c, py_child(c->tree, function, AS_BODY),
                         py_format(c, "%s = %s", py_name_text(c, parameter), text));
    } else if (!py_replace_uses(c, symbol, text, binding)) {
        py_discard(c);
        return;
    }
    py_emit(c, parameter, py_hash(text), chance);
}

static const char *observed_value(const struct pass_context *c, uint32_t parameter) {
    const py_nodes *uses = &py_symbol(c->names, c->names->of[parameter].defines)->uses;
    return py_observed(c, c->unit->marks[uses->items[0]].fact.value, uses->items[0]);
}

static void propose_for_used(struct pass_context *c, uint32_t n) {
    struct given given = delete_parameter(c, n);
    py_discard(c);
    const char *observed = observed_value(c, n);
    if (given.value)
        emit_with(c, n, py_text(c, given.value), py_binding_of(c->tree, given.value),
                  given.differs ? 0.45f : 0.85f);
    if (observed)
        emit_with(c, n, observed, py_binding_of_value(observed), 0.75f);
    if (!given.value && !observed) {
        emit_with(c, n, "1", BINDS_NUMBER, 0.25f);
        emit_with(c, n, PY_AMPLE_NUMBER, BINDS_NUMBER, 0.1f);
    }
    // A kernel's pointers and sizes can often be one and the same.
    uint32_t first = py_child(c->tree, py_node(c->tree, n)->parent, AS_ARGUMENT),
             previous = py_previous_alike(c->tree, n);
    const uint32_t others[] = {previous, first != previous && first != n ? first : 0};
    for (int i = 0; i < 2 && !observed; i++) {
        if (others[i] && c->unit->lives[c->names->of[others[i]].defines])
            emit_with(c, n, py_name_text(c, others[i]), BINDS_ATOM, given.value ? 0.05f : 0.35f);
    }
}

void py_propose_parameters(struct pass_context *c) {
    PY_FOR_NODES(n, c->tree) {
        const struct py_node *node = py_node(c->tree, n);
        if (node->kind != PY_PARAMETER || py_is_receiver(c->tree, n) ||
            c->names->of[node->parent].calls.len > PY_MAX_USES)
            continue;
        if (py_symbol(c->names, c->names->of[n].defines)->uses.len) {
            propose_for_used(c, n);
        } else {
            delete_parameter(c, n);
            py_emit(c, n, 0, py_node(c->tree, node->parent)->kind == PY_LAMBDA ? 0.1f : 0.92f);
        }
    }
}
