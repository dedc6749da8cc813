// Machine IR, stored as each function's states in turn:
//     # After PASS:
//     # Machine code for function NAME: PROPERTIES
//     ...
//     # End machine code for function NAME.
#include "irdump/listing/listing.h"
#include "irdump/text/scan.h"

static const char pass_marker[] = "# After ", function_marker[] = "# Machine code for function ";

struct state {
    char *start;
    bool wanted; // the pass asked for, which no later state replaces
};

// Reads "a.h:4:49 @[ b.cu:10:9 ]" from its outermost place inwards.
static int read_origin(struct listing *listing, char *places) {
    int origin = NO_ORIGIN;
    for (char *at = places + strlen(places);; at--) {
        if (at > places && !(at[0] == ' ' && at[1] == '@' && at[2] == '['))
            continue;
        char *place = scan_blanks(at > places ? at + 3 : at), *colon = strchr(place, ':');
        if (colon) {
            *colon = '\0';
            int file = sources_find(listing->sources, place);
            origin = listing_add_origin(listing, file, scan_number(colon + 1), origin);
        }
        if (at == places)
            return origin;
        *at = '\0';
    }
}

static void add_instruction(struct listing *listing, char *text) {
    int origin = NO_ORIGIN;
    char *location = strstr(text, " debug-location !");
    char *comment = location ? strstr(location, "; ") : NULL;
    if (comment) {
        origin = read_origin(listing, comment + 2);
        *comment = '\0';
        char *rest = location + strlen(" debug-location !");
        rest += strspn(rest, "0123456789");
        memmove(location - (location > text && location[-1] == ','), rest, strlen(rest) + 1);
    }
    const char *start = scan_blanks(text);
    bool about_block = str_starts_with(start, "successors:") || str_starts_with(start, "fi#") ||
                       *start == ';' ||
                       str_starts_with(start, "$vrframelocal"); // it holds only the function's number
    listing_add_line(listing, *start ? text : "  (no operands)", about_block ? LINE_ASIDE : LINE_CODE,
                     origin);
}

static void add_state(struct listing *listing, char *cursor) {
    const char *pass = scan_line(&cursor), *head = scan_line(&cursor);
    const char *name = head ? skip_prefix(head, function_marker) : NULL;
    if (!name)
        return;
    listing_begin_function(listing, name, strcspn(name, ":"), false);
    listing_add_line(listing, pass, LINE_ASIDE, NO_ORIGIN);
    for (char *text; (text = scan_line(&cursor)) && !str_starts_with(text, "# End machine code");) {
        const char *label = text + strspn(text, "0123456789B\t"); // after a slot index
        if (str_starts_with(label, "bb."))
            listing_add_line(listing, label, LINE_LABEL, NO_ORIGIN);
        else if (*label == ' ')
            add_instruction(listing, (char *)label);
        else if (*text)
            listing_add_line(listing, text, LINE_ASIDE, NO_ORIGIN);
    }
    listing_end_function(listing);
}

static bool title_holds(const char *title, const char *part) {
    size_t len = strcspn(title, "\n"), part_len = strlen(part);
    for (size_t i = 0; i + part_len <= len; i++)
        if (strncasecmp(title + i, part, part_len) == 0)
            return true;
    return false;
}

void parse_mir(struct listing *listing, const char *after) {
    VEC(struct state) states = {0};
    struct strmap by_function = {0};
    char *at = listing->text.data;
    for (; at && (at = strstr(at, pass_marker)); at++) {
        const char *title_end = strchr(at, '\n');
        const char *name = title_end ? skip_prefix(title_end + 1, function_marker) : NULL;
        if (!name)
            continue;
        size_t index = strmap_number(&by_function, name, strcspn(name, ":\n"));
        if (index >= states.len)
            vec_push(&states, (struct state){0});
        if (!states.items[index].wanted)
            states.items[index] = (struct state){at, after && title_holds(at, after)};
    }
    for (size_t i = 0; i < states.len; i++)
        if (!after || states.items[i].wanted)
            add_state(listing, states.items[i].start);
    strmap_release(&by_function);
    vec_release(&states);
}
