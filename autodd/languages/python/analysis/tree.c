#include "autodd/languages/python/analysis/tree.h"

#include "common/base/alloc.h"
#include "common/base/str.h"

py_lines py_find_lines(const struct source *file) {
    py_lines lines = {0};
    vec_push(&lines, str_starts_with(file->text, "\xef\xbb\xbf") ? 3 : 0);
    for (const char *at = file->text; (at = strchr(at, '\n'));)
        vec_push(&lines, (uint32_t)(++at - file->text));
    vec_push(&lines, (uint32_t)file->len);
    return lines;
}

uint32_t py_offset(const py_lines *lines, unsigned long line, unsigned long column) {
    if (!line || line >= lines->len)
        return vec_last(lines);
    uint32_t start = lines->items[line - 1], end = lines->items[line];
    return column < end - start ? start + (uint32_t)column : end;
}

uint32_t py_file_at(const struct py_tree *tree, uint32_t offset) {
    uint32_t file = 0;
    while (file + 1 < tree->file_starts.len && tree->file_starts.items[file + 1] <= offset)
        file++;
    return file;
}

uint64_t py_origin(const struct py_tree *tree, uint32_t offset) {
    uint32_t file = py_file_at(tree, offset);
    return source_origin(tree->files->files.items[file], offset - tree->file_starts.items[file]);
}

uint32_t py_token_at(const struct py_tree *tree, uint32_t offset) {
    uint32_t low = 1, high = (uint32_t)tree->tokens.len - 1;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        const struct py_token *token = &tree->tokens.items[middle];
        if (token->end > offset || token->start >= offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

bool py_token_is(const struct py_tree *tree, uint32_t token, const char *text) {
    const struct py_token *at = &tree->tokens.items[token];
    return at->end - at->start == strlen(text) && str_starts_with(tree->text + at->start, text);
}

struct py_range py_bytes(const struct py_tree *tree, struct py_range tokens) {
    uint32_t start = tree->tokens.items[tokens.start].start;
    return (struct py_range){start,
                             tokens.end > tokens.start ? tree->tokens.items[tokens.end - 1].end : start};
}

struct line py_name(const struct py_tree *tree, uint32_t node) {
    const char *name = tree->text + py_node(tree, node)->name;
    return (struct line){name, py_word_length(name)};
}

bool py_is_named(const struct py_tree *tree, uint32_t node, const char *name) {
    struct line own = py_name(tree, node);
    return own.len == strlen(name) && str_starts_with(own.text, name);
}

struct line py_indentation(const struct py_tree *tree, uint32_t token) {
    const char *end = tree->text + tree->tokens.items[token].start, *start = end;
    while (start[-1] == ' ' || start[-1] == '\t')
        start--;
    return (struct line){start, (size_t)(end - start)};
}

uint32_t py_child(const struct py_tree *tree, uint32_t node, enum py_role role) {
    PY_FOR_CHILDREN(child, tree, node)
    if (py_node(tree, child)->role == role)
        return child;
    return 0;
}

uint32_t py_next_alike(const struct py_tree *tree, uint32_t node) {
    uint32_t next = py_node(tree, node)->next;
    return py_node(tree, next)->role == py_node(tree, node)->role ? next : 0;
}

uint32_t py_previous_alike(const struct py_tree *tree, uint32_t node) {
    uint32_t previous = py_node(tree, node)->previous;
    return py_node(tree, previous)->role == py_node(tree, node)->role ? previous : 0;
}

uint32_t py_last_alike(const struct py_tree *tree, uint32_t node) {
    for (uint32_t next; (next = py_next_alike(tree, node));)
        node = next;
    return node;
}

uint32_t py_enclosing(const struct py_tree *tree, uint32_t node, enum py_kind kind) {
    do
        node = py_node(tree, node)->parent;
    while (node && py_node(tree, node)->kind != kind);
    return node;
}

uint32_t py_root(const struct py_tree *tree, uint32_t node) {
    for (;;) {
        const struct py_node *at = py_node(tree, node);
        if (!at->child || (at->kind != PY_ATTRIBUTE && at->kind != PY_SUBSCRIPT && at->kind != PY_CALL))
            return node;
        node = at->child;
    }
}

bool py_is_elif(const struct py_tree *tree, uint32_t node) {
    return py_node(tree, node)->kind == PY_IF && py_token_is(tree, py_node(tree, node)->head, "elif");
}

bool py_is_string(const struct py_tree *tree, uint32_t node) {
    const struct py_node *at = py_node(tree, node);
    return at->kind == PY_CONSTANT && tree->tokens.items[at->head].kind == PY_STRING;
}

bool py_same_text(const struct py_tree *tree, uint32_t a, uint32_t b) {
    struct py_range x = py_bytes(tree, py_node(tree, a)->tokens),
                    y = py_bytes(tree, py_node(tree, b)->tokens);
    return x.end - x.start == y.end - y.start &&
           !memcmp(tree->text + x.start, tree->text + y.start, x.end - x.start);
}

// The nodes from the module down to the latest.
typedef VEC(uint32_t) ancestry;

static uint32_t add_node(struct py_tree *tree, ancestry *open, size_t depth, struct py_node node) {
    uint32_t index = (uint32_t)tree->nodes.len;
    node.parent = depth ? open->items[depth - 1] : 0;
    node.previous = depth && depth < open->len ? open->items[depth] : 0;
    node.statement = py_is_statement(&node) ? index : py_node(tree, node.parent)->statement;
    node.outer = node.tokens;
    node.after = index + 1;
    if (node.previous)
        tree->nodes.items[node.previous].next = index;
    else if (node.parent)
        tree->nodes.items[node.parent].child = index;
    vec_push(&tree->nodes, node);
    open->len = depth;
    vec_push(open, index);
    return index;
}

// Before Python 3.12, the parser cannot say where the names in an f-string are.
static void add_quoted_names(struct py_tree *tree, ancestry *open, uint32_t string) {
    struct py_node whole = *py_node(tree, string);
    struct py_range bytes = py_bytes(tree, whole.tokens);
    size_t depth = open->len;
    bool in_code = false;
    for (uint32_t at = bytes.start, len; at < bytes.end; at += len ? len : 1) {
        const char *text = tree->text + at;
        len = py_word_length(text);
        if (!in_code && str_starts_with(text, "{{"))
            len = 2;
        else if (!in_code && str_starts_with(text, "\\N{")) // a character by its name
            len = 3;
        else if (!len)
            in_code = *text == '{' || (in_code && *text != '}' && *text != ':' && *text != '!');
        else if (in_code && !char_is_digit(*text) && text[-1] != '\'' && text[-1] != '"')
            add_node(tree, open, depth,
                     (struct py_node){.kind = text[-1] == '.' ? PY_ATTRIBUTE : PY_NAME,
                                      .quoted = true,
                                      .head = whole.head,
                                      .tokens = whole.tokens,
                                      .name = at});
    }
}

static uint32_t name_token(const struct py_tree *tree, const struct py_node *node) {
    uint32_t last = node->tokens.end - 1;
    switch (node->kind) {
    case PY_NAME:
    case PY_PARAMETER:
    case PY_KEYWORD:
        return node->head;
    case PY_ATTRIBUTE:
        return last;
    case PY_FUNCTION:
    case PY_CLASS:
        return node->head + 1 + py_token_is(tree, node->head, "async");
    case PY_ALIAS:
        return py_token_is(tree, last - 1, "as") ? last : node->head;
    case PY_HANDLER:
        for (uint32_t t = node->head; t < last && !py_token_is(tree, t, ":"); t++)
            if (py_token_is(tree, t, "as"))
                return t + 1;
        return 0;
    default:
        return 0;
    }
}

static void add_module(struct py_tree *tree, const struct source *file, uint32_t base, const char *dump) {
    uint32_t first = (uint32_t)tree->tokens.len;
    struct py_lexer lexer = {.text = tree->text, .at = base, .end = base + (uint32_t)file->len};
    for (struct py_token token; py_lex(&lexer, &token);) {
        if (token.kind == PY_COMMENT)
            vec_push(&tree->comments, token);
        else
            vec_push(&tree->tokens, token);
    }
    uint32_t end = (uint32_t)tree->tokens.len;
    vec_push(&tree->tokens, (struct py_token){lexer.end, lexer.end, PY_OPERATOR, true});
    ancestry open = {0};
    vec_push(
        &tree->modules,
        add_node(tree, &open, 0, (struct py_node){.kind = PY_MODULE, .head = first, .tokens = {first, end}}));
    py_lines lines = py_find_lines(file);
    for (char *at = (char *)dump; at && *at && first < end; at += *at == '\n') {
        enum { DEPTH, KIND, ROLE, STORES, LINE, COLUMN, END_LINE, END_COLUMN, FIELDS };
        unsigned long field[FIELDS];
        for (int i = 0; i < FIELDS; i++)
            field[i] = strtoul(at, &at, 10);
        if (!field[DEPTH] || field[DEPTH] > open.len)
            break;
        struct py_node node = {
            .kind = (uint8_t)field[KIND], .role = (uint8_t)field[ROLE], .stores = field[STORES]};
        uint32_t head = py_token_at(tree, base + py_offset(&lines, field[LINE], field[COLUMN]));
        uint32_t last = py_token_at(tree, base + py_offset(&lines, field[END_LINE], field[END_COLUMN]) - 1);
        node.head = head < end ? head : end - 1;
        node.tokens = (struct py_range){node.head, last < node.head ? node.head + 1
                                                   : last < end     ? last + 1
                                                                    : end};
        node.name = tree->tokens.items[name_token(tree, &node)].start;
        uint32_t index = add_node(tree, &open, field[DEPTH], node);
        if (node.kind == PY_FSTRING)
            add_quoted_names(tree, &open, index);
    }
    vec_release(&lines);
    vec_release(&open);
}

static void take_in_parentheses(const struct py_tree *tree, struct py_node *node) {
    // Those that come straight after a callee or a class's name belong to the parent.
    const struct py_node *parent = py_node(tree, node->parent);
    uint32_t least = parent->tokens.start;
    if (node->role == AS_ARGUMENT && parent->kind == PY_CLASS)
        least = parent->head + 3;
    if (node->role == AS_ARGUMENT && parent->kind == PY_CALL)
        for (least = py_node(tree, parent->child)->tokens.end;
             !py_token_is(tree, least++, "(") && least < node->head;) {
        }
    if (node->role == AS_DECORATOR || node->role == AS_DEFAULT)
        least = 1;
    if (node->kind == PY_COMPREHENSION && node->head < least) // a generator that is a call's only argument
        node->outer = node->tokens = (struct py_range){node->head + 1, node->tokens.end - 1};
    while (node->outer.start > least && py_token_is(tree, node->outer.start - 1, "(") &&
           py_token_is(tree, node->outer.end, ")"))
        node->outer = (struct py_range){node->outer.start - 1, node->outer.end + 1};
}

// Children first, since a parent must cover them: Python leaves out decorators and default values.
static void settle_extents(struct py_tree *tree) {
    for (uint32_t n = (uint32_t)tree->nodes.len - 1; n; n--) {
        struct py_node *node = &tree->nodes.items[n], *parent = &tree->nodes.items[node->parent];
        node->tokens.start -= node->role == AS_REST;
        node->outer = node->tokens;
        if (node->kind >= PY_EXPRESSION && node->kind <= PY_NAME && !node->quoted)
            take_in_parentheses(tree, node);
        if (!node->parent)
            continue;
        if (parent->after < node->after)
            parent->after = node->after;
        if (node->role == AS_DECORATOR)
            parent->tokens.start = node->outer.start - 1;
        if (node->role == AS_DEFAULT)
            parent->tokens.end = node->outer.end;
    }
}

void py_tree_build(struct py_tree *tree, struct candidate *files, char *const *dumps) {
    *tree = (struct py_tree){.files = candidate_retain(files)};
    struct strbuf text = {0};
    for (size_t i = 0; i < files->files.len; i++) {
        strbuf_add_char(&text, '\n');
        vec_push(&tree->file_starts, (uint32_t)text.len);
        strbuf_add(&text, files->files.items[i]->text, files->files.items[i]->len);
    }
    tree->text = strbuf_detach(&text);
    vec_push(&tree->tokens, (struct py_token){.kind = PY_OPERATOR});
    vec_push(&tree->nodes, (struct py_node){0});
    for (size_t i = 0; i < files->files.len; i++)
        add_module(tree, files->files.items[i], tree->file_starts.items[i], dumps[i]);
    settle_extents(tree);
}

void py_tree_release(struct py_tree *tree) {
    candidate_release(tree->files);
    free(tree->text);
    vec_release(&tree->tokens);
    vec_release(&tree->comments);
    vec_release(&tree->nodes);
    vec_release(&tree->file_starts);
    vec_release(&tree->modules);
    *tree = (struct py_tree){0};
}
