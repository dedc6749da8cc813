#include "autodd/search/history.h"

static void version_set(struct version *version, struct candidate *candidate, int level) {
    candidate_retain(candidate);
    candidate_release(version->candidate);
    *version = (struct version){candidate, level};
}

static void forget_steps(struct history *history) {
    for (size_t i = 0; i < history->steps.len; i++)
        candidate_release(history->steps.items[i].candidate);
    vec_release(&history->steps);
}

void history_init(struct history *history, struct candidate *input, const struct strbuf *output,
                  const char *preamble) {
    *history =
        (struct history){.preamble = preamble, .verdicts = {.value_size = sizeof(struct cached_verdict)}};
    history_move(history, input, 0);
    history_take_on_trust(history);
    strbuf_add(&history->confirmed_output, strbuf_text(output), output->len);
}

void history_release(struct history *history) {
    forget_steps(history);
    history_forget_verdicts(history);
    candidate_release(history->current.candidate);
    candidate_release(history->confirmed.candidate);
    strbuf_release(&history->confirmed_output);
}

void history_move(struct history *history, struct candidate *candidate, int level) {
    version_set(&history->current, candidate, level);
    *(struct cached_verdict *)table_insert(&history->verdicts, candidate->hash) =
        (struct cached_verdict){.kept = true, .visited = true, .level = level};
}

void history_set_level(struct history *history, const struct candidate *candidate, int level) {
    if (candidate == history->current.candidate)
        history->current.level = level;
    if (candidate == history->confirmed.candidate)
        history->confirmed.level = level;
}

void history_note_step(struct history *history) {
    if (history->steps.len &&
        !cost_less(history->current.candidate->cost, vec_last(&history->steps).candidate->cost))
        forget_steps(history);             // bisecting needs them in order of size
    if (history->steps.len == MAX_STEPS) { // thin them out, to bound memory
        for (size_t i = 0; i < MAX_STEPS / 2; i++) {
            candidate_release(history->steps.items[2 * i].candidate);
            history->steps.items[i] = history->steps.items[2 * i + 1];
        }
        history->steps.len = MAX_STEPS / 2;
    }
    vec_push(&history->steps,
             (struct version){candidate_retain(history->current.candidate), history->current.level});
}

void history_confirm(struct history *history, const struct job *job, int level) {
    version_set(&history->confirmed, job->candidate, level);
    history->preamble_confirmed = job->kind == JOB_CONFIRM;
    strbuf_set_len(&history->confirmed_output, 0);
    strbuf_add(&history->confirmed_output, strbuf_text(&job->outcome.output), job->outcome.output.len);
}

void history_take_on_trust(struct history *history) {
    version_set(&history->confirmed, history->current.candidate, history->current.level);
}

void history_note_preamble(struct history *history, const char *preamble) {
    history->preamble = preamble;
    history->preamble_works = preamble;
}

void history_roll_back(struct history *history, struct version sound, bool cautious) {
    history->rollbacks++;
    history->cautious = cautious;
    history_forget_verdicts(history);
    history_move(history, sound.candidate, sound.level);
    forget_steps(history);
}

const struct cached_verdict *history_verdict(const struct history *history, const struct candidate *candidate,
                                             int level) {
    const struct cached_verdict *cached = table_find(&history->verdicts, candidate->hash);
    return cached && cached->kept && cached->level < level ? NULL : cached;
}

void history_note_verdict(struct history *history, const struct job *job) {
    struct cached_verdict *cached = table_insert(&history->verdicts, job->candidate->hash);
    cached->kept = job_kept(job);
    cached->level = job->level;
}

void history_forget_verdicts(struct history *history) {
    table_clear(&history->verdicts);
}
