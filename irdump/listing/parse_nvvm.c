// LLVM IR. The debug metadata is turned into origins and left out of the listing.
#include "irdump/listing/listing.h"
#include "irdump/text/scan.h"

enum { UNRESOLVED = -2, DEEPEST_CHAIN = 1000, MOST_NODES = 1 << 26 };

struct node {
    const char *text; // what follows "!12 = ", or NULL
    int origin, file;
};

struct parser {
    struct listing *listing;
    VEC(struct node) nodes;
};

static void add_node(struct parser *parser, const char *text) {
    int id = scan_number(text + 1);
    if (id < 0 || id >= MOST_NODES)
        return;
    while (parser->nodes.len <= (size_t)id)
        vec_push(&parser->nodes, (struct node){NULL, UNRESOLVED, UNRESOLVED});
    parser->nodes.items[id].text = skip_past(text, " = ");
}

static struct node *find_node(struct parser *parser, int id) {
    return id >= 0 && (size_t)id < parser->nodes.len && parser->nodes.items[id].text
               ? &parser->nodes.items[id]
               : NULL;
}

void add_llvm_unquoted(struct strbuf *out, const char *text) {
    for (; text && *text && *text != '"'; text++) {
        if (text[0] == '\\' && text[1] && text[2] && text[1] != '\\') {
            strbuf_add_char(out, (char)strtol((char[]){text[1], text[2], '\0'}, NULL, 16));
            text += 2;
        } else {
            text += text[0] == '\\' && text[1];
            strbuf_add_char(out, *text);
        }
    }
}

// The source file of a scope, or -1.
static int file_of(struct parser *parser, int scope_id) {
    const struct node *scope = find_node(parser, scope_id);
    struct node *file = scope ? find_node(parser, number_after(scope->text, "file: !")) : NULL;
    const char *name = file ? skip_past(file->text, "filename: \"") : NULL;
    if (!name)
        return -1;
    if (file->file == UNRESOLVED) {
        struct strbuf path = {0};
        if (*name != '/')
            add_llvm_unquoted(&path, skip_past(name, "directory: \""));
        if (path.len)
            strbuf_add_char(&path, '/');
        add_llvm_unquoted(&path, name);
        file->file = sources_find(parser->listing->sources, strbuf_text(&path));
        strbuf_release(&path);
    }
    return file->file;
}

static int origin_of(struct parser *parser, int id, int depth) {
    struct node *node = find_node(parser, id);
    if (!node || depth > DEEPEST_CHAIN)
        return NO_ORIGIN;
    if (node->origin == UNRESOLVED) {
        bool is_location = strstr(node->text, "!DILocation(");
        int caller = origin_of(parser, number_after(node->text, "inlinedAt: !"), depth + 1);
        int file = file_of(parser, is_location ? number_after(node->text, "scope: !") : id);
        int line = number_after(node->text, "line: ");
        node->origin = file < 0 ? caller : listing_add_origin(parser->listing, file, line, caller);
    }
    return node->origin;
}

// Cuts the attachments (", !dbg !12, !tbaa !3") off an instruction and returns the node of !dbg, or -1.
static int cut_attachments(char *text) {
    int location = number_after(text, " !dbg !");
    char *quote = strrchr(text, '"');
    char *first = strstr(quote ? quote : text, ", !");
    if (first)
        *first = '\0';
    return location;
}

static void begin_definition(struct listing *listing, char *text) {
    const char *name = strchrnul(text, '@');
    name += *name == '@';
    name += *name == '"';
    listing_begin_function(listing, name, strcspn(name, "(\""), strstr(text, " ptx_kernel "));
    char *attachment = strstr(text, " !dbg !");
    int location = attachment ? number_after(attachment, "!dbg !") : -1;
    if (attachment)
        memcpy(attachment, " {", sizeof " {");
    listing_add_line(listing, text, LINE_DECLARATION, location);
}

static void add_body_line(struct listing *listing, char *text) {
    if (*text == ' ') {
        bool continues = str_starts_with(text, "    ") || str_equal(text, "  ]");
        int location = cut_attachments(text);
        listing_add_line(listing, text, continues ? LINE_CONTINUATION : LINE_CODE, location);
    } else if (*text == '}') {
        listing_add_line(listing, text, LINE_DECLARATION, NO_ORIGIN);
        listing_end_function(listing);
    } else {
        char *predecessors = strstr(text, "  ");
        if (predecessors)
            *predecessors = '\0';
        listing_add_line(listing, text, LINE_LABEL, NO_ORIGIN);
    }
}

void parse_nvvm(struct listing *listing) {
    struct parser parser = {.listing = listing};
    bool in_body = false;
    char *cursor = listing->text.data;
    for (char *text; (text = scan_line(&cursor));) {
        if (!*text)
            continue;
        if (in_body) {
            in_body = *text != '}';
            add_body_line(listing, text);
        } else if (str_starts_with(text, "define ")) {
            in_body = true;
            begin_definition(listing, text);
        } else if (*text == '!') {
            add_node(&parser, text);
        } else if (strchr("@%", *text) || str_starts_with(text, "declare ")) {
            cut_attachments(text);
            listing_add_line(listing, text, strstr(text, "llvm.metadata") ? LINE_ASIDE : LINE_DECLARATION,
                             NO_ORIGIN);
        }
    }
    // Metadata comes last, so until now `origin` held the number of a node.
    for (size_t i = 0; i < listing->lines.len; i++)
        listing->lines.items[i].origin = origin_of(&parser, listing->lines.items[i].origin, 0);
    vec_release(&parser.nodes);
}
