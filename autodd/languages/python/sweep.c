#include "autodd/languages/python/sweep.h"

#include "common/base/alloc.h"

void py_sweep_init(struct py_sweep *sweep, const struct py_unit *unit) {
    size_t nodes = unit->tree.nodes.len, symbols = unit->names.symbols.len;
    *sweep = (struct py_sweep){
        .unit = unit,
        .edit = 1,
        .node_gone = xcalloc(nodes, sizeof(uint32_t)),
        .use_gone = xcalloc(nodes, sizeof(uint32_t)),
        .word_written = xcalloc(unit->names.labels.len, sizeof(uint32_t)),
        .symbol_counted = xcalloc(symbols, sizeof(uint32_t)),
        .lost_uses = xcalloc(symbols, sizeof(uint32_t)),
    };
}

void py_sweep_release(struct py_sweep *sweep) {
    free(sweep->node_gone);
    free(sweep->use_gone);
    free(sweep->word_written);
    free(sweep->symbol_counted);
    free(sweep->lost_uses);
    vec_release(&sweep->dead);
}

void py_sweep_reset(struct py_sweep *sweep) {
    sweep->edit++;
    sweep->dead.len = sweep->next_server = 0;
}

bool py_next_name(struct py_lexer *lexer, struct line *name, bool *is_attribute) {
    for (struct py_token token; py_lex(lexer, &token);) {
        const char *after = lexer->text + token.end;
        if (token.kind != PY_WORD || (lexer->depth && after[0] == '=' && after[1] != '='))
            continue;
        *name = (struct line){lexer->text + token.start, token.end - token.start};
        *is_attribute = token.start && name->text[-1] == '.';
        return true;
    }
    return false;
}

static bool is_dead(const struct py_sweep *sweep, uint32_t symbol) {
    uint32_t lost = sweep->symbol_counted[symbol] == sweep->edit ? sweep->lost_uses[symbol] : 0;
    return lost == sweep->unit->lives[symbol] &&
           sweep->word_written[py_symbol(&sweep->unit->names, symbol)->word] != sweep->edit;
}

static void lose_use(struct py_sweep *sweep, uint32_t use) {
    uint32_t symbol = sweep->unit->names.of[use].uses;
    if (sweep->use_gone[use] == sweep->edit)
        return;
    sweep->use_gone[use] = sweep->edit;
    if (sweep->symbol_counted[symbol] != sweep->edit)
        sweep->lost_uses[symbol] = 0;
    sweep->symbol_counted[symbol] = sweep->edit;
    if (++sweep->lost_uses[symbol] == sweep->unit->lives[symbol])
        vec_push(&sweep->dead, symbol);
}

void py_sweep_note(struct py_sweep *sweep, uint32_t start, uint32_t end, const char *text) {
    const struct py_unit *unit = sweep->unit;
    size_t low = 0;
    for (size_t high = unit->uses.len; low < high;) {
        size_t middle = (low + high) / 2;
        if (py_node(&unit->tree, unit->uses.items[middle])->name < start)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < unit->uses.len && py_node(&unit->tree, unit->uses.items[low])->name < end; low++)
        lose_use(sweep, unit->uses.items[low]);
    struct py_lexer lexer = {.text = text, .end = (uint32_t)strlen(text)};
    bool is_attribute;
    for (struct line name; py_next_name(&lexer, &name, &is_attribute);)
        sweep->word_written[py_word(&unit->names, name)] = sweep->edit;
}

void py_sweep_add_unused(struct py_sweep *sweep) {
    for (uint32_t symbol = 1; symbol < sweep->unit->names.symbols.len; symbol++)
        if (!sweep->unit->lives[symbol])
            vec_push(&sweep->dead, symbol);
}

static bool may_go(const struct py_sweep *sweep, uint32_t server, enum py_sweep_reach reach) {
    const struct py_unit *unit = sweep->unit;
    const struct py_tree *tree = &unit->tree;
    enum py_kind kind = py_node(tree, server)->kind;
    if (sweep->node_gone[server] == sweep->edit || (unit->marks[server].hot && reach != SWEEP_HOT))
        return false;
    // A library may be imported for its effects, and a test with other imports needs the real command.
    if (kind == PY_ALIAS && !unit->names.of[server].uses && reach == SWEEP_FREED)
        return false;
    for (uint32_t target = server + 1; kind == PY_ASSIGN && target < py_child(tree, server, AS_VALUE);
         target++)
        if (unit->names.of[target].defines && !is_dead(sweep, unit->names.of[target].defines))
            return false;
    return true;
}

uint32_t py_sweep_next(struct py_sweep *sweep, enum py_sweep_reach reach) {
    // From the front, since noting a deletion adds symbols at the back.
    while (sweep->dead.len && reach != SWEEP_NONE) {
        uint32_t symbol = sweep->dead.items[0];
        const py_nodes *servers = &sweep->unit->servers[symbol];
        while (sweep->next_server < servers->len && is_dead(sweep, symbol)) {
            uint32_t server = servers->items[sweep->next_server++];
            if (may_go(sweep, server, reach))
                return server;
        }
        sweep->dead.items[0] = vec_last(&sweep->dead);
        sweep->dead.len--;
        sweep->next_server = 0;
    }
    return 0;
}
