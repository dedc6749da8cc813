// PTX. The .file and .loc directives become origins; comments and debug sections are left out.
#include "irdump/listing/listing.h"
#include "irdump/text/scan.h"

enum region { TOP_LEVEL, FUNCTION_HEAD, FUNCTION_BODY, DEBUG_SECTION };

struct location {
    int file, line, column;
};

struct parser {
    struct listing *listing;
    struct strmap files;     // by PTX's number
    struct strmap locations; // the latest origin at each location, which is what inlined_at refers to
    enum region region;
    int braces, origin;
    bool in_statement;
};

// The table of files follows the code that refers to it.
static void read_files(struct parser *parser, const char *text) {
    for (const char *at = text; (at = skip_past(at, ".file"));) {
        int number = scan_number(scan_blanks(at));
        const char *quote = at + strcspn(at, "\"\n"), *end;
        if (number < 0 || *quote != '"')
            continue;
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

static void cut_comment(char *text) {
    char *comment = strstr(text, "//");
    if (!comment || memchr(text, '"', (size_t)(comment - text)))
        return;
    while (comment > text && (comment[-1] == ' ' || comment[-1] == '\t'))
        comment--;
    *comment = '\0';
}

static bool begins_function(struct parser *parser, const char *text) {
    const char *entry = skip_past(text, ".entry"), *name = entry ? entry : skip_past(text, ".func");
    if (!name || *text != '.' || str_starts_with(text, ".extern"))
        return false;
    name = scan_blanks(name);
    if (*name == '(') // the return value
        name = scan_blanks(strchrnul(name, ')') + (strchr(name, ')') != NULL));
    listing_begin_function(parser->listing, name, strcspn(name, "( \t;"), entry);
    parser->origin = NO_ORIGIN;
    return true;
}

static enum line_kind kind_in_body(struct parser *parser, const char *text) {
    bool continues = parser->in_statement;
    const char *start = scan_blanks(text + strspn(text, "{}"));
    if (!continues && str_ends_with(text, ":"))
        return LINE_LABEL;
    if (!continues && (!*start || *start == '.'))
        return str_starts_with(start, ".reg") && start == text ? LINE_ASIDE : LINE_DECLARATION;
    parser->in_statement = !strchr(text, ';');
    return continues ? LINE_CONTINUATION : LINE_CODE;
}

static void count_braces(struct parser *parser, const char *text) {
    for (const char *at = text; (at = strpbrk(at, "{}")); at++)
        parser->braces += *at == '{' ? 1 : -1;
}

static void add_line(struct parser *parser, const char *text) {
    struct listing *listing = parser->listing;
    const char *start = scan_blanks(text);
    if (parser->region == TOP_LEVEL && begins_function(parser, start))
        parser->region = FUNCTION_HEAD;
    bool in_body = parser->region == FUNCTION_BODY;
    enum line_kind kind = in_body ? kind_in_body(parser, start) : LINE_DECLARATION;
    bool is_instruction = kind == LINE_CODE || kind == LINE_CONTINUATION;
    struct line *line = listing_add_line(listing, text, kind, is_instruction ? parser->origin : NO_ORIGIN);
    if (in_body && kind != LINE_LABEL)
        line->indent = kind == LINE_CONTINUATION ? 8 : 4;
    if (parser->region == TOP_LEVEL)
        return;
    count_braces(parser, start);
    if (parser->braces > 0) {
        parser->region = FUNCTION_BODY;
    } else if (in_body || strchr(start, '}')) {
        line->indent = 0;
        listing_end_function(listing);
        parser->region = TOP_LEVEL;
        parser->braces = 0;
    } else if (str_ends_with(start, ";") && !str_starts_with(start, ".pragma")) {
        listing->functions.len--; // only a prototype
        parser->region = TOP_LEVEL;
    }
}

// Inline assembly may put several statements on a line.
static void add_statements(struct parser *parser, const char *text) {
    for (const char *end; !strchr(text, '"') && (end = strchr(text, ';')) && *scan_blanks(end + 1);
         text = end + 1)
        add_line(parser, arena_copy(&parser->listing->arena, text, (size_t)(end + 1 - text)));
    add_line(parser, text);
}

void parse_ptx(struct listing *listing) {
    struct parser parser = {.listing = listing, .origin = NO_ORIGIN};
    read_files(&parser, strbuf_text(&listing->text));
    char *cursor = listing->text.data;
    for (char *text; (text = scan_line(&cursor));) {
        cut_comment(text);
        const char *start = scan_blanks(text), *location = skip_prefix(start, ".loc");
        if (parser.region == DEBUG_SECTION || (parser.region == TOP_LEVEL && skip_prefix(start, ".section")))
            parser.region = strchr(start, '}') ? TOP_LEVEL : DEBUG_SECTION;
        else if (location && !char_is_word(*location))
            read_loc(&parser, location);
        else if (*start && !str_starts_with(start, ".file") && !str_starts_with(start, "$L__tmp") &&
                 !str_starts_with(start, "$L__func_"))
            add_statements(&parser, text);
    }
    strmap_release(&parser.files);
    strmap_release(&parser.locations);
}
