#include "autodd/languages/ssa/ssa.h"

#include "autodd/languages/ssa/passes.h"
#include "common/base/alloc.h"
#include "common/base/regex.h"
#include "common/base/str.h"
#include "common/syntax/lexer.h"

struct reader {
    struct candidate *files;
    struct ir_module *module;
    byte_range_vec frozen;
    struct ir_cut cut;
    struct strmap clues;
    struct strlist corrections; // see ir_parse()
    bool is_stale;
};

static const struct pass passes[] = {
    {"ir-names", STAGE_OPEN, .propose = propose_ir_names},

    {"ir-debug-info", STAGE_COARSE, .propose = propose_ir_debug_info},
    {"ir-unused", STAGE_COARSE, .propose = propose_ir_unused},
    {"ir-definitions", STAGE_COARSE, .propose = propose_ir_definitions},
    {"ir-runs", STAGE_COARSE, .propose = propose_ir_runs},
    {"ir-block-runs", STAGE_COARSE, .propose = propose_ir_block_runs},

    {"ir-branches", STAGE_MEDIUM, .propose = propose_ir_branches},
    {"ir-blocks", STAGE_MEDIUM, .propose = propose_ir_blocks},
    {"ir-regions", STAGE_MEDIUM, .propose = propose_ir_regions},
    {"ir-carried-values", STAGE_MEDIUM, .propose = propose_ir_carried_values},
    {"ir-operations", STAGE_MEDIUM, .propose = propose_ir_operations},
    {"ir-parameters", STAGE_MEDIUM, .propose = propose_ir_parameters},
    {"ir-results", STAGE_MEDIUM, .propose = propose_ir_results},
    {"ir-attribute-kinds", STAGE_MEDIUM, .propose = propose_ir_attribute_kinds},

    {"ir-stand-ins", STAGE_FINE, .propose = propose_ir_stand_ins},
    {"ir-operands", STAGE_FINE, .propose = propose_ir_operands},
    {"ir-attributes", STAGE_FINE, .propose = propose_ir_attributes},
    {"ir-aliases", STAGE_FINE, .propose = propose_ir_aliases},
    {"ir-comments", STAGE_FINE, .propose = propose_ir_comments},
};

static enum ir_syntax syntax_of(const struct source *source) {
    return source->language == &llvm_language ? IR_LLVM : IR_MLIR;
}

static void forget_parse(struct reader *reader) {
    ir_cut_release(&reader->cut);
    ir_free(reader->module);
    candidate_release(reader->files);
}

static void parse(struct reader *reader, struct candidate *files) {
    if (reader->files == files && !reader->is_stale)
        return;
    const struct source *source = files->files.items[0];
    candidate_retain(files);
    forget_parse(reader);
    reader->files = files;
    reader->is_stale = false;
    reader->module = ir_parse(syntax_of(source), source->text, &reader->corrections);
    ir_cut_init(&reader->cut, reader->module);
    find_frozen_lines(source, &reader->frozen);
}

static void *open_reader(const struct language_setup *setup) {
    (void)setup;
    return xcalloc(1, sizeof(struct reader));
}

static void close_reader(void *state) {
    struct reader *reader = state;
    forget_parse(reader);
    vec_release(&reader->frozen);
    strmap_release(&reader->clues);
    strlist_release(&reader->corrections);
    free(reader);
}

static void propose(void *state, struct candidate *files, const struct pass *pass, struct edit_list *out) {
    struct reader *reader = state;
    parse(reader, files);
    reader->cut.sketch = (struct sketch){files->files.items[0], &reader->frozen, pass, .out = out};
    struct pass_context c = {reader->module, &reader->cut, .clues = &reader->clues};
    pass->propose(&c);
    sketch_release(&reader->cut.sketch);
    vec_release(&c.uses);
    vec_release(&c.other_uses);
    vec_release(&c.items);
    vec_release(&c.other_items);
}

static void note_failure(void *state, struct candidate *files, struct line output) {
    (void)files;
    struct reader *reader = state;
    for (size_t start = 0, end = 0; start < output.len; start = ++end) {
        while (end < output.len &&
               (char_is_word(output.text[end]) || output.text[end] == '.' || output.text[end] == '$'))
            end++;
        if (end > start)
            strmap_number(&reader->clues, output.text + start, end - start);
    }
}

// MLIR's parser says which type a value should have had, in any dialect.
static bool note_mlir_rejection(void *state, uint64_t key, struct line output) {
    enum { MOST_CORRECTIONS = 200 };
    (void)key;
    struct reader *reader = state;
    struct regex *pattern =
        regex_compile("use of value '(%[^' ]+)' expects different type than prior uses: '([^']+)'", NULL);
    struct regex_span groups[3];
    bool is_news = reader->corrections.len / 2 < MOST_CORRECTIONS &&
                   regex_search(pattern, output.text, output.len, groups, COUNT_OF(groups));
    for (size_t i = 1; is_news && i < COUNT_OF(groups); i++)
        strlist_add_owned(&reader->corrections, xmemdup(groups[i].start, groups[i].len));
    regex_free(pattern);
    reader->is_stale |= is_news;
    return is_news;
}

// Frozen code refers to names elsewhere, and its markers are comments, so such a file stays as it is.
static struct candidate *tidy(struct reader *reader, struct candidate *files, bool renames,
                              const char *keep) {
    struct sketch sketch = {0};
    parse(reader, files);
    if (!reader->frozen.len && renames)
        sketch_short_names(&sketch, reader->module, keep ? keep : "");
    else if (!reader->frozen.len)
        sketch_layout(&sketch, reader->module);
    struct candidate *result = sketch_apply(&sketch, files);
    sketch_release(&sketch);
    return result;
}

static struct candidate *rename_all(void *reader, struct candidate *files, const char *keep) {
    return tidy(reader, files, true, keep);
}

static struct candidate *format(void *reader, struct candidate *files) {
    return tidy(reader, files, false, NULL);
}

static bool parses(enum ir_syntax syntax, const char *text, size_t len, struct error *why) {
    char *copy = xmemdup(text, len);
    struct ir_tokens tokens = ir_tokens_read(syntax, copy);
    bool is_balanced = tokens.is_balanced;
    ir_tokens_release(&tokens);
    free(copy);
    return is_balanced || error_set(why, "its brackets do not match");
}

static bool parses_as_llvm(const struct language_setup *setup, const char *text, size_t len,
                           struct error *why) {
    (void)setup;
    return parses(IR_LLVM, text, len, why);
}

static bool parses_as_mlir(const struct language_setup *setup, const char *text, size_t len,
                           struct error *why) {
    (void)setup;
    return parses(IR_MLIR, text, len, why);
}

// As C++ would count them, so that sizes compare across languages.
static size_t count_llvm_tokens(const char *text, size_t len) {
    size_t count = 0, start = 0;
    bool is_quoted = false;
    for (size_t i = 0; i < len; i++) {
        is_quoted = text[i] != '\n' && is_quoted != (text[i] == '"');
        if (text[i] != ';' || is_quoted)
            continue;
        count += count_tokens(text + start, i - start);
        const char *newline = memchr(text + i, '\n', len - i);
        start = i = newline ? (size_t)(newline - text) : len;
    }
    return count + count_tokens(text + start, len - start);
}

#define SHARED_MEMBERS                                                                                       \
    .passes = passes, .pass_count = COUNT_OF(passes), .open = open_reader, .close = close_reader,            \
    .propose = propose, .note_failure = note_failure, .rename = rename_all, .format = format

const struct language llvm_language = {
    .name = "llvm",
    .title = "LLVM IR",
    .extensions = ".ll .llir ",
    .comment = ";",
    .declaration = "^define [^@\\n]*@(\\w+)",
    .usual_command = "llc -o /dev/null {}",
    .count_tokens = count_llvm_tokens,
    .parses = parses_as_llvm,
    SHARED_MEMBERS,
};

const struct language mlir_language = {
    .name = "mlir",
    .title = "MLIR",
    .extensions = ".mlir .ttir .ttgir ",
    .comment = "//",
    .usual_command = "mlir-opt -o /dev/null {}",
    .count_tokens = count_tokens,
    .parses = parses_as_mlir,
    .note_rejection = note_mlir_rejection,
    SHARED_MEMBERS,
};
