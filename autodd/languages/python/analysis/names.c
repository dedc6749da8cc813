#include "autodd/languages/python/analysis/names.h"

#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/str.h"

enum { MAX_IMPORT_CHAIN = 8 };

uint32_t py_word(const struct py_names *names, struct line text) {
    return (uint32_t)(strmap_get(&names->words, text.text, text.len) + 1);
}

static uint32_t intern(struct py_names *names, struct line text) {
    uint32_t word = (uint32_t)strmap_number(&names->words, text.text, text.len) + 1;
    while (names->labels.len <= word)
        vec_push(&names->labels, (py_nodes){0});
    return word;
}

static uint32_t declared_in(const struct py_names *names, uint32_t scope, uint32_t word) {
    int symbol = strmap_get(&names->scopes, (uint32_t[]){scope, word}, 2 * sizeof word);
    return symbol < 0 ? 0 : (uint32_t)symbol;
}

static void bind(struct py_names *names, uint32_t scope, uint32_t word, uint32_t symbol) {
    *strmap_at(&names->scopes, (uint32_t[]){scope, word}, 2 * sizeof word) = (int)symbol;
}

static uint32_t declare(struct py_names *names, uint32_t scope, uint32_t word) {
    uint32_t symbol = declared_in(names, scope, word);
    if (symbol)
        return symbol;
    if (py_node(names->tree, scope)->kind == PY_CLASS) {
        symbol = declare(names, 0, word);
    } else {
        symbol = (uint32_t)names->symbols.len;
        vec_push(&names->symbols, (struct py_symbol){.word = word, .scope = scope});
    }
    bind(names, scope, word, symbol);
    return symbol;
}

uint32_t py_lookup(const struct py_names *names, uint32_t scope, uint32_t word) {
    uint32_t symbol = 0, module = scope;
    for (uint32_t at = scope; at && !symbol; module = at, at = names->of[at].scope)
        if (at == scope || py_node(names->tree, at)->kind != PY_CLASS)
            symbol = declared_in(names, at, word);
    for (size_t i = 0; !symbol && i < names->star_imports.len; i++) {
        const struct py_meaning *import = &names->of[names->star_imports.items[i]];
        symbol = import->scope == module ? declared_in(names, import->module, word) : 0;
    }
    return symbol;
}

static uint32_t scope_of(const struct py_names *names, uint32_t n) {
    const struct py_node *node = py_node(names->tree, n), *parent = py_node(names->tree, node->parent);
    bool is_own = node->role == AS_BODY || node->kind == PY_PARAMETER;
    switch (parent->kind) {
    case PY_PARAMETER:
        return names->of[parent->parent].scope;
    case PY_COMPREHENSION:
        is_own = node->role != AS_ITERATED || n != py_child(names->tree, node->parent, AS_ITERATED);
        // fall through
    case PY_MODULE:
    case PY_CLASS:
    case PY_FUNCTION:
    case PY_LAMBDA:
        return is_own ? node->parent : names->of[node->parent].scope;
    default:
        return names->of[node->parent].scope;
    }
}

static struct line token_text(const struct py_tree *tree, uint32_t t) {
    const struct py_token *token = &tree->tokens.items[t];
    return (struct line){tree->text + token->start, token->end - token->start};
}

// The module whose file, or whose package's folder, has that name.
static uint32_t module_named(const struct py_tree *tree, struct line name) {
    uint32_t found = 0;
    char *file = xformat("/%.*s.py", (int)name.len, name.text);
    char *package = xformat("/%.*s/__init__.py", (int)name.len, name.text);
    for (size_t i = 0; i < tree->modules.len && !found; i++) {
        char *path = xformat("/%s", tree->files->files.items[i]->name);
        if (str_ends_with(path, file) || str_ends_with(path, package))
            found = tree->modules.items[i];
        free(path);
    }
    free(package);
    free(file);
    return found;
}

// The module after `from`.
static uint32_t module_drawn_on(const struct py_tree *tree, uint32_t import) {
    if (py_node(tree, import)->kind != PY_IMPORT_FROM)
        return 0;
    uint32_t t = py_node(tree, import)->head + 1;
    while (t < py_node(tree, import)->tokens.end && !py_token_is(tree, t, "import"))
        t++;
    return module_named(tree, token_text(tree, t - 1));
}

static void link_import(struct py_names *names, uint32_t alias) {
    const struct py_tree *tree = names->tree;
    const struct py_node *node = py_node(tree, alias);
    struct py_meaning *meaning = &names->of[alias];
    uint32_t from = module_drawn_on(tree, node->parent), last = node->tokens.end - 1;
    if (from && py_token_is(tree, node->head, "*")) {
        meaning->module = from;
        vec_push(&names->star_imports, alias);
        return;
    }
    if (from && from != meaning->scope)
        meaning->uses = declared_in(names, from, py_word(names, token_text(tree, node->head)));
    if (!meaning->uses)
        meaning->module =
            module_named(tree, token_text(tree, py_token_is(tree, last - 1, "as") ? last - 2 : last));
    if (meaning->module == py_enclosing(tree, alias, PY_MODULE)) // a library of the file's own name
        meaning->module = 0;
}

static void redeclare(struct py_names *names, uint32_t n) {
    const struct py_node *node = py_node(names->tree, n);
    uint32_t scope = names->of[n].scope, module = py_enclosing(names->tree, n, PY_MODULE);
    for (uint32_t t = node->head + 1; t < node->tokens.end; t += 2) {
        uint32_t word = intern(names, token_text(names->tree, t));
        uint32_t symbol = py_token_is(names->tree, node->head, "global")
                              ? declare(names, module, word)
                              : py_lookup(names, names->of[scope].scope, word);
        if (symbol) {
            names->symbols.items[symbol].redeclared = true;
            bind(names, scope, word, symbol);
        }
    }
}

static void note_definition(struct py_names *names, uint32_t n) {
    const struct py_tree *tree = names->tree;
    const struct py_node *node = py_node(tree, n);
    struct py_meaning *meaning = &names->of[n];
    struct line name = py_name(tree, n), token = token_text(tree, node->head);
    if (py_is_string(tree, n) && token.len > 2 && py_word_length(token.text + 1) == token.len - 2)
        name = (struct line){token.text + 1, token.len - 2};
    if (node->kind == PY_GLOBAL)
        redeclare(names, n);
    if (!name.len)
        return;
    meaning->word = intern(names, name);
    if (node->kind == PY_CONSTANT || node->kind == PY_KEYWORD || node->kind == PY_PARAMETER)
        vec_push(&names->labels.items[meaning->word], n);
    if (node->kind == PY_ATTRIBUTE && node->stores && py_is_named(tree, node->child, "self"))
        meaning->defines = declare(names, 0, meaning->word);
    else if (node->kind == PY_NAME
                 ? node->stores
                 : node->kind != PY_ATTRIBUTE && node->kind != PY_KEYWORD && node->kind != PY_CONSTANT)
        meaning->defines = declare(names, meaning->scope, meaning->word);
    if (meaning->defines)
        vec_push(&names->symbols.items[meaning->defines].definitions, n);
}

uint32_t py_sole_definition(const struct py_names *names, uint32_t symbol) {
    const py_nodes *definitions = &py_symbol(names, symbol)->definitions;
    return definitions->len == 1 ? definitions->items[0] : 0;
}

static uint32_t symbol_read_by(const struct py_names *names, uint32_t n) {
    const struct py_meaning *meaning = &names->of[n];
    return py_node(names->tree, n)->kind == PY_NAME ? py_lookup(names, meaning->scope, meaning->word) : 0;
}

// The import that an expression starts from.
static uint32_t import_behind(const struct py_names *names, uint32_t node) {
    const py_nodes *definitions =
        &py_symbol(names, symbol_read_by(names, py_root(names->tree, node)))->definitions;
    return definitions->len && py_node(names->tree, definitions->items[0])->kind == PY_ALIAS
               ? definitions->items[0]
               : 0;
}

bool py_is_imported(const struct py_names *names, uint32_t node) {
    return import_behind(names, node);
}

static void note_use(struct py_names *names, uint32_t n) {
    const struct py_node *node = py_node(names->tree, n);
    struct py_meaning *meaning = &names->of[n];
    if (node->kind == PY_NAME && !node->stores)
        meaning->uses = symbol_read_by(names, n);
    if (node->kind == PY_ATTRIBUTE && !meaning->defines) {
        uint32_t import = import_behind(names, n), module = names->of[import].module;
        meaning->uses = module ? declared_in(names, module, meaning->word) : 0;
        if (!meaning->uses && (!import || module || names->of[import].uses))
            meaning->uses = declared_in(names, 0, meaning->word);
    }
    if (meaning->uses)
        vec_push(&names->symbols.items[meaning->uses].uses, n);
}

// A kernel is called through a subscript, and __init__ through its class.
static void note_call(struct py_names *names, uint32_t call) {
    const struct py_tree *tree = names->tree;
    uint32_t callee = py_node(tree, call)->child;
    if (py_node(tree, callee)->kind == PY_SUBSCRIPT)
        callee = py_node(tree, callee)->child;
    uint32_t function = py_sole_definition(names, names->of[callee].uses);
    for (int i = 0; i < MAX_IMPORT_CHAIN && py_node(tree, function)->kind == PY_ALIAS; i++)
        function = py_sole_definition(names, names->of[function].uses);
    if (py_node(tree, function)->kind == PY_CLASS) {
        for (function = py_node(tree, function)->child; function && !py_is_named(tree, function, "__init__");)
            function = py_node(tree, function)->next;
    }
    if (py_node(tree, function)->kind == PY_FUNCTION) {
        names->of[call].function = function;
        vec_push(&names->of[function].calls, call);
    }
}

void py_names_build(struct py_names *names, const struct py_tree *tree) {
    *names = (struct py_names){.tree = tree, .of = xcalloc(tree->nodes.len, sizeof *names->of)};
    vec_push(&names->symbols, (struct py_symbol){0});
    vec_push(&names->labels, (py_nodes){0});
    PY_FOR_NODES(n, tree) {
        names->of[n].scope = scope_of(names, n);
        note_definition(names, n);
    }
    PY_FOR_NODES(n, tree)
    if (py_node(tree, n)->kind == PY_ALIAS && tree->modules.len > 1)
        link_import(names, n);
    PY_FOR_NODES(n, tree)
    note_use(names, n);
    PY_FOR_NODES(n, tree)
    if (py_node(tree, n)->kind == PY_CALL)
        note_call(names, n);
}

void py_names_release(struct py_names *names) {
    for (size_t i = 0; i < names->symbols.len; i++) {
        vec_release(&names->symbols.items[i].definitions);
        vec_release(&names->symbols.items[i].uses);
    }
    for (size_t i = 0; i < names->labels.len; i++)
        vec_release(&names->labels.items[i]);
    for (size_t i = 0; names->of && i < names->tree->nodes.len; i++)
        vec_release(&names->of[i].calls);
    free(names->of);
    vec_release(&names->symbols);
    vec_release(&names->labels);
    vec_release(&names->star_imports);
    strmap_release(&names->words);
    strmap_release(&names->scopes);
    *names = (struct py_names){0};
}

bool py_is_portable(const struct py_names *names, uint32_t expression, uint32_t place) {
    PY_FOR_INSIDE(n, names->tree, expression) {
        const struct py_meaning *meaning = &names->of[n];
        if (py_node(names->tree, n)->kind == PY_NAME && !meaning->defines &&
            !py_contains(names->tree, expression, py_symbol(names, meaning->uses)->scope) &&
            py_lookup(names, names->of[place].scope, meaning->word) != meaning->uses)
            return false;
    }
    return true;
}

uint32_t py_assigned_value(const struct py_tree *tree, uint32_t target) {
    const struct py_node *node = py_node(tree, target);
    bool is_plain = node->role == AS_TARGET && py_node(tree, node->parent)->kind == PY_ASSIGN &&
                    !py_next_alike(tree, target) && !py_previous_alike(tree, target);
    return is_plain ? py_child(tree, node->parent, AS_VALUE) : 0;
}

bool py_is_receiver(const struct py_tree *tree, uint32_t parameter) {
    uint32_t function = py_node(tree, parameter)->parent;
    if (py_node(tree, py_node(tree, function)->parent)->kind != PY_CLASS ||
        py_child(tree, function, AS_ARGUMENT) != parameter)
        return false;
    return !py_is_named(tree, py_child(tree, function, AS_DECORATOR), "staticmethod");
}

uint32_t py_argument(const struct py_names *names, uint32_t call, uint32_t parameter) {
    const struct py_tree *tree = names->tree;
    if (py_is_receiver(tree, parameter)) {
        const struct py_node *callee = py_node(tree, py_node(tree, call)->child);
        return callee->kind == PY_ATTRIBUTE ? callee->child : 0;
    }
    uint32_t in_turn = py_child(tree, py_node(tree, parameter)->parent, AS_ARGUMENT);
    if (in_turn && py_is_receiver(tree, in_turn))
        in_turn = py_next_alike(tree, in_turn);
    PY_FOR_CHILDREN(n, tree, call) {
        const struct py_node *given = py_node(tree, n);
        if (given->kind == PY_KEYWORD && names->of[n].word == names->of[parameter].word)
            return given->child;
        if (given->kind == PY_STARRED)
            in_turn = 0;
        if (given->role == AS_ARGUMENT && in_turn == parameter)
            return n;
        if (given->role == AS_ARGUMENT && in_turn)
            in_turn = py_next_alike(tree, in_turn);
    }
    return 0;
}
