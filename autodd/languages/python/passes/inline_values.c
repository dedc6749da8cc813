// Passes that put a variable's value, a field's default or an import's full name in place of its uses.
#include "autodd/languages/python/passes.h"

static bool is_replaceable(const struct py_tree *tree, uint32_t use) {
    return py_is_expression(py_node(tree, use));
}

bool py_replace_uses(struct pass_context *c, uint32_t symbol, const char *text, enum py_binding binding) {
    const py_nodes *uses = &py_symbol(c->names, symbol)->uses;
    for (size_t i = 0; i < uses->len; i++) {
        if (i == PY_MAX_USES || !is_replaceable(c->tree, uses->items[i]))
            return false;
        py_replace(c, uses->items[i], text, binding);
    }
    return true;
}

// For a dataclass's field: what the class's calls give it by keyword, which goes with the field.
static uint32_t take_given_value(struct pass_context *c, uint32_t target, uint32_t value) {
    uint32_t class = c->names->of[target].scope;
    const py_nodes *labels = &c->names->labels.items[c->names->of[target].word];
    for (size_t i = 0; py_node(c->tree, class)->kind == PY_CLASS && i < labels->len && i < PY_MAX_USES; i++) {
        const struct py_node *keyword = py_node(c->tree, labels->items[i]);
        if (keyword->kind == PY_KEYWORD &&
            c->names->of[keyword->parent + 1].uses == c->names->of[class].defines) {
            py_delete(c, labels->items[i]);
            value = keyword->child;
        }
    }
    return value;
}

// A definition reaches the uses up to the next one. That holds if the next is in the same block.
static void inline_definition(struct pass_context *c, const struct py_symbol *symbol, size_t index) {
    const struct py_tree *tree = c->tree;
    uint32_t target = symbol->definitions.items[index], statement = py_node(tree, target)->statement;
    uint32_t next = index + 1 < symbol->definitions.len ? symbol->definitions.items[index + 1] : 0;
    uint32_t overwriting = py_node(tree, next)->statement, value = py_assigned_value(tree, target);
    if (next && (!py_assigned_value(tree, next) ||
                 py_node(tree, overwriting)->parent != py_node(tree, statement)->parent))
        value = 0;
    else if (!symbol->scope)
        value = take_given_value(c, target, value);
    size_t count = 0;
    for (size_t i = 0; value && i < symbol->uses.len; i++) {
        uint32_t use = symbol->uses.items[i];
        if ((index && use < py_node(tree, statement)->after) ||
            (next && use >= py_node(tree, overwriting)->after))
            continue;
        if (!is_replaceable(tree, use) || py_contains(tree, statement, use) ||
            !py_is_portable(c->names, value, use))
            value = 0;
        else
            py_replace_by_copy(c, use, value);
        count++;
    }
    if (!value || !count) {
        py_discard(c);
        return;
    }
    py_delete(c, statement);
    bool is_plain = count == 1 || py_size(py_node(tree, value)) <= 3;
    py_emit(c, target, 0, !symbol->scope || index ? 0.6f : is_plain ? 0.88f : 0.6f);
}

void py_propose_inline_values(struct pass_context *c) {
    for (uint32_t s = 1; s < c->names->symbols.len; s++) {
        const struct py_symbol *symbol = py_symbol(c->names, s);
        for (size_t i = 0; i < symbol->definitions.len && i < PY_MAX_USES && symbol->uses.len <= PY_MAX_USES;
             i++)
            inline_definition(c, symbol, i);
    }
}

// The dotted name of what an alias imports.
static const char *full_name(struct pass_context *c, uint32_t alias) {
    const struct py_node *node = py_node(c->tree, alias), *import = py_node(c->tree, node->parent);
    struct py_range own = node->tokens, from = {import->head + 1, import->head + 1};
    own.end -= py_token_is(c->tree, own.end - 2, "as") ? 2 : 0;
    if (import->kind == PY_IMPORT)
        return py_take(c, own);
    while (from.end < node->head && !py_token_is(c->tree, from.end, "import"))
        from.end++;
    return py_format(c, "%s.%s", py_take(c, from), py_take(c, own));
}

// `from a.b import c` goes if `a` is imported too.
void py_propose_inline_imports(struct pass_context *c) {
    PY_FOR_NODES(n, c->tree) {
        uint32_t symbol = c->names->of[n].defines;
        if (py_node(c->tree, n)->kind != PY_ALIAS || !c->unit->lives[symbol])
            continue;
        const char *name = full_name(c, n);
        uint32_t top = py_lookup(c->names, c->names->of[n].scope,
                                 py_word(c->names, (struct line){name, py_word_length(name)}));
        if (top && top != symbol && py_replace_uses(c, symbol, name, BINDS_ATOM)) {
            py_delete(c, n);
            py_emit(c, n, 0, 0.75f);
        }
        py_discard(c);
    }
}
