// All the Python files of a candidate as one text, one list of tokens and one tree. Index 0 means "none"
// everywhere. Nodes are in the order of the source, parents first, so a node's descendants follow it.
#pragma once

#include <string.h>

#include "autodd/languages/python/analysis/lexer.h"
#include "autodd/languages/python/analysis/parser.h"
#include "autodd/model/candidate.h"
#include "common/base/lines.h"

struct py_range {
    uint32_t start, end;
};

struct py_node {
    uint8_t kind, role;
    bool stores;
    bool quoted; // a name or an attribute in an f-string, whose tokens are the string's
    uint32_t parent, child, previous, next;
    uint32_t after;     // the first node that is no descendant
    uint32_t statement; // the innermost, which may be the node itself
    uint32_t head;      // the token where Python says it starts: after any decorators or stars
    // In tokens. `outer` takes in the parentheses around it.
    struct py_range tokens, outer;
    uint32_t name; // the offset of the word that it names or defines
};

struct py_tree {
    struct candidate *files;
    char *text;
    VEC(struct py_token) tokens; // without comments, and with an empty one after each file
    VEC(struct py_token) comments;
    VEC(struct py_node) nodes;
    VEC(uint32_t) file_starts, modules; // a module has no children if its file does not parse
};

// `dumps` holds the parser's reply for each file, or NULL. Retains the files.
void py_tree_build(struct py_tree *tree, struct candidate *files, char *const *dumps);
void py_tree_release(struct py_tree *tree);

// Turns Python's lines and columns into offsets.
typedef VEC(uint32_t) py_lines;
py_lines py_find_lines(const struct source *file);
uint32_t py_offset(const py_lines *lines, unsigned long line, unsigned long column);

uint32_t py_file_at(const struct py_tree *tree, uint32_t offset);
uint64_t py_origin(const struct py_tree *tree, uint32_t offset);
// The first token that ends after the offset.
uint32_t py_token_at(const struct py_tree *tree, uint32_t offset);
bool py_token_is(const struct py_tree *tree, uint32_t token, const char *text);
struct py_range py_bytes(const struct py_tree *tree, struct py_range tokens);
struct line py_name(const struct py_tree *tree, uint32_t node);
bool py_is_named(const struct py_tree *tree, uint32_t node, const char *name);
// The white space before a token that starts a line.
struct line py_indentation(const struct py_tree *tree, uint32_t token);

static inline const struct py_node *py_node(const struct py_tree *tree, uint32_t node) {
    return &tree->nodes.items[node];
}

static inline bool py_is_statement(const struct py_node *node) {
    return node->kind >= PY_STATEMENT && node->kind <= PY_EVALUATE;
}

// One that has a value by itself.
static inline bool py_is_expression(const struct py_node *node) {
    return node->kind >= PY_EXPRESSION && node->kind <= PY_NAME && !node->stores && !node->quoted;
}

static inline uint32_t py_size(const struct py_node *node) {
    return node->outer.end - node->outer.start;
}

static inline bool py_contains(const struct py_tree *tree, uint32_t outer, uint32_t inner) {
    return inner >= outer && inner < py_node(tree, outer)->after;
}

// The first child in that role.
uint32_t py_child(const struct py_tree *tree, uint32_t node, enum py_role role);
// The next and the previous statement of a block, or item of a list.
uint32_t py_next_alike(const struct py_tree *tree, uint32_t node);
uint32_t py_previous_alike(const struct py_tree *tree, uint32_t node);
uint32_t py_last_alike(const struct py_tree *tree, uint32_t node);
// The nearest ancestor of that kind.
uint32_t py_enclosing(const struct py_tree *tree, uint32_t node, enum py_kind kind);
// What a chain of attributes, subscripts and calls starts with.
uint32_t py_root(const struct py_tree *tree, uint32_t node);
bool py_is_elif(const struct py_tree *tree, uint32_t node);
bool py_is_string(const struct py_tree *tree, uint32_t node);
bool py_same_text(const struct py_tree *tree, uint32_t a, uint32_t b);

#define PY_FOR_NODES(n, tree) for (uint32_t n = 1; (n) < (tree)->nodes.len; (n)++)
#define PY_FOR_CHILDREN(n, tree, parent)                                                                     \
    for (uint32_t n = py_node(tree, parent)->child; n; (n) = py_node(tree, n)->next)
// The node and its descendants.
#define PY_FOR_INSIDE(n, tree, top) for (uint32_t n = (top); (n) < py_node(tree, top)->after; (n)++)
