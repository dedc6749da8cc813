// Lines are aligned with their numbered names masked. That alone would hide `a - b` turning into `b - a`, so
// aligned lines must also agree on where each of their names was last mentioned.
#include "irdump/listing/comparison.h"

#include "common/base/alloc.h"
#include "common/toolchain/demangle.h"
#include "irdump/text/edit_script.h"
#include "irdump/text/scan.h"

struct mention {
    int name;
    bool overwrites; // a SASS destination, which starts a new value in an old register
};

// One section of one listing.
struct side {
    const struct listing *listing;
    const char *function; // its own name is masked, so that a renamed kernel compares equal
    VEC(const struct line *) lines;
    VEC(int) shapes;            // for each line, its masked text
    VEC(size_t) mention_starts; // for each line and one more, an index into `mentions`
    VEC(struct mention) mentions;
    struct strmap names;
    struct strmap words; // all that the function's code holds
    bool *changed;
};

static size_t digits(const char *text) {
    return strspn(text, "0123456789");
}

static size_t numbered(const char *text, const char *const *prefixes, const char *tail_chars) {
    for (; *prefixes; prefixes++) {
        const char *rest = **prefixes == *text ? skip_prefix(text, *prefixes) : NULL;
        if (rest && digits(rest) && !char_is_word(rest[strspn(rest, tail_chars)]))
            return (size_t)(rest - text) + strspn(rest, tail_chars);
    }
    return 0;
}

static size_t llvm_name_length(const char *text) {
    size_t len = 0;
    while (char_is_word(text[len]) || (text[len] && strchr(".$-", text[len])))
        len++;
    return len;
}

// The length of the register, label or temporary that starts at `at`, or 0.
static size_t numbered_name(enum artifact stage, const char *at) {
    static const char *const sass[] = {"R", "UR", "P", "UP", "B", "SB", ".L_x_", ".L_", NULL};
    static const char *const ptx[] = {"%r", "%rd", "%rs", "%rq",    "%f",    "%fd",           "%p",
                                      "%h", "%hh", "BB",  "$L__BB", "$str$", "__local_depot", NULL};
    static const char *const mir[] = {"%", "%bb.", "bb.", "%stack.", NULL};
    static const char *const device[] = {"__T", NULL};
    if (stage == STAGE_SASS)
        return numbered(at, sass, "0123456789");
    if (stage == STAGE_PTX)
        return numbered(at, ptx, "0123456789_");
    if (stage == STAGE_MIR)
        return skip_prefix(at, "%ir") ? 1 + llvm_name_length(at + 1) : numbered(at, mir, "0123456789");
    if (stage_is_ir(stage))
        return *at == '%' && !skip_prefix(at, "%struct.") && at[1] != '"' ? 1 + llvm_name_length(at + 1) : 0;
    if (stage != STAGE_DEVICE)
        return 0;
    bool holds_position =
        skip_prefix(at, "__cuda_local_var_") || (skip_prefix(at, "__") && char_is_digit(at[2]));
    return holds_position ? word_length(at) : numbered(at, device, "0123456789");
}

// The length of text at `at` that says nothing about the code, or 0.
static size_t noise(const struct side *side, const char *at) {
    enum artifact stage = side->listing->stage;
    if (*at == ' ' || *at == '\t')
        return 1;
    if (stage == STAGE_SASS && skip_prefix(at, ".reuse"))
        return strlen(".reuse");
    if (stage_is_llvm(stage) && (*at == '#' || *at == '!') && char_is_digit(at[1]))
        return 1 + digits(at + 1);
    const char *rest = side->function && *at == *side->function ? skip_prefix(at, side->function) : NULL;
    return rest && (!char_is_word(*rest) || skip_prefix(rest, "_param_")) ? (size_t)(rest - at) : 0;
}

static void add_mention(struct side *side, const char *name, size_t len, bool overwrites) {
    size_t sigil = side->listing->stage == STAGE_PTX ? 0 : *name == '%'; // a label is defined without it
    int id = (int)strmap_number(&side->names, name + sigil, len - sigil);
    vec_push(&side->mentions, (struct mention){id, overwrites});
}

static void mask_line(struct side *side, const struct line *line, struct strbuf *shape) {
    enum artifact stage = side->listing->stage;
    const char *at = line->text, *destination = NULL;
    if (stage_is_llvm(stage) && line->kind == LINE_LABEL) {
        at += skip_prefix(at, "; <label>:") ? strlen("; <label>:") : 0;
        add_mention(side, at, llvm_name_length(at), false);
        return;
    }
    if (stage == STAGE_SASS && line->kind == LINE_CODE) {
        size_t len;
        const char *opcode = line_opcode(line, &len);
        destination = scan_blanks(opcode + len);
    }
    while (*at) {
        size_t len = noise(side, at);
        if (!len && (len = numbered_name(stage, at))) {
            add_mention(side, at, len, at == destination);
            if (stage == STAGE_SASS || stage == STAGE_PTX) // the class of the register counts
                strbuf_add(shape, at, strcspn(at, "0123456789"));
            strbuf_add_char(shape, '#');
        } else if (!len) {
            len = char_is_word(*at) ? word_length(at) : 1;
            strbuf_add(shape, at, len);
        }
        at += len;
    }
}

static size_t label_length(const char *text) {
    size_t len = 0;
    while (char_is_word(text[len]) || text[len] == '$' || text[len] == '.')
        len++;
    return len;
}

static void find_words_in_code(struct side *side, const struct function *function) {
    for (size_t i = function->first; i < function->end; i++) {
        const struct line *line = &side->listing->lines.items[i];
        for (const char *at = line->text; line->kind != LINE_LABEL && *at;) {
            size_t len = label_length(at);
            if (len)
                *strmap_at(&side->words, at, len) = 0;
            at += len ? len : 1;
        }
    }
}

// Line tables and debug information leave labels to which no instruction refers. In IR every block has one.
static bool is_idle_label(const struct side *side, const struct line *line) {
    enum artifact stage = side->listing->stage;
    return line->kind == LINE_LABEL && (stage == STAGE_SASS || stage == STAGE_PTX) &&
           strmap_get(&side->words, line->text, label_length(line->text)) < 0;
}

static void add_lines(struct side *side, const bool *flags, size_t first, size_t end, struct strmap *shapes) {
    struct strbuf shape = {0};
    for (size_t i = first; i < end; i++) {
        const struct line *line = &side->listing->lines.items[i];
        if (!flags[i] || line->kind == LINE_ASIDE || is_idle_label(side, line))
            continue;
        strbuf_set_len(&shape, 0);
        vec_push(&side->mention_starts, side->mentions.len);
        mask_line(side, line, &shape);
        vec_push(&side->shapes, (int)strmap_number(shapes, strbuf_text(&shape), shape.len));
        vec_push(&side->lines, line);
    }
    strbuf_release(&shape);
}

static void fill_side(struct side *side, const bool *flags, const struct function *function, bool outside,
                      struct strmap *shapes) {
    const struct listing *listing = side->listing;
    if (function) {
        side->function = function->name;
        find_words_in_code(side, function);
        add_lines(side, flags, function->first, function->end, shapes);
    }
    size_t first = 0;
    for (size_t i = 0; outside && i <= listing->functions.len; i++) {
        const struct function *next = i < listing->functions.len ? &listing->functions.items[i] : NULL;
        add_lines(side, flags, first, next ? next->first : listing->lines.len, shapes);
        first = next ? next->end : 0;
    }
    vec_push(&side->mention_starts, side->mentions.len);
    side->changed = xcalloc(side->lines.len + 1, sizeof *side->changed);
}

static void release_side(struct side *side) {
    vec_release(&side->lines);
    vec_release(&side->shapes);
    vec_release(&side->mention_starts);
    vec_release(&side->mentions);
    strmap_release(&side->names);
    strmap_release(&side->words);
    free(side->changed);
}

// For each name, the serial number of the pair of mentions that it was last part of.
enum { NEVER_MENTIONED = 0, IN_CHANGED_LINE = -1 };

static void forget_mentions(const struct side *side, size_t line, int *last) {
    for (size_t i = side->mention_starts.items[line]; i < side->mention_starts.items[line + 1]; i++)
        last[side->mentions.items[i].name] = IN_CHANGED_LINE;
}

static void mark_rewired_lines(struct side *a, struct side *b) {
    int *a_last = xcalloc(a->names.len + 1, sizeof(int)), *b_last = xcalloc(b->names.len + 1, sizeof(int));
    int serial = 0;
    for (size_t i = 0, j = 0;; i++, j++) {
        for (; i < a->lines.len && a->changed[i]; i++)
            forget_mentions(a, i, a_last);
        for (; j < b->lines.len && b->changed[j]; j++)
            forget_mentions(b, j, b_last);
        if (i >= a->lines.len || j >= b->lines.len)
            break;
        size_t a_start = a->mention_starts.items[i], b_start = b->mention_starts.items[j];
        size_t a_count = a->mention_starts.items[i + 1] - a_start;
        size_t b_count = b->mention_starts.items[j + 1] - b_start;
        // Backwards, since an instruction reads its sources before it writes its destination.
        for (size_t k = a_count < b_count ? a_count : b_count; k-- > 0;) {
            struct mention mention = a->mentions.items[a_start + k];
            int *x = &a_last[mention.name], *y = &b_last[b->mentions.items[b_start + k].name];
            if (mention.overwrites || *x == *y || *x == IN_CHANGED_LINE || *y == IN_CHANGED_LINE)
                *x = *y = ++serial;
            else
                a->changed[i] = b->changed[j] = true;
        }
    }
    free(a_last);
    free(b_last);
}

static void collect_lines(struct section *section, const struct side *a, const struct side *b) {
    for (size_t i = 0, j = 0; i < a->lines.len || j < b->lines.len; i++, j++) {
        for (; i < a->lines.len && a->changed[i]; section->removed++)
            vec_push(&section->lines, (struct pairing){a->lines.items[i++], NULL});
        for (; j < b->lines.len && b->changed[j]; section->added++)
            vec_push(&section->lines, (struct pairing){NULL, b->lines.items[j++]});
        if (i < a->lines.len && j < b->lines.len)
            vec_push(&section->lines, (struct pairing){a->lines.items[i], b->lines.items[j]});
    }
}

static void compare_section(struct comparison *comparison, struct section *section, const bool *a_lines,
                            const bool *b_lines) {
    struct side a = {.listing = comparison->a}, b = {.listing = comparison->b};
    struct strmap shapes = {0};
    bool outside = !section->a && !section->b;
    fill_side(&a, a_lines, section->a, outside, &shapes);
    fill_side(&b, b_lines, section->b, outside, &shapes);
    edit_script_find(a.shapes.items, a.shapes.len, b.shapes.items, b.shapes.len, a.changed, b.changed);
    // A wide SASS instruction writes registers that it does not name, so once the allocation has shifted,
    // following names would mostly raise false alarms.
    bool same_shape = !memchr(a.changed, true, a.lines.len) && !memchr(b.changed, true, b.lines.len);
    if (same_shape || comparison->a->stage != STAGE_SASS)
        mark_rewired_lines(&a, &b);
    collect_lines(section, &a, &b);
    comparison->removed += section->removed;
    comparison->added += section->added;
    release_side(&a);
    release_side(&b);
    strmap_release(&shapes);
}

static bool takes_part(const struct function *function, const bool *lines) {
    return memchr(lines + function->first, true, function->end - function->first);
}

// Less and less exact ways to say that two functions are the same one.
enum match { BY_NAME, BY_TEMPLATE, BY_BEING_KERNELS, MATCH_COUNT };

static char *match_key(const struct function *function, enum match match) {
    if (match == BY_BEING_KERNELS)
        return xstrdup(function->is_kernel ? "" : function->name);
    char *name = demangled(function->name, NAME_PLAIN);
    if (match == BY_TEMPLATE)
        *strchrnul(name, '<') = '\0';
    return name;
}

// The modules of a library may each have a function of one name. Those are paired in their order.
static void join_by_symbol(struct comparison *comparison) {
    struct section *sections = comparison->sections.items;
    struct strmap first = {.borrows_keys = true};
    int *next = xcalloc(comparison->sections.len + 1, sizeof *next);
    for (size_t i = comparison->sections.len; i-- > 0;) {
        int *head =
            sections[i].a ? strmap_at(&first, sections[i].a->name, strlen(sections[i].a->name)) : NULL;
        if (head) {
            next[i] = *head;
            *head = (int)i;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < comparison->sections.len; i++) {
        int *head =
            sections[i].a ? NULL : strmap_at(&first, sections[i].b->name, strlen(sections[i].b->name));
        if (head && *head >= 0) {
            sections[*head].b = sections[i].b;
            *head = next[*head];
        } else {
            sections[kept++] = sections[i];
        }
    }
    comparison->sections.len = kept;
    free(next);
    strmap_release(&first);
}

// Joins each section that has only `b` to the one with only `a` and the same key, if just one has that key.
static void join_sections(struct comparison *comparison, enum match match) {
    enum { AMBIGUOUS = -2 };
    struct strmap waiting = {0};
    size_t kept = 0;
    for (size_t i = 0; i < comparison->sections.len; i++) {
        struct section *section = &comparison->sections.items[kept++];
        *section = comparison->sections.items[i];
        const struct function *function = section->a ? section->a : section->b;
        if (!function || (section->a && section->b))
            continue;
        char *key = match_key(function, match);
        int *partner = strmap_at(&waiting, key, strlen(key));
        if (section->a) {
            *partner = *partner == -1 ? (int)kept - 1 : AMBIGUOUS;
        } else if (*partner >= 0) {
            comparison->sections.items[*partner].b = section->b;
            *partner = AMBIGUOUS;
            kept--;
        }
        free(key);
    }
    comparison->sections.len = kept;
    strmap_release(&waiting);
}

void comparison_make(struct comparison *comparison, const struct listing *a, const bool *a_lines,
                     const struct listing *b, const bool *b_lines) {
    *comparison = (struct comparison){.a = a, .b = b};
    for (size_t i = 0; i < a->functions.len; i++)
        if (takes_part(&a->functions.items[i], a_lines))
            vec_push(&comparison->sections, (struct section){.a = &a->functions.items[i]});
    for (size_t i = 0; i < b->functions.len; i++)
        if (takes_part(&b->functions.items[i], b_lines))
            vec_push(&comparison->sections, (struct section){.b = &b->functions.items[i]});
    join_by_symbol(comparison);
    for (enum match match = 0; match < MATCH_COUNT; match++)
        join_sections(comparison, match);
    vec_push(&comparison->sections, (struct section){0});
    for (size_t i = 0; i < comparison->sections.len; i++)
        compare_section(comparison, &comparison->sections.items[i], a_lines, b_lines);
}

void comparison_release(struct comparison *comparison) {
    for (size_t i = 0; i < comparison->sections.len; i++)
        vec_release(&comparison->sections.items[i].lines);
    vec_release(&comparison->sections);
}
