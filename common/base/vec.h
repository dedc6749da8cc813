// Growable arrays. A zeroed one is empty; growing moves the items.
//     typedef VEC(struct token) token_vec;
// The macros evaluate `vec` more than once.
#pragma once

#include <stdlib.h>

#define VEC(type)                                                                                            \
    struct {                                                                                                 \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                                \
        size_t len, capacity;                                                                                \
    }

#define vec_reserve(vec, wanted)                                                                             \
    ((vec)->items = vec_grow((vec)->items, &(vec)->capacity, (wanted), sizeof *(vec)->items))

// Variadic so that the value may be a compound literal.
#define vec_push(vec, ...)                                                                                   \
    do {                                                                                                     \
        __typeof__(*(vec)->items) pushed_ = (__VA_ARGS__);                                                   \
        vec_reserve(vec, (vec)->len + 1);                                                                    \
        (vec)->items[(vec)->len++] = pushed_;                                                                \
    } while (0)

#define vec_last(vec) ((vec)->items[(vec)->len - 1])
#define vec_pop(vec) ((vec)->items[--(vec)->len])
#define vec_sort(vec, compare)                                                                               \
    ((vec)->len ? qsort((vec)->items, (vec)->len, sizeof *(vec)->items, compare) : (void)0)
#define vec_release(vec) (free((vec)->items), (vec)->items = NULL, (vec)->len = (vec)->capacity = 0)

void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
    __attribute__((returns_nonnull));
