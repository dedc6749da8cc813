#include "autodd/languages/cuda/reader.h"

#include "autodd/languages/cuda/analysis/clues.h"
#include "autodd/languages/cuda/analysis/pull.h"
#include "autodd/languages/cuda/draft.h"
#include "autodd/languages/cuda/finish.h"
#include "autodd/languages/cuda/semantic/cut_memory.h"
#include "autodd/languages/cuda/semantic/layouts.h"
#include "autodd/languages/cuda/values/values.h"
#include "common/base/alloc.h"

#define RESTUDY_SHARE 0.93

struct reader {
    struct unit *unit;
    struct facts *facts;
    struct values *values;
    struct clues clues;
    uint32_t *hot_before; // these three are for `unit`
    double *pull_before;
    uint8_t *laid_out;
    struct cut_memory cuts;
    bool runs, sound, zeroes_arrays, without_libclang, files_need_code;
};

void *cuda_reader_open(const struct language_setup *setup) {
    struct reader *reader = xcalloc(1, sizeof *reader);
    reader->runs = setup->runs;
    reader->without_libclang = setup->without_libclang;
    reader->sound = setup->sound;
    reader->zeroes_arrays = setup->sound && (setup->runs || setup->keeps_message);
    return reader;
}

static void forget_parse(struct reader *reader) {
    unit_free(reader->unit);
    free(reader->hot_before);
    free(reader->pull_before);
    free(reader->laid_out);
    reader->laid_out = NULL;
    reader->pull_before = NULL;
    reader->unit = NULL;
    reader->hot_before = NULL;
}

void cuda_reader_close(void *state) {
    struct reader *reader = state;
    forget_parse(reader);
    facts_free(reader->facts);
    values_free(reader->values);
    clues_release(&reader->clues);
    cut_memory_release(&reader->cuts);
    free(reader);
}

static const struct unit *parse(struct reader *reader, struct candidate *candidate) {
    if (reader->unit && reader->unit->candidate == candidate)
        return reader->unit;
    forget_parse(reader);
    reader->unit = unit_parse(candidate, reader->facts);
    reader->hot_before = clues_count_hot(&reader->clues, reader->unit);
    reader->pull_before = reader->unit->nodes ? pull_before_each_token(reader->unit) : NULL;
    reader->laid_out = reader->runs && reader->unit->nodes ? find_laid_out_classes(reader->unit) : NULL;
    return reader->unit;
}

void cuda_reader_propose(void *state, struct candidate *files, const struct pass *pass,
                         struct edit_list *out) {
    struct reader *reader = state;
    struct pass_context context = pass_context_for(parse(reader, files), pass, out);
    context.facts = reader->facts;
    context.values = reader->values;
    context.hot_before = reader->hot_before;
    context.pull_before = reader->pull_before;
    context.laid_out = reader->laid_out;
    context.cuts = &reader->cuts;
    context.counts_registers = reader->clues.counts_registers;
    context.runs = reader->runs;
    context.sound = reader->sound;
    context.zeroes_arrays = reader->zeroes_arrays;
    context.keeps_barriers = reader->sound && reader->clues.is_race;
    context.files_need_code = reader->files_need_code;
    pass->propose(&context);
    pass_context_release(&context);
}

void cuda_reader_note_failure(void *state, struct candidate *files, struct line output) {
    struct reader *reader = state;
    clues_read(&reader->clues, parse(reader, files), output.text, output.len);
    free(reader->hot_before);
    reader->hot_before = clues_count_hot(&reader->clues, reader->unit);
}

bool cuda_reader_note_rejection(void *state, uint64_t key, struct line output) {
    struct reader *reader = state;
    // As gcc and clang put it under -pedantic.
    bool is_news = !reader->files_need_code && (strstr(output.text, "forbids an empty translation unit") ||
                                                strstr(output.text, "-Wempty-translation-unit"));
    reader->files_need_code |= is_news;
    return cut_memory_learn(&reader->cuts, key, output.text, output.len) || is_news;
}

struct candidate *cuda_reader_rename(void *state, struct candidate *files, const char *keep) {
    (void)state;
    return candidate_rename(files, keep);
}

struct candidate *cuda_reader_format(void *state, struct candidate *files) {
    (void)state;
    return candidate_format(files);
}

static struct facts *make_facts(const struct language_setup *setup, const struct candidate *files,
                                struct patience patience, struct error *error) {
    struct compiler_command command;
    struct clang_setup clang;
    compiler_command_guess(&command, &setup->command, "");
    clang_setup_init(&clang, &command, NULL);
    struct facts *facts = facts_collect(files, &clang, patience, error);
    clang_setup_release(&clang);
    compiler_command_release(&command);
    return facts;
}

// A program is studied often, and its run shows the constants, so only its templates are worth libclang's
// time.
static bool has_own_templates(const struct candidate *files) {
    struct unit *unit = unit_parse((struct candidate *)files, NULL);
    bool has = false;
    for (uint32_t n = 1; n < unit->outline.count; n++)
        has |= unit->nodes[n].header && !node_is_frozen(unit, n);
    unit_free(unit);
    return has;
}

static void *make_study(const struct language_setup *setup, const struct candidate *files,
                        const struct trial *trial, double timeout, struct error *error) {
    bool needs_facts = !setup->without_libclang && (!setup->runs || has_own_templates(files));
    struct cuda_study made = {
        needs_facts ? make_facts(setup, files, (struct patience){timeout, trial->is_cancelled}, error) : NULL,
        setup->runs ? values_collect(files, trial) : NULL};
    return made.facts || made.values ? xmemdup(&made, sizeof made) : NULL;
}

static void free_study(void *study) {
    struct cuda_study *made = study;
    facts_free(made->facts);
    values_free(made->values);
    free(made);
}

static void take_study(void *state, void *study) {
    struct reader *reader = state;
    struct cuda_study *made = study, old = {made->facts ? reader->facts : NULL, reader->values};
    reader->values = made->values;
    if (made->facts) {
        forget_parse(reader);
        reader->facts = made->facts;
        cut_memory_note_facts(&reader->cuts);
    }
    *made = old;
    free_study(made);
}

// Facts tell about templates, deduced types and constants; code with none of those gains little.
static bool has_hidden_meaning(const struct unit *unit) {
    for (uint32_t t = 1; t < unit->tokens.end; t++) {
        uint32_t word = unit->at[t].word;
        if (word == KW_TEMPLATE || word == KW_AUTO || word == KW_DECLTYPE || word == KW_CONSTEXPR ||
            (word == KW_SCOPE && unit->at[t + 1].kind == TOKEN_NAME))
            return true;
    }
    return false;
}

// There is none yet, or rewrites have outdated it. Each cut of a program leaves more of it constant.
static bool wants_study(void *state, struct candidate *files) {
    struct reader *reader = state;
    if (reader->runs)
        return !reader->values ||
               (double)files->tokens < RESTUDY_SHARE * (double)values_tokens(reader->values);
    if (reader->without_libclang || !has_hidden_meaning(parse(reader, files)))
        return false;
    size_t then = reader->facts ? reader->facts->tokens : 0, now = files->tokens;
    return now > then || now * 2 < then;
}

const struct language_study cuda_reader_study = {
    .tool = "libclang", .is_wanted = wants_study, .make = make_study, .take = take_study, .free = free_study};
