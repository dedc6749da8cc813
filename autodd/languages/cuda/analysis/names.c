// Questions about resolved names.
#include "autodd/languages/cuda/analysis/unit.h"

void names_release(struct names *names) {
    vec_release(&names->symbols);
    number_map_release(&names->by_scope);
    free(names->symbol_of);
    free(names->next_declaration);
    free(names->first_of_word);
    free(names->uses);
}

uint32_t names_find(const struct names *names, uint32_t scope, uint32_t word) {
    return number_map_get(&names->by_scope, (uint64_t)scope << 32 | word);
}

uint32_t names_declared_by(const struct unit *unit, uint32_t n) {
    const struct node *node = &unit->nodes[n];
    uint32_t symbol = node->name ? unit->names.symbol_of[node->name] : 0;
    bool is_declaration =
        unit->names.next_declaration[n] || unit->names.symbols.items[symbol].last_declaration == n;
    return is_declaration ? symbol : 0;
}

bool wildcard_covers(uint32_t wildcard_scope, const struct symbol *symbol) {
    return !symbol_is_local(symbol) &&
           (wildcard_scope == ANY_SCOPE || (wildcard_scope == ANY_MEMBER) == symbol->is_member);
}

uint32_t names_declaration_of(const struct unit *unit, uint32_t t) {
    const struct symbol *symbols = unit->names.symbols.items, *symbol = &symbols[unit->names.symbol_of[t]];
    if (!symbol_is_wildcard(symbol))
        return symbol->declaration;
    const struct symbol *only = &symbols[unit->names.first_of_word[symbol->word]];
    return !only->next_of_word && wildcard_covers(symbol->scope, only) ? only->declaration : 0;
}

void names_covering(const struct names *names, uint32_t symbol, uint32_t covering[3]) {
    const struct symbol *own = &names->symbols.items[symbol];
    bool is_exact = !symbol || symbol_is_local(own);
    covering[0] = symbol;
    covering[1] = is_exact ? 0 : names_find(names, ANY_SCOPE, own->word);
    covering[2] = is_exact ? 0 : names_find(names, own->is_member ? ANY_MEMBER : ANY_NON_MEMBER, own->word);
}

static void find_aliases(const struct names *names, uint32_t symbol, const struct symbol *aliases[3]) {
    uint32_t covering[3];
    names_covering(names, symbol, covering);
    for (int i = 0; i < 3; i++)
        aliases[i] = &names->symbols.items[covering[i]];
}

bool names_uses(const struct names *names, uint32_t symbol, size_t limit, index_vec *uses) {
    const struct symbol *aliases[3];
    find_aliases(names, symbol, aliases);
    uses->len = 0;
    if (aliases[1]->is_in_macro ||
        (size_t)aliases[0]->use_count + aliases[1]->use_count + aliases[2]->use_count > limit)
        return false;
    for (int i = 0; i < 3; i++)
        for (uint32_t use = 0; use < aliases[i]->use_count; use++)
            vec_push(uses, names->uses[aliases[i]->first_use + use]);
    return true;
}

bool names_is_used_outside(const struct unit *unit, uint32_t n) {
    const struct symbol *aliases[3];
    find_aliases(&unit->names, names_declared_by(unit, n), aliases);
    for (int i = 0; i < 3; i++) {
        const uint32_t *uses = unit->names.uses + aliases[i]->first_use;
        uint32_t count = aliases[i]->use_count;
        if (aliases[i]->is_in_macro || (count && !(node_holds(&unit->nodes[n], uses[0]) &&
                                                   node_holds(&unit->nodes[n], uses[count - 1]))))
            return true;
    }
    return false;
}
