// Which declarations each name may refer to, by C++'s scopes but without types. A symbol is one name in one
// scope, so overloads, redeclarations and specialisations share it. A use that cannot be pinned down refers
// to a wildcard: a symbol without declarations that stands for all the symbols of that spelling.
#pragma once

#include "common/base/number_map.h"
#include "common/syntax/outline.h"

struct facts;
struct unit;
typedef VEC(uint32_t) index_vec;

// Other scopes are the symbol of a class or namespace, or LOCAL_SCOPE plus a node.
enum {
    GLOBAL_SCOPE = 0,
    LOCAL_SCOPE = 1 << 30,
    ANY_MEMBER = LOCAL_SCOPE - 3,
    ANY_NON_MEMBER,
    ANY_SCOPE,
};

struct symbol {
    uint32_t word, scope;
    uint32_t declaration, last_declaration; // nodes, chained by next_declaration
    uint32_t next_of_word;                  // the next symbol of this spelling that is not local
    uint32_t first_use, use_count;          // in `uses`
    bool is_member, has_bases;
    bool is_in_macro; // a wildcard that a #define names, so that its uses are unknown
};

struct names {
    VEC(struct symbol) symbols; // 0 is none
    struct number_map by_scope;
    uint32_t *symbol_of;        // for each token: what it declares or uses; 0 for names from elsewhere
    uint32_t *next_declaration; // for each node
    uint32_t *first_of_word;
    uint32_t *uses; // tokens, in order for each symbol
};

void names_resolve(struct names *names, const struct unit *unit, const struct facts *facts);
void names_release(struct names *names);

uint32_t names_find(const struct names *names, uint32_t scope, uint32_t word);
// The symbol that a node declares, or 0.
uint32_t names_declared_by(const struct unit *unit, uint32_t n);
// The first declaration of what a token names, or 0 if that is unknown or ambiguous.
uint32_t names_declaration_of(const struct unit *unit, uint32_t t);
bool wildcard_covers(uint32_t wildcard_scope, const struct symbol *symbol);
// The symbol and the wildcards that cover it, or 0 for those that nothing uses.
void names_covering(const struct names *names, uint32_t symbol, uint32_t covering[3]);
// Sets `uses` to the tokens that refer, or may refer, to a symbol. False if they are more than `limit`.
bool names_uses(const struct names *names, uint32_t symbol, size_t limit, index_vec *uses);
// Whether anything outside the node may refer to what it declares.
bool names_is_used_outside(const struct unit *unit, uint32_t n);

static inline bool symbol_is_local(const struct symbol *symbol) {
    return symbol->scope >= LOCAL_SCOPE;
}

static inline bool symbol_is_wildcard(const struct symbol *symbol) {
    return symbol->scope >= ANY_MEMBER && symbol->scope <= ANY_SCOPE;
}

#define FOR_DECLARATIONS(n, names, symbol)                                                                   \
    for (uint32_t n = (names)->symbols.items[symbol].declaration; (n); (n) = (names)->next_declaration[n])
