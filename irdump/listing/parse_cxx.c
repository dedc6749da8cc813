// C++ with line markers: the preprocessor's output, cudafe++'s host code and cicc's device code.
#include "irdump/listing/listing.h"
#include "irdump/text/scan.h"

enum { DEEPEST_INDENT = 60 };

struct position {
    int file, line;
};

// Reads `# 12 "file"`, `#line 12` and their like.
static bool read_marker(struct listing *listing, const char *text, struct position *position) {
    if (*text != '#')
        return false;
    const char *number = scan_blanks(text + (str_starts_with(text, "#line") ? strlen("#line") : 1));
    if (!char_is_digit(*number))
        return false;
    position->line = scan_number(number);
    const char *quote = strchr(number, '"');
    if (quote)
        position->file = sources_find_quoted(listing->sources, quote, NULL);
    return true;
}

// The next line that holds code, with its origin; NULL at the end.
static char *next_code(struct listing *listing, char **cursor, struct position *position, int *origin) {
    for (char *text; (text = scan_line(cursor));) {
        if (read_marker(listing, text, position))
            continue;
        int line = position->line;
        // cicc marks each line that has a place; those in between are its own temporaries.
        position->line += listing->stage != STAGE_DEVICE && line < INT32_MAX;
        if (!*text)
            continue;
        *origin =
            position->file < 0 ? NO_ORIGIN : listing_add_origin(listing, position->file, line, NO_ORIGIN);
        return text;
    }
    return NULL;
}

void parse_preprocessed(struct listing *listing) {
    struct position position = {-1, 0};
    char *cursor = listing->text.data;
    int origin;
    for (char *text; (text = next_code(listing, &cursor, &position, &origin));) {
        struct line *line = listing_add_line(listing, text, LINE_CODE, origin);
        line->indent = line->text - text < DEEPEST_INDENT ? line->text - text : DEEPEST_INDENT;
    }
}

// One declaration or definition at the top level of the device code.
struct entity {
    size_t first_line;
    int braces, parens;
    const char *name; // the word before the last top-level parenthesis, or after "struct"
    size_t name_len;
    bool has_body, is_initialized;
};

static const char *skip_literal(const char *at) {
    char quote = *at;
    while (at[1] && *++at != quote)
        at += at[0] == '\\' && at[1];
    return at;
}

static void note_name_before(struct entity *entity, const char *text, const char *end) {
    const char *start = end;
    while (start > text && char_is_word(start[-1]))
        start--;
    if (start < end && !str_starts_with(start, "__attribute__")) {
        entity->name = start;
        entity->name_len = (size_t)(end - start);
    }
}

static void scan_entity(struct entity *entity, const char *text) {
    for (const char *at = text; (at = strpbrk(at, "(){}=\"'")); at++) {
        bool in_head = !entity->has_body && entity->parens == 0;
        if (*at == '"' || *at == '\'') {
            at = skip_literal(at);
        } else if (*at == '=') {
            entity->is_initialized |= in_head;
        } else if (*at == '(') {
            if (in_head)
                note_name_before(entity, text, at);
            entity->parens++;
        } else if (*at == ')') {
            entity->parens--;
        } else if (*at == '{') {
            if (in_head && at > text && at[-1] == ' ')
                note_name_before(entity, text, at - 1);
            entity->has_body = true;
            entity->braces++;
        } else {
            entity->braces--;
        }
    }
}

// Definitions become functions. Prototypes and forward declarations, half of the file, are dropped.
static void finish_entity(struct listing *listing, const struct entity *entity) {
    const char *head = listing->lines.items[entity->first_line].text;
    if (entity->has_body && !entity->is_initialized && entity->name) {
        listing_begin_function(listing, entity->name, entity->name_len, strstr(head, "__global__"));
        vec_last(&listing->functions).first = entity->first_line;
        listing_end_function(listing);
    } else if (!entity->is_initialized &&
               (str_ends_with(vec_last(&listing->lines).text, ");") || str_starts_with(head, "struct "))) {
        listing->lines.len = entity->first_line;
    }
}

void parse_device(struct listing *listing) {
    struct position position = {-1, 0};
    struct entity entity = {0};
    char *cursor = listing->text.data;
    int origin;
    for (char *text; (text = next_code(listing, &cursor, &position, &origin));) {
        if (*text == '#' && entity.first_line == listing->lines.len) // hundreds of empty #if blocks
            continue;
        struct line *line = listing_add_line(listing, text, LINE_CODE, origin);
        int depth = entity.braces + (entity.parens > 0) - (*line->text == '}');
        line->indent = depth < 0 ? 0 : depth < DEEPEST_INDENT / 2 ? depth * 2 : DEEPEST_INDENT;
        scan_entity(&entity, line->text);
        char last = text[strlen(text) - 1];
        if (entity.braces <= 0 && entity.parens <= 0 && (last == ';' || last == '}')) {
            finish_entity(listing, &entity);
            entity = (struct entity){.first_line = listing->lines.len};
        }
    }
}
