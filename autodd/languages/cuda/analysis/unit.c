#include "autodd/languages/cuda/analysis/unit.h"

#include <string.h>
#include <xxhash.h>

#include "autodd/languages/cuda/analysis/freeze.h"
#include "autodd/languages/ptx/ptx.h"
#include "common/base/alloc.h"
#include "common/base/str.h"

// Headers are listed as they were found, includers first, so the reverse order puts definitions before uses.
static void join_files(struct unit *unit) {
    const struct candidate *candidate = unit->candidate;
    size_t count = candidate->files.len;
    vec_reserve(&unit->parts, count);
    unit->parts.len = count;
    for (size_t i = count; i--;) {
        const struct source *file = candidate->files.items[i];
        unit->parts.items[i] =
            (struct span){(uint32_t)unit->joined.len, (uint32_t)(unit->joined.len + file->len)};
        if (count == 1)
            break;
        strbuf_add(&unit->joined, file->text, file->len);
        strbuf_add_str(&unit->joined, "\n\n");
    }
    unit->text = count == 1 ? candidate->files.items[0]->text : strbuf_text(&unit->joined);
    unit->len = (uint32_t)(count == 1 ? candidate->files.items[0]->len : unit->joined.len);
}

static void weigh_tokens(struct unit *unit) {
    uint32_t *before = unit->weight_before = xcalloc(unit->tokens.end + 2, sizeof *before);
    for (uint32_t t = 1; t <= unit->tokens.end; t++) {
        const struct token *token = &unit->at[t];
        size_t weight = !(token->word == '>' && token[-1].word == '>' && !token->follows_space);
        if (token->kind == TOKEN_DIRECTIVE || unit->language == LANGUAGE_PTX)
            weight = count_tokens(unit->text + token->start, token_text(&unit->tokens, t).len);
        before[t + 1] = before[t] + (uint32_t)weight;
    }
}

static void find_owners(struct unit *unit) {
    unit->owner = xcalloc(unit->tokens.end + 8, sizeof *unit->owner);
    uint32_t open = 0, next = 1;
    for (uint32_t t = 1; t < unit->tokens.end; t++) {
        while (open && t >= unit->nodes[open].end)
            open = unit->nodes[open].parent;
        while (next < unit->outline.count && unit->nodes[next].first <= t)
            open = next++;
        unit->owner[t] = open;
    }
}

struct unit *unit_parse(struct candidate *candidate, const struct facts *facts) {
    struct unit *unit = xcalloc(1, sizeof *unit);
    unit->candidate = candidate_retain(candidate);
    unit->language = candidate->files.items[0]->language == &ptx_language ? LANGUAGE_PTX : LANGUAGE_CUDA;
    join_files(unit);
    tokens_read(&unit->tokens, unit->language, unit->text, unit->len);
    unit->at = unit->tokens.at;
    weigh_tokens(unit);
    if (unit->language == LANGUAGE_CUDA) {
        outline_read(&unit->outline, &unit->tokens);
        unit->nodes = unit->outline.at;
        find_owners(unit);
        names_resolve(&unit->names, unit, facts);
    } else {
        ptx_outline_read(&unit->statements, &unit->tokens);
    }
    find_frozen(unit, &unit->frozen);
    return unit;
}

void unit_free(struct unit *unit) {
    if (!unit)
        return;
    names_release(&unit->names);
    vec_release(&unit->frozen);
    free(unit->weight_before);
    free(unit->owner);
    vec_release(&unit->statements);
    outline_release(&unit->outline);
    tokens_release(&unit->tokens);
    vec_release(&unit->parts);
    strbuf_release(&unit->joined);
    candidate_release(unit->candidate);
    free(unit);
}

uint32_t unit_file_at(const struct unit *unit, uint32_t offset) {
    uint32_t low = 0, high = (uint32_t)unit->parts.len - 1;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (unit->parts.items[middle].first > offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t unit_origin(const struct unit *unit, uint32_t t) {
    uint32_t offset = unit->at[t].start, file = unit_file_at(unit, offset);
    return source_origin(unit->candidate->files.items[file], offset - unit->parts.items[file].first);
}

bool node_is_frozen(const struct unit *unit, uint32_t n) {
    const struct node *node = &unit->nodes[n];
    return unit_is_frozen(unit, unit->at[node->first].start, token_stop(&unit->tokens, node->end - 1));
}

void unit_render(const struct unit *unit, uint32_t first, uint32_t end, struct strbuf *out) {
    for (uint32_t t = first; t < end; t++) {
        bool is_directive = unit->at[t].kind == TOKEN_DIRECTIVE;
        if (is_directive || (t > first && unit->at[t].follows_space))
            strbuf_add_char(out, is_directive ? '\n' : ' ');
        struct word word = token_text(&unit->tokens, t);
        strbuf_add(out, word.text, word.len);
        if (is_directive)
            strbuf_add_char(out, '\n');
    }
}

bool node_has_word(const struct unit *unit, uint32_t n, uint32_t word) {
    const struct node *node = &unit->nodes[n];
    uint32_t end = node->name ? node->name : node->end;
    if (node->kind != NODE_GROUP && unit->nodes[node->parent].kind == NODE_GROUP)
        return node_has_word(unit, node->parent, word);
    if (node->kind == NODE_GROUP)
        end = node->type_end;
    return token_find(&unit->tokens, node->head, end, word) < end;
}

bool node_is_item(const struct unit *unit, uint32_t n) {
    if (!n || unit->nodes[n].flags & (NODE_IN_LIST | NODE_EMBEDDED))
        return false;
    enum node_kind around = unit->nodes[unit->nodes[n].parent].kind;
    return (around == NODE_FILE || around == NODE_NAMESPACE || around == NODE_CLASS) &&
           !node_around(unit, unit->nodes[n].parent, NODE_FUNCTION);
}

uint32_t node_around(const struct unit *unit, uint32_t n, enum node_kind kind) {
    while (n && unit->nodes[n].kind != kind)
        n = unit->nodes[n].parent;
    return n;
}

uint32_t node_outermost(const struct unit *unit, uint32_t n) {
    while (unit->nodes[n].parent && unit->nodes[unit->nodes[n].parent].kind != NODE_NAMESPACE)
        n = unit->nodes[n].parent;
    return n;
}

void split_list(const struct unit *unit, uint32_t open, span_vec *items) {
    items->len = 0;
    for (uint32_t t = open + 1, close = unit->at[open].partner; t < close;) {
        uint32_t comma = token_find(&unit->tokens, t, close, ',');
        if (comma > t)
            vec_push(items, (struct span){t, comma});
        t = comma + 1;
    }
}

struct word next_identifier(const char **at, const char *end) {
    while (*at < end && !char_is_word(**at))
        ++*at;
    const char *start = *at;
    while (*at < end && char_is_word(**at))
        ++*at;
    return (struct word){start, (uint32_t)(*at - start)};
}

uint64_t hash_word(struct word word) {
    return XXH3_64bits(word.text, word.len);
}
