// One statement to a line and one line to a statement, without comments. The other passes do best on that, so
// it comes first as well as last.
#include "autodd/languages/python/passes.h"

#include "common/base/alloc.h"
#include "common/base/str.h"

enum { INDENT = 4 };

// What the tree says of a token.
struct place {
    bool starts_statement;
    bool stands_apart;  // a definition of a module, or what follows one or its imports
    bool is_idle_comma; // before the bracket that ends a call, a definition or a list
};

static struct place *find_places(const struct py_tree *tree) {
    struct place *places = xcalloc(tree->tokens.len, sizeof *places);
    PY_FOR_NODES(n, tree) {
        const struct py_node *node = py_node(tree, n), *previous = py_node(tree, node->previous);
        bool is_definition = node->kind == PY_FUNCTION || node->kind == PY_CLASS;
        if (py_is_statement(node)) {
            places[node->tokens.start].starts_statement = true;
            places[node->tokens.start].stands_apart =
                py_is_statement(previous) &&
                (is_definition || previous->kind == PY_FUNCTION || previous->kind == PY_CLASS ||
                 ((previous->kind == PY_IMPORT || previous->kind == PY_IMPORT_FROM) &&
                  node->kind != PY_IMPORT && node->kind != PY_IMPORT_FROM));
        }
        bool is_item =
            node->role == AS_ARGUMENT || node->role == AS_KEYWORD || node->role == AS_REST ||
            py_node(tree, node->parent)->kind == PY_DICT ||
            (node->role == AS_ITEM && (node->previous || py_node(tree, node->parent)->kind != PY_TUPLE));
        uint32_t after = node->outer.end;
        if (is_item && py_token_is(tree, after, ",") &&
            strchr(")]}", tree->text[tree->tokens.items[after + 1].start]))
            places[after].is_idle_comma = true;
    }
    return places;
}

struct layout {
    struct pass_context *c;
    struct place *places;
    VEC(size_t) widths; // of the old indentation, for each open block
    size_t depth;       // of the line that is being written
    bool is_untidy;     // in a way that hinders other passes
};

static const char *line_break(struct layout *layout, uint32_t t, bool is_first) {
    const struct py_tree *tree = layout->c->tree;
    if (tree->tokens.items[t].starts_line) {
        size_t width = py_indentation(tree, t).len;
        while (layout->widths.len && vec_last(&layout->widths) > width)
            layout->widths.len--;
        if (width > (layout->widths.len ? vec_last(&layout->widths) : 0))
            vec_push(&layout->widths, width);
        layout->depth = layout->widths.len;
    } else if (py_token_is(tree, t - 1, ":")) {
        layout->depth++;
    }
    return py_format(layout->c, "%s%*s",
                     is_first                         ? ""
                     : layout->places[t].stands_apart ? "\n\n"
                                                      : "\n",
                     (int)(layout->depth * INDENT), "");
}

static const char *space_before(const struct py_tree *tree, uint32_t t, bool had_space) {
    char before = tree->text[tree->tokens.items[t - 1].end - 1],
         after = tree->text[tree->tokens.items[t].start];
    if (strchr("([{", before) || strchr(")]},", after))
        return "";
    return had_space || before == ',' ? " " : "";
}

// The line that says how the file is encoded, with its end.
static struct line encoding_line(const char *text) {
    for (int i = 0; i < 2 && *text == '#'; i++) {
        size_t len = strcspn(text, "\n");
        if (text[len] &&
            (memmem(text, len, "coding:", strlen("coding:")) ||
             memmem(text, len, "coding=", strlen("coding="))) &&
            !memmem(text, len, "utf-8", strlen("utf-8")))
            return (struct line){text, len + 1};
        text += len + (text[len] != '\0');
    }
    return (struct line){"", 0};
}

static void set_gap(struct layout *layout, uint32_t start, uint32_t end, const char *wanted) {
    const char *old = layout->c->tree->text + start;
    size_t len = end - start;
    if ((len == strlen(wanted) && !memcmp(old, wanted, len)) ||
        byte_ranges_touch(&layout->c->unit->frozen, start, end))
        return;
    py_replace_bytes(layout->c, start, end, wanted);
    layout->is_untidy |= memchr(old, '#', len) || memchr(old, '\r', len) || memchr(old, ';', len) ||
                         (*wanted && memchr(old, '\n', len) == NULL && strchr(wanted, '\n') && len) ||
                         (start && old[-1] != '\n' && memchr(old, '\n', len) && !strchr(wanted, '\n'));
}

static void lay_out_module(struct layout *layout, size_t file) {
    struct pass_context *c = layout->c;
    const struct py_tree *tree = c->tree;
    const struct py_node *module = py_node(tree, tree->modules.items[file]);
    uint32_t start = tree->file_starts.items[file], file_end = tree->tokens.items[module->tokens.end].start;
    // Frozen lines keep their indentation, so the lines around them must too.
    bool keeps_lines = byte_ranges_touch(&c->unit->frozen, start, file_end);
    layout->widths.len = 0;
    if (!module->child && module->tokens.start < module->tokens.end)
        return;
    for (uint32_t t = module->tokens.start; t < module->tokens.end; t++) {
        const struct py_token *token = &tree->tokens.items[t];
        bool is_first = t == module->tokens.start,
             breaks = token->starts_line || layout->places[t].starts_statement;
        if (layout->places[t].is_idle_comma || (!keeps_lines && py_token_is(tree, t, ";")))
            continue;
        const char *gap =
            breaks ? line_break(layout, t, is_first) : space_before(tree, t, start < token->start);
        if (breaks && keeps_lines) {
            struct line own = py_indentation(tree, t);
            gap = token->starts_line
                      ? py_format(c, "%.*s%.*s", (int)strspn(gap, "\n"), gap, (int)own.len, own.text)
                      : " ";
        }
        struct line encoding = is_first ? encoding_line(tree->text + start) : (struct line){"", 0};
        set_gap(layout, start, token->start, py_format(c, "%.*s%s", (int)encoding.len, encoding.text, gap));
        start = token->end;
    }
    set_gap(layout, start, file_end, module->child ? "\n" : "");
}

static bool draft_layout(struct pass_context *c) {
    struct layout layout = {.c = c, .places = find_places(c->tree)};
    for (size_t file = 0; file < c->tree->modules.len; file++)
        lay_out_module(&layout, file);
    vec_release(&layout.widths);
    free(layout.places);
    return layout.is_untidy;
}

void py_draft_layout(struct pass_context *c) {
    draft_layout(c);
}

void py_propose_layout(struct pass_context *c) {
    struct edit *edit = draft_layout(c) ? py_emit(c, 0, 0, 0.99f) : NULL;
    if (edit) {
        edit->gain = (int32_t)c->tree->files->tokens; // so that it goes first
        edit->alone = true;
    }
    py_discard(c);
}
