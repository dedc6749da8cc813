#include "autodd/languages/cuda/analysis/freeze.h"

#include <string.h>

#include "common/base/str.h"

static struct span tokens_from(const struct unit *unit, uint32_t t) {
    if (!unit->nodes) {
        uint32_t last = t;
        while (last + 1 < unit->tokens.end && unit->at[last].word != ';' && unit->at[last].word != '{')
            last = token_skip(&unit->tokens, last);
        return (struct span){t, token_skip(&unit->tokens, last)};
    }
    uint32_t n = unit->owner[t];
    if (!n || (unit->nodes[n].kind == NODE_NAMESPACE && unit->nodes[n].first != t))
        return (struct span){t, t + 1};
    while (unit->nodes[n].flags & (NODE_IN_LIST | NODE_EMBEDDED) || unit->nodes[n].kind == NODE_LAMBDA)
        n = unit->nodes[n].parent;
    return (struct span){unit->nodes[n].first, unit->nodes[n].end};
}

static struct byte_range protected_by(const struct unit *unit, struct byte_range comment) {
    uint32_t t = token_at_offset(&unit->tokens, comment.start);
    uint32_t gap = t > 1 ? token_stop(&unit->tokens, t - 1) : 0;
    if (t > 1 && (gap > comment.start || !memchr(unit->text + gap, '\n', comment.start - gap)))
        for (t--; !unit->at[t].starts_line;)
            t--;
    if (t >= unit->tokens.end)
        return comment;
    struct span tokens = tokens_from(unit, t);
    uint32_t last = tokens.end <= unit->tokens.end ? tokens.end - 1 : unit->tokens.end - 1;
    uint32_t start = unit->at[tokens.first].start, stop = token_stop(&unit->tokens, last);
    return (struct byte_range){start < comment.start ? start : comment.start,
                               stop > comment.end ? stop : comment.end};
}

void find_frozen(const struct unit *unit, byte_range_vec *frozen) {
    static const char marker[] = "autodd:";
    if (!memmem(unit->text, unit->len, marker, strlen(marker)))
        return;
    struct lexer lexer = {.language = unit->language, .at = unit->text, .end = unit->text + unit->len};
    uint32_t depth = 0, region = 0;
    for (struct lexeme lexeme; lexer_next(&lexer, &lexeme);) {
        const char *start = lexer.at - lexeme.len;
        const char *order =
            lexeme.kind == LEXEME_COMMENT ? memmem(start, lexeme.len, marker, strlen(marker)) : NULL;
        if (!order)
            continue;
        order += strlen(marker);
        order += strspn(order, " \t");
        struct byte_range comment = {(uint32_t)(start - unit->text), (uint32_t)(lexer.at - unit->text)};
        if (str_starts_with(order, "freeze-start"))
            region = depth++ ? region : comment.start;
        else if (str_starts_with(order, "end-freeze") && depth && !--depth)
            vec_push(frozen, (struct byte_range){region, comment.end});
        else if (str_starts_with(order, "freeze"))
            vec_push(frozen, protected_by(unit, comment));
    }
    if (depth)
        vec_push(frozen, (struct byte_range){region, unit->parts.items[unit_file_at(unit, region)].end});
    byte_ranges_join(frozen);
}
