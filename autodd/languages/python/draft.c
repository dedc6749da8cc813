#include "autodd/languages/python/draft.h"

#include <math.h>
#include <xxhash.h>

#include "common/base/alloc.h"
#include "common/base/str.h"

#define HOT_CHANCE 0.01f

// Or a chain of n definitions would cost n steps for each of its n edits.
enum { MAX_FREED = 100 };

struct pass_context py_context_for(const struct py_unit *unit, const struct pass *pass,
                                   struct edit_list *out) {
    struct pass_context c = {
        .unit = unit, .tree = &unit->tree, .names = &unit->names, .pass = pass, .out = out};
    py_sweep_init(&c.sweep, unit);
    return c;
}

void py_context_release(struct pass_context *c) {
    py_sweep_release(&c->sweep);
    vec_release(&c->changes);
    vec_release(&c->deleted);
    arena_release(&c->scratch);
}

const char *py_format(struct pass_context *c, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *text = arena_vformat(&c->scratch, format, args);
    va_end(args);
    return text;
}

const char *py_text(struct pass_context *c, uint32_t node) {
    struct py_range bytes = py_bytes(c->tree, py_node(c->tree, node)->tokens);
    return arena_copy(&c->scratch, c->tree->text + bytes.start, bytes.end - bytes.start);
}

const char *py_name_text(struct pass_context *c, uint32_t node) {
    struct line name = py_name(c->tree, node);
    return arena_copy(&c->scratch, name.text, name.len);
}

const char *py_free_name(struct pass_context *c, unsigned *tried) {
    for (;;) {
        unsigned letter = 'a' + *tried % 26, round = *tried / 26;
        ++*tried;
        const char *name = round ? py_format(c, "%c%u", letter, round) : py_format(c, "%c", letter);
        if (!py_word(c->names, (struct line){name, strlen(name)}))
            return name;
    }
}

uint64_t py_hash(const char *text) {
    return XXH3_64bits(text, strlen(text));
}

// Names that a run saw were globals or built in. A word that the files no longer spell is gone.
const char *py_observed(const struct pass_context *c, const char *value, uint32_t place) {
    if (!value || !*value)
        return NULL;
    struct py_lexer lexer = {.text = value, .end = (uint32_t)strlen(value)};
    bool is_attribute;
    for (struct line name; py_next_name(&lexer, &name, &is_attribute);) {
        if (is_attribute || bytes_start_with(name.text, name.len, "True") ||
            bytes_start_with(name.text, name.len, "False") || bytes_start_with(name.text, name.len, "None") ||
            bytes_start_with(name.text, name.len, "lambda"))
            continue;
        uint32_t word = py_word(c->names, name),
                 symbol = py_lookup(c->names, c->names->of[place].scope, word);
        if (!word || (symbol && py_node(c->tree, py_symbol(c->names, symbol)->scope)->kind != PY_MODULE))
            return NULL;
    }
    return value;
}

static void add_change(struct pass_context *c, enum replacement_kind kind, struct py_range bytes,
                       const char *text) {
    // Until the edit ends, `file` keeps the order of insertions at one place.
    vec_push(&c->changes, (struct replacement){kind, (uint32_t)c->changes.len, bytes.start, bytes.end, text,
                                               (uint32_t)strlen(text)});
}

void py_replace_bytes(struct pass_context *c, uint32_t start, uint32_t end, const char *text) {
    if (start < end || (start == end && *text))
        add_change(c, REPLACE_TEXT, (struct py_range){start, end}, text);
}

void py_delete_tokens(struct pass_context *c, uint32_t first, uint32_t end) {
    if (first < end)
        py_replace_bytes(c, c->tree->tokens.items[first - 1].end, c->tree->tokens.items[end - 1].end, "");
}

void py_replace(struct pass_context *c, uint32_t node, const char *text, enum py_binding binding) {
    struct py_range bytes = py_bytes(c->tree, py_node(c->tree, node)->outer);
    bool is_loose = binding < py_binding_needed(c->tree, node);
    py_replace_bytes(c, bytes.start, bytes.end, is_loose ? py_format(c, "(%s)", text) : text);
    c->removes_hot |= c->unit->marks[node].hot;
}

void py_replace_by_copy(struct pass_context *c, uint32_t node, uint32_t original) {
    py_replace(c, node, py_text(c, original), py_binding_of(c->tree, original));
}

void py_keep_only(struct pass_context *c, uint32_t outer, uint32_t inner) {
    const struct py_node *whole = py_node(c->tree, outer);
    struct py_range around = py_bytes(c->tree, whole->outer),
                    kept = py_bytes(c->tree, py_node(c->tree, inner)->tokens);
    bool is_loose = py_binding_of(c->tree, inner) <
                    (py_is_statement(whole) ? BINDS_TUPLE : py_binding_needed(c->tree, outer));
    py_replace_bytes(c, around.start, kept.start, is_loose ? "(" : "");
    py_replace_bytes(c, kept.end, around.end, is_loose ? ")" : "");
    c->removes_hot |= !py_is_statement(whole) && c->unit->marks[outer].hot && !c->unit->marks[inner].hot;
}

bool py_is_deleted(const struct pass_context *c, uint32_t node) {
    return c->sweep.node_gone[node] == c->sweep.edit;
}

bool py_is_within_deleted(const struct pass_context *c, uint32_t node) {
    while (node && !py_is_deleted(c, node))
        node = py_node(c->tree, node)->parent;
    return node;
}

static void delete_item(struct pass_context *c, uint32_t n) {
    const struct py_node *node = py_node(c->tree, n), *parent = py_node(c->tree, node->parent);
    struct py_range tokens = node->outer;
    if (node->role == AS_KEY)
        tokens.end = py_node(c->tree, node->next)->outer.end;
    // What is left of a pair must stay a tuple.
    uint32_t other = node->next ? node->next : node->previous;
    bool is_pair = parent->kind == PY_TUPLE && other && !(node->next && node->previous) &&
                   !py_node(c->tree, node->next)->next && !py_node(c->tree, node->previous)->previous;
    if (is_pair && !node->next) {
        py_delete_tokens(c, tokens.start, tokens.end + py_token_is(c->tree, tokens.end, ","));
        return;
    }
    add_change(c, REPLACE_LIST_ITEM, py_bytes(c->tree, tokens), "");
    uint32_t end = py_node(c->tree, other)->outer.end;
    if (is_pair && !py_token_is(c->tree, end, ","))
        py_replace_bytes(c, c->tree->tokens.items[end - 1].end, c->tree->tokens.items[end - 1].end, ",");
}

void py_delete(struct pass_context *c, uint32_t n) {
    const struct py_node *node = py_node(c->tree, n);
    if (py_is_deleted(c, n))
        return;
    c->sweep.node_gone[n] = c->sweep.edit;
    c->removes_hot |= c->unit->marks[n].hot;
    if (py_is_statement(node) || node->kind == PY_ALIAS)
        vec_push(&c->deleted, n);
    struct py_range tokens = node->outer;
    if (py_is_statement(node) || node->kind == PY_HANDLER || node->role == AS_DECORATOR) {
        tokens.start -= node->role == AS_DECORATOR;
        tokens.end += py_token_is(c->tree, tokens.end, ";");
        add_change(c, REPLACE_TEXT, py_bytes(c->tree, tokens), "");
    } else if (node->role == AS_ANNOTATION || node->role == AS_DEFAULT || node->role == AS_FILTER ||
               node->role == AS_MESSAGE || node->role == AS_TARGET) {
        py_delete_tokens(c, tokens.start - 1, tokens.end);
    } else {
        delete_item(c, n);
    }
}

void py_insert_before(struct pass_context *c, uint32_t statement, const char *lines) {
    uint32_t token = py_node(c->tree, statement)->tokens.start, at = c->tree->tokens.items[token].start;
    struct line indentation = py_indentation(c->tree, token);
    py_replace_bytes(c, at, at, py_format(c, "%s\n%.*s", lines, (int)indentation.len, indentation.text));
}

void py_reindent(struct pass_context *c, struct py_range tokens, uint32_t from, uint32_t to) {
    struct line old = py_indentation(c->tree, from), new = py_indentation(c->tree, to);
    // Only the columns that differ, so that the changes of nested blocks do not meet.
    size_t shared = old.len < new.len ? old.len : new.len;
    const char *added = py_format(c, "%.*s", (int)(new.len - shared), new.text + shared);
    for (uint32_t t = tokens.start; t < tokens.end; t++) {
        struct line own = py_indentation(c->tree, t);
        uint32_t start = (uint32_t)(own.text - c->tree->text);
        if (c->tree->tokens.items[t].starts_line && own.len >= old.len)
            py_replace_bytes(c, start + (uint32_t)shared, start + (uint32_t)old.len, added);
    }
}

// Outer changes come before those inside them, and an insertion before what starts at the same place. Of two
// for the same bytes, the later wins.
static int compare_changes(const void *left, const void *right) {
    const struct replacement *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->end != b->end)
        return a->end == a->start || (b->end != b->start && a->end > b->end) ? -1 : 1;
    return (a->file < b->file) == (a->start == a->end) ? -1 : 1;
}

static void drop_inner_changes(struct pass_context *c) {
    vec_sort(&c->changes, compare_changes);
    struct replacement *items = c->changes.items;
    size_t kept = 0;
    for (size_t i = 0; i < c->changes.len; i++) {
        if (!kept || items[i].start >= items[kept - 1].end) {
            items[kept] = items[i];
            items[kept].file = (uint32_t)kept;
            kept++;
        } else if (items[i].end > items[kept - 1].end) {
            items[kept - 1].end = items[i].end;
        }
    }
    c->changes.len = kept;
}

const char *py_take(struct pass_context *c, struct py_range tokens) {
    struct py_range bytes = py_bytes(c->tree, tokens);
    struct strbuf text = {0};
    drop_inner_changes(c);
    size_t kept = 0;
    for (size_t i = 0; i < c->changes.len; i++) {
        struct replacement change = c->changes.items[i];
        if (change.start < bytes.start || change.end > bytes.end) {
            change.file = (uint32_t)kept;
            c->changes.items[kept++] = change;
            continue;
        }
        strbuf_add(&text, c->tree->text + bytes.start, change.start - bytes.start);
        strbuf_add(&text, change.text, change.len);
        bytes.start = change.end;
    }
    c->changes.len = kept;
    strbuf_add(&text, c->tree->text + bytes.start, bytes.end - bytes.start);
    return arena_take(&c->scratch, &text);
}

void py_discard(struct pass_context *c) {
    c->changes.len = c->deleted.len = 0;
    c->removes_hot = false;
    c->reach = SWEEP_FREED;
    py_sweep_reset(&c->sweep);
}

static void sweep(struct pass_context *c) {
    if (c->reach >= SWEEP_UNUSED)
        py_sweep_add_unused(&c->sweep);
    size_t noted = 0;
    for (uint32_t server, count = 0; c->reach != SWEEP_FREED || count < MAX_FREED; count++) {
        for (; noted < c->changes.len; noted++) {
            const struct replacement *change = &c->changes.items[noted];
            py_sweep_note(&c->sweep, change->start, change->end, change->text);
        }
        if (!(server = py_sweep_next(&c->sweep, c->reach)))
            break;
        py_delete(c, server);
    }
}

// An import without names goes, and a block without statements gets one.
static void mend_emptied(struct pass_context *c) {
    for (size_t i = 0; i < c->deleted.len; i++) {
        uint32_t first = c->deleted.items[i], left = first;
        const struct py_node *node = py_node(c->tree, first);
        if (py_previous_alike(c->tree, first) || py_node(c->tree, node->parent)->kind == PY_MODULE)
            continue;
        while (left && py_is_deleted(c, left))
            left = py_next_alike(c->tree, left);
        if (left || py_is_elif(c->tree, first))
            continue;
        if (node->kind == PY_ALIAS)
            py_delete(c, node->parent);
        else if (node->role == AS_ELSE)
            add_change(
                c, REPLACE_TEXT,
                py_bytes(c->tree,
                         (struct py_range){node->tokens.start - 2,
                                           py_node(c->tree, py_last_alike(c->tree, first))->tokens.end}),
                "");
        else
            add_change(c, REPLACE_TEXT, py_bytes(c->tree, node->tokens), "pass");
    }
}

static int64_t tokens_saved(const struct py_tree *tree, const struct replacement *change) {
    uint32_t first = py_token_at(tree, change->start), end = py_token_at(tree, change->end);
    bool has_comma = change->kind == REPLACE_LIST_ITEM &&
                     (py_token_is(tree, first - 1, ",") || py_token_is(tree, end, ","));
    if (first == end && tree->tokens.items[first].start < change->end) // inside a string
        return 0;
    return (int64_t)end - first + has_comma - (int64_t)py_count_tokens(change->text, change->len);
}

static uint64_t key_of(const struct pass_context *c, uint32_t anchor, uint64_t variant) {
    const struct py_node *node = py_node(c->tree, anchor);
    struct py_range bytes = py_bytes(c->tree, (struct py_range){node->head, node->tokens.end});
    uint64_t key = mix_numbers(py_hash(c->pass->name), variant);
    if (anchor)
        key = mix_numbers(key, py_origin(c->tree, bytes.start) + node->kind);
    // Nested expressions may start at the same byte.
    if (anchor && !py_is_statement(node) && bytes.end > bytes.start)
        key = mix_numbers(key, py_origin(c->tree, bytes.end - 1));
    return key | 1;
}

// The edits of STAGE_OPEN leave every value as it was.
static bool changes_hazard(const struct pass_context *c) {
    for (size_t h = 0; h < c->unit->hazards.len && c->pass->stage != STAGE_OPEN; h++) {
        const struct py_hazard *hazard = &c->unit->hazards.items[h];
        for (size_t i = 0; i < c->changes.len && !py_is_within_deleted(c, hazard->statement); i++)
            if (byte_ranges_touch(&hazard->inputs, c->changes.items[i].start, c->changes.items[i].end))
                return true;
    }
    return false;
}

static struct edit *finish(struct pass_context *c, uint64_t key, float prior) {
    int64_t gain = 0, bytes_saved = 0;
    for (size_t i = 0; i < c->changes.len; i++) {
        const struct replacement *change = &c->changes.items[i];
        if (byte_ranges_touch(&c->unit->frozen, change->start, change->end))
            return NULL;
        gain += tokens_saved(c->tree, change);
        bytes_saved += (int64_t)(change->end - change->start) - change->len;
    }
    bool shrinks = gain > 0 || (gain == 0 && bytes_saved > 0);
    if (!c->changes.len || !pass_takes(c->pass, shrinks))
        return NULL;
    struct replacement *kept = arena_alloc(&c->out->arena, c->changes.len * sizeof *kept);
    for (size_t i = 0; i < c->changes.len; i++) {
        struct replacement change = c->changes.items[i];
        uint32_t file = py_file_at(c->tree, change.start), base = c->tree->file_starts.items[file];
        kept[i] = (struct replacement){change.kind,
                                       file,
                                       change.start - base,
                                       change.end - base,
                                       arena_copy(&c->out->arena, change.text, change.len),
                                       change.len};
        if (kept[i].end > c->tree->files->files.items[file]->len)
            return NULL;
    }
    vec_push(&c->out->edits, (struct edit){.key = key,
                                           .pass = c->pass,
                                           .replacements = kept,
                                           .count = (uint32_t)c->changes.len,
                                           .gain = (int32_t)gain,
                                           .prior = prior});
    return &vec_last(&c->out->edits);
}

struct edit *py_emit(struct pass_context *c, uint32_t anchor, uint64_t variant, float prior) {
    sweep(c);
    mend_emptied(c);
    drop_inner_changes(c);
    struct edit *edit = changes_hazard(c) ? NULL : finish(c, key_of(c, anchor, variant), prior);
    py_discard(c);
    return edit;
}

struct edit *py_emit_cut(struct pass_context *c, uint32_t anchor, uint64_t variant, float runs) {
    bool is_hot = c->removes_hot;
    struct edit *edit = py_emit(c, anchor, variant, runs);
    if (!edit)
        return NULL;
    double left = fmax(1 - edit->gain / (double)(c->tree->files->tokens + 1), 0.05);
    edit->prior = is_hot ? HOT_CHANCE : runs * (float)(left * left * left);
    // No prior is taken for less than a hundredth, so a hopeless edit must not promise much.
    if (is_hot && edit->gain > 1)
        edit->gain = 1;
    return edit;
}

void py_drop_unless_gain(struct pass_context *c, const struct edit *edit) {
    c->out->edits.len -= edit && edit->gain <= 0;
}

struct candidate *py_apply(struct pass_context *c) {
    c->reach = SWEEP_NONE;
    const struct edit *edit = py_emit(c, 0, 0, 1);
    return edit ? candidate_apply(c->tree->files, &edit, 1, NULL) : candidate_retain(c->tree->files);
}
