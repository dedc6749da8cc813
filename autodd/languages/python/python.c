#include "autodd/languages/python/python.h"

#include "autodd/languages/python/passes.h"
#include "common/base/alloc.h"
#include "common/base/str.h"

// The program is observed again once it has shrunk to this fraction.
#define OBSERVE_AGAIN 0.85

static const struct pass passes[] = {
    {"layout", STAGE_OPEN, .propose = py_propose_layout},
    {"spreads", STAGE_OPEN, .propose = py_propose_spreads},

    {"direct-call", STAGE_COARSE, .propose = py_propose_direct_call},
    {"unreachable", STAGE_COARSE, .propose = py_propose_unreachable},
    {"unexecuted", STAGE_COARSE, .propose = py_propose_unexecuted},
    {"imports", STAGE_COARSE, .propose = py_propose_imports},
    {"bodies", STAGE_COARSE, .propose = py_propose_bodies},
    {"statements", STAGE_COARSE, .propose = py_propose_statements},

    {"values", STAGE_MEDIUM, .propose = py_propose_values},
    {"parameters", STAGE_MEDIUM, .propose = py_propose_parameters},
    {"unwrap", STAGE_MEDIUM, .propose = py_propose_unwrap},
    {"inline-values", STAGE_MEDIUM, .propose = py_propose_inline_values},
    {"inline-functions", STAGE_MEDIUM, .propose = py_propose_inline_functions},
    {"inline-modules", STAGE_MEDIUM, .propose = py_propose_inline_modules},
    {"assignments", STAGE_MEDIUM, .propose = py_propose_assignments},

    {"expressions", STAGE_FINE, .propose = py_propose_expressions},
    {"lists", STAGE_FINE, .propose = py_propose_lists},
    {"merges", STAGE_FINE, .propose = py_propose_merges},
    {"variables", STAGE_FINE, .propose = py_propose_variables},
    {"shared-values", STAGE_FINE, .propose = py_propose_shared_values},
    {"sink", STAGE_FINE, .propose = py_propose_sinking},
    {"inline-imports", STAGE_FINE, .propose = py_propose_inline_imports},

    {"lone-statements", STAGE_LAST, .propose = py_propose_lone_statements},
    {"long-shots", STAGE_LAST, .propose = py_propose_long_shots},
    {"any-variables", STAGE_LAST, .propose = py_propose_variables},

    {"grow-values", STAGE_GROW, .propose = py_propose_inline_values},
    {"grow-functions", STAGE_GROW, .propose = py_propose_inline_functions},
};

struct parsed_file {
    uint64_t hash;
    char *dump; // NULL if it does not parse
};

struct reader {
    struct py_parser parser;
    VEC(struct parsed_file) parsed;
    struct py_unit *unit;
    struct py_facts facts;
};

static void *open_reader(const struct language_setup *setup) {
    struct reader *reader = xcalloc(1, sizeof *reader);
    py_parser_init(&reader->parser, &setup->command);
    return reader;
}

static void forget_unit(struct reader *reader) {
    py_unit_free(reader->unit);
    reader->unit = NULL;
}

static void close_reader(void *context) {
    struct reader *reader = context;
    forget_unit(reader);
    for (size_t i = 0; i < reader->parsed.len; i++)
        free(reader->parsed.items[i].dump);
    vec_release(&reader->parsed);
    py_facts_release(&reader->facts);
    py_parser_release(&reader->parser);
    free(reader);
}

static const struct py_unit *unit_of(struct reader *reader, struct candidate *files) {
    if (reader->unit && reader->unit->tree.files == files)
        return reader->unit;
    forget_unit(reader);
    char **dumps = xcalloc(files->files.len, sizeof *dumps);
    for (size_t i = 0; i < files->files.len; i++) {
        const struct source *file = files->files.items[i];
        if (i == reader->parsed.len)
            vec_push(&reader->parsed, (struct parsed_file){0});
        struct parsed_file *parsed = &reader->parsed.items[i];
        if (parsed->hash != file->hash) {
            free(parsed->dump);
            *parsed = (struct parsed_file){file->hash,
                                           py_parser_dump(&reader->parser, file->text, file->len, NULL)};
        }
        dumps[i] = parsed->dump;
    }
    reader->unit = py_unit_create(files, dumps, &reader->facts);
    free(dumps);
    return reader->unit;
}

static bool parses(const struct language_setup *setup, const char *text, size_t len, struct error *why) {
    struct py_parser parser;
    py_parser_init(&parser, &setup->command);
    bool ok = py_parser_accepts(&parser, text, len, why);
    py_parser_release(&parser);
    return ok;
}

static void propose(void *reader, struct candidate *files, const struct pass *pass, struct edit_list *out) {
    struct pass_context c = py_context_for(unit_of(reader, files), pass, out);
    pass->propose(&c);
    py_context_release(&c);
}

// Lays the files out, or with `keep` renames.
static struct candidate *rewrite(void *reader, struct candidate *files, const char *keep) {
    static const struct pass pass = {.name = "tidy", .stage = STAGE_OPEN};
    struct edit_list list = {0};
    struct pass_context c = py_context_for(unit_of(reader, files), &pass, &list);
    if (keep)
        py_draft_short_names(&c, keep);
    else
        py_draft_layout(&c);
    struct candidate *result = py_apply(&c);
    py_context_release(&c);
    edit_list_release(&list);
    return result;
}

static struct candidate *format(void *reader, struct candidate *files) {
    return rewrite(reader, files, NULL);
}

static struct candidate *rename_all(void *reader, struct candidate *files, const char *keep) {
    return rewrite(reader, files, keep ? keep : "");
}

static void note_failure(void *context, struct candidate *files, struct line output) {
    struct reader *reader = context;
    forget_unit(reader);
    py_facts_read_failure(&reader->facts, files, output);
}

// As Python and Triton put it.
static char *missing_name(struct line line) {
    static const char *const leads[] = {"NameError: name '", "NameError('"};
    for (size_t i = 0; i < COUNT_OF(leads); i++)
        if (bytes_start_with(line.text, line.len, leads[i]))
            return xmemdup(line.text + strlen(leads[i]), py_word_length(line.text + strlen(leads[i])));
    return NULL;
}

// Code that has moved or changed has no facts.
static bool has_unobserved_code(const struct py_unit *unit) {
    PY_FOR_NODES(n, &unit->tree) {
        const struct py_node *node = py_node(&unit->tree, n);
        const struct py_fact *statement = &unit->marks[node->statement].fact;
        if (node->kind == PY_CALL && !unit->marks[n].fact.evaluated &&
            (statement->ran || !statement->watched) && !py_is_in_kernel(unit, n))
            return true;
    }
    return false;
}

static bool wants_observation(void *context, struct candidate *files) {
    struct reader *reader = context;
    if (reader->facts.tokens && !reader->facts.items.len) // the command never runs these files
        return false;
    return !reader->facts.tokens || (double)files->tokens < OBSERVE_AGAIN * (double)reader->facts.tokens ||
           has_unobserved_code(unit_of(reader, files));
}

static void free_observation(void *facts) {
    py_facts_release(facts);
    free(facts);
}

static void *observe(const struct language_setup *setup, const struct candidate *files,
                     const struct trial *trial, double timeout, struct error *error) {
    (void)setup, (void)timeout; // a trial has the limits of any test
    struct py_facts *facts = xcalloc(1, sizeof *facts);
    if (py_facts_observe(facts, files, trial, error))
        return facts;
    free_observation(facts);
    return NULL;
}

static void take_observation(void *context, void *study) {
    struct reader *reader = context;
    struct py_facts old = reader->facts, *new = study;
    forget_unit(reader);
    reader->facts = *new;
    reader->facts.cited = old.cited;
    old.cited = new->cited;
    *new = old;
    free_observation(new);
}

static const struct language_study observation = {
    .tool = "the values of a run",
    .first = true,
    .is_wanted = wants_observation,
    .make = observe,
    .take = take_observation,
    .free = free_observation,
};

const struct language python_language = {
    .name = "python",
    .title = "Python",
    .extensions = ".py ",
    .comment = "#",
    .declaration = "^(?:async +)?(?:def|class) +(\\w+)",
    .usual_command = "python {}",
    .count_tokens = py_count_tokens,
    .would_fuse = py_would_fuse,
    .parses = parses,
    .passes = passes,
    .pass_count = COUNT_OF(passes),
    .joins_files = true,
    .open = open_reader,
    .close = close_reader,
    .propose = propose,
    .note_failure = note_failure,
    .missing_name = missing_name,
    .study = &observation,
    .rename = rename_all,
    .format = format,
};
