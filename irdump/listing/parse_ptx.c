// PTX. The .file and .loc directives become origins; comments and debug sections are left out.
#include "common/syntax/ptx_outline.h"
#include "irdump/listing/listing.h"
#include "irdump/text/scan.h"

struct location {
    int file, line, column;
};

struct parser {
    struct listing *listing;
    struct strmap files;     // by PTX's number
    struct strmap locations; // the latest origin at each location, which is what inlined_at refers to
    struct tokens tokens;
    VEC(uint32_t) closers; // of the bodies that are open
    struct strbuf line;
    int origin;
};

static void read_file(struct parser *parser, const char *text) {
    int number = scan_number(scan_blanks(text));
    const char *quote = text + strcspn(text, "\"\n"), *end;
    if (number < 0 || *quote != '"')
        return;
    struct sources *sources = parser->listing->sources;
    int file = sources_find_quoted(sources, quote, &end);
    if (*scan_blanks(end) == '"') { // clang gives the folder, then the name
        struct strbuf path = {0};
        const char *name = scan_blanks(end) + 1;
        strbuf_addf(&path, "%s/%.*s", *name == '/' ? "" : sources_file(sources, file)->path,
                    (int)strcspn(name, "\"\n"), name);
        file = sources_find(sources, path.data);
        strbuf_release(&path);
    }
    *strmap_at(&parser->files, &number, sizeof number) = file;
}

static struct location scan_location(const char *text) {
    int numbers[3];
    for (int i = 0; i < 3; i++) {
        text = scan_blanks(text);
        numbers[i] = scan_number(text);
        text += strspn(text, "0123456789");
    }
    return (struct location){numbers[0], numbers[1], numbers[2]};
}

static int add_location(struct parser *parser, struct location location, int caller) {
    int file = strmap_get(&parser->files, &location.file, sizeof location.file);
    int origin = file < 0 ? caller : listing_add_origin(parser->listing, file, location.line, caller);
    return *strmap_at(&parser->locations, &location, sizeof location) = origin;
}

static void read_loc(struct parser *parser, const char *text) {
    const char *inlined_at = skip_past(text, "inlined_at");
    int caller = NO_ORIGIN;
    if (inlined_at) {
        struct location call = scan_location(inlined_at);
        caller = strmap_get(&parser->locations, &call, sizeof call);
        if (caller < 0)
            caller = add_location(parser, call, NO_ORIGIN);
    }
    parser->origin = add_location(parser, scan_location(text), caller);
}

// Reads the tokens from `t` to the end of their line, or up to `end`, into parser->line, without comments.
static uint32_t read_line(struct parser *parser, uint32_t t, uint32_t end) {
    const struct tokens *tokens = &parser->tokens;
    strbuf_set_len(&parser->line, 0);
    for (uint32_t first = t; t < end && (t == first || !tokens->at[t].starts_line); t++) {
        uint32_t start = tokens->at[t].start, gap = t == first ? start : token_stop(tokens, t - 1);
        if (memchr(tokens->text + gap, '/', start - gap)) {
            strbuf_add_char(&parser->line, ' ');
            gap = start;
        }
        strbuf_add(&parser->line, tokens->text + gap, token_stop(tokens, t) - gap);
    }
    return t;
}

static void add_lines(struct parser *parser, uint32_t first, uint32_t end, enum line_kind kind) {
    struct listing *listing = parser->listing;
    for (uint32_t t = first; t < end;) {
        bool continues = t > first,
             is_indented = continues && parser->tokens.text[parser->tokens.at[t].start - 1] != '\n';
        t = read_line(parser, t, end);
        struct line *line =
            listing_add_line(listing, arena_copy(&listing->arena, parser->line.data, parser->line.len),
                             kind == LINE_CODE && continues ? LINE_CONTINUATION : kind,
                             kind == LINE_CODE ? parser->origin : NO_ORIGIN);
        line->indent = kind == LINE_LABEL ? 0 : 4 * ((parser->closers.len > 0) + is_indented);
    }
}

static void close_bodies(struct parser *parser, uint32_t before) {
    while (parser->closers.len && vec_last(&parser->closers) < before) {
        uint32_t closer = vec_pop(&parser->closers);
        add_lines(parser, closer, closer + 1, LINE_DECLARATION);
        if (!parser->closers.len)
            listing_end_function(parser->listing);
    }
}

static void open_body(struct parser *parser, const struct ptx_statement *statement) {
    const struct tokens *tokens = &parser->tokens;
    if (statement->kind == PTX_FUNCTION && statement->name) {
        struct word name = token_text(tokens, statement->name);
        listing_begin_function(parser->listing, name.text, name.len, ptx_is_kernel(tokens, statement));
        parser->origin = NO_ORIGIN;
    }
    add_lines(parser, statement->first, statement->body, LINE_DECLARATION);
    add_lines(parser, statement->body, statement->body + 1, LINE_DECLARATION);
    vec_push(&parser->closers, tokens->at[statement->body].partner);
}

static void add_statement(struct parser *parser, const struct ptx_statement *statement) {
    const char *text = ptx_statement_text(&parser->tokens, statement).at;
    close_bodies(parser, statement->first);
    if (statement->body) {
        open_body(parser, statement);
    } else if (statement->kind == PTX_DEBUG && str_starts_with(text, ".loc")) {
        read_line(parser, statement->first, statement->end);
        read_loc(parser, parser->line.data + strlen(".loc"));
    } else if (statement->kind == PTX_LABEL) {
        if (!str_starts_with(text, "$L__tmp") && !str_starts_with(text, "$L__func_")) // the line table's
            add_lines(parser, statement->first, statement->end, LINE_LABEL);
    } else if (statement->kind != PTX_DEBUG) {
        add_lines(parser, statement->first, statement->end,
                  statement->kind == PTX_INSTRUCTION ? LINE_CODE
                  : str_starts_with(text, ".reg")    ? LINE_ASIDE
                                                     : LINE_DECLARATION);
    }
}

void parse_ptx(struct listing *listing) {
    struct parser parser = {.listing = listing, .origin = NO_ORIGIN};
    ptx_statement_vec statements = {0};
    tokens_read(&parser.tokens, LANGUAGE_PTX, strbuf_text(&listing->text), listing->text.len);
    ptx_outline_read(&statements, &parser.tokens);
    for (size_t i = 0; i < statements.len; i++) // the table of files follows the code that refers to it
        if (token_is(&parser.tokens, statements.items[i].first, ".file"))
            read_file(&parser, ptx_statement_text(&parser.tokens, &statements.items[i]).at + strlen(".file"));
    for (size_t i = 0; i < statements.len; i++)
        add_statement(&parser, &statements.items[i]);
    close_bodies(&parser, UINT32_MAX);
    vec_release(&statements);
    vec_release(&parser.closers);
    tokens_release(&parser.tokens);
    strbuf_release(&parser.line);
    strmap_release(&parser.files);
    strmap_release(&parser.locations);
}
