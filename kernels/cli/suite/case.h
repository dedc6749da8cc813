// A case is one line of words, such as "dim=64 seq=129 causal", which fixes a problem and its random data.
#pragma once

#include <kerf/attention.h>
#include <stdio.h>

#include "common/base/strbuf.h"

enum case_layout {
    LAYOUT_BSHD,
    LAYOUT_BHSD,
    LAYOUT_SBHD,
    LAYOUT_PADDED,
    LAYOUT_UNALIGNED,
    LAYOUT_PACKED,
    LAYOUT_INTERLEAVED,
    LAYOUT_FAR,
};

enum case_sparsity { SELECT_NONE, SELECT_INDICES, SELECT_MASK };

enum case_score { SCORE_NONE, SCORE_RELATIVE, SCORE_SIGMOID, SCORE_GATED, SCORE_HOLED };
enum case_mask { SEES_ALL, SEES_CAUSAL, SEES_WINDOW, SEES_DOCUMENTS, SEES_STRIPES };

enum { CASE_TEXT_SIZE = 200 };

// case_print_keys() explains the fields. Flags and choices are ints, so that one table can describe them all.
struct attn_case {
    char name[CASE_TEXT_SIZE], tuning[CASE_TEXT_SIZE];
    char lens_q[CASE_TEXT_SIZE], lens_k[CASE_TEXT_SIZE];
    int dtype, kv_dtype, out_dtype, layout;
    int batch, heads, kv_heads, dim, dim_v, seq_q, seq_k;
    int causal, left, right, chunk, alibi, sinks;
    double scale, softcap, dropout;
    int cache, page, slots, leftpad, append, rotary, rotary_interleaved, no_lens;
    int unused, qv, packed_append, rotary_lens;
    int sparse, block_k, block_q, untidy;
    double keep;
    int score, mask, reach, frozen;
    int backward, deterministic;
    int no_lse, headroom, graph, streams, repeat, seed;
    double q_gain, k_ramp, v_mean;
};

bool case_parse(const char *line, struct attn_case *result, struct error *error);
// The shortest line that parses back to the case.
void case_format(const struct attn_case *c, struct strbuf *out);
// The same, but with heads and dim even where they are the defaults.
void case_format_sizes(const struct attn_case *c, struct strbuf *out);
void case_print_keys(FILE *stream);

// For shrinking and explaining, the keys by their number.
enum key_kind { KEY_FLAG, KEY_INT, KEY_REAL, KEY_CHOICE, KEY_TEXT };

size_t case_key_count(void);
const char *case_key_name(size_t index);
enum key_kind case_key_kind(size_t index);
// NULL past the last.
const char *case_key_choice(size_t index, int value);
// A text counts as 1 unless it is empty.
double case_key_value(const struct attn_case *c, size_t index);
double case_key_default(size_t index);
// Leaves a text as it is, unless the value is 0.
void case_set_key(struct attn_case *c, size_t index, double value);
// Whether the key is one of a case's features: neither a size, nor a label or a seed.
bool key_is_feature(size_t key);
bool case_has_key(const struct attn_case *c, size_t key);
