#include "autodd/languages/text/text.h"

#include "autodd/languages/runs.h"
#include "autodd/languages/sketch.h"
#include "common/base/alloc.h"
#include "common/base/str.h"

// Deeper indentation is taken as level, which keeps the passes linear.
enum { MAX_INDENT = 200 };

// A word, or any other character that is not a space.
struct text_token {
    struct byte_range bytes;
    uint32_t partner; // of an opening bracket or quote; otherwise 0
};

struct pass_context {
    struct sketch sketch;
    struct candidate *files;
    const char *text;
    VEC(struct text_token) tokens;
    byte_range_vec lines; // each with its end, and with the blank lines after it
    byte_range_vec frozen;
};

static bool is_letter(char c) {
    return char_is_word(c) || c & 0x80;
}

static bool would_fuse(char left, char right) {
    return is_letter(left) && is_letter(right);
}

static bool next_token(const char *text, size_t len, struct byte_range *token) {
    for (token->start = token->end; token->start < len && isspace((unsigned char)text[token->start]);)
        token->start++;
    for (token->end = token->start + 1;
         token->end < len && is_letter(text[token->start]) && is_letter(text[token->end]);)
        token->end++;
    return token->start < len;
}

static size_t count_text_tokens(const char *text, size_t len) {
    size_t count = 0;
    for (struct byte_range token = {0}; next_token(text, len, &token);)
        count++;
    return count;
}

// Quotes and angle brackets often stand alone, so any other closing bracket gives up on them.
static void match_brackets(struct pass_context *c) {
    static const char openers[] = "([{<\"", closers[] = ")]}>\"";
    VEC(struct text_token *) open = {0};
    for (uint32_t t = 0; t < c->tokens.len; t++) {
        char kind = c->text[c->tokens.items[t].bytes.start];
        const char *closer = strchr(closers, kind);
        while (closer && !strchr(">\"", kind) && open.len &&
               strchr("<\"", c->text[vec_last(&open)->bytes.start]))
            open.len--;
        if (closer && open.len && c->text[vec_last(&open)->bytes.start] == openers[closer - closers])
            vec_pop(&open)->partner = t;
        else if (strchr(openers, kind) && open.len < SOURCE_MAX_NESTING)
            vec_push(&open, &c->tokens.items[t]);
    }
    vec_release(&open);
}

static void parse(struct pass_context *c, struct candidate *files) {
    const struct source *source = files->files.items[0];
    candidate_release(c->files);
    c->files = candidate_retain(files);
    c->text = source->text;
    c->tokens.len = c->lines.len = 0;
    for (struct byte_range token = {0}; next_token(c->text, source->len, &token);)
        vec_push(&c->tokens, (struct text_token){.bytes = token});
    for (const char *at = c->text, *end; *at; at = end) {
        end = strchrnul(at, '\n');
        end += *end == '\n';
        if (c->lines.len && at + strspn(at, " \t\r") >= end - (end[-1] == '\n'))
            vec_last(&c->lines).end = (uint32_t)(end - c->text);
        else
            vec_push(&c->lines, (struct byte_range){at - c->text, end - c->text});
    }
    match_brackets(c);
    find_frozen_lines(source, &c->frozen);
}

// `fits` is the chance that the text is still well-formed. The more that goes, the likelier the failure does.
static float prior_of_deleting(const struct pass_context *c, struct byte_range range, float fits) {
    float left = 1 - (float)(range.end - range.start) / (float)(c->sketch.source->len + 1);
    return fits * left * left;
}

static void propose_deletion(struct pass_context *c, uint32_t start, uint32_t end, uint64_t variant,
                             float fits) {
    sketch_replace(&c->sketch, start, end, "");
    sketch_emit(&c->sketch, start, variant, prior_of_deleting(c, (struct byte_range){start, end}, fits));
}

static void propose_runs(struct pass_context *c, const byte_range_vec *parts, float fits) {
    FOR_RUNS (first, size, parts->len)
        propose_deletion(c, parts->items[first].start, parts->items[run_end(first, size, parts->len) - 1].end,
                         size, fits);
}

static uint32_t indent_of(const struct pass_context *c, size_t line) {
    size_t indent = strspn(c->text + c->lines.items[line].start, " \t");
    return indent < MAX_INDENT ? (uint32_t)indent : MAX_INDENT;
}

// A line goes with the deeper ones below it, or leaves them in its place.
static void propose_indentation(struct pass_context *c) {
    const struct byte_range *lines = c->lines.items;
    for (size_t head = 0; head + 1 < c->lines.len; head++) {
        uint32_t indent = indent_of(c, head), inner = indent_of(c, head + 1);
        size_t end = head + 1;
        while (end < c->lines.len && indent_of(c, end) > indent)
            end++;
        if (end == head + 1)
            continue;
        const char *next = c->text + lines[end - 1].end;
        next += strspn(next, " \t");
        bool has_closer =
            end < c->lines.len &&
            (strchr(")]}", *next) || str_starts_with(next, "</") || str_starts_with(next, "end") ||
             str_starts_with(next, "fi") || str_starts_with(next, "done"));
        propose_deletion(c, lines[head].start, lines[end - 1].end, 0, has_closer ? 0.2f : 0.7f);
        if (has_closer)
            propose_deletion(c, lines[head].start, lines[end].end, 1, 0.7f);
        propose_deletion(c, lines[head + 1].start, lines[end - 1].end, 2 + indent, 0.4f);

        sketch_replace(&c->sketch, lines[head].start, lines[head].end, "");
        for (size_t line = head + 1; line < end; line++)
            if (indent_of(c, line) >= inner)
                sketch_replace(&c->sketch, lines[line].start + indent, lines[line].start + inner, "");
        if (has_closer)
            sketch_replace(&c->sketch, lines[end].start, lines[end].end, "");
        sketch_emit(&c->sketch, lines[head].start, 2, 0.25f);
    }
}

static void propose_line_runs(struct pass_context *c) {
    propose_runs(c, &c->lines, 0.4f);
}

static void propose_lines(struct pass_context *c) {
    for (size_t i = 0; i < c->lines.len; i++) {
        propose_deletion(c, c->lines.items[i].start, c->lines.items[i].end, 0, 0.5f);
        if (i + 1 < c->lines.len)
            propose_deletion(c, c->lines.items[i].start, c->lines.items[i + 1].end, 1, 0.1f);
    }
}

// The items of a comma list in brackets, each with the comma after it.
static void propose_items(struct pass_context *c, uint32_t open, byte_range_vec *items) {
    const struct text_token *tokens = c->tokens.items;
    items->len = 0;
    for (uint32_t t = open + 1, first = t; t <= tokens[open].partner;
         t = (tokens[t].partner ? tokens[t].partner : t) + 1) {
        bool is_comma = c->text[tokens[t].bytes.start] == ',';
        if (t == first || (!is_comma && (t < tokens[open].partner || !items->len)))
            continue;
        struct byte_range item = {tokens[first].bytes.start, tokens[t - 1].bytes.end};
        sketch_delete_item(&c->sketch, item.start, item.end);
        sketch_emit(&c->sketch, item.start, 0, prior_of_deleting(c, item, 0.5f));
        vec_push(items, (struct byte_range){item.start, tokens[t + is_comma].bytes.start});
        first = t + 1;
    }
    if (items->len)
        items->len--; // the last may have no comma
    propose_runs(c, items, 0.5f);
}

static void propose_brackets(struct pass_context *c) {
    byte_range_vec items = {0};
    for (uint32_t t = 0; t < c->tokens.len; t++) {
        if (!c->tokens.items[t].partner)
            continue;
        struct byte_range open = c->tokens.items[t].bytes,
                          close = c->tokens.items[c->tokens.items[t].partner].bytes;
        propose_deletion(c, open.end, close.start, 1, 0.4f);
        propose_deletion(c, open.start, close.end, 3, 0.2f);
        propose_items(c, t, &items);
        // The word before a bracket is often a function, which goes with it.
        bool is_call = t && is_letter(c->text[open.start - 1]);
        for (uint32_t with_word = 0; with_word <= is_call; with_word++) {
            sketch_replace(&c->sketch, c->tokens.items[t - with_word].bytes.start, open.end, "");
            sketch_replace(&c->sketch, close.start, close.end, "");
            sketch_emit(&c->sketch, close.start, 5 + 2 * with_word, 0.15f);
        }
    }
    vec_release(&items);
}

static void propose_token_runs(struct pass_context *c) {
    byte_range_vec tokens = {0};
    for (size_t t = 0, line = 0; line < c->lines.len; line++) {
        for (tokens.len = 0; t < c->tokens.len && c->tokens.items[t].bytes.start < c->lines.items[line].end;
             t++)
            vec_push(&tokens, c->tokens.items[t].bytes);
        propose_runs(c, &tokens, 0.25f);
    }
    vec_release(&tokens);
}

// Two or three at a time take an operator with its operand, or a key with its value.
static void propose_tokens(struct pass_context *c) {
    for (size_t t = 0; t < c->tokens.len; t++)
        for (size_t count = 1; count <= 3 && t + count <= c->tokens.len; count++)
            propose_deletion(c, c->tokens.items[t].bytes.start, c->tokens.items[t + count - 1].bytes.end,
                             count, 0.3f / (float)(count * count));
}

// Drops blank lines and the spaces at the ends of lines.
static struct candidate *format(void *reader, struct candidate *files) {
    struct pass_context *c = reader;
    parse(c, files);
    struct sketch sketch = {0};
    for (const struct byte_range *line = c->lines.items; line < c->lines.items + c->lines.len; line++) {
        uint32_t end = line->end, newline = (uint32_t)(strchrnul(c->text + line->start, '\n') - c->text);
        while (end > line->start && isspace((unsigned char)c->text[end - 1]))
            end--;
        if (newline < line->end && !byte_ranges_touch(&c->frozen, end, line->end))
            sketch_replace(&sketch, end, line->end,
                           end == line->start             ? ""
                           : c->text[newline - 1] == '\r' ? "\r\n"
                                                          : "\n");
    }
    struct candidate *tidy = sketch_apply(&sketch, files);
    sketch_release(&sketch);
    return tidy;
}

static void *open_reader(const struct language_setup *setup) {
    (void)setup;
    return xcalloc(1, sizeof(struct pass_context));
}

static void close_reader(void *reader) {
    struct pass_context *c = reader;
    candidate_release(c->files);
    vec_release(&c->tokens);
    vec_release(&c->lines);
    vec_release(&c->frozen);
    free(c);
}

static void propose(void *reader, struct candidate *files, const struct pass *pass, struct edit_list *out) {
    struct pass_context *c = reader;
    if (files != c->files)
        parse(c, files);
    c->sketch = (struct sketch){files->files.items[0], &c->frozen, pass, .out = out};
    pass->propose(c);
    sketch_release(&c->sketch);
}

static const struct pass passes[] = {
    {"text-indentation", STAGE_COARSE, .propose = propose_indentation},
    {"text-line-runs", STAGE_COARSE, .propose = propose_line_runs},
    {"text-lines", STAGE_MEDIUM, .propose = propose_lines},
    {"text-brackets", STAGE_MEDIUM, .propose = propose_brackets},
    {"text-token-runs", STAGE_FINE, .propose = propose_token_runs},
    {"text-tokens", STAGE_LAST, .propose = propose_tokens},
};

const struct language text_language = {
    .name = "text",
    .title = "plain text",
    .count_tokens = count_text_tokens,
    .would_fuse = would_fuse,
    .passes = passes,
    .pass_count = COUNT_OF(passes),
    .open = open_reader,
    .close = close_reader,
    .propose = propose,
    .format = format,
};
