// The differences between two sequences, by Myers' algorithm in linear space.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Sets a_changed[i] for each item to delete and b_changed[j] for each to insert; both start false. What is
// left pairs up in order. The script is the shortest unless finding that would take too long.
void edit_script_find(const int *a, size_t a_len, const int *b, size_t b_len, bool *a_changed,
                      bool *b_changed);
