#include "kernels/cli/suite/case.h"

#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/str.h"

struct key {
    const char *name;
    size_t offset;
    const char *help;
    const char *const *choices; // by value, ending in NULL
    enum key_kind kind;
    int min;
};

static const char *const dtypes[] = {"default", "fp16", "bf16", "fp8", NULL};
static const char *const sparsities[] = {"none", "indices", "mask", NULL};
static const char *const scores[] = {"none", "relative", "sigmoid", "gated", "holed", NULL};
static const char *const masks[] = {"none", "causal", "window", "documents", "stripes", NULL};
static const char *const layouts[] = {"bshd",   "bhsd",        "sbhd", "padded", "unaligned",
                                      "packed", "interleaved", "far",  NULL};

#define KEY(field, key_kind, ...)                                                                            \
    { .name = #field, .offset = offsetof(struct attn_case, field), .kind = key_kind, .help = __VA_ARGS__ }

static const struct key keys[] = {
    KEY(name, KEY_TEXT, "a label for reports and filters"),
    KEY(dtype, KEY_CHOICE, "of q (bf16)", .choices = dtypes),
    KEY(kv_dtype, KEY_CHOICE, "of k and v (dtype)", .choices = dtypes),
    KEY(out_dtype, KEY_CHOICE, "of out (dtype, or bf16 for fp8)", .choices = dtypes),
    KEY(batch, KEY_INT, "sequences (2, or as many as lens_q or lens_k lists)", .min = 1),
    KEY(heads, KEY_INT, "query heads (2)", .min = 1),
    KEY(kv_heads, KEY_INT, "KV heads (heads)"),
    KEY(dim, KEY_INT, "head size (128); 576 is MLA, whose values are the first 512 of each key", .min = 1),
    KEY(dim_v, KEY_INT, "head size of v (dim)"),
    KEY(seq_q, KEY_INT, "queries, or the bound on lens_q (128); seq=N sets seq_q and seq_k"),
    KEY(seq_k, KEY_INT, "keys, or the bound on lens_k, or the room in a cache (128)"),
    KEY(lens_q, KEY_TEXT, "packed lengths, as 5,0,3x64,1..200 (three of 64, one at random); lens= sets both"),
    KEY(lens_k, KEY_TEXT, "the same for keys; in a cache, its lengths before appending"),
    KEY(unused, KEY_INT, "rows after each packed sequence, which seqused_q and seqused_k leave out"),
    KEY(layout, KEY_CHOICE, "packed and interleaved are one QKV tensor; far has offsets over 2^32",
        .choices = layouts),
    KEY(causal, KEY_FLAG, "a causal mask"),
    KEY(left, KEY_INT, "the window's left side (-1: open)", .min = -1),
    KEY(right, KEY_INT, "the window's right side (-1: open)", .min = -1),
    KEY(chunk, KEY_INT, "a chunked mask"),
    KEY(alibi, KEY_FLAG, "ALiBi slopes"),
    KEY(sinks, KEY_FLAG, "attention sinks"),
    KEY(qv, KEY_FLAG, "scores have the second term qv . v"),
    KEY(scale, KEY_REAL, "of the scores (1 / sqrt(dim))"),
    KEY(softcap, KEY_REAL, "the cap on scores"),
    KEY(dropout, KEY_REAL, "the probability of dropping a weight"),
    KEY(cache, KEY_FLAG, "k and v are a cache; page, slots, leftpad, append and no_lens imply it"),
    KEY(page, KEY_INT, "keys in a page"),
    KEY(slots, KEY_INT, "pages in the cache; without pages, sequences, reached through a batch index"),
    KEY(leftpad, KEY_INT, "rows before the first sequence's keys in a cache; each later one has one more"),
    KEY(append, KEY_INT, "keys to append"),
    KEY(packed_append, KEY_FLAG, "the new keys are packed: in turn all of append, half of them and none"),
    KEY(rotary, KEY_INT, "rotated columns of q and the appended keys"),
    KEY(rotary_interleaved, KEY_FLAG, "rotate neighbouring columns"),
    KEY(rotary_lens, KEY_FLAG, "rotate from rotary_seqlens, at half the cached length"),
    KEY(no_lens, KEY_FLAG, "pass no cache_seqlens"),
    KEY(sparse, KEY_CHOICE, "the form of a block selection", .choices = sparsities),
    KEY(block_k, KEY_INT, "keys in a block (64)", .min = 1),
    KEY(block_q, KEY_INT, "queries in a block of the mask (0: all share one selection)"),
    KEY(keep, KEY_REAL, "the share of the blocks that is selected (0.5)"),
    KEY(untidy, KEY_FLAG, "add negative and out-of-range indices, and select nothing for one head"),
    KEY(score, KEY_CHOICE, "a score function", .choices = scores),
    KEY(frozen, KEY_FLAG, "the tensors that it reads get no gradients"),
    KEY(mask, KEY_CHOICE, "a mask function", .choices = masks),
    KEY(reach, KEY_INT, "its window, or the size of its documents or stripes (300)", .min = 1),
    KEY(backward, KEY_FLAG, "compute gradients"),
    KEY(deterministic, KEY_FLAG, "ask for bit-identical gradients"),
    KEY(no_lse, KEY_FLAG, "pass no lse"),
    KEY(headroom, KEY_FLAG, "plan for larger sizes than are run"),
    KEY(graph, KEY_FLAG, "capture a CUDA graph, run the plan on other tensors, then replay"),
    KEY(streams, KEY_INT, "run on this many streams at once, up to 8 (1)", .min = 1),
    KEY(repeat, KEY_INT, "run this many times and compare the bits (1)", .min = 1),
    KEY(q_gain, KEY_REAL, "multiplies q (1): larger values give sharper weights"),
    KEY(k_ramp, KEY_REAL, "k grows by this factor along a sequence, so that the running maximum moves (1)"),
    KEY(v_mean, KEY_REAL, "is added to v, so that long sums drift"),
    KEY(seed, KEY_INT, "of the random data"),
    KEY(tuning, KEY_TEXT, "choices to force, as in kernel=portable,tile_k=64"),
};

// Words that set two keys.
static const struct {
    const char *name, *first, *second;
} pairs[] = {{"seq", "seq_q", "seq_k"}, {"lens", "lens_q", "lens_k"}};

// batch, seq_q and seq_k are unset here, since their defaults depend on the lists of lengths.
static const struct attn_case defaults = {.dtype = KERF_BF16,
                                          .heads = 2,
                                          .dim = 128,
                                          .seq_q = -1,
                                          .seq_k = -1,
                                          .left = -1,
                                          .right = -1,
                                          .block_k = 64,
                                          .keep = 0.5,
                                          .reach = 300,
                                          .streams = 1,
                                          .repeat = 1,
                                          .q_gain = 1,
                                          .k_ramp = 1};

enum { LARGEST_INT = 1 << 28 };

static void *field_of(const struct attn_case *c, const struct key *key) {
    return (char *)c + key->offset;
}

static void add_choices(const struct key *key, struct strbuf *out) {
    for (size_t i = 0; key->choices[i]; i++)
        strbuf_addf(out, "%s%s", i ? ", " : "", key->choices[i]);
}

static bool set_choice(const struct key *key, const char *value, int *field, struct error *error) {
    for (int i = 0; key->choices[i]; i++) {
        if (str_equal(value, key->choices[i])) {
            *field = i;
            return true;
        }
    }
    struct strbuf choices = {0};
    add_choices(key, &choices);
    error_set(error, "%s is one of %s, not '%s'", key->name, strbuf_text(&choices), value);
    strbuf_release(&choices);
    return false;
}

static bool set_value(struct attn_case *c, const struct key *key, const char *value, struct error *error) {
    void *field = field_of(c, key);
    if (!value && key->kind != KEY_FLAG)
        return error_set(error, "%s needs a value, as in %s=...", key->name, key->name);
    if (key->kind == KEY_CHOICE)
        return set_choice(key, value, field, error);
    if (key->kind == KEY_REAL)
        return str_to_double(value, field) || error_set(error, "%s is a number, not '%s'", key->name, value);
    if (key->kind == KEY_TEXT)
        return snprintf(field, CASE_TEXT_SIZE, "%s", value) < CASE_TEXT_SIZE ||
               error_set(error, "%s is longer than %d characters", key->name, CASE_TEXT_SIZE - 1);
    int64_t number = 1;
    int max = key->kind == KEY_FLAG ? 1 : LARGEST_INT;
    if (value && !str_to_int(value, key->min, max, &number))
        return error_set(error, "%s is a whole number from %d to %d, not '%s'", key->name, key->min, max,
                         value);
    *(int *)field = (int)number;
    return true;
}

static bool set_key(struct attn_case *c, const char *name, const char *value, struct error *error) {
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (str_equal(name, pairs[i].name))
            return set_key(c, pairs[i].first, value, error) && set_key(c, pairs[i].second, value, error);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (str_equal(name, keys[i].name))
            return set_value(c, &keys[i], value, error);
    return error_set(error, "unknown key '%s' (kerf-attn check --keys lists them)", name);
}

bool case_parse(const char *line, struct attn_case *result, struct error *error) {
    *result = defaults;
    char *words = xstrdup(line), *rest = NULL;
    bool ok = true;
    for (char *word = strtok_r(words, " \t\r\n", &rest); ok && word;
         word = strtok_r(NULL, " \t\r\n", &rest)) {
        char *value = strchr(word, '=');
        if (value)
            *value++ = '\0';
        ok = set_key(result, word, value, error);
    }
    free(words);
    return ok;
}

static void add_word(const char *name, const struct key *key, const void *field, struct strbuf *out) {
    strbuf_add_str(out, name);
    if (key->kind == KEY_INT)
        strbuf_addf(out, "=%d", *(const int *)field);
    else if (key->kind == KEY_REAL)
        strbuf_addf(out, "=%.15g", *(const double *)field);
    else if (key->kind == KEY_CHOICE)
        strbuf_addf(out, "=%s", key->choices[*(const int *)field]);
    else if (key->kind == KEY_TEXT)
        strbuf_addf(out, "=%s", (const char *)field);
}

// The word that sets this key and the next, if they are a pair and agree.
static const char *pair_name(const struct attn_case *c, const struct key *key) {
    if (str_equal(key->name, pairs[0].first) && c->seq_q == c->seq_k)
        return pairs[0].name;
    if (str_equal(key->name, pairs[1].first) && str_equal(c->lens_q, c->lens_k))
        return pairs[1].name;
    return NULL;
}

static void format_words(const struct attn_case *c, bool with_sizes, struct strbuf *out) {
    size_t start = out->len;
    for (const struct key *key = keys; key < keys + COUNT_OF(keys); key++) {
        bool is_shown = with_sizes && (str_equal(key->name, "heads") || str_equal(key->name, "dim"));
        if (!case_has_key(c, key - keys) && !is_shown)
            continue;
        if (out->len > start)
            strbuf_add_char(out, ' ');
        const char *pair = pair_name(c, key);
        add_word(pair ? pair : key->name, key, field_of(c, key), out);
        key += pair != NULL;
    }
    if (out->len == start)
        strbuf_addf(out, "dim=%d", c->dim);
}

void case_format(const struct attn_case *c, struct strbuf *out) {
    format_words(c, false, out);
}

void case_format_sizes(const struct attn_case *c, struct strbuf *out) {
    format_words(c, true, out);
}

void case_print_keys(FILE *stream) {
    for (const struct key *key = keys; key < keys + COUNT_OF(keys); key++) {
        struct strbuf choices = {0};
        if (key->choices) {
            strbuf_add_str(&choices, ": ");
            add_choices(key, &choices);
        }
        int width = fprintf(stream, "  %s%s", key->name, key->kind == KEY_FLAG ? "" : "=");
        fprintf(stream, "%*s%s%s\n", 22 - width, "", key->help, strbuf_text(&choices));
        strbuf_release(&choices);
    }
}

size_t case_key_count(void) {
    return COUNT_OF(keys);
}

const char *case_key_name(size_t index) {
    return keys[index].name;
}

enum key_kind case_key_kind(size_t index) {
    return keys[index].kind;
}

const char *case_key_choice(size_t index, int value) {
    return keys[index].choices[value];
}

double case_key_value(const struct attn_case *c, size_t index) {
    const struct key *key = &keys[index];
    const void *field = field_of(c, key);
    if (key->kind == KEY_TEXT)
        return *(const char *)field != '\0';
    return key->kind == KEY_REAL ? *(const double *)field : *(const int *)field;
}

double case_key_default(size_t index) {
    return case_key_value(&defaults, index);
}

void case_set_key(struct attn_case *c, size_t index, double value) {
    const struct key *key = &keys[index];
    void *field = field_of(c, key);
    if (key->kind == KEY_REAL)
        *(double *)field = value;
    else if (key->kind != KEY_TEXT)
        *(int *)field = (int)value;
    else if (value == 0)
        *(char *)field = '\0';
}

bool key_is_feature(size_t key) {
    static const char *const others[] = {"name", "seed",  "batch", "heads", "kv_heads",
                                         "dim",  "dim_v", "seq_q", "seq_k"};
    return str_index(others, COUNT_OF(others), case_key_name(key)) < 0;
}

bool case_has_key(const struct attn_case *c, size_t key) {
    return case_key_value(c, key) != case_key_default(key);
}
