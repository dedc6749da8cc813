#include "autodd/languages/cuda/analysis/hazards.h"
#include "autodd/languages/cuda/analysis/flaws.h"

#include "common/base/path.h"
#include "common/base/str.h"

// Longer changes are judged by their start, which keeps nested statements from taking quadratic time.
enum { MAX_TOKENS_READ = 2000, BARRIER_TOKENS = 4 };

struct changes {
    const struct unit *unit;
    const struct replacement *items;
    size_t count;
};

bool is_barrier(const struct tokens *tokens, uint32_t t) {
    return token_is(tokens, t, "__syncthreads") || token_is(tokens, t, "__syncwarp");
}

bool is_group_barrier(const struct tokens *tokens, uint32_t t) {
    return token_is(tokens, t, "sync") && token_opens(tokens, t + 1, '(') &&
           (tokens->at[t - 1].word == '.' || tokens->at[t - 1].word == KW_SCOPE);
}

uint32_t local_variable_at(const struct unit *unit, uint32_t t) {
    const struct symbol *symbol = &unit->names.symbols.items[unit->names.symbol_of[t]];
    return symbol_is_local(symbol) && unit->nodes[symbol->declaration].kind == NODE_VARIABLE
               ? symbol->declaration
               : 0;
}

// Without a constructor, which would be the one to set it.
static bool class_holds_array(const struct unit *unit, uint32_t class) {
    bool holds = false;
    FOR_CHILDREN (member, unit->nodes, class) {
        const struct node *node = &unit->nodes[member];
        if (node->flags & NODE_IS_STRUCTOR)
            return false;
        for (uint32_t n = member; n < (node->kind == NODE_GROUP ? node->after : member + 1); n++)
            holds |= unit->nodes[n].kind == NODE_VARIABLE && !unit->nodes[n].value &&
                     unit->at[unit->nodes[n].name + 1].word == '[';
    }
    return holds;
}

static bool holds_array(const struct unit *unit, const struct node *variable) {
    if (unit->at[variable->name + 1].word == '[')
        return true;
    if (!variable->type || (variable->name != variable->type_end && unit->at[variable->name - 1].word != ','))
        return false;
    uint32_t last = variable->type_end - 1, open = unit->at[last].partner;
    uint32_t class = names_declaration_of(unit, open && open < last ? open - 1 : last);
    return unit->nodes[class].kind == NODE_CLASS && class_holds_array(unit, class);
}

bool is_threads_array(const struct unit *unit, uint32_t n) {
    const struct node *node = &unit->nodes[n];
    uint32_t function = node_around(unit, n, NODE_FUNCTION);
    return node->kind == NODE_VARIABLE && node->name && !(node->flags & NODE_EMBEDDED) &&
           local_variable_at(unit, node->name) == n && holds_array(unit, node) &&
           !node_has_word(unit, n, KW_SHARED) && !node_has_word(unit, n, KW_STATIC) &&
           unit->nodes[node->parent].kind != NODE_CLASS &&
           (unit->nodes[function].flags & NODE_IS_KERNEL || node_has_word(unit, function, KW_DEVICE));
}

static bool survives(const struct changes *changes, uint32_t t) {
    uint32_t offset = changes->unit->at[t].start;
    size_t low = 0, high = changes->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (changes->items[middle].end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low == changes->count || changes->items[low].start > offset;
}

// Whether `t`, which goes, is the initializer of a plain variable that stays in use, or its first use if it
// has none.
static bool gives_first_value(const struct changes *changes, uint32_t t) {
    const struct unit *unit = changes->unit;
    const struct node *owner = &unit->nodes[unit->owner[t]];
    uint32_t name = owner->kind == NODE_VARIABLE && owner->value == t ? owner->name : t;
    const struct node *variable = &unit->nodes[local_variable_at(unit, name)];
    const struct symbol *symbol = &unit->names.symbols.items[unit->names.symbol_of[name]];
    if (variable->kind != NODE_VARIABLE || !symbol->use_count ||
        word_class(unit->at[variable->type].word) != WORD_TYPE)
        return false;
    const uint32_t *uses = unit->names.uses + symbol->first_use;
    return t == (variable->value ? variable->value : uses[0]) && survives(changes, variable->name) &&
           survives(changes, uses[symbol->use_count - 1]);
}

static bool unbounds_loop(const struct changes *changes, struct span gone, bool is_replaced) {
    const struct unit *unit = changes->unit;
    const struct node *loop = &unit->nodes[unit->owner[gone.first]];
    if (loop->kind != NODE_CONTROL || unit->at[loop->first].word != KW_FOR || !loop->parameters ||
        !survives(changes, loop->first))
        return false;
    uint32_t close = unit->at[loop->parameters].partner;
    uint32_t condition = token_find(&unit->tokens, loop->parameters + 1, close, ';') + 1;
    uint32_t step = condition < close ? token_find(&unit->tokens, condition, close, ';') + 1 : close;
    // With only its bound, or nothing, a condition is always true.
    if (gone.first == condition && !is_replaced)
        return true;
    for (uint32_t t = gone.first; t < gone.end && t < close; t++)
        if (t >= step && (word_assigns(unit->at[t].word) || word_steps(unit->at[t].word)))
            return true;
    return false;
}

// Compilers warn of a constant index that is out of range.
static bool has_only_constant_indices(const struct unit *unit, const struct node *array) {
    const struct node *scope =
        &unit->nodes[unit->nodes[array->parent].kind == NODE_BLOCK ? array->parent : 0];
    const struct token *at = unit->at;
    for (uint32_t t = scope->first; t < scope->end; t++) {
        if (t > scope->first + MAX_TOKENS_READ)
            return false;
        bool is_constant = at[t + 1].word == '[' ? at[t + 2].kind == TOKEN_NUMBER && at[t + 3].word == ']' &&
                                                       at[t + 4].word != '['
                                                 : at[t - 1].word == '*';
        if (at[t].word == at[array->name].word && t != array->name && (!is_constant || at[t - 1].word == '&'))
            return false;
    }
    return true;
}

// Nothing sees an overrun of an array in registers, nor one from a field into the next.
static bool resizes_unwatched_array(const struct changes *changes, struct span gone) {
    const struct unit *unit = changes->unit;
    uint32_t n = unit->owner[gone.first];
    const struct node *array = &unit->nodes[n], *parent = &unit->nodes[array->parent];
    if (array->kind != NODE_VARIABLE || !array->name || gone.first <= array->name + 1 ||
        !token_opens(&unit->tokens, array->name + 1, '[') || (array->value && gone.first >= array->value) ||
        !survives(changes, array->name))
        return false;
    bool is_field = (parent->kind == NODE_GROUP ? &unit->nodes[parent->parent] : parent)->kind == NODE_CLASS;
    return (is_field || is_threads_array(unit, n)) && !has_only_constant_indices(unit, array);
}

enum hazard hazard_of(const struct unit *unit, const struct replacement *items, size_t count) {
    const struct changes *changes = &(struct changes){unit, items, count};
    enum hazard hazard = HAZARD_NONE;
    for (size_t i = 0; i < count && unit->nodes && items[i].kind <= REPLACE_LIST_ITEM; i++) {
        struct span gone = {token_at_offset(&unit->tokens, items[i].start),
                            token_at_offset(&unit->tokens, items[i].end)};
        if (gone.first < gone.end && unbounds_loop(changes, gone, items[i].len))
            return HAZARD_ENDLESS;
        uint32_t owner = unit->owner[gone.first];
        if (gone.first < gone.end && gone.first == unit->nodes[owner].value &&
            is_threads_array(unit, owner) && survives(changes, unit->nodes[owner].name))
            return HAZARD_UNSEEN;
        if (gone.end == gone.first + 1 && unit->at[gone.first].kind == TOKEN_NUMBER && items[i].len &&
            resizes_unwatched_array(changes, gone))
            return HAZARD_OVERRUN;
        if (count == 1 && gone.end - gone.first == BARRIER_TOKENS && is_barrier(&unit->tokens, gone.first))
            hazard = HAZARD_UNDEFINED;
        for (uint32_t t = gone.first; t < gone.end && t < gone.first + MAX_TOKENS_READ && !hazard; t++)
            if (gives_first_value(changes, t) && (!items[i].len || t != unit->nodes[unit->owner[t]].value))
                hazard = HAZARD_UNDEFINED;
    }
    return hazard;
}

// The statement before `t`, if it stays, is the same barrier or the whole block's.
static bool follows_barrier(const struct changes *changes, uint32_t t, uint32_t barrier) {
    const struct unit *unit = changes->unit;
    const struct node *before = &unit->nodes[unit->owner[t - 1]];
    return before->kind == NODE_EXPRESSION && before->end == t && !(before->flags & NODE_IS_BRANCH) &&
           survives(changes, before->first) &&
           (token_is(&unit->tokens, before->first, "__syncthreads") ||
            (is_barrier(&unit->tokens, before->first) &&
             unit->at[before->first].word == unit->at[barrier].word));
}

static bool barrier_is_spare(const struct changes *changes, struct span gone, uint32_t barrier) {
    const struct unit *unit = changes->unit;
    const struct node *function = &unit->nodes[node_around(unit, unit->owner[barrier], NODE_FUNCTION)];
    bool is_at_an_end = gone.first <= function->body + 1 || gone.end >= unit->at[function->body].partner;
    return !function->body || !survives(changes, function->name) ||
           (function->flags & NODE_IS_KERNEL && is_at_an_end) ||
           follows_barrier(changes, gone.first, barrier);
}

bool takes_a_barrier(const struct unit *unit, const struct replacement *items, size_t count) {
    const struct changes *changes = &(struct changes){unit, items, count};
    for (const struct replacement *item = items; item < items + count && unit->nodes; item++) {
        if (item->kind > REPLACE_LIST_ITEM ||
            (item->len && memmem(item->text, item->len, "sync", strlen("sync"))))
            continue;
        struct span gone = {token_at_offset(&unit->tokens, item->start),
                            token_at_offset(&unit->tokens, item->end)};
        // Its parentheses may go alone.
        for (uint32_t t = gone.first - (gone.first < gone.end);
             t < gone.end && t < gone.first + MAX_TOKENS_READ; t++)
            if ((is_barrier(&unit->tokens, t) || is_group_barrier(&unit->tokens, t)) &&
                !barrier_is_spare(changes, gone, t))
                return true;
    }
    return false;
}

static bool takes_last_return(const struct unit *unit, const struct node *function, struct span gone) {
    const struct node *last = &unit->nodes[unit->owner[gone.end - 1]];
    const struct node *before = &unit->nodes[unit->owner[gone.first - 1]];
    if (gone.first == function->body + 1)
        return true;
    if (before->kind == NODE_RETURN && &unit->nodes[before->parent] == function && before->end == gone.first)
        return false;
    return last->kind == NODE_RETURN && &unit->nodes[last->parent] == function && gone.first <= last->first;
}

void keep_returns(const struct unit *unit, struct replacement *items, size_t count) {
    const struct changes *changes = &(struct changes){unit, items, count};
    for (struct replacement *item = items; item < items + count && unit->nodes; item++) {
        struct span gone = {token_at_offset(&unit->tokens, item->start),
                            token_at_offset(&unit->tokens, item->end)};
        if (item->len || gone.first >= gone.end || unit->at[gone.end].word != '}')
            continue;
        const struct node *function = &unit->nodes[unit->owner[gone.end]];
        if (unit->at[gone.end].partner != function->body || !owes_a_value(&unit->tokens, function) ||
            !survives(changes, function->type) || !survives(changes, function->body) ||
            !survives(changes, gone.end) || !takes_last_return(unit, function, gone))
            continue;
        // No reference can be made from nothing, but a function that is never called needs no body.
        bool is_reference = token_find(&unit->tokens, function->type, function->name, '&') < function->name;
        bool declares =
            is_reference && gone.first == function->body + 1 && unit->at[function->name - 1].word != KW_SCOPE;
        if (declares) {
            item->start = unit->at[function->body].start;
            item->end = token_stop(&unit->tokens, gone.end);
        }
        const char *name = unit->candidate->files.items[unit_file_at(unit, item->start)]->name;
        item->text = declares ? ";" : str_equal(path_extension(name), ".c") ? "return 0;" : "return {};";
        item->len = (uint32_t)strlen(item->text);
    }
}
