#include "autodd/testers/slurm/cluster.h"

#include "common/base/alloc.h"

// A request that has outlived this many agents may be what kills them.
enum { MOST_LOSSES = 3 };

struct lesson {
    enum letter_kind kind;
    struct wire body;
    uint64_t but;
};

struct cluster {
    struct roster roster; // first, for its two functions
    agent_examiner *examine;
    void *context;
    VEC(struct lesson) syllabus;
    VEC(struct request *) requests; // oldest first
    int setup_version;
    uint64_t last_id;
};

static uint64_t give(struct cluster *cluster, struct agent *agent, enum letter_kind kind,
                     const struct wire *body) {
    uint64_t id = ++cluster->last_id;
    roster_send(&cluster->roster, agent, kind, id, body);
    vec_push(&agent->owed, id);
    return id;
}

static bool owes(const struct agent *agent, uint64_t id) {
    for (size_t i = 0; i < agent->owed.len; i++)
        if (agent->owed.items[i] == id)
            return true;
    return false;
}

void cluster_post(struct cluster *cluster, struct request *request) {
    vec_push(&cluster->requests, request);
}

static void call_off(struct cluster *cluster, const struct request *request) {
    FOR_AGENTS (agent, &cluster->roster)
        if (owes(agent, request->id))
            roster_send(&cluster->roster, agent, LETTER_CANCEL, request->id, &(struct wire){0});
}

void cluster_withdraw(struct cluster *cluster, struct request *request) {
    call_off(cluster, request);
    size_t kept = 0;
    for (size_t i = 0; i < cluster->requests.len; i++)
        if (cluster->requests.items[i] != request)
            cluster->requests.items[kept++] = cluster->requests.items[i];
    cluster->requests.len = kept;
    request->done = true;
}

void cluster_cancel(struct cluster *cluster, struct request *request) {
    request->cancelled = true;
    if (request->id)
        call_off(cluster, request);
    else
        cluster_withdraw(cluster, request);
}

static void take_back_work(struct roster *roster, const struct agent *agent) {
    struct cluster *cluster = (struct cluster *)roster;
    for (size_t i = cluster->requests.len; i--;) {
        struct request *request = cluster->requests.items[i];
        if (!owes(agent, request->id))
            continue;
        call_off(cluster, request);
        request->id = 0;
        if (request->cancelled || ++request->losses == MOST_LOSSES)
            cluster_withdraw(cluster, request);
    }
}

static double load_of(const struct agent *agent) {
    return (double)agent->owed.len / agent->lanes;
}

static struct agent *find_agent_for(struct cluster *cluster, const struct request *request) {
    struct agent *idlest = NULL;
    FOR_AGENTS (agent, &cluster->roster) {
        size_t room = request->kind == LETTER_TEST && !agent->works_alone ? (size_t)agent->hello.slots : 1;
        if (agent_is_present(agent) && agent->lanes && agent->lessons == cluster->syllabus.len &&
            agent->owed.len < room && (!idlest || load_of(agent) < load_of(idlest)))
            idlest = agent;
    }
    return idlest;
}

// In order, so that tests cannot starve an errand.
static void hand_out_requests(struct cluster *cluster) {
    for (size_t i = 0; i < cluster->requests.len; i++) {
        struct request *request = cluster->requests.items[i];
        if (request->id)
            continue;
        struct agent *agent = find_agent_for(cluster, request);
        if (!agent)
            return;
        request->id = give(cluster, agent, request->kind, &request->body);
        agent->works_alone = request->kind != LETTER_TEST;
    }
}

void cluster_teach(struct cluster *cluster, enum letter_kind kind, struct wire body, uint64_t but) {
    vec_push(&cluster->syllabus, (struct lesson){kind, body, but});
}

void cluster_set_setup(struct cluster *cluster, struct wire body) {
    wire_release(&cluster->syllabus.items[0].body);
    cluster->syllabus.items[0].body = body;
    cluster->setup_version++;
    FOR_AGENTS (agent, &cluster->roster) {
        agent->lessons = agent->is_refused ? 0 : agent->lessons;
        agent->is_refused = false;
    }
}

static void give_next_lesson(struct cluster *cluster, struct agent *agent) {
    while (agent_is_present(agent) && !agent->owed.len && agent->lessons < cluster->syllabus.len) {
        agent->setup_version = agent->lessons ? agent->setup_version : cluster->setup_version;
        const struct lesson *lesson = &cluster->syllabus.items[agent->lessons++];
        if (lesson->but == agent->number)
            continue;
        give(cluster, agent, lesson->kind, &lesson->body);
        agent->works_alone = true;
    }
}

static void examine(struct cluster *cluster, struct agent *agent, struct wire *reply) {
    struct error why;
    int lanes = cluster->examine(cluster->context, reply, &why);
    if (lanes)
        roster_admit(&cluster->roster, agent, lanes);
    else if (agent->setup_version == cluster->setup_version)
        roster_refuse(&cluster->roster, agent, why.message);
    else
        agent->lessons = 0;
}

static void take_reply(struct roster *roster, struct agent *agent, struct letter *letter) {
    struct cluster *cluster = (struct cluster *)roster;
    for (size_t i = 0; i < agent->owed.len; i++)
        if (agent->owed.items[i] == letter->id)
            agent->owed.items[i] = vec_pop(&agent->owed);
    agent->works_alone = false;
    if (!agent->lanes)
        examine(cluster, agent, &letter->body);
    for (size_t i = 0; i < cluster->requests.len; i++) {
        struct request *request = cluster->requests.items[i];
        if (request->id != letter->id)
            continue;
        request->answered_by = agent->number;
        request->reply = letter->body;
        letter->body = (struct wire){0};
        roster->sruns.items[agent->srun].fruitless_runs = 0;
        cluster_withdraw(cluster, request);
    }
}

struct cluster *cluster_open(const struct roster_plan *plan, agent_examiner *examiner, void *context) {
    struct cluster *cluster = xmalloc(sizeof *cluster);
    *cluster = (struct cluster){
        .roster = {.plan = *plan, .take_reply = take_reply, .take_back_work = take_back_work},
        .examine = examiner,
        .context = context};
    vec_push(&cluster->syllabus, (struct lesson){.kind = LETTER_SETUP});
    return cluster;
}

void cluster_close(struct cluster *cluster) {
    if (!cluster)
        return;
    roster_release(&cluster->roster);
    for (size_t i = 0; i < cluster->syllabus.len; i++)
        wire_release(&cluster->syllabus.items[i].body);
    vec_release(&cluster->syllabus);
    vec_release(&cluster->requests);
    free(cluster);
}

void cluster_serve(struct cluster *cluster, double seconds) {
    FOR_AGENTS (agent, &cluster->roster)
        give_next_lesson(cluster, agent);
    hand_out_requests(cluster);
    roster_serve(&cluster->roster, seconds);
}

struct census cluster_count(const struct cluster *cluster) {
    struct census census = {0};
    FOR_AGENTS (agent, &cluster->roster) {
        if (!agent_is_present(agent))
            continue;
        census.agents++;
        census.slots += agent->lanes ? agent->hello.slots : 0;
        census.lanes += agent->lanes;
    }
    return census;
}

void cluster_describe_wait(const struct cluster *cluster, struct error *words) {
    srun_describe(cluster->roster.sruns.items, words);
}

const char *cluster_failure(const struct cluster *cluster) {
    return cluster->roster.failure.message[0] ? cluster->roster.failure.message : NULL;
}
