#include "autodd/testers/slurm/agent.h"

#include <unistd.h>

#include "autodd/testers/local/local.h"
#include "autodd/testers/slurm/lessons.h"
#include "autodd/testers/slurm/mailbox.h"
#include "common/base/alloc.h"
#include "common/base/cli.h"
#include "common/base/file.h"
#include "common/base/parallel.h"
#include "common/base/str.h"

#define POLL_SECONDS 0.005

enum { MAX_SLOTS = 1024 };

struct slot {
    uint64_t id; // 0 when it is free
    struct order *order;
};

struct station {
    const struct failure_spec *spec;
    language_finder *find;
    struct mailbox *mailbox;
    int slot_count;
    struct slot *slots; // by ticket

    struct setup setup;
    struct oracle oracle;
    struct tester *tester; // once it is calibrated
    struct error trouble;
};

static int slurm_number(const char *name, int otherwise) {
    const char *text = getenv(name);
    int64_t number = 0;
    return text && str_to_int(text, 0, INT32_MAX, &number) ? (int)number : otherwise;
}

// Not every cluster confines a task to the CPUs that it was given.
static int count_slots(void) {
    int neighbours = 1, usable = usable_cores();
    for (const char *ids = getenv("SLURM_GTIDS"); ids && (ids = strchr(ids, ',')); ids++)
        neighbours++;
    int given = slurm_number("SLURM_CPUS_ON_NODE", usable) / neighbours;
    given = given < usable ? given : usable;
    return given < 1 ? 1 : given > MAX_SLOTS ? MAX_SLOTS : given;
}

static bool say_hello(struct station *station) {
    struct hello hello = {.tasks = slurm_number("SLURM_STEP_NUM_TASKS", 1), .slots = station->slot_count};
    const char *node = getenv("SLURMD_NODENAME");
    hello_name_build(&hello);
    snprintf(hello.node, sizeof hello.node, "%s", node ? node : "a node");
    struct wire body = {.bytes = {(char *)&hello, sizeof hello, 0}};
    return mailbox_send(station->mailbox, LETTER_HELLO, 0, &body, &station->trouble);
}

// So that the login node knows a sandbox's path, whichever node it was on.
static void rename_sandboxes(const struct station *station, struct strbuf *output) {
    const char *own = station->oracle.dir, *rest = strbuf_text(output), *end = rest + output->len;
    struct strbuf renamed = {0};
    if (!own)
        return;
    for (const char *at; (at = memmem(rest, (size_t)(end - rest), own, strlen(own)));
         rest = at + strlen(own)) {
        strbuf_add(&renamed, rest, (size_t)(at - rest));
        strbuf_add_str(&renamed, station->setup.sandboxes);
    }
    strbuf_add(&renamed, rest, (size_t)(end - rest));
    strbuf_release(output);
    *output = renamed;
}

static void forget_setup(struct station *station) {
    if (station->tester)
        station->tester->free(station->tester);
    oracle_release(&station->oracle);
    setup_release(&station->setup);
    station->tester = NULL;
    station->oracle = (struct oracle){0};
}

static enum calibration calibrate(struct station *station, struct findings *findings) {
    struct setup *setup = &station->setup;
    struct failure_spec spec = *station->spec;
    struct error *error = &findings->error;
    spec.valid_with = setup->validates ? spec.valid_with : NULL;
    spec.known = setup->known;
    bool ready =
        (chdir(setup->work_dir) == 0 || error_set_errno(error, "cannot enter %s", setup->work_dir)) &&
        command_locate(&setup->command, error) &&
        oracle_init(&station->oracle, &spec, command_copy(&setup->command), &setup->scope,
                    station->slot_count, error);
    return ready ? oracle_calibrate(&station->oracle, setup->input, findings) : CALIBRATION_ERROR;
}

static void set_up(struct station *station, struct wire *body, struct wire *answer) {
    forget_setup(station);
    wire_setup(body, &station->setup, station->find);
    if (body->damaged)
        return;
    struct setup_reply reply = {0};
    reply.outcome = calibrate(station, &reply.findings);
    if (reply.outcome == CALIBRATED) {
        struct strbuf failure = {0};
        signature_describe(&station->oracle.signature, &failure);
        station->tester = local_tester_create(&station->oracle);
        reply.failure = strbuf_detach(&failure);
        reply.lanes = station->tester->lanes;
    }
    rename_sandboxes(station, &reply.findings.output);
    wire_setup_reply(answer, &reply);
    if (station->tester)
        wire_lessons(answer, &station->oracle, NULL);
    setup_reply_release(&reply);
}

static void run_errand(struct station *station, struct wire *body, struct wire *answer) {
    struct errand errand = {.progress = &(struct progress){0}};
    wire_errand(body, &errand, station->find);
    if (!body->damaged)
        errand_run(&errand, &station->oracle);
    wire_errand_reply(answer, &errand);
    wire_changes(answer, &station->oracle);
    candidate_release((struct candidate *)errand.candidate);
    errand_release(&errand);
}

static void start_test(struct station *station, struct letter *letter) {
    struct order *order = xcalloc(1, sizeof *order);
    wire_order(&letter->body, order, station->find);
    if (letter->body.damaged) {
        order_release(order);
        free(order);
        return;
    }
    if (order->test.level >= station->oracle.level_count) // a shortcut that only other nodes have
        order->test.level = 0;
    soundness_set_learning(station->oracle.soundness, order->learns);
    station->slots[station->tester->submit(station->tester, &order->test)] = (struct slot){letter->id, order};
}

static void cancel_test(struct station *station, uint64_t id) {
    for (int ticket = 0; ticket < station->slot_count; ticket++)
        if (station->slots[ticket].id == id)
            station->tester->cancel(station->tester, ticket);
}

// What ends while the job is being killed may have died of that, so it is no answer.
static bool reply(struct station *station, uint64_t id, const struct wire *answer) {
    return process_interrupted() ||
           mailbox_send(station->mailbox, LETTER_REPLY, id, answer, &station->trouble);
}

static bool obey(struct station *station, struct letter *letter) {
    struct wire answer = {0};
    if (letter->kind == LETTER_CANCEL)
        cancel_test(station, letter->id);
    else if (letter->kind == LETTER_TEST)
        start_test(station, letter);
    else if (letter->kind == LETTER_SETUP)
        set_up(station, &letter->body, &answer);
    else if (letter->kind == LETTER_ERRAND)
        run_errand(station, &letter->body, &answer);
    else
        wire_ruling(&letter->body, &station->oracle);
    bool ok = letter->body.damaged
                  ? error_set(&station->trouble, "it could not read its work from the shared folder")
                  : letter->kind <= LETTER_TEST || reply(station, letter->id, &answer);
    wire_release(&answer);
    wire_release(&letter->body);
    return ok;
}

static bool finish_test(struct station *station) {
    struct outcome outcome;
    int ticket = station->tester->wait(station->tester, POLL_SECONDS, &outcome);
    if (ticket < 0)
        return true;
    struct slot slot = station->slots[ticket];
    station->slots[ticket] = (struct slot){0};
    char *stray = strays_shown_by(station->oracle.strays, slot.order->candidate);
    struct wire answer = {0};
    rename_sandboxes(station, &outcome.output);
    wire_outcome(&answer, &outcome, &stray);
    bool ok = outcome.broken ? error_set(&station->trouble, "%s", outcome.error.message)
                             : reply(station, slot.id, &answer);
    wire_release(&answer);
    free(stray);
    outcome_release(&outcome);
    order_release(slot.order);
    free(slot.order);
    return ok;
}

static bool is_testing(const struct station *station) {
    for (int ticket = 0; ticket < station->slot_count; ticket++)
        if (station->slots[ticket].id)
            return true;
    return false;
}

static bool work(struct station *station) {
    bool ok = say_hello(station);
    while (ok && !process_interrupted()) {
        struct letter letter;
        if (mailbox_take(station->mailbox, &letter))
            ok = obey(station, &letter);
        else if (is_testing(station))
            ok = finish_test(station);
        else
            usleep((useconds_t)(POLL_SECONDS * 1e6));
    }
    return ok;
}

int agent_serve(const char *folder, const struct failure_spec *spec, language_finder *find) {
    if (!dir_exists(folder))
        return cli_error("this node does not see %s: with --slurm, work in a folder that the nodes share",
                         folder);
    struct station station = {.spec = spec, .find = find, .slot_count = count_slots()};
    station.slots = xcalloc((size_t)station.slot_count, sizeof *station.slots);
    station.mailbox = mailbox_open(slurm_number("SLURM_PROCID", 0), folder, &station.trouble);
    bool ok = station.mailbox && work(&station);
    int status = ok ? 0 : cli_error("%s", station.trouble.message);
    if (ok)
        error_set(&station.trouble, "it was told to stop");
    process_interrupt();
    mailbox_close(station.mailbox, station.trouble.message);
    while (is_testing(&station))
        finish_test(&station);
    forget_setup(&station);
    free(station.slots);
    return status;
}
