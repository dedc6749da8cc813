// Names that any edit may rely on, and short ones for the result.
#include "autodd/languages/ssa/passes.h"
#include "common/base/str.h"

static bool is_pack(const struct ir_module *m, uint32_t t) {
    return !m->is_llvm && m->at[t].kind == '%' && ir_contains(&m->tokens, t, ":");
}

// LLVM wants its numbers without gaps, so nothing numbered can go. In MLIR a pack's results cannot go one by
// one, and a name that two regions define cannot leave either.
static bool needs_name(const struct ir_module *m, const struct ir_name *name) {
    const struct ir_token *token = &m->at[name->token];
    if (!m->is_llvm)
        return token->kind == '%' && (name->is_repeated || is_pack(m, name->token));
    if (!name->token)
        return name->role == IR_LABEL ? name->use_count || !ir_is_entry(m, name->block) : name->use_count;
    return token->kind == IR_NUMBER ||
           ((token->kind == '%' || token->kind == '@') && char_is_digit(m->tokens.text[token->start + 1]));
}

// For the names that are made here; none in the file starts with it.
static const char *fresh_prefix(struct sketch *sketch, const struct ir_module *m) {
    size_t longest = 0;
    for (const struct ir_name *name = m->names.items; name < m->names.items + m->names.len; name++) {
        const char *text = ir_text(&m->tokens, name->token);
        text += *text && strchr("%@", *text);
        size_t len = strspn(text, "_");
        longest = char_is_digit(text[len]) && len > longest ? len : longest;
    }
    return memset(arena_alloc(&sketch->scratch, longest + 2), '_', longest + 1);
}

static void respell(struct sketch *sketch, const struct ir_module *m, uint32_t t, const char *word) {
    char kind = m->at[t].kind;
    if (kind == IR_STRING && !m->is_llvm)
        word = sketch_format(sketch, "\"%s\"", word);
    else if (strchr("%@^!", kind))
        word = sketch_format(sketch, "%c%s", kind, word);
    sketch_replace(sketch, m->at[t].start, m->at[t].stop, word);
}

static void rename_everywhere(struct sketch *sketch, const struct ir_module *m, uint32_t name,
                              const char *word) {
    if (m->names.items[name].token)
        respell(sketch, m, m->names.items[name].token, word);
    FOR_USES (use, m, name)
        if (m->at[*use].kind != IR_WORD) // a bare "comdat"
            respell(sketch, m, *use, word);
}

// The number after the colon of a pack, or after the hash of its use.
static unsigned long pack_number(const struct ir_module *m, uint32_t t) {
    const char *text = ir_text(&m->tokens, t);
    size_t stem = strcspn(text, ":# \n");
    return (int)stem < ir_len(&m->tokens, t, t + 1) ? strtoul(text + stem + 1, NULL, 10) : 0;
}

static void split_pack(struct sketch *sketch, const struct ir_module *m, uint32_t name, const char *word) {
    enum { LARGEST_PACK = 10000 };
    uint32_t t = m->names.items[name].token;
    struct strbuf list = {0};
    for (unsigned long i = 0, size = pack_number(m, t); !i || (i < size && i < LARGEST_PACK); i++)
        strbuf_addf(&list, "%s%s_%lu", i ? ", %" : "", word, i);
    respell(sketch, m, t, list.data);
    strbuf_release(&list);
    FOR_USES (use, m, name)
        respell(sketch, m, *use, sketch_format(sketch, "%s_%lu", word, pack_number(m, *use)));
}

// Writes out a label or a parameter's name that LLVM had only counted.
static void spell_out(struct pass_context *c, uint32_t n, const char *word) {
    const struct ir_module *m = c->m;
    const struct ir_name *name = &m->names.items[n];
    struct sketch *sketch = &c->cut->sketch;
    uint32_t at = m->at[m->blocks.items[name->block].first].start, place = 0;
    if (name->role == IR_LABEL) {
        sketch_replace(sketch, at, at, sketch_format(sketch, "%s:\n  ", word));
        return;
    }
    while (name[-1 - (int)place].role == IR_PARAMETER && name[-1 - (int)place].op == name->op)
        place++;
    ir_split_group(&m->tokens, m->names.items[m->ops.items[name->op].symbol].token + 1, &c->items);
    at = m->at[c->items.items[place].end - 1].stop;
    sketch_replace(sketch, at, at, sketch_format(sketch, " %%%s", word));
}

// Other edits may fail until these have gone in, so they claim a gain that puts them first. Frozen code stops
// only its own function's.
void propose_ir_names(struct pass_context *c) {
    const struct ir_module *m = c->m;
    struct sketch *sketch = &c->cut->sketch;
    const char *prefix = fresh_prefix(sketch, m);
    for (uint32_t n = 1; n < m->names.len; n++) {
        const struct ir_name *name = &m->names.items[n];
        if (needs_name(m, name)) {
            const char *word = sketch_format(sketch, "%s%u", prefix, n);
            if (!name->token)
                spell_out(c, n, word);
            (is_pack(m, name->token) ? split_pack : rename_everywhere)(sketch, m, n, word);
        }
        uint32_t function = ir_function_around(m, name);
        if (n + 1 < m->names.len && (!sketch->frozen->len || ir_function_around(m, name + 1) == function))
            continue;
        struct edit *edit = sketch_emit(
            sketch, m->at[m->ops.items[sketch->frozen->len ? function : 0].opcode].start, 0, 0.99f);
        if (edit)
            edit->gain = 2 * (int32_t)sketch->source->tokens;
    }
}

// A declaration's name is its meaning, and so are "main" and those that LLVM reserves.
static bool may_rename_symbol(const struct ir_module *m, const struct ir_name *name, const char *keep) {
    const struct ir_op *op = &m->ops.items[name->op];
    const struct ir_token *token = &m->at[name->token];
    const char *text = ir_text(&m->tokens, name->token) + 1;
    size_t len = token->stop - token->start - 1 - (token->kind == IR_STRING);
    FOR_OWN_TOKENS (t, m, name->op)
        if (ir_is(&m->tokens, t, "comdat"))
            return false;
    return (token->kind == '@' || token->kind == IR_STRING) && len > 2 &&
           !(op->is_function && ir_is_passive(m, name->op)) && !str_starts_with(text, "llvm.") &&
           !ir_is(&m->tokens, name->token, "@main \"main\"") && !memmem(keep, strlen(keep), text, len);
}

static const char *unused_symbol(struct sketch *sketch, struct strmap *taken, char letter, uint32_t *count) {
    for (;;) {
        const char *word = sketch_format(sketch, *count ? "%c%u" : "%c", letter, *count);
        ++*count;
        if (strmap_get(taken, word, strlen(word)) < 0)
            return word;
    }
}

static void rename_symbols(struct sketch *sketch, const struct ir_module *m, const char *keep) {
    struct strmap taken = {0};
    uint32_t functions = 0, globals = 0, nodes = 0;
    for (uint32_t t = 1; t < m->tokens.end; t++)
        if (m->at[t].kind == '@' || (m->at[t].kind == IR_STRING && m->at[t].name))
            strmap_number(&taken, ir_text(&m->tokens, t) + 1,
                          (size_t)ir_len(&m->tokens, t, t + 1) - 1 -
                              (m->at[t].kind == IR_STRING && ir_len(&m->tokens, t, t + 1) > 1));
    FOR_OPS (o, m) {
        const struct ir_op *op = &m->ops.items[o];
        const struct ir_name *name = &m->names.items[op->symbol];
        if (op->symbol && m->is_llvm && m->at[name->token].kind == '!' && ir_is_passive(m, o))
            rename_everywhere(sketch, m, op->symbol, sketch_format(sketch, "%u", nodes++));
        else if (op->symbol && may_rename_symbol(m, name, keep))
            rename_everywhere(sketch, m, op->symbol,
                              op->is_function ? unused_symbol(sketch, &taken, 'f', &functions)
                                              : unused_symbol(sketch, &taken, 'g', &globals));
    }
    strmap_release(&taken);
}

void sketch_short_names(struct sketch *sketch, const struct ir_module *m, const char *keep) {
    for (uint32_t n = 1; n < m->names.len; n++)
        if (needs_name(m, &m->names.items[n]))
            return;
    rename_symbols(sketch, m, keep);
    uint32_t values = 0, arguments = 0, labels = 0;
    for (uint32_t t = 1; t < m->tokens.end; t++) {
        uint32_t n = m->at[t].name;
        const struct ir_op *op = &m->ops.items[m->at[t].op];
        if (op->is_function && op->opcode == t && !op->function)
            values = arguments = labels = 0;
        enum ir_role role = m->names.items[n].role;
        if (n && role != IR_SYMBOL && !ir_is_use(m, t))
            rename_everywhere(sketch, m, n,
                              role == IR_LABEL    ? sketch_format(sketch, "bb%u", labels++)
                              : role == IR_RESULT ? sketch_format(sketch, m->is_llvm ? "v%u" : "%u", values++)
                                                  : sketch_format(sketch, "arg%u", arguments++));
    }
}
