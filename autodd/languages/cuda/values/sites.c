#include "autodd/languages/cuda/values/sites.h"

#include "autodd/languages/cuda/analysis/evaluate.h"
#include "autodd/languages/cuda/syntax/branches.h"
#include "common/base/alloc.h"

enum { MAX_SITES = 4000 };

uint64_t site_key(const struct unit *unit, const struct site *site) {
    return mix_numbers(unit_origin(unit, site->span.first) + site->kind,
                       unit_origin(unit, site->span.end - 1));
}

// Whether another statement may stand before and after this one.
static bool is_in_sequence(const struct unit *unit, uint32_t n) {
    const struct node *node = &unit->nodes[n], *parent = &unit->nodes[node->parent];
    bool in_body = (parent->kind == NODE_FUNCTION || parent->kind == NODE_LAMBDA) && parent->body &&
                   node->first > parent->body;
    return (in_body || parent->kind == NODE_BLOCK) &&
           !(node->flags & (NODE_EMBEDDED | NODE_IS_BRANCH | NODE_IN_LIST));
}

// The statement around a node that is in a sequence, or 0.
static uint32_t statement_around(const struct unit *unit, uint32_t n) {
    for (; n && !is_in_sequence(unit, n); n = unit->nodes[n].parent)
        if (unit->nodes[n].kind == NODE_FUNCTION || unit->nodes[n].kind == NODE_LAMBDA ||
            unit->nodes[n].kind == NODE_CLASS)
            return 0;
    return n;
}

// A pragma belongs to the statement after it.
static uint32_t token_before(const struct unit *unit, uint32_t statement) {
    uint32_t t = unit->nodes[statement].first - 1;
    while (unit->at[t].kind == TOKEN_DIRECTIVE && directive_rest(&unit->tokens, t, "pragma"))
        t--;
    return unit->at[t].kind == TOKEN_DIRECTIVE ? 0 : t;
}

static bool runs_at_run_time(const struct unit *unit, uint32_t n) {
    uint32_t function = node_around(unit, n, NODE_FUNCTION);
    return function && !node_has_word(unit, function, KW_CONSTEXPR) &&
           !node_has_word(unit, function, KW_CONSTEVAL);
}

static bool is_known_before(const struct unit *unit, uint32_t t, const struct node *statement) {
    static const char *const builtins[] = {"threadIdx", "blockIdx", "blockDim", "gridDim"};
    uint32_t symbol = unit->names.symbol_of[t];
    for (size_t i = 0; !symbol && i < COUNT_OF(builtins); i++)
        if (token_is(&unit->tokens, t, builtins[i]))
            return true;
    const struct symbol *named = &unit->names.symbols.items[symbol];
    const struct node *declaration = &unit->nodes[named->declaration];
    uint32_t class = unit->nodes[node_around(unit, unit->owner[t], NODE_FUNCTION)].parent;
    if (declaration->kind == NODE_VARIABLE && unit->nodes[class].kind == NODE_CLASS &&
        node_holds(&unit->nodes[class], declaration->first) && !symbol_is_local(named))
        return true;
    return symbol && symbol_is_local(named) && declaration->end <= statement->first &&
           !(declaration->flags & NODE_IS_PACK) &&
           (declaration->kind == NODE_VARIABLE || declaration->kind == NODE_PARAMETER);
}

static struct site member_at(const struct unit *unit, uint32_t t) {
    const struct token *at = unit->at;
    uint32_t before = at[t - 1].word, end = t + 1;
    if (at[t].kind != TOKEN_NAME || (at[end].word != '.' && at[end].word != KW_ARROW) || before == '.' ||
        before == KW_ARROW || before == KW_SCOPE || word_steps(before) ||
        (before == '&' && !ends_operand(&unit->tokens, t - 2)))
        return (struct site){0};
    bool follows_pointer = false;
    for (; (at[end].word == '.' || at[end].word == KW_ARROW) && at[end + 1].kind == TOKEN_NAME; end += 2)
        follows_pointer |= at[end].word == KW_ARROW;
    end += 2 * (token_is(&unit->tokens, end - 1, "size") && at[end].partner == end + 1);
    if (at[end - 1].word == ')' && unit->nodes[unit->owner[t]].kind == NODE_INITIALIZER)
        return (struct site){SITE_SIZE, {t, end}, unit->owner[t], 0};
    uint32_t n = statement_around(unit, unit->owner[t]), after = at[end].word;
    if (!n || at[end].partner > end || after == '.' || after == KW_ARROW || after == KW_SCOPE ||
        word_assigns(after) || word_steps(after) || !is_known_before(unit, t, &unit->nodes[n]) ||
        (follows_pointer && !has_no_branches(unit, &unit->nodes[n])))
        return (struct site){0};
    return (struct site){SITE_MEMBER, {t, end}, n, token_before(unit, n)};
}

static struct site variable_at(const struct unit *unit, uint32_t n) {
    const struct node *node = &unit->nodes[n], *parent = &unit->nodes[node->parent];
    struct site site = {SITE_VARIABLE, {node->name, node->name + 1}, n, 0};
    uint32_t statement = parent->kind == NODE_GROUP ? node->parent : n;
    if (!node->name || node->flags & NODE_IS_PACK || unit->at[node->name - 1].word == '*' ||
        unit->at[node->name + 1].word == '[')
        return site;
    if (node->kind == NODE_PARAMETER && parent->body && node->first > parent->parameters &&
        node->end <= unit->at[parent->parameters].partner)
        site.after = parent->body;
    else if (node->kind == NODE_VARIABLE && node->value && is_in_sequence(unit, statement))
        site.after = unit->nodes[statement].end - 1;
    return site;
}

static void add_site(const struct unit *unit, struct site site, site_vec *sites) {
    if ((site.after || site.kind >= SITE_SIZE) && sites->len < MAX_SITES &&
        runs_at_run_time(unit, site.node) &&
        !unit_is_frozen(unit, unit->at[site.span.first].start, token_stop(&unit->tokens, site.span.end - 1)))
        vec_push(sites, site);
}

// The compiler has to know some conditions, which a look at them would not let it.
static bool may_be_watched(const struct unit *unit, uint32_t n) {
    const struct node *node = &unit->nodes[n], *function = &unit->nodes[node_around(unit, n, NODE_FUNCTION)];
    uint32_t declaration = unit->nodes[node->parent].kind == NODE_GROUP ? node->parent : n;
    if (node->kind == NODE_CONTROL)
        return node->parameters == node->first + 1;
    for (uint32_t t = unit->nodes[declaration].first; node->kind == NODE_VARIABLE && t < node->name; t++)
        if (unit->at[t].word == KW_CONSTEXPR || unit->at[t].word == KW_STATIC ||
            (unit->at[t].word == KW_CONST && node->type_end == node->name))
            return false;
    return node->kind != NODE_PARAMETER && node->kind != NODE_ENUMERATOR && node->first > function->name &&
           !word_is_asm(unit->at[node->first].word);
}

static void add_control(const struct unit *unit, uint32_t n, site_vec *sites) {
    struct span condition = condition_of(unit, n);
    if (!condition.end || !may_be_watched(unit, n))
        return;
    if (counter_of(unit, n))
        add_site(unit, (struct site){SITE_COUNTER, condition, n, 0}, sites);
    add_site(unit, (struct site){SITE_CONDITION, condition, n, 0}, sites);
}

static void add_tests(const struct unit *unit, site_vec *sites) {
    term_vec terms = terms_read(unit);
    struct integer *values = terms_evaluate(unit, &terms);
    for (size_t i = terms.len; --i;) {
        const struct term *term = &terms.items[i], *parent = &terms.items[term->parent];
        bool is_test = parent->kind == TERM_CHOICE
                           ? parent->operands[0] == i
                           : parent->precedence == BINDS_AND || parent->precedence == BINDS_OR;
        if (is_test && !term->is_in_type && !term->has_effect && !values[i].type &&
            may_be_watched(unit, term->node))
            add_site(unit, (struct site){SITE_TEST, term->span, term->node, 0}, sites);
    }
    free(values);
    vec_release(&terms);
}

struct site entry_site(const struct unit *unit, uint32_t function) {
    uint32_t body = unit->nodes[function].body;
    return (struct site){SITE_ENTRY, {body, body + 1}, function, body};
}

site_vec sites_find(const struct unit *unit) {
    site_vec sites = {0};
    for (uint32_t n = 1; n < unit->outline.count; n++) {
        const struct node *node = &unit->nodes[n];
        if (node->kind == NODE_VARIABLE || node->kind == NODE_PARAMETER)
            add_site(unit, variable_at(unit, n), &sites);
        else if (node->kind == NODE_CONTROL)
            add_control(unit, n, &sites);
        else if (node->kind == NODE_LABEL && unit->nodes[node->parent].kind == NODE_BLOCK)
            add_site(unit, (struct site){SITE_CASE, {node->first, node->end}, n, node->end - 1}, &sites);
        // A variable on the device needs its constructor to stay empty.
        else if (node->kind == NODE_FUNCTION && node->body &&
                 !(node->flags & NODE_IS_STRUCTOR && unit->at[node->body + 1].word == '}'))
            add_site(unit, entry_site(unit, n), &sites);
    }
    add_tests(unit, &sites);
    for (uint32_t t = 1; t < unit->tokens.end; t++)
        add_site(unit, member_at(unit, t), &sites);
    return sites;
}
