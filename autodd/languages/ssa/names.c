// Ties each name to its definition, and lists its uses.
#include <stdio.h>

#include "autodd/languages/ssa/module.h"
#include "common/base/alloc.h"
#include "common/base/str.h"
#include "common/base/strbuf.h"

struct shadowed {
    uint32_t spelling, name;
};

// What a spelling means at the place that is being resolved.
struct meaning {
    uint32_t local, symbol;
    uint32_t latest; // the last local so spelt, in scope or not
};

struct resolver {
    struct ir_module *m;
    struct strmap spellings;
    VEC(struct meaning) meanings;
    VEC(struct shadowed) undo;
    struct strbuf key;
    uint32_t next_number; // that LLVM gives to what has no name
};

static uint32_t spelling_of_text(struct resolver *r, char sigil, const char *text, size_t len) {
    if (len >= 2 && text[0] == '"')
        text++, len -= 2;
    strbuf_set_len(&r->key, 0);
    strbuf_add_char(&r->key, sigil);
    strbuf_add(&r->key, text, len);
    size_t spelling = strmap_number(&r->spellings, r->key.data, r->key.len);
    if (spelling == r->meanings.len)
        vec_push(&r->meanings, (struct meaning){0});
    return (uint32_t)spelling;
}

static bool has_sigil(const struct ir_token *token) {
    return token->kind && strchr("%@!#^$", token->kind);
}

// A token that has a sigil of its own is read with `sigil` in its place.
static uint32_t spelling_of(struct resolver *r, char sigil, uint32_t t) {
    const struct ir_token *token = &r->m->at[t];
    const char *text = ir_text(&r->m->tokens, t) + has_sigil(token);
    size_t len = token->stop - token->start - has_sigil(token), stem = 0;
    while (stem < len && (r->m->is_llvm || sigil != '%' || (text[stem] != ':' && text[stem] != '#')))
        stem++;
    return spelling_of_text(r, sigil, text, stem);
}

static struct meaning meaning_of(struct resolver *r, char sigil, uint32_t t) {
    uint32_t spelling = spelling_of(r, sigil, t);
    return r->meanings.items[spelling];
}

static uint32_t add_name(struct ir_module *m, struct ir_name name) {
    vec_push(&m->names, name);
    if (name.token)
        m->at[name.token].name = (uint32_t)m->names.len - 1;
    return (uint32_t)m->names.len - 1;
}

static uint32_t define_local(struct resolver *r, struct ir_name name) {
    struct ir_module *m = r->m;
    char number[16], sigil = name.role == IR_LABEL && !m->is_llvm ? '^' : '%';
    uint32_t spelling =
        name.token ? spelling_of(r, sigil, name.token)
                   : spelling_of_text(r, sigil, number,
                                      (size_t)snprintf(number, sizeof number, "%u", r->next_number++));
    const char *digits = ir_text(&m->tokens, name.token) + has_sigil(&m->at[name.token]);
    if (name.token && char_is_digit(*digits))
        r->next_number = (uint32_t)strtoul(digits, NULL, 10) + 1;
    struct meaning *meaning = &r->meanings.items[spelling];
    name.is_repeated = meaning->latest && ir_function_around(m, &m->names.items[meaning->latest]) ==
                                              ir_function_around(m, &name);
    vec_push(&r->undo, (struct shadowed){spelling, meaning->local});
    return meaning->local = meaning->latest = add_name(m, name);
}

static void leave_scope(struct resolver *r, size_t depth) {
    while (r->undo.len > depth) {
        struct shadowed old = vec_pop(&r->undo);
        r->meanings.items[old.spelling].local = old.name;
    }
}

// The token that names what the operation defines for the whole file, or 0.
static uint32_t find_symbol(const struct ir_module *m, uint32_t o) {
    const struct ir_op *op = &m->ops.items[o];
    uint32_t t = op->first;
    if (!op->block && has_sigil(&m->at[t]) && m->at[t + 1].kind == '=' &&
        (m->is_llvm || m->at[t].kind != '%'))
        return t;
    if (m->is_llvm)
        return op->is_function                                    ? ir_find(&m->tokens, t, op->end, '@')
               : !op->block && ir_is(&m->tokens, t, "attributes") ? t + 1
                                                                  : 0;
    if (op->function || op->opcode > t)
        return 0;
    FOR_OWN_TOKENS (own, m, o)
        if (ir_is(&m->tokens, own, "sym_name") && m->at[own + 2].kind == IR_STRING)
            return own + 2;
    return m->at[t].kind == IR_WORD ? ir_find(&m->tokens, t, op->end, '@') : 0;
}

static void define_symbols(struct resolver *r) {
    struct ir_module *m = r->m;
    FOR_OPS (o, m) {
        uint32_t t = find_symbol(m, o);
        if (!t || t >= m->ops.items[o].end)
            continue;
        uint32_t spelling = spelling_of(r, has_sigil(&m->at[t]) ? m->at[t].kind : '@', t);
        r->meanings.items[spelling].symbol = m->ops.items[o].symbol =
            add_name(m, (struct ir_name){.role = IR_SYMBOL, t, o, m->ops.items[o].block});
    }
}

static void define_block(struct resolver *r, uint32_t b) {
    struct ir_module *m = r->m;
    struct ir_block *block = &m->blocks.items[b];
    if (block->body > block->first || (m->is_llvm && b))
        block->label = define_local(
            r,
            (struct ir_name){.role = IR_LABEL, block->body > block->first ? block->first : 0, block->op, b});
    for (uint32_t t = block->first + 1; t < block->body; t++)
        if (m->at[t].kind == '%')
            define_local(r, (struct ir_name){.role = IR_ARGUMENT, t, block->op, b});
    FOR_OPS_IN (o, m, b) {
        struct ir_op *op = &m->ops.items[o];
        op->results = (uint32_t)m->names.len;
        for (uint32_t t = op->first; t < op->opcode && m->at[t].kind == '%' && !op->symbol;
             t += 2, op->result_count++)
            define_local(r, (struct ir_name){.role = IR_RESULT, t, o, b});
    }
}

static void define_llvm_parameters(struct resolver *r, uint32_t o) {
    struct ir_module *m = r->m;
    ir_span_vec items = {0};
    ir_split_group(&m->tokens, m->names.items[m->ops.items[o].symbol].token + 1, &items);
    r->next_number = 0;
    for (size_t i = 0; i < items.len; i++) {
        uint32_t last = items.items[i].end - 1;
        bool is_named = last > items.items[i].first && m->at[last].kind == '%';
        if (!ir_is(&m->tokens, last, "..."))
            define_local(
                r, (struct ir_name){.role = IR_PARAMETER, is_named ? last : 0, o, m->ops.items[o].blocks});
    }
    vec_release(&items);
}

// Each dialect has its own way to write the arguments of a region, but none has a meaning before that.
static bool is_mlir_parameter(struct resolver *r, uint32_t o, uint32_t t) {
    const struct ir_module *m = r->m;
    if (m->at[t].kind != '%' || !(m->ops.items[o].blocks || m->ops.items[o].is_function))
        return false;
    uint32_t known = meaning_of(r, '%', t).local;
    return m->at[t + 1].kind == '=' || !known ||
           (m->names.items[known].block == m->ops.items[o].block && m->names.items[known].token > t);
}

static void resolve_token(struct resolver *r, uint32_t o, uint32_t t) {
    struct ir_module *m = r->m;
    struct ir_token *token = &m->at[t];
    if (token->name)
        return;
    if (!m->is_llvm && is_mlir_parameter(r, o, t)) {
        define_local(r, (struct ir_name){.role = IR_PARAMETER, t, o, m->ops.items[o].blocks});
    } else if (has_sigil(token)) {
        struct meaning meaning = meaning_of(r, token->kind, t);
        token->name = meaning.local ? meaning.local : meaning.symbol;
    } else if (m->ops.items[o].symbol && token[1].kind != '(' && ir_is(&m->tokens, t, "comdat")) {
        uint32_t comdat = meaning_of(r, '$', m->names.items[m->ops.items[o].symbol].token).symbol;
        token->name = comdat == m->ops.items[o].symbol ? 0 : comdat;
    }
}

// Resolves the region that starts with block `first`, and returns the block after it.
static uint32_t resolve_region(struct resolver *r, uint32_t first) {
    struct ir_module *m = r->m;
    size_t depth = r->undo.len;
    uint32_t after = first;
    do {
        define_block(r, after);
        after = m->blocks.items[after].next;
    } while (after && m->blocks.items[after].open == m->blocks.items[first].open);
    uint32_t b = first;
    do {
        for (uint32_t t = m->blocks.items[b].first; t < m->blocks.items[b].body; t++)
            resolve_token(r, 0, t);
        FOR_OPS_IN (o, m, b) {
            size_t outside = r->undo.len;
            uint32_t region = m->ops.items[o].blocks;
            if (m->is_llvm && m->ops.items[o].is_function && m->ops.items[o].symbol)
                define_llvm_parameters(r, o);
            FOR_OWN_TOKENS (t, m, o)
                if (m->at[t].opens_region)
                    region = resolve_region(r, region);
                else
                    resolve_token(r, o, t);
            leave_scope(r, outside);
        }
    } while ((b = m->blocks.items[b].next) != after);
    leave_scope(r, depth);
    return after;
}

// What refers only to itself is unused, and a phi does not make the blocks that it names reachable.
static bool holds(const struct ir_module *m, uint32_t t) {
    const struct ir_name *name = &m->names.items[m->at[t].name];
    const struct ir_op *user = &m->ops.items[m->at[t].op], *definer = &m->ops.items[name->op];
    if (name->role == IR_LABEL)
        return user->block != name->block && !ir_is_phi(m, m->at[t].op);
    return name->role == IR_PARAMETER || name->role == IR_ARGUMENT || t < definer->first || t >= definer->end;
}

static void list_uses(struct ir_module *m) {
    for (uint32_t t = 1; t < m->tokens.end; t++)
        if (ir_is_use(m, t))
            m->names.items[m->at[t].name].use_count++;
    uint32_t total = 0;
    for (struct ir_name *name = m->names.items; name < m->names.items + m->names.len; name++) {
        name->first_use = total;
        total += name->use_count;
        name->use_count = 0;
    }
    m->uses = xcalloc(total + 1, sizeof *m->uses);
    for (uint32_t t = 1; t < m->tokens.end; t++) {
        if (!ir_is_use(m, t))
            continue;
        struct ir_name *name = &m->names.items[m->at[t].name];
        m->uses[name->first_use + name->use_count++] = t;
        name->holds += m->at[t].holds = holds(m, t);
    }
}

void ir_resolve_names(struct ir_module *m) {
    struct resolver r = {.m = m};
    vec_push(&m->names, (struct ir_name){.role = IR_SYMBOL});
    strbuf_reserve(&r.key, 1);
    define_symbols(&r);
    resolve_region(&r, 0);
    list_uses(m);
    strmap_release(&r.spellings);
    strbuf_release(&r.key);
    vec_release(&r.meanings);
    vec_release(&r.undo);
}
