#include "autodd/languages/cuda/analysis/fact_table.h"

#include "common/base/str.h"

enum { MAX_FACTS_ON_A_TOKEN = 4 };

void facts_add(struct facts *facts, enum fact_kind kind, uint64_t origin, uint64_t number, const char *text) {
    if (!facts->all.len)
        vec_push(&facts->all, (struct fact){0});
    uint64_t key = mix_numbers(origin, kind);
    uint32_t last = 0, count = 0, added = (uint32_t)facts->all.len;
    for (uint32_t i = number_map_get(&facts->first, key); i; i = facts->all.items[last = i].next)
        if (++count == MAX_FACTS_ON_A_TOKEN || str_equal(facts->all.items[i].text, text))
            return;
    vec_push(&facts->all,
             (struct fact){0, number, *text ? arena_copy(&facts->arena, text, strlen(text)) : ""});
    if (last)
        facts->all.items[last].next = added;
    else
        number_map_put(&facts->first, key, added);
}

const struct fact *facts_find(const struct facts *facts, enum fact_kind kind, uint64_t origin) {
    uint32_t index = facts ? number_map_get(&facts->first, mix_numbers(origin, kind)) : 0;
    return index ? &facts->all.items[index] : NULL;
}

const struct fact *facts_next(const struct facts *facts, const struct fact *fact) {
    return fact->next ? &facts->all.items[fact->next] : NULL;
}

void facts_free(struct facts *facts) {
    if (!facts)
        return;
    number_map_release(&facts->first);
    vec_release(&facts->all);
    arena_release(&facts->arena);
    free(facts);
}
