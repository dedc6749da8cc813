#include "kernels/cli/subject/subject.h"

#include "common/base/safe_text.h"

struct subject *subject_of(const struct suite *suite) {
    return suite->subject ? suite->subject : kerf_subject();
}

bool subject_open(struct suite *suite, const struct subject_choice *choice, struct error *error) {
    struct regex *skipped = NULL;
    if (!choice->library && !choice->python && !choice->adapter)
        return true;
    if (choice->skipped_errors && !(skipped = regex_compile(choice->skipped_errors, error)))
        return false;
    suite->subject =
        choice->library ? library_subject_open(choice, error) : python_subject_open(suite, choice, error);
    if (suite->subject)
        suite->subject->skipped_errors = skipped;
    else
        regex_free(skipped);
    return suite->subject != NULL;
}

void subject_close(struct subject *subject) {
    if (!subject)
        return;
    regex_free(subject->skipped_errors);
    subject->kind->release(subject);
}

const char *subject_obstacle(const struct subject *subject, const struct workload *work) {
    const struct attn_case *c = work->words;
    if ((c->graph || c->streams > 1) && (subject->choice.on_cpu || subject->kind->take_card))
        return "graphs and streams are tested only through --library, on a GPU";
    if ((c->score || c->mask) && subject != kerf_subject())
        return "score and mask functions are tested only on Kerf";
    bool is_large = shape_needs_sampling(&work->shape, c);
    return subject->choice.on_cpu && is_large ? "it is too large for a CPU" : NULL;
}

static void add_option(const char *name, const char *value, struct strbuf *out) {
    if (!value)
        return;
    strbuf_addf(out, " --%s ", name);
    safe_add_shell_word(out, value);
}

void subject_add_options(const struct suite *suite, struct strbuf *out) {
    const struct subject_choice *choice = &subject_of(suite)->choice;
    add_option("python", choice->python, out);
    add_option("adapter", choice->adapter, out);
    add_option("library", choice->library, out);
    add_option("device", choice->on_cpu ? "cpu" : NULL, out);
    add_option("skip-errors", choice->skipped_errors, out);
    conventions_add_options(&suite->conventions, out);
}
