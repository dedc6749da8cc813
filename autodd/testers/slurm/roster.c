#include "autodd/testers/slurm/roster.h"

#include "common/base/clock.h"
#include "common/base/str.h"

// Slurm takes minutes to notice a dead node. An agent that is silent this long loses its work, but is welcome
// back; an srun whose agents all stay silent is given up.
#define SILENT_SECONDS (8 * ALIVE_SECONDS)
#define DESERTED_SECONDS 60.0

enum { MOST_SRUNS = 256 };

static void send_letter(struct roster *roster, size_t srun, struct letter letter) {
    letter_write(&letter, roster->plan.folder, &roster->sruns.items[srun].outgoing, &roster->failure);
}

void roster_send(struct roster *roster, const struct agent *agent, enum letter_kind kind, uint64_t id,
                 const struct wire *body) {
    send_letter(roster, agent->srun, (struct letter){agent->task, kind, id, *body});
}

void roster_admit(struct roster *roster, struct agent *agent, int lanes) {
    agent->lanes = lanes;
    roster->has_admitted_one = true;
}

void roster_refuse(struct roster *roster, struct agent *agent, const char *why) {
    agent->is_refused = true;
    error_set(&roster->refusal, "on %s, %s", agent->hello.node, why);
    if (roster->has_admitted_one)
        progress_note(roster->plan.progress, "note: a worker is left out: %s", roster->refusal.message);
}

static void lose(struct roster *roster, struct agent *agent, const char *why) {
    if (agent_is_present(agent))
        progress_note(roster->plan.progress, "note: a worker on %s is lost, so its tests run again: %s",
                      agent->hello.node, why);
    roster->take_back_work(roster, agent);
}

static void see_off(struct roster *roster, struct agent *agent, const char *why) {
    lose(roster, agent, why);
    agent->has_left = true;
}

static void ask_for_enough_sruns(struct roster *roster, const struct hello *hello) {
    size_t each = (size_t)hello->tasks * (size_t)hello->slots;
    while (roster->sruns.len * each < (size_t)roster->plan.jobs && roster->sruns.len < MOST_SRUNS)
        vec_push(&roster->sruns, (struct srun){0});
}

static void welcome(struct roster *roster, size_t srun, struct letter *letter) {
    struct agent agent = {roster->met + 1, srun, letter->task, .arrived = clock_seconds()};
    struct hello own = {0};
    hello_name_build(&own);
    wire_value(&letter->body, agent.hello);
    if (!str_equal(own.build, agent.hello.build)) {
        error_set(&roster->failure, "a node has another build of autodd under this one's path");
        return;
    }
    if (!roster->met++)
        ask_for_enough_sruns(roster, &agent.hello);
    agent.heard = agent.arrived;
    vec_push(&roster->agents, agent);
}

static void take_letter(struct roster *roster, size_t srun, struct letter *letter) {
    if (letter->kind == LETTER_HELLO)
        welcome(roster, srun, letter);
    FOR_AGENTS (agent, roster) {
        if (agent->srun != srun || agent->task != letter->task || agent->has_left)
            continue;
        if (agent->is_silent)
            progress_note(roster->plan.progress, "note: the worker on %s is back", agent->hello.node);
        agent->heard = clock_seconds();
        agent->is_silent = false;
        if (letter->body.damaged)
            see_off(roster, agent, "its reply is not in the shared folder");
        else if (letter->kind == LETTER_GOODBYE)
            see_off(roster, agent, strbuf_text(&letter->body.bytes));
        else if (letter->kind == LETTER_REPLY)
            roster->take_reply(roster, agent, letter);
    }
}

static bool has_agents(const struct roster *roster) {
    FOR_AGENTS (agent, roster)
        if (agent_is_present(agent))
            return true;
    return false;
}

// Whether it has agents, of which none is going to work again.
static bool is_deserted(struct roster *roster, size_t srun, double now) {
    int count = 0;
    bool is_complete = false;
    FOR_AGENTS (agent, roster) {
        if (agent->srun != srun)
            continue;
        // Until another has passed, a refused one may yet get a better setup.
        bool is_out = agent->has_left || now - agent->heard > DESERTED_SECONDS ||
                      (agent->is_refused && (roster->has_admitted_one || !has_agents(roster)));
        if (!is_out)
            return false;
        is_complete |= ++count >= agent->hello.tasks || now - agent->arrived > SILENT_SECONDS;
    }
    return is_complete;
}

static void end_srun(struct roster *roster, size_t index) {
    struct srun *srun = &roster->sruns.items[index];
    size_t kept = 0, refused = 0, agents = 0;
    FOR_AGENTS (agent, roster) {
        if (agent->srun != index)
            continue;
        agents++;
        refused += agent->is_refused;
        see_off(roster, agent, "its job has ended");
        vec_release(&agent->owed);
    }
    FOR_AGENTS (agent, roster)
        if (agent->srun != index)
            roster->agents.items[kept++] = *agent;
    roster->agents.len = kept;
    sruns_stop(srun, 1);
    if (refused)
        srun->last_words = roster->refusal;

    size_t given_up = 0;
    for (size_t i = 0; i < roster->sruns.len; i++)
        given_up += srun_has_given_up(&roster->sruns.items[i]);
    bool is_hopeless = !roster->met || (!roster->has_admitted_one && refused && refused == agents);
    if (is_hopeless || given_up == roster->sruns.len)
        error_set(&roster->failure, "Slurm gives no worker: %s", srun->last_words.message);
    else if (srun_has_given_up(srun))
        progress_note(roster->plan.progress, "note: one job is not asked for again: %s",
                      srun->last_words.message);
}

static void serve_srun(struct roster *roster, size_t index, double now) {
    bool has_ended = srun_has_ended(&roster->sruns.items[index]);
    struct letter letter;
    while (letter_take(&roster->sruns.items[index].incoming, EVERY_TASK, roster->plan.folder, &letter)) {
        take_letter(roster, index, &letter);
        wire_release(&letter.body);
    }
    if (has_ended || is_deserted(roster, index, now))
        end_srun(roster, index);
    if (!roster->failure.message[0] && !process_interrupted())
        srun_start(&roster->sruns.items[index], &roster->plan.argv);
}

// A pending srun reads nothing, so only those with agents are told.
static void give_sign_of_life(struct roster *roster) {
    size_t told = SIZE_MAX;
    roster->spoke = clock_seconds();
    FOR_AGENTS (agent, roster)
        if (agent->srun != told)
            send_letter(roster, told = agent->srun, (struct letter){EVERY_TASK, .kind = LETTER_ALIVE});
}

void roster_serve(struct roster *roster, double seconds) {
    // Taken before reading, so that a pause of our own makes nobody look silent.
    double now = clock_seconds();
    if (!roster->sruns.len)
        vec_push(&roster->sruns, (struct srun){0});
    if (now - roster->spoke >= ALIVE_SECONDS)
        give_sign_of_life(roster);
    sruns_exchange(roster->sruns.items, roster->sruns.len, seconds);
    for (size_t i = 0; i < roster->sruns.len; i++)
        serve_srun(roster, i, now);
    FOR_AGENTS (agent, roster) {
        if (!agent_is_present(agent) || now - agent->heard < SILENT_SECONDS)
            continue;
        lose(roster, agent, "it has fallen silent");
        agent->is_silent = true;
    }
}

void roster_release(struct roster *roster) {
    sruns_stop(roster->sruns.items, roster->sruns.len);
    FOR_AGENTS (agent, roster)
        vec_release(&agent->owed);
    vec_release(&roster->agents);
    vec_release(&roster->sruns);
    strlist_release(&roster->plan.argv);
}
