#include "autodd/languages/ssa/types.h"

#include <string.h>

#include "common/base/alloc.h"

uint32_t ir_type_end(const struct ir_module *m, uint32_t t) {
    return m->is_llvm ? llvm_type_end(m, t) : mlir_type_end(m, t);
}

const char *ir_intern_type(struct ir_module *m, const char *text, size_t len) {
    size_t number = strmap_number(&m->type_numbers, text, len);
    if (number == m->types.len)
        vec_push(&m->types, arena_copy(&m->arena, text, len));
    return m->types.items[number];
}

const char *ir_type_at(struct ir_module *m, uint32_t t) {
    uint32_t end = t ? ir_type_end(m, t) : 0;
    return end > t ? ir_intern_type(m, ir_text(&m->tokens, t), (size_t)ir_len(&m->tokens, t, end)) : NULL;
}

static void link_alike(struct ir_module *m) {
    uint32_t *latest = xcalloc(m->types.len + 1, sizeof *latest);
    for (uint32_t t = 1; t < m->tokens.end; t++) {
        struct ir_name *name = &m->names.items[m->at[t].name];
        if (name->token != t || !name->type)
            continue;
        // A pack of MLIR results has several types.
        if (!m->is_llvm && ir_contains(&m->tokens, t, ":")) {
            name->type = NULL;
            continue;
        }
        uint32_t *last = &latest[strmap_get(&m->type_numbers, name->type, strlen(name->type))];
        name->alike = *last;
        *last = m->at[t].name;
    }
    free(latest);
}

void ir_infer_types(struct ir_module *m, const struct strlist *corrections) {
    if (m->is_llvm)
        llvm_infer_types(m);
    else
        mlir_infer_types(m, corrections);
    link_alike(m);
}
