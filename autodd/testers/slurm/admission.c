#include "autodd/testers/slurm/admission.h"

#include "autodd/testers/slurm/lessons.h"
#include "common/base/str.h"

void admission_teach_ruling(struct admission *admission) {
    struct wire body = {0};
    wire_ruling(&body, admission->oracle);
    cluster_teach(admission->cluster, LETTER_RULING, body, 0);
}

static void write_setup(struct admission *admission, struct known_failure known) {
    const struct oracle *oracle = admission->oracle;
    struct setup setup = {.command = oracle->command,
                          .scope = *oracle->layout.scope,
                          .work_dir = oracle->layout.work_dir,
                          .sandboxes = oracle->dir,
                          .validates = oracle->spec.valid_with,
                          .known_words = (char *)known.words,
                          .known = known,
                          .input = (struct candidate *)admission->input};
    struct wire body = {0};
    wire_setup(&body, &setup, NULL);
    cluster_set_setup(admission->cluster, body);
}

void admission_open(struct admission *admission, struct cluster *cluster, struct oracle *likeness,
                    const struct candidate *input) {
    *admission = (struct admission){.cluster = cluster, .oracle = likeness, .input = input};
    write_setup(admission, likeness->spec.known);
}

void admission_release(struct admission *admission) {
    setup_reply_release(&admission->first);
    strlist_release(&admission->borrowed);
}

// Those that come later are told what to expect, which spares them the measuring.
static void learn_from(struct admission *admission, struct wire *lessons) {
    struct oracle *oracle = admission->oracle;
    wire_lessons(lessons, oracle, &admission->borrowed);
    soundness_accepts_text(oracle->soundness, admission->input, NULL);
    soundness_set_learning(oracle->soundness, false);
    write_setup(admission, (struct known_failure){admission->first.failure, oracle->rate,
                                                  oracle->run.guards.in_shortcut});
    admission_teach_ruling(admission);
}

int admission_examine(void *context, struct wire *body, struct error *why) {
    struct admission *admission = context;
    struct setup_reply reply = {0};
    wire_setup_reply(body, &reply);
    int lanes = reply.lanes;
    *why = reply.findings.error;
    if (!admission->has_first || (reply.failure && !admission->first.failure)) {
        setup_reply_release(&admission->first);
        admission->first = reply;
        admission->has_first = true;
        if (reply.failure)
            learn_from(admission, body);
        return lanes;
    }
    if (reply.failure && !str_equal(reply.failure, admission->first.failure))
        lanes = error_set(why, "the failure is another: %s", reply.failure);
    setup_reply_release(&reply);
    return lanes;
}
