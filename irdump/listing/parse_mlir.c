// Triton's IR, which is MLIR. Locations become origins, and are left out of the listing.
#include "irdump/listing/listing.h"
#include "irdump/text/scan.h"

enum { DEEPEST_CHAIN = 100 };

struct parser {
    struct listing *listing;
    struct strmap aliases; // "#loc12" to its place in `definitions`
    VEC(const char *) definitions;
    int budget; // of steps for one location, since aliases may nest without end
};

// The bracket that closes the group in which `at` lies, or the end of the text. `stop` also ends the search.
static const char *group_end(const char *at, const char *stop) {
    for (int depth = 0; *at && (depth || !stop || !str_starts_with(at, stop)); at++) {
        if (*at == '"')
            while (at[1] && *++at != '"')
                at += *at == '\\' && at[1];
        else if ((depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']')) < 0)
            break;
    }
    return at;
}

// One of: #alias, "file":line:column, "name"(location), callsite(callee at caller), fused[location, ...].
static int origin_of(struct parser *parser, const char *at, int caller) {
    const char *rest;
    if (parser->budget-- <= 0)
        return caller;
    if (*at == '#') {
        int index = strmap_get(&parser->aliases, at, 1 + word_length(at + 1));
        const char *const *definitions = parser->definitions.items;
        return definitions && index >= 0 ? origin_of(parser, definitions[index], caller) : caller;
    }
    if ((rest = skip_prefix(at, "callsite("))) {
        const char *site = skip_prefix(group_end(rest, " at "), " at ");
        return origin_of(parser, rest, site ? origin_of(parser, site, caller) : caller);
    }
    if (str_starts_with(at, "fused") && (rest = strchr(at, '[')))
        return origin_of(parser, rest + 1, caller);
    if (*at != '"' || !(rest = strchr(at + 1, '"')))
        return caller;
    if (rest[1] != ':')
        return rest[1] == '(' ? origin_of(parser, rest + 2, caller) : caller;
    struct strbuf path = {0};
    add_llvm_unquoted(&path, at + 1);
    int file = sources_find(parser->listing->sources, strbuf_text(&path));
    strbuf_release(&path);
    return listing_add_origin(parser->listing, file, scan_number(rest + 2), caller);
}

// Cuts every location out of a line, and returns the origin of the one that ends it.
static int cut_locations(struct parser *parser, char *text) {
    int origin = NO_ORIGIN;
    for (char *at = text; (at = strstr(at, " loc("));) {
        const char *location = at + strlen(" loc("), *end = group_end(location, NULL);
        end += *end != '\0';
        parser->budget = DEEPEST_CHAIN;
        origin = *end ? NO_ORIGIN : origin_of(parser, location, NO_ORIGIN);
        memmove(at, end, strlen(end) + 1);
    }
    return origin;
}

// An operation with a body, such as a loop, has its location after its closing brace.
static void add_lines(struct parser *parser, char *const *texts, size_t count) {
    struct listing *listing = parser->listing;
    VEC(size_t) open = {0};
    for (size_t i = 0; i < count; i++) {
        int origin = cut_locations(parser, texts[i]);
        const char *start = scan_blanks(texts[i]), *name = strchr(start, '@');
        bool closes = *start == '}' && open.len, opens = str_ends_with(start, "{");
        if (str_starts_with(start, "tt.func ") && name)
            listing_begin_function(listing, name + 1, strcspn(name + 1, "("), strstr(start, " public @"));
        bool is_code = open.len >= 2 && !closes;
        struct line *line = listing_add_line(listing, start,
                                             *start == '^' ? LINE_LABEL
                                             : is_code     ? LINE_CODE
                                                           : LINE_DECLARATION,
                                             origin);
        line->indent = (uint8_t)(start - texts[i] < UINT8_MAX ? start - texts[i] : UINT8_MAX);
        if (closes && !opens)
            listing->lines.items[vec_pop(&open)].origin = origin;
        else if (opens && !closes)
            vec_push(&open, listing->lines.len - 1);
        if (closes && open.len <= 1)
            listing_end_function(listing);
    }
    vec_release(&open);
}

void parse_mlir(struct listing *listing) {
    struct parser parser = {.listing = listing, .aliases.borrows_keys = true};
    VEC(char *) texts = {0};
    char *cursor = listing->text.data;
    for (char *text; (text = scan_line(&cursor));) {
        const char *definition = *text == '#' ? skip_past(text, " = loc(") : NULL;
        if (definition) {
            *strmap_at(&parser.aliases, text, 1 + word_length(text + 1)) = (int)parser.definitions.len;
            vec_push(&parser.definitions, definition);
        } else if (*text) {
            vec_push(&texts, text);
        }
    }
    add_lines(&parser, texts.items, texts.len);
    vec_release(&texts);
    vec_release(&parser.definitions);
    strmap_release(&parser.aliases);
}
