// Passes that put a function's body in place of its calls, and a module in place of its import.
#include "autodd/languages/python/passes.h"

enum { MAX_CALLS = 4 };

// Where the body's statements are, apart from a docstring and the last `return`.
struct body {
    uint32_t first, last; // 0 if there are no others
    uint32_t result;      // the value of that `return`
    bool returns_early;
};

static bool read_body(const struct pass_context *c, uint32_t function, struct body *body) {
    const struct py_tree *tree = c->tree;
    uint32_t first = py_child(tree, function, AS_BODY), last = py_last_alike(tree, first);
    if (py_node(tree, first)->kind == PY_EVALUATE && py_is_string(tree, first + 1) && first != last)
        first = py_node(tree, first)->next;
    *body = (struct body){first, last, 0, false};
    if (py_node(tree, last)->kind == PY_RETURN) {
        body->result = py_node(tree, last)->child;
        body->last = first == last ? 0 : py_node(tree, last)->previous;
    }
    PY_FOR_INSIDE(n, tree, function) {
        const struct py_node *node = py_node(tree, n);
        bool is_own = c->names->of[n].scope == function;
        if (is_own && (node->kind == PY_YIELD || node->role == AS_REST))
            return false;
        body->returns_early |= is_own && node->kind == PY_RETURN && n != last;
    }
    return true;
}

// A local's name in the caller, where its own may be taken.
static const char *moved_name(struct pass_context *c, uint32_t definition, uint32_t call) {
    const char *name = py_name_text(c, definition);
    while (
        py_lookup(c->names, c->names->of[call].scope, py_word(c->names, (struct line){name, strlen(name)})))
        name = py_format(c, "%s_", name);
    return name;
}

static void rename_symbol(struct pass_context *c, const struct py_symbol *symbol, const char *name) {
    for (size_t i = 0; i < symbol->definitions.len + symbol->uses.len; i++) {
        uint32_t n =
            i < symbol->uses.len ? symbol->uses.items[i] : symbol->definitions.items[i - symbol->uses.len];
        uint32_t at = py_node(c->tree, n)->name;
        if (py_node(c->tree, n)->kind != PY_PARAMETER && !py_is_named(c->tree, n, name))
            py_replace_bytes(c, at, at + (uint32_t)py_name(c->tree, n).len, name);
    }
}

static bool has_quoted_use(const struct py_tree *tree, const struct py_symbol *symbol) {
    for (size_t i = 0; i < symbol->uses.len; i++)
        if (py_node(tree, symbol->uses.items[i])->quoted)
            return true;
    return false;
}

// Drafts the body as it must read at the call. A parameter whose argument cannot simply take its place gets
// an assignment in `prologue`.
static bool bind_names(struct pass_context *c, uint32_t function, uint32_t call, struct strlist *prologue) {
    PY_FOR_INSIDE(n, c->tree, function) {
        const struct py_meaning *meaning = &c->names->of[n];
        const struct py_symbol *symbol = py_symbol(c->names, meaning->defines);
        if (symbol->scope != function || symbol->definitions.items[0] != n)
            continue;
        uint32_t value = 0;
        if (py_node(c->tree, n)->kind == PY_PARAMETER) {
            value = py_argument(c->names, call, n);
            if (!value && !(value = py_child(c->tree, n, AS_DEFAULT)))
                return false;
            if (symbol->definitions.len == 1 && !has_quoted_use(c->tree, symbol) &&
                (symbol->uses.len <= 1 || py_size(py_node(c->tree, value)) == 1)) {
                if (!py_replace_uses(c, meaning->defines, py_text(c, value), py_binding_of(c->tree, value)))
                    return false;
                continue;
            }
        }
        const char *name = moved_name(c, n, call);
        rename_symbol(c, symbol, name);
        if (value)
            strlist_add(prologue, py_format(c, "%s = %s", name, py_text(c, value)));
    }
    return true;
}

// What takes a call's place.
struct expansion {
    struct strlist lines; // before its statement
    const char *result;
};

static bool expand(struct pass_context *c, uint32_t function, const struct body *body, uint32_t call,
                   struct expansion *out) {
    const struct py_tree *tree = c->tree;
    const struct py_node *node = py_node(tree, call);
    bool is_tail = py_node(tree, node->parent)->kind == PY_RETURN;
    if (py_contains(tree, function, call) ||
        py_enclosing(tree, call, PY_MODULE) != py_enclosing(tree, function, PY_MODULE) ||
        (py_node(tree, node->child)->kind == PY_SUBSCRIPT) || (body->returns_early && !is_tail) ||
        !bind_names(c, function, call, &out->lines))
        return false;
    if (body->result)
        out->result = py_take(c, py_node(tree, body->result)->tokens);
    if (body->last) {
        struct py_range tokens = {py_node(tree, body->first)->tokens.start,
                                  py_node(tree, body->last)->tokens.end};
        py_reindent(c, (struct py_range){tokens.start + 1, tokens.end}, tokens.start,
                    py_node(tree, node->statement)->tokens.start);
        strlist_add(&out->lines, py_take(c, tokens));
    }
    py_discard(c);
    // Statements can only go in front of a statement that is in the call's own scope.
    return !out->lines.len || (c->names->of[call].scope == c->names->of[node->statement].scope &&
                               !py_is_elif(tree, node->statement));
}

static void place(struct pass_context *c, const struct body *body, uint32_t call,
                  const struct expansion *expansion) {
    const struct py_node *node = py_node(c->tree, call);
    bool is_whole = py_node(c->tree, node->parent)->kind == PY_EVALUATE;
    bool is_idle =
        is_whole && expansion->lines.len && (!body->result || py_size(py_node(c->tree, body->result)) == 1);
    for (size_t i = 0; i < expansion->lines.len - is_idle; i++)
        py_insert_before(c, node->statement, expansion->lines.items[i]);
    if (is_idle) {
        struct py_range bytes = py_bytes(c->tree, py_node(c->tree, node->statement)->tokens);
        py_replace_bytes(c, bytes.start, bytes.end, expansion->lines.items[expansion->lines.len - 1]);
    } else if (body->result) {
        bool is_name = py_node(c->tree, body->result)->kind == PY_NAME; // which an argument may have replaced
        bool is_one_token = py_count_tokens(expansion->result, strlen(expansion->result)) == 1;
        py_replace(c, call, expansion->result,
                   is_name && !is_one_token ? BINDS_CONDITIONAL : py_binding_of(c->tree, body->result));
    } else {
        py_replace(c, call, "None", BINDS_ATOM);
    }
}

static void inline_function(struct pass_context *c, uint32_t function) {
    const py_nodes *calls = &c->names->of[function].calls;
    struct expansion expansions[MAX_CALLS] = {0};
    struct body body;
    bool ok = calls->len <= MAX_CALLS && !py_is_named(c->tree, function, "__init__") &&
              read_body(c, function, &body);
    for (size_t i = 0; ok && i < calls->len; i++)
        ok = !(i && py_contains(c->tree, calls->items[i - 1], calls->items[i])) &&
             expand(c, function, &body, calls->items[i], &expansions[i]);
    for (size_t i = 0; ok && i < calls->len; i++)
        place(c, &body, calls->items[i], &expansions[i]);
    if (ok) {
        py_delete(c, function);
        bool is_only_called = c->unit->lives[c->names->of[function].defines] == calls->len;
        bool loses_decorator =
            py_child(c->tree, function, AS_DECORATOR) && !py_is_in_kernel(c->unit, calls->items[0]);
        py_emit(c, function, calls->len, !is_only_called ? 0.1f : loses_decorator ? 0.35f : 0.8f);
    }
    py_discard(c);
    for (size_t i = 0; i < MAX_CALLS; i++)
        strlist_release(&expansions[i].lines);
}

void py_propose_inline_functions(struct pass_context *c) {
    PY_FOR_NODES(n, c->tree)
    if (c->names->of[n].calls.len)
        inline_function(c, n);
}

// The module among the files that a statement imports from, if it is just one.
static uint32_t module_imported(const struct pass_context *c, uint32_t import) {
    const struct py_meaning *first = &c->names->of[py_node(c->tree, import)->child];
    uint32_t module = first->module ? first->module : py_symbol(c->names, first->uses)->scope;
    return first->module && py_node(c->tree, import + 1)->next ? 0 : module;
}

// After `import m`, `m.f` becomes `f`; after `from m import f as g`, so does `g`.
static bool drop_import_names(struct pass_context *c, uint32_t import) {
    PY_FOR_CHILDREN(alias, c->tree, import) {
        const struct py_meaning *meaning = &c->names->of[alias];
        const py_nodes *uses = &py_symbol(c->names, meaning->defines)->uses;
        const struct py_token *own = &c->tree->tokens.items[py_node(c->tree, alias)->head];
        if (!meaning->module && own->start != py_node(c->tree, alias)->name &&
            !py_replace_uses(c, meaning->defines,
                             py_format(c, "%.*s", (int)(own->end - own->start), c->tree->text + own->start),
                             BINDS_ATOM))
            return false;
        for (size_t i = 0; meaning->module && i < uses->len; i++) {
            uint32_t member = py_node(c->tree, uses->items[i])->parent;
            while (py_node(c->tree, member)->kind == PY_ATTRIBUTE && !c->names->of[member].uses)
                member = py_node(c->tree, member)->parent;
            if (py_node(c->tree, member)->kind != PY_ATTRIBUTE)
                return false;
            py_replace_bytes(c, py_node(c->tree, uses->items[i])->name, py_node(c->tree, member)->name, "");
        }
    }
    return true;
}

void py_propose_inline_modules(struct pass_context *c) {
    PY_FOR_NODES(n, c->tree) {
        const struct py_node *node = py_node(c->tree, n);
        uint32_t module = node->kind == PY_IMPORT || node->kind == PY_IMPORT_FROM ? module_imported(c, n) : 0;
        const struct py_node *imported = py_node(c->tree, module);
        if (!imported->child || py_node(c->tree, node->parent)->kind != PY_MODULE || module == node->parent)
            continue;
        struct py_range from = py_bytes(c->tree, imported->tokens), to = py_bytes(c->tree, node->tokens);
        py_replace_bytes(c, to.start, to.end, py_text(c, module));
        py_replace_bytes(c, from.start, from.end, "");
        c->reach = SWEEP_NONE;
        if (drop_import_names(c, n))
            py_emit(c, n, 0, 0.6f);
        py_discard(c);
    }
}
