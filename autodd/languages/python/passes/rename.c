// Gives short names to the variables, functions and classes that the files define.
#include "autodd/languages/python/passes.h"

#include "common/base/alloc.h"

// The keywords and strings that stand for a parameter, as in a call or in a kernel's signature.
static bool stands_for_parameter(const struct pass_context *c, uint32_t label) {
    const struct py_node *node = py_node(c->tree, label);
    if (node->kind == PY_KEYWORD)
        return c->names->of[node->parent].function || py_is_named(c->tree, node->parent + 1, "dict");
    return node->kind == PY_CONSTANT;
}

static bool is_named_outside(const struct pass_context *c, uint32_t definition) {
    const struct py_node *node = py_node(c->tree, definition);
    const char *name = py_name(c->tree, definition).text;
    if (node->kind == PY_PARAMETER) // a fixture, say, or what a base class passes
        return py_is_receiver(c->tree, definition) || !c->unit->lives[c->names->of[node->parent].defines];
    bool is_called_by_name =
        (node->kind == PY_FUNCTION || node->kind == PY_CLASS) && !strncasecmp(name, "test", 4);
    return node->kind == PY_ALIAS || is_called_by_name || !strncmp(name, "__", 2);
}

// A word is renamed everywhere or nowhere, so that no name comes to hide another.
static bool *find_fixed_words(const struct pass_context *c, const char *keep) {
    bool *fixed = xcalloc(c->names->labels.len, sizeof *fixed);
    PY_FOR_NODES(n, c->tree) {
        const struct py_node *node = py_node(c->tree, n);
        const struct py_meaning *meaning = &c->names->of[n];
        const struct py_symbol *symbol =
            py_symbol(c->names, meaning->defines ? meaning->defines : meaning->uses);
        uint32_t at = node->name;
        if (!meaning->word || node->kind == PY_CONSTANT || node->kind == PY_KEYWORD ||
            (node->kind == PY_ATTRIBUTE && !symbol->scope))
            continue;
        fixed[meaning->word] |=
            !symbol->scope || symbol->redeclared || (meaning->defines && is_named_outside(c, n)) ||
            byte_ranges_touch(&c->unit->frozen, at, at + 1) || py_name(c->tree, n).len == 1;
        if (node->kind == PY_ALIAS && meaning->uses)
            fixed[py_symbol(c->names, meaning->uses)->word] = true;
    }
    for (const char *at = keep ? keep : ""; *at; at += py_word_length(at) ? py_word_length(at) : 1)
        fixed[py_word(c->names, (struct line){at, py_word_length(at)})] = true;
    return fixed;
}

void py_draft_short_names(struct pass_context *c, const char *keep) {
    bool *fixed = find_fixed_words(c, keep),
         *is_parameter = xcalloc(c->names->labels.len, sizeof *is_parameter);
    const char **short_names = xcalloc(c->names->labels.len, sizeof *short_names);
    unsigned count = 0;
    PY_FOR_NODES(n, c->tree) {
        uint32_t word = c->names->of[n].word;
        if (py_symbol(c->names, c->names->of[n].defines)->scope && !fixed[word] && !short_names[word])
            short_names[word] = py_free_name(c, &count);
        is_parameter[word] |= py_node(c->tree, n)->kind == PY_PARAMETER;
    }
    PY_FOR_NODES(n, c->tree) {
        const struct py_node *node = py_node(c->tree, n);
        const struct py_meaning *meaning = &c->names->of[n];
        bool is_label = node->kind == PY_CONSTANT || node->kind == PY_KEYWORD;
        if (!short_names[meaning->word] ||
            (is_label ? !is_parameter[meaning->word] || !stands_for_parameter(c, n)
                      : !py_symbol(c->names, meaning->defines ? meaning->defines : meaning->uses)->scope))
            continue;
        uint32_t at = node->kind == PY_CONSTANT ? c->tree->tokens.items[node->head].start + 1 : node->name;
        py_replace_bytes(c, at, at + py_word_length(c->tree->text + at), short_names[meaning->word]);
    }
    free(short_names);
    free(is_parameter);
    free(fixed);
}
