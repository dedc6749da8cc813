#include "autodd/languages/cuda/draft.h"

#include <math.h>
#include <string.h>

#include "autodd/languages/cuda/analysis/hazards.h"
#include "autodd/languages/cuda/semantic/aggregates.h"
#include "autodd/languages/cuda/syntax/directives.h"
#include "common/base/str.h"

#define HAZARD_PRIOR 0.03f
// The search takes none for less, so a hopeless edit must not promise much.
#define LEAST_PRIOR 0.01f
#define EXACT_PRIOR 0.99f
// The size of the pieces that a computation commonly does without.
#define SPARE_TOKENS 25.0

enum { LARGE_RELEASE = 1000 };

struct pass_context pass_context_for(const struct unit *unit, const struct pass *pass,
                                     struct edit_list *out) {
    return (struct pass_context){.unit = unit,
                                 .tokens = &unit->tokens,
                                 .at = unit->at,
                                 .nodes = unit->nodes,
                                 .names = &unit->names,
                                 .pass = pass,
                                 .out = out};
}

void pass_context_release(struct pass_context *c) {
    vec_release(&c->draft);
    arena_release(&c->scratch);
}

const char *text_of(struct pass_context *c, uint32_t first, uint32_t end) {
    struct strbuf text = {0};
    unit_render(c->unit, first, end, &text);
    return arena_take(&c->scratch, &text);
}

const char *text_format(struct pass_context *c, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *text = arena_vformat(&c->scratch, format, args);
    va_end(args);
    return text;
}

uint64_t hash_text(const char *text) {
    return hash_word((struct word){text, (uint32_t)strlen(text)});
}

void draft_replace_bytes(struct pass_context *c, uint32_t start, uint32_t end, const char *text) {
    vec_push(&c->draft, (struct replacement){REPLACE_TEXT, 0, start, end, text, (uint32_t)strlen(text)});
}

void draft_replace(struct pass_context *c, uint32_t first, uint32_t end, const char *text) {
    if (first < end)
        draft_replace_bytes(c, c->at[first].start, token_stop(c->tokens, end - 1), text);
    else if (*text)
        draft_replace_bytes(c, c->at[first].start, c->at[first].start, text);
}

void draft_insert_after(struct pass_context *c, uint32_t t, const char *text) {
    draft_replace_bytes(c, token_stop(c->tokens, t), token_stop(c->tokens, t), text);
}

void draft_delete(struct pass_context *c, uint32_t first, uint32_t end) {
    draft_replace(c, first, end, "");
}

void draft_keep_only(struct pass_context *c, struct span outer, struct span inner) {
    draft_delete(c, outer.first, inner.first);
    draft_delete(c, inner.end, outer.end);
}

void draft_delete_item(struct pass_context *c, uint32_t first, uint32_t end) {
    if (first >= end)
        return;
    draft_delete(c, first, end);
    vec_last(&c->draft).kind = REPLACE_LIST_ITEM;
}

void draft_delete_node(struct pass_context *c, uint32_t n) {
    draft_drop_field_values(c, n);
    const struct node *node = &c->nodes[n];
    bool is_last_after_colon = c->at[node->first - 1].word == ':' && c->at[node->end].word != ',';
    bool is_else = node->flags & NODE_IS_BRANCH && c->at[node->first - 1].word == KW_ELSE;
    if (is_else || (node->flags & NODE_IN_LIST && is_last_after_colon))
        draft_delete(c, node->first - 1, node->end);
    else if (node->flags & NODE_IN_LIST)
        draft_delete_item(c, node->first, node->end);
    else if (node->flags & NODE_IS_BRANCH)
        draft_replace(c, node->first, node->end, node->kind == NODE_BLOCK ? "{}" : ";");
    else if (node->flags & NODE_EMBEDDED)
        draft_delete(c, node->first, node->end - (c->at[node->end - 1].word == ';'));
    else
        draft_delete(c, node->first - is_attached_pragma(c->tokens, node->first - 1), node->end);
}

void draft_drop_returns(struct pass_context *c, uint32_t function) {
    for (uint32_t inner = function + 1; inner < c->nodes[function].after; inner++) {
        if (c->nodes[inner].kind == NODE_LAMBDA)
            inner = c->nodes[inner].after - 1;
        else if (c->nodes[inner].kind == NODE_RETURN)
            draft_delete(c, c->nodes[inner].first, c->nodes[inner].first + 1);
    }
}

void draft_discard(struct pass_context *c) {
    c->draft.len = 0;
    c->is_exact = false;
}

void draft_set_exact(struct pass_context *c, bool is_exact) {
    c->is_exact = is_exact && c->runs;
}

static int compare_replacements(const void *left, const void *right) {
    const struct replacement *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->end == b->end)
        return (a->len > b->len) - (a->len < b->len);
    return a->end == a->start || (b->end != b->start && a->end > b->end) ? -1 : 1;
}

static void add_piece(struct strbuf *text, const char *piece, bool spaced) {
    const char *last = text->len ? &text->data[text->len - 1] : " ";
    if (*piece && *last != ' ' && (spaced || lexemes_would_fuse(*last, *piece)))
        strbuf_add_char(text, ' ');
    strbuf_add_str(text, piece);
}

const char *draft_take(struct pass_context *c, uint32_t first, uint32_t end) {
    if (first >= end)
        return "";
    uint32_t start = c->at[first].start, stop = token_stop(c->tokens, end - 1), t = first;
    vec_sort(&c->draft, compare_replacements);
    struct strbuf text = {0};
    size_t kept = 0;
    for (size_t i = 0; i < c->draft.len; i++) {
        struct replacement change = c->draft.items[i];
        if (change.start < start || change.end > stop) {
            c->draft.items[kept++] = change;
            continue;
        }
        uint32_t from = token_at_offset(c->tokens, change.start), to = token_at_offset(c->tokens, change.end);
        if (from < t)
            continue;
        if (change.kind == REPLACE_LIST_ITEM && c->at[to].word == ',')
            to++;
        add_piece(&text, text_of(c, t, from), c->at[t].follows_space);
        add_piece(&text, change.text, c->at[from].follows_space);
        if (change.kind == REPLACE_LIST_ITEM && c->at[to - 1].word != ',' && text.len &&
            text.data[text.len - 1] == ',')
            strbuf_set_len(&text, text.len - 1);
        t = to;
    }
    c->draft.len = kept;
    add_piece(&text, text_of(c, t, end), c->at[t].follows_space);
    return arena_take(&c->scratch, &text);
}

// Sorts the draft, and drops the replacements that lie inside others.
static void tidy_draft(struct pass_context *c) {
    struct replacement *items = c->draft.items;
    bool is_sorted = true;
    for (size_t i = 1; i < c->draft.len && is_sorted; i++)
        is_sorted = items[i - 1].end <= items[i].start;
    if (!is_sorted)
        vec_sort(&c->draft, compare_replacements);
    size_t kept = 0;
    for (size_t i = 0; i < c->draft.len; i++) {
        if (kept && items[i].start < items[kept - 1].end) {
            if (items[i].end > items[kept - 1].end)
                items[kept - 1].end = items[i].end;
            continue;
        }
        items[kept++] = items[i];
    }
    c->draft.len = kept;
}

static struct span tokens_in(const struct pass_context *c, const struct replacement *change) {
    return (struct span){token_at_offset(c->tokens, change->start), token_at_offset(c->tokens, change->end)};
}

static int32_t tokens_saved(const struct pass_context *c, const struct replacement *change) {

    struct span old = tokens_in(c, change);
    size_t saved = unit_weight(c->unit, old.first, old.end);
    if (change->kind == REPLACE_LIST_ITEM)
        saved += c->at[old.first - 1].word == ',' || c->at[old.end].word == ',';
    return (int32_t)saved - (int32_t)count_tokens(change->text, change->len);
}

// The code that a deletion leaves unreachable, for the next cut to take. Longer new text may be a copy of the
// old.
static double pull_released(const struct pass_context *c, const struct replacement *change) {
    enum { LONGEST_STAND_IN = 24 };
    if (!c->pull_before || change->len > LONGEST_STAND_IN)
        return 0;
    struct span old = tokens_in(c, change);
    return c->pull_before[old.end] - c->pull_before[old.first];
}

static bool lowers_a_number(const struct pass_context *c, const struct replacement *change) {
    return change->len == change->end - change->start &&
           sum_of_numbers(change->text, change->len) <
               sum_of_numbers(c->unit->text + change->start, change->len);
}

// Turns the unit's bytes into a file's. False if the change may not be made.
static bool locate(const struct pass_context *c, struct replacement *change) {

    if (unit_is_frozen(c->unit, change->start, change->end) && !c->may_thaw)
        return false;
    change->file = unit_file_at(c->unit, change->start);
    struct span part = c->unit->parts.items[change->file];
    change->start -= part.first;
    change->end -= part.first;
    return change->end <= part.end - part.first;
}

// nvcc only warns of a pragma that has lost its loop, but clang refuses it.
static void take_along_pragmas(struct pass_context *c) {
    for (size_t i = 0; i < c->draft.len; i++) {
        struct replacement *change = &c->draft.items[i];
        uint32_t t = token_at_offset(c->tokens, change->start), pragma = unroll_pragma_before(c->tokens, t);
        if (pragma && c->at[t].start < change->end && !bytes_start_with(change->text, change->len, "for") &&
            (!i || change[-1].end <= c->at[pragma].start))
            change->start = c->at[pragma].start;
    }
}

static bool draft_is_hot(const struct pass_context *c) {
    for (size_t i = 0; c->hot_before && i < c->draft.len; i++) {
        struct span old = tokens_in(c, &c->draft.items[i]);
        if (range_is_hot(c, old.first, old.end))
            return true;
    }
    return false;
}

struct edit *draft_emit(struct pass_context *c, uint32_t anchor, uint64_t variant, float prior) {
    tidy_draft(c);
    if (c->pass->stage != STAGE_OPEN) // whose macros may turn into loops
        take_along_pragmas(c);
    // A compiler that knows more may leave out the faulting access.
    bool exact = c->is_exact && !draft_is_hot(c);
    size_t count = c->draft.len;
    if (c->sound)
        keep_returns(c->unit, c->draft.items, count);
    enum hazard hazard = c->runs || c->sound ? hazard_of(c->unit, c->draft.items, count) : HAZARD_NONE;
    if (hazard == HAZARD_ENDLESS ||
        ((hazard == HAZARD_OVERRUN || hazard == HAZARD_UNSEEN) && c->zeroes_arrays) ||
        (c->keeps_barriers && takes_a_barrier(c->unit, c->draft.items, count)))
        count = 0;
    else if (hazard && hazard != HAZARD_OVERRUN)
        prior *= HAZARD_PRIOR;
    prior = exact ? EXACT_PRIOR : prior;
    draft_discard(c);
    int64_t gain = 0, bytes_saved = 0;
    bool lowers_number = count == 1 && lowers_a_number(c, c->draft.items);
    double released = c->released;
    c->released = 0;
    for (size_t i = 0; i < count; i++) {
        struct replacement *change = &c->draft.items[i];
        gain += tokens_saved(c, change);
        bytes_saved += (int64_t)(change->end - change->start) - change->len;
        if (!locate(c, change))
            return NULL;
    }
    bool shrinks = gain > 0 || (gain == 0 && (bytes_saved > 0 || (bytes_saved == 0 && lowers_number)));
    if (!count || !pass_takes(c->pass, shrinks))
        return NULL;

    gain = shrinks ? (int64_t)fmin((double)gain + released, (double)c->unit->candidate->cost.tokens) : gain;
    if (needs_its_values(c) && gain > 0 && prior < LEAST_PRIOR)
        gain = (int64_t)ceil((double)gain * prior / LEAST_PRIOR);
    // In a batch, an edit that may free a large part of a library would take the blame for its neighbours.
    bool alone = !exact && released > fmax(LARGE_RELEASE, (double)c->unit->candidate->tokens / 20);
    struct replacement *kept = arena_alloc(&c->out->arena, count * sizeof *kept);
    for (size_t i = 0; i < count; i++) {
        kept[i] = c->draft.items[i];
        kept[i].text = kept[i].len ? arena_copy(&c->out->arena, kept[i].text, kept[i].len) : "";
    }
    uint64_t key = mix_numbers(
        mix_numbers(hash_text(c->pass->name), anchor ? unit_origin(c->unit, anchor) : 0), variant);
    vec_push(&c->out->edits,
             (struct edit){key | 1, c->pass, kept, (uint32_t)count, (int32_t)gain, prior, alone, exact});
    return &vec_last(&c->out->edits);
}

struct edit *draft_emit_alone(struct pass_context *c, uint32_t anchor, uint64_t variant, float prior) {
    struct edit *edit = draft_emit(c, anchor, variant, prior);
    if (edit)
        edit->alone = true;
    return edit;
}

void propose_deletion(struct pass_context *c, uint32_t first, uint32_t end, float prior) {
    draft_delete(c, first, end);
    draft_emit(c, first, 0, prior);
}

bool range_is_hot(const struct pass_context *c, uint32_t first, uint32_t end) {
    return c->hot_before && c->hot_before[end] > c->hot_before[first];
}

float prior_of_deletion(struct pass_context *c, float compiles) {
    enum { PLACES_THAT_MATTER = 3 };
    tidy_draft(c);
    double weight = 0;
    for (size_t i = 0; i < c->draft.len; i++) {
        struct span old = tokens_in(c, &c->draft.items[i]);
        weight += unit_weight(c->unit, old.first, old.end);
        c->released += pull_released(c, &c->draft.items[i]);
    }
    double left = fmax(1 - (weight + c->released) / (double)(c->unit->candidate->tokens + 1), 0.05);
    double keeps = draft_is_hot(c) ? left * left / 4 : pow(left, PLACES_THAT_MATTER - !!c->hot_before);
    if (needs_its_values(c))
        keeps *= pow(1 + (weight + c->released / 4) / SPARE_TOKENS, -1.5);
    c->released *= c->is_exact ? 1 : fmin(keeps * compiles / LEAST_PRIOR, 1);
    return compiles * (float)keeps;
}

const struct fact *fact_on(const struct pass_context *c, enum fact_kind kind, uint32_t t) {
    return c->facts && t ? facts_find(c->facts, kind, unit_origin(c->unit, t)) : NULL;
}

// Namespaces that have been flattened since the facts were taken are left out.
const char *fact_text(struct pass_context *c, const struct fact *fact) {
    static const char unnamed[] = "(anonymous namespace)::";
    if (!fact || strstr(fact->text, "(lambda") || strstr(fact->text, "(unnamed") ||
        strstr(fact->text, "-parameter-"))
        return NULL;
    struct strbuf text = {0};
    for (const char *at = fact->text; *at;) {
        size_t len = 0;
        while (char_is_word(at[len]))
            len++;
        if (str_starts_with(at, unnamed)) {
            at += strlen(unnamed);
        } else if (len && str_starts_with(at + len, "::") && !word_find(&c->tokens->table, at, len)) {
            at += len + 2;
        } else {
            strbuf_add(&text, at, len ? len : 1);
            at += len ? len : 1;
        }
    }
    return arena_take(&c->scratch, &text);
}
