// Replaces an `if`, a loop, a `with` or a `try` by one of its blocks, or moves the next statement into it.
#include "autodd/languages/python/passes.h"

static void unwrap_block(struct pass_context *c, uint32_t statement, uint32_t first) {
    const struct py_node *whole = py_node(c->tree, statement);
    struct py_range block = {py_node(c->tree, first)->tokens.start,
                             py_node(c->tree, py_last_alike(c->tree, first))->tokens.end};
    uint32_t start = py_bytes(c->tree, whole->tokens).start, kept = py_bytes(c->tree, block).start;
    bool is_elif = py_is_elif(c->tree, first);
    py_replace_bytes(c, start, is_elif ? kept + (uint32_t)strlen("el") : kept, "");
    if (!is_elif)
        py_reindent(c, (struct py_range){block.start + 1, block.end}, block.start, whole->tokens.start);
    py_delete_tokens(c, block.end, whole->tokens.end);
    PY_FOR_CHILDREN(n, c->tree, statement)
    c->removes_hot |= c->unit->marks[n].hot && py_node(c->tree, n)->role != py_node(c->tree, first)->role;
}

// Gives the names that the header binds a value: the one that a run saw, or else 0. Returns whether any
// needed one.
static bool bind_targets(struct pass_context *c, uint32_t statement) {
    const char *zeroed = "";
    bool binds = false;
    PY_FOR_CHILDREN(target, c->tree, statement) {
        const char *names = "", *value = py_observed(c, c->unit->marks[target].fact.value, statement);
        if (py_node(c->tree, target)->role != AS_TARGET)
            continue;
        PY_FOR_INSIDE(n, c->tree, target)
        if (c->unit->lives[c->names->of[n].defines])
            names = py_format(c, "%s%s = ", names, py_text(c, n));
        if (*names && value)
            py_insert_before(c, statement, py_format(c, "%s = %s", py_text(c, target), value));
        else
            zeroed = py_format(c, "%s%s", zeroed, names);
        binds |= *names && !value;
    }
    if (*zeroed)
        py_insert_before(c, statement, py_format(c, "%s0", zeroed));
    return binds;
}

static float chance_of_block(const struct pass_context *c, uint32_t statement, uint32_t first) {
    const struct py_mark *mark = &c->unit->marks[first];
    if (mark->unexecuted)
        return 0.02f;
    if (py_node(c->tree, statement)->kind == PY_IF)
        return mark->fact.ran ? 0.92f : 0.55f;
    return py_node(c->tree, first)->role != AS_BODY ? 0.1f : mark->fact.ran ? 0.75f : 0.5f;
}

void py_propose_unwrap(struct pass_context *c) {
    PY_FOR_NODES(first, c->tree) {
        const struct py_node *node = py_node(c->tree, first);
        uint32_t statement = node->parent;
        enum py_kind kind = py_node(c->tree, statement)->kind;
        if (!py_is_statement(node) || py_previous_alike(c->tree, first) || kind < PY_FOR || kind > PY_TRY ||
            py_is_elif(c->tree, statement))
            continue;
        float chance = chance_of_block(c, statement, first) * (bind_targets(c, statement) ? 0.6f : 1);
        unwrap_block(c, statement, first);
        (chance > 0.7f && !c->removes_hot ? py_emit : py_emit_cut)(c, statement, node->role, chance);
    }
}

// A value that a block hands to the statement after it needs no definition before the block once that
// statement is inside.
static void sink(struct pass_context *c, uint32_t statement, uint32_t block_end, uint32_t use) {
    const py_nodes *definitions = &py_symbol(c->names, c->names->of[use].uses)->definitions;
    uint32_t compound = py_node(c->tree, statement)->previous;
    if (definitions->len < 2 || definitions->items[0] > compound ||
        !py_assigned_value(c->tree, definitions->items[0]) ||
        !py_contains(c->tree, compound, vec_last(definitions)))
        return;
    struct py_range tokens = py_node(c->tree, statement)->tokens;
    py_reindent(c, tokens, tokens.start, py_node(c->tree, block_end)->tokens.start);
    py_delete(c, py_node(c->tree, definitions->items[0])->statement);
    py_emit(c, use, 0, 0.25f);
}

void py_propose_sinking(struct pass_context *c) {
    PY_FOR_NODES(n, c->tree) {
        uint32_t statement = py_node(c->tree, n)->statement, compound = py_previous_alike(c->tree, statement);
        enum py_kind kind = py_node(c->tree, compound)->kind;
        uint32_t last = kind >= PY_FOR && kind <= PY_WITH
                            ? py_last_alike(c->tree, py_child(c->tree, compound, AS_BODY))
                            : 0;
        if (c->names->of[n].uses && last && !py_node(c->tree, last)->next)
            sink(c, statement, last, n);
    }
}
