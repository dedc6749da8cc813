// The output of `nvdisasm -c -gi`.
#include "irdump/listing/listing.h"
#include "irdump/text/scan.h"

struct parser {
    struct listing *listing;
    VEC(struct origin) chain; // the "//## File" lines before an instruction, innermost first
    int origin;
};

// ptxas takes the last backslash of an escaped name for a folder's end: "\303\255" comes out as "\303/255".
static void mend_escape(char *quoted) {
    char *slash = memrchr(quoted, '/', strcspn(quoted + 1, "\"") + 1);
    if (slash && slash - quoted > 4 && slash[-4] == '\\' && slash[1] == '2' && char_is_digit(slash[2]) &&
        char_is_digit(slash[3]))
        *slash = '\\';
}

static void read_place(struct parser *parser, char *quoted) {
    const char *end;
    mend_escape(quoted);
    int file = sources_find_quoted(parser->listing->sources, quoted, &end);
    vec_push(&parser->chain, (struct origin){file, number_after(end, "line "), NO_ORIGIN});
}

static void take_chain(struct parser *parser) {
    if (parser->chain.len)
        parser->origin = NO_ORIGIN;
    while (parser->chain.len) {
        struct origin place = vec_pop(&parser->chain);
        parser->origin = listing_add_origin(parser->listing, place.file, place.line, parser->origin);
    }
}

// Drops the NOPs that pad a function to a whole cache line.
static void finish_function(struct listing *listing) {
    if (!listing->functions.len)
        return;
    for (size_t i = listing->lines.len; i-- > vec_last(&listing->functions).first;) {
        struct line *line = &listing->lines.items[i];
        if (line->kind == LINE_CODE && !str_starts_with(line->text, "NOP"))
            break;
        listing->lines.len = i;
    }
    listing_end_function(listing);
}

static void add_instruction(struct parser *parser, char *text) {
    char *end;
    long address = strtol(text + 2, &end, 16);
    char *instruction = skip_prefix(end, "*/");
    if (!instruction)
        return;
    char *semicolon = strrchr(instruction, ';');
    if (semicolon && semicolon[-1] == ' ' && !semicolon[1])
        memcpy(semicolon - 1, ";", sizeof ";");
    take_chain(parser);
    struct line *line = listing_add_line(parser->listing, instruction, LINE_CODE, parser->origin);
    line->address = (int)address;
    line->is_spill = strstr(instruction, "\"SpillRefill\"");
}

void parse_sass(struct listing *listing) {
    struct parser parser = {.listing = listing, .origin = NO_ORIGIN};
    char *cursor = listing->text.data;
    for (char *text; (text = scan_line(&cursor));) {
        char *start = scan_blanks(text);
        char *name = skip_prefix(start, ".section"), *place = skip_prefix(start, "//## File ");
        if (name && (name = skip_prefix(scan_blanks(name), ".text."))) {
            finish_function(listing);
            listing_begin_function(listing, name, strcspn(name, ","), false);
            parser.origin = NO_ORIGIN;
        } else if (!listing->functions.len) {
            continue;
        } else if (place && *place == '"') {
            read_place(&parser, place);
        } else if (str_starts_with(start, "/*")) {
            add_instruction(&parser, start);
        } else if (strstr(start, "STO_CUDA_ENTRY")) {
            vec_last(&listing->functions).is_kernel = true;
        } else if (start == text && str_ends_with(text, ":") && !str_starts_with(text, ".text.")) {
            listing_add_line(listing, text, LINE_LABEL, NO_ORIGIN);
        }
    }
    finish_function(listing);
    vec_release(&parser.chain);
}
