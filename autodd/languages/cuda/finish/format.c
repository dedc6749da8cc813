// Lays code out: one statement a line, two spaces a level. Frozen code is copied as it is.
#include "autodd/languages/cuda/finish.h"
#include "autodd/languages/cuda/finish/spacing.h"
#include "common/base/alloc.h"

enum { WRAP_COLUMN = 88, MAX_INDENT = 20 };

struct printer {
    const struct unit *unit;
    struct strbuf out;
    size_t line_start;
    uint8_t *breaks; // for each token: 1 to start a line, 2 to leave a blank one first
    uint32_t *depths;
    size_t next_frozen;
    uint32_t copied; // bytes before this were written as part of frozen code
};

static void start_line(struct printer *printer, int count, uint32_t depth) {
    for (int i = 0; i < count && printer->out.len; i++)
        strbuf_add_char(&printer->out, '\n');
    printer->line_start = printer->out.len;
    strbuf_addf(&printer->out, "%*s", 2 * (int)(depth < MAX_INDENT ? depth : MAX_INDENT), "");
}

static bool has_lines_inside(const struct unit *unit, const struct node *node) {
    return node->body && node->kind != NODE_ENUM && unit->at[node->body + 1].word != '}';
}

static void plan_cuda(struct printer *printer) {
    const struct unit *unit = printer->unit;
    uint32_t *depth_inside = xcalloc(unit->outline.count, sizeof *depth_inside);
    for (uint32_t n = 1; n < unit->outline.count; n++) {
        const struct node *node = &unit->nodes[n];
        uint32_t depth = depth_inside[node->parent],
                 previous = node_outermost(unit, unit->owner[node->first - 1]);
        bool is_tall = has_lines_inside(unit, node);
        depth_inside[n] = depth + (is_tall && node->kind != NODE_NAMESPACE);
        if (is_tall) {
            printer->breaks[unit->at[node->body].partner] = 1;
            printer->depths[unit->at[node->body].partner] = depth;
        }
        if (node->flags & (NODE_IN_LIST | NODE_EMBEDDED | NODE_IS_BRANCH) || node->kind == NODE_LAMBDA)
            continue;
        bool stands_apart = previous && previous != node->parent && node_outermost(unit, n) == n &&
                            (is_tall || has_lines_inside(unit, &unit->nodes[previous]) ||
                             (unit->nodes[previous].kind == NODE_DIRECTIVE && node->kind != NODE_DIRECTIVE));
        printer->breaks[node->first] = 1 + stands_apart;
        printer->depths[node->first] = depth - (node->kind == NODE_LABEL && depth);
    }
    free(depth_inside);
}

static void plan_ptx(struct printer *printer) {
    for (size_t i = 0; i < printer->unit->statements.len; i++) {
        const struct ptx_statement *statement = &printer->unit->statements.items[i];
        printer->breaks[statement->first] = 1 + (statement->kind == PTX_FUNCTION);
        printer->depths[statement->first] = statement->kind == PTX_LABEL ? 0 : statement->depth;
        if (statement->body && statement->body + 2 < statement->end) {
            printer->breaks[statement->end - 1] = 1;
            printer->depths[statement->end - 1] = statement->depth;
        }
    }
}

static bool wants_space(const struct unit *unit, uint32_t t) {
    if (unit->nodes)
        return wants_space_before(unit, t);
    uint32_t word = unit->at[t].word, before = unit->at[t - 1].word;
    return before == ',' || (unit->at[t].follows_space && word != ',' && word != ';' && word != ')' &&
                             before != '(' && before != '{' && word != '}');
}

static void copy_frozen_before(struct printer *printer, uint32_t offset) {
    const struct unit *unit = printer->unit;
    for (;
         printer->next_frozen < unit->frozen.len && unit->frozen.items[printer->next_frozen].start <= offset;
         printer->next_frozen++) {
        struct byte_range frozen = unit->frozen.items[printer->next_frozen];
        uint32_t indented = frozen.start;
        while (indented && (unit->text[indented - 1] == ' ' || unit->text[indented - 1] == '\t'))
            indented--;
        start_line(printer, 1, 0);
        strbuf_add(&printer->out, unit->text + indented, frozen.end - indented);
        printer->copied = frozen.end;
    }
}

static void print_tokens(struct printer *printer) {
    const struct unit *unit = printer->unit;
    uint32_t depth = 0;
    for (uint32_t t = 1; t < unit->tokens.end; t++) {
        const struct token *token = &unit->at[t];
        copy_frozen_before(printer, token->start);
        depth = printer->breaks[t] ? printer->depths[t] : depth;
        if (token->start < printer->copied)
            continue;
        bool must_break = token->kind == TOKEN_DIRECTIVE || token[-1].kind == TOKEN_DIRECTIVE ||
                          (printer->copied && token[-1].start < printer->copied);
        bool spaced = t > 1 && wants_space(unit, t);
        if (printer->breaks[t] || must_break)
            start_line(printer, printer->breaks[t] ? printer->breaks[t] : 1,
                       token->kind == TOKEN_DIRECTIVE ? 0 : depth);
        else if (token[-1].word == ',' && printer->out.len - printer->line_start > WRAP_COLUMN)
            start_line(printer, 1, depth + 2);
        else if (spaced)
            strbuf_add_char(&printer->out, ' ');
        strbuf_add(&printer->out, unit->text + token->start, token_text(&unit->tokens, t).len);
    }
    copy_frozen_before(printer, unit->len);
    start_line(printer, 1, 0);
}

static void add_formatted(struct candidate *result, struct source *source) {
    struct candidate *alone = candidate_create();
    candidate_share_file(alone, source);
    struct unit *unit = unit_parse(alone, NULL);
    struct printer printer = {.unit = unit,
                              .breaks = xcalloc(unit->tokens.end, 1),
                              .depths = xcalloc(unit->tokens.end, sizeof *printer.depths)};
    (unit->nodes ? plan_cuda : plan_ptx)(&printer);
    print_tokens(&printer);
    candidate_add_file(result, source->language, source->name, printer.out.data, printer.out.len);
    strbuf_release(&printer.out);
    free(printer.breaks);
    free(printer.depths);
    unit_free(unit);
    candidate_release(alone);
}

struct candidate *candidate_format(struct candidate *candidate) {
    struct candidate *result = candidate_create();
    for (size_t i = 0; i < candidate->files.len; i++)
        add_formatted(result, candidate->files.items[i]);

    return result;
}
