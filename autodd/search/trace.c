#include "autodd/search/trace.h"

#include "autodd/search/ledger.h"
#include "common/base/clock.h"

static const char *const verdicts[] = {"lost", "KEPT", "cut"};

void trace_level(struct search *search, const struct job *job) {
    if (search->trace)
        ledger_note(search, "%7.2f %-4s %zu tokens, level %d, %.2f s", clock_seconds() - search->started,
                    verdicts[job->verdict], job->candidate->tokens, job->level, job->seconds);
}

void trace_test(struct search *search, const struct job *job) {
    if (!search->trace)
        return;
    struct line error = {"", 0};
    for (struct line rest = {job->output.data, job->output.len}, line;
         job->verdict == VERDICT_LOST && !error.len && line_next(&rest, &line);)
        if (message_rank(line) >= MESSAGE_BARE_CRASH)
            error = line;
    ledger_note(search, "%7.2f %-4s %zu -> %zu tokens, level %d, %.2f s, %s x%zu  %.*s",
                clock_seconds() - search->started, verdicts[job->verdict], job->proposal->base->tokens,
                job->candidate->tokens, job->level, job->seconds, job->batch.items[0]->pass->name,
                job->batch.len, (int)(error.len < 100 ? error.len : 100), error.text);
}

void trace_parse(struct search *search, const struct job *job) {
    if (search->trace)
        ledger_note(search, "%7.2f parsed %zu tokens, %.2f s", clock_seconds() - search->started,
                    job->candidate->tokens, job->seconds);
}
