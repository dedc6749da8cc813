// Where PTX's names are used.
#pragma once

#include "autodd/languages/cuda/draft.h"

// The registers of "%r<10>" count as uses of "%r".
struct ptx_usage {
    const struct pass_context *c;
    uint32_t *next;  // for each token: the next with the same name, or 0
    uint32_t *first; // for each word: its first token
    bool *declares;
};

void ptx_usage_init(struct ptx_usage *usage, const struct pass_context *c);
void ptx_usage_release(struct ptx_usage *usage);
// The next use, before `end`, of what `t` names; or 0. A later declaration of the name ends the search.
uint32_t ptx_next_use(const struct ptx_usage *usage, uint32_t t, uint32_t end);
bool ptx_is_used(const struct ptx_usage *usage, const struct ptx_statement *statement);
bool ptx_is_frozen(const struct pass_context *c, const struct ptx_statement *statement);

#define FOR_STATEMENTS(statement, c)                                                                         \
    for (const struct ptx_statement *(statement) = (c)->unit->statements.items;                              \
         (statement) && (statement) < (c)->unit->statements.items + (c)->unit->statements.len;               \
         (statement)++)
