#include "autodd/testers/slurm/bodies.h"

#include <sys/stat.h>

#include "autodd/model/language.h"

void hello_name_build(struct hello *hello) {
    struct stat program = {0};
    stat("/proc/self/exe", &program);
    snprintf(hello->build, sizeof hello->build, KERF_VERSION " %lld", (long long)program.st_size);
}

static void write_source(struct wire *wire, struct source *file) {
    wire_text(wire, (char **)&file->language->name);
    wire_text(wire, &file->name);
    wire_buffer(wire, &(struct strbuf){file->text, file->len, 0});
}

static struct source *read_source(struct wire *wire, struct candidate *candidate, language_finder *find) {
    char *language = NULL, *name = NULL;
    struct strbuf text = {0};
    wire_text(wire, &language);
    wire_text(wire, &name);
    wire_buffer(wire, &text);
    if (!wire->damaged)
        candidate_add_file(candidate, find(language, NULL), name, text.data, text.len);
    strbuf_release(&text);
    free(name);
    free(language);
    return wire->damaged ? NULL : vec_last(&candidate->files);
}

// Guards know statements by their origins.
static void wire_origins(struct wire *wire, struct source *file) {
    size_t count = wire_count(wire, file->origins.len);
    if (wire->reading) {
        vec_reserve(&file->origins, count);
        file->origins.len = count;
    }
    for (size_t i = 0; i < count; i++) {
        wire_value(wire, file->origins.items[i].offset);
        wire_value(wire, file->origins.items[i].origin);
    }
}

// It may be NULL. No test reads a candidate's own flags.
static struct candidate *wire_candidate(struct wire *wire, const struct candidate *given,
                                        language_finder *find) {
    size_t count = wire_count(wire, given ? given->files.len : 0);
    struct candidate *candidate = !wire->reading ? (struct candidate *)given
                                  : count        ? candidate_create()
                                                 : NULL;
    for (size_t i = 0; candidate && i < count; i++) {
        struct source *file = wire->reading ? read_source(wire, candidate, find) : candidate->files.items[i];
        if (!file)
            break;
        if (!wire->reading)
            write_source(wire, file);
        wire_origins(wire, file);
    }
    return candidate;
}

static void wire_scope(struct wire *wire, struct scope *scope) {
    wire_list(wire, &scope->files);
    wire_text(wire, &scope->top);
    wire_text(wire, &scope->result);
    for (size_t i = 0, count = wire_count(wire, scope->trees.len); i < count; i++) {
        if (wire->reading)
            vec_push(&scope->trees, (struct build_tree){0});
        struct build_tree *tree = &scope->trees.items[i];
        wire_text(wire, &tree->build.spelled);
        wire_text(wire, &tree->build.real);
        wire_text(wire, &tree->source.spelled);
        wire_text(wire, &tree->source.real);
    }
}

void wire_setup(struct wire *wire, struct setup *setup, language_finder *find) {
    wire_value(wire, setup->command.kind);
    wire_value(wire, setup->command.compiler);
    wire_value(wire, setup->command.time_bound);
    wire_list(wire, &setup->command.words);
    wire_scope(wire, &setup->scope);
    wire_text(wire, &setup->work_dir);
    wire_text(wire, &setup->sandboxes);
    wire_value(wire, setup->validates);
    wire_text(wire, &setup->known_words);
    setup->known.words = setup->known_words;
    wire_value(wire, setup->known.rate);
    wire_value(wire, setup->known.guards);
    setup->input = wire_candidate(wire, setup->input, find);
}

void setup_release(struct setup *setup) {
    command_release(&setup->command);
    scope_release(&setup->scope);
    free(setup->work_dir);
    free(setup->sandboxes);
    free(setup->known_words);
    candidate_release(setup->input);
    *setup = (struct setup){0};
}

void wire_setup_reply(struct wire *wire, struct setup_reply *reply) {
    wire_value(wire, reply->outcome);
    wire_buffer(wire, &reply->findings.output);
    wire_list(wire, &reply->findings.notes);
    wire_error(wire, &reply->findings.error);
    wire_text(wire, &reply->failure);
    wire_value(wire, reply->lanes);
}

void setup_reply_release(struct setup_reply *reply) {
    findings_release(&reply->findings);
    free(reply->failure);
}

void wire_order(struct wire *wire, struct order *order, language_finder *find) {
    struct test plain = order->test;
    wire_value(wire, plain); // of its pointers, only whether they are NULL counts
    wire_value(wire, order->learns);
    struct candidate *candidate = wire_candidate(wire, order->test.candidate, find);
    if (plain.flags)
        wire_list(wire, wire->reading ? &order->flags : (struct strlist *)plain.flags);
    if (!wire->reading)
        return;
    order->test = plain;
    order->test.candidate = order->candidate = candidate;
    order->test.flags = plain.flags ? &order->flags : NULL;
}

void order_release(struct order *order) {
    candidate_release(order->candidate);
    strlist_release(&order->flags);
    *order = (struct order){0};
}

void wire_outcome(struct wire *wire, struct outcome *outcome, char **stray) {
    wire_value(wire, outcome->verdict);
    wire_buffer(wire, &outcome->output);
    wire_buffer(wire, &outcome->first_error);
    wire_value(wire, outcome->objected);
    wire_value(wire, outcome->seconds);
    wire_value(wire, outcome->cpu_seconds);
    wire_text(wire, stray);
}

void wire_errand(struct wire *wire, struct errand *errand, language_finder *find) {
    wire_value(wire, errand->kind);
    errand->candidate = wire_candidate(wire, errand->candidate, find);
}

void wire_errand_reply(struct wire *wire, struct errand *errand) {
    wire_value(wire, errand->succeeded);
    wire_value(wire, errand->tests);
    wire_buffer(wire, &errand->text);
    wire_list(wire, &errand->words);
    wire_error(wire, &errand->error);
}
