// A parsed candidate. Its files are joined into one text, headers first, so that passes see one program.
#pragma once

#include "autodd/languages/byte_ranges.h"
#include "autodd/languages/cuda/analysis/names.h"
#include "autodd/model/candidate.h"
#include "common/syntax/ptx_outline.h"

struct span {
    uint32_t first, end;
};
typedef VEC(struct span) span_vec;

struct unit {
    struct candidate *candidate;
    enum lexer_language language;
    const char *text;
    struct strbuf joined; // the text, when there are several files
    uint32_t len;
    span_vec parts; // the bytes of each file
    struct tokens tokens;
    struct outline outline;       // for C++, as are `nodes`, `owner` and `names`
    ptx_statement_vec statements; // for PTX
    const struct token *at;
    const struct node *nodes;
    uint32_t *owner;         // for each token, the innermost node that holds it
    uint32_t *weight_before; // for each token, the cost in tokens of those before it
    byte_range_vec frozen;
    struct names names;
};

struct unit *unit_parse(struct candidate *candidate, const struct facts *facts); // `facts` may be NULL
void unit_free(struct unit *unit);

uint32_t unit_file_at(const struct unit *unit, uint32_t offset);
uint64_t unit_origin(const struct unit *unit, uint32_t t);
bool node_is_frozen(const struct unit *unit, uint32_t n);

// Whether changing the bytes [start, end) would change frozen code.
static inline bool unit_is_frozen(const struct unit *unit, uint32_t start, uint32_t end) {
    return byte_ranges_touch(&unit->frozen, start, end);
}

static inline uint32_t unit_weight(const struct unit *unit, uint32_t first, uint32_t end) {
    return unit->weight_before[end] - unit->weight_before[first];
}

static inline bool node_holds(const struct node *node, uint32_t t) {
    return t >= node->first && t < node->end;
}

// Adds the tokens [first, end) on one line, without comments.
void unit_render(const struct unit *unit, uint32_t first, uint32_t end, struct strbuf *out);
// Whether a keyword stands before the node's name, outside any group.
bool node_has_word(const struct unit *unit, uint32_t n, uint32_t word);
// Whether the node is a direct part of the file, a namespace or a class that is not local.
bool node_is_item(const struct unit *unit, uint32_t n);
// The nearest node of a kind that is `n` or around it, or 0.
uint32_t node_around(const struct unit *unit, uint32_t n, enum node_kind kind);
// The node that is `n` or around it, and lies directly in a namespace or the file.
uint32_t node_outermost(const struct unit *unit, uint32_t n);
// The items of the comma list inside a bracket.
void split_list(const struct unit *unit, uint32_t open, span_vec *items);
// The next identifier in [*at, end), moving *at past it; its length is 0 at the end.
struct word next_identifier(const char **at, const char *end);
uint64_t hash_word(struct word word);
