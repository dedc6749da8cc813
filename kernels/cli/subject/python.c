// A Python function as the subject. One server imports PyTorch, and forks a worker for each card.
#include <math.h>

#include "common/base/alloc.h"
#include "common/base/claims.h"
#include "common/base/cli.h"
#include "common/base/embedded.h"
#include "common/base/file.h"
#include "common/base/parallel.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/safe_text.h"
#include "common/base/str.h"
#include "kernels/cli/subject/python_case.h"
#include "kernels/cli/subject/python_link.h"
#include "kernels/cli/subject/subject.h"

// Each worker takes half a gigabyte of the GPU's memory, and only one at a time gets a large case.
enum { USUAL_WORKERS = 8, LARGE_CASE_BYTES = 1 << 30 };

// kerf_runner and kerf_adapters, from kernels/python.
extern const struct embedded_file kerf_python_files[];

struct worker {
    struct python_link link;
    bool is_taken;
};

struct python {
    struct subject subject;
    char *folder, *target;
    struct process *server;
    struct error unavailable; // why no case can run, or ""
    char device_name[sizeof((struct card *)0)->name];
    pthread_mutex_t workers_lock, large_case_lock;
    struct worker workers[];
};

static struct python *python_of(const struct turn *turn) {
    return (struct python *)turn->trial->suite->subject;
}

static struct python_link *link_of(const struct turn *turn) {
    struct python_link *link = (struct python_link *)turn->trial->card;
    link->patience = job_patience(turn->trial->suite, turn->job);
    return link;
}

static void pass_output_on(struct python_link *link, struct suite *suite) {
    struct strbuf output = {0};
    link_take_output(link, &output);
    if (output.len && !suite->hides_output)
        safe_printf(stderr, "%s", output.data);
    strbuf_release(&output);
}

// Connects, and imports the function.
static json_t *start_worker(const struct python *python, struct python_link *link) {
    link_open(link, python->folder);
    json_t *request =
        json_pack("{ss so ss si}", "op", "open", "target", cli_json_string(python->target), "device",
                  python->subject.choice.on_cpu ? "cpu" : "cuda", "threads", python->subject.cards > 1);
    json_t *reply = link_ask(link, request, NULL, 0);
    if (reply && !reply_is(reply, "ok")) {
        link->card.failed = true;
        error_set(&link->card.error, "%s", reply_text(reply, "message"));
    }
    return reply;
}

static struct card *take_card(struct subject *subject) {
    struct python *python = (struct python *)subject;
    struct worker *worker = python->workers;
    pthread_mutex_lock(&python->workers_lock);
    while (worker->is_taken)
        worker++;
    worker->is_taken = true;
    pthread_mutex_unlock(&python->workers_lock);
    if (worker->link.socket < 0) {
        struct strbuf shown_already = {0};
        json_decref(start_worker(python, &worker->link));
        link_take_output(&worker->link, &shown_already);
        strbuf_release(&shown_already);
    }
    return &worker->link.card;
}

static void return_card(struct subject *subject, struct card *card) {
    struct python *python = (struct python *)subject;
    struct worker *worker = (struct worker *)card;
    if (card->failed)
        link_close(&worker->link);
    pthread_mutex_lock(&python->workers_lock);
    worker->is_taken = false;
    pthread_mutex_unlock(&python->workers_lock);
}

static bool prepare(struct suite *suite, struct card *card, struct error *error) {
    const struct python *python = (struct python *)suite->subject;
    memcpy(card->name, python->device_name, sizeof card->name);
    return !python->unavailable.message[0] || error_set(error, "%s", python->unavailable.message);
}

// Adds the case to the request, which it takes over. The caller frees the reply.
static kerf_status ask(struct turn *turn, const struct instance *instance, json_t *request,
                       const struct strbuf *payload, json_t **reply) {
    struct python_link *link = link_of(turn);
    json_object_set_new(request, "case",
                        python_case(&turn->trial->work, instance, &turn->trial->suite->conventions));
    *reply = link_ask(link, request, payload ? strbuf_text(payload) : NULL, payload ? payload->len : 0);
    if (!*reply) {
        // What the dying worker printed says where it was.
        struct strbuf last_words = {0};
        link_take_output(link, &last_words);
        error_set(&link->card.error, "%s\n%s", link->card.error.message, strbuf_text(&last_words));
        strbuf_release(&last_words);
        return KERF_CUDA_ERROR;
    }
    pass_output_on(link, turn->trial->suite);
    if (reply_is(*reply, "ok"))
        return KERF_OK;
    bool has_no_memory = reply_is(*reply, "no_memory");
    error_set(&turn->error, "%s",
              has_no_memory ? "there is too little memory" : reply_text(*reply, "message"));
    return has_no_memory || reply_is(*reply, "refused") ? KERF_UNSUPPORTED : KERF_INVALID_ARGUMENT;
}

static bool is_large(const struct turn *turn) {
    return instance_bytes(&turn->trial->work, 0) > LARGE_CASE_BYTES;
}

// Only asks whether the function has the case's keywords.
static kerf_status plan(struct turn *turn, const kerf_attn_problem *problem) {
    (void)problem;
    json_t *reply;
    kerf_status status = ask(turn, NULL, json_pack("{ss}", "op", "plan"), NULL, &reply);
    if (is_large(turn))
        pthread_mutex_lock(&python_of(turn)->large_case_lock);
    snprintf(turn->job->kernel, sizeof turn->job->kernel, "%s", reply_text(reply, "function"));
    json_decref(reply);
    return status;
}

static void drop_plan(struct turn *turn) {
    if (!is_large(turn))
        return;
    card_free_arena(turn->trial->card);
    pthread_mutex_unlock(&python_of(turn)->large_case_lock);
}

static kerf_status run(struct turn *turn, const struct instance *instance, struct CUstream_st *stream) {
    (void)stream;
    struct workload *work = &turn->trial->work;
    json_t *reply;
    kerf_status status = ask(turn, instance, json_pack("{ss}", "op", "call"), NULL, &reply);
    if (status == KERF_OK && !work->words->backward && !json_is_true(json_object_get(reply, "has_lse")))
        work->args.lse = NULL;
    json_decref(reply);
    return status;
}

static kerf_status time_runs(struct turn *turn, const struct instance *instance, int count, double *device,
                             double *host) {
    json_t *reply,
        *request = json_pack("{ss si si}", "op", "time", "count", count, "flush_bytes", FLUSH_BYTES);
    kerf_status status = ask(turn, instance, request, NULL, &reply);
    for (int i = 0; i < count; i++) {
        device[i] = json_number_value(json_array_get(json_object_get(reply, "device"), i));
        host[i] = json_number_value(json_array_get(json_object_get(reply, "host"), i));
    }
    json_decref(reply);
    return status;
}

static kerf_status write_test(struct turn *turn, const struct instance *instance,
                              const struct test_file *file) {
    struct strbuf images = {0};
    json_t *reply, *results = python_results(instance, trial_expected(turn->trial), file->results, &images);
    json_t *request =
        json_pack("{ss so so so sf}", "op", "write_test", "path", cli_json_string(file->path), "heading",
                  cli_json_string(file->heading), "results", results, "hang_seconds", file->hang_seconds);
    kerf_status status = ask(turn, instance, request, &images, &reply);
    json_decref(reply);
    strbuf_release(&images);
    return status;
}

static void release(struct subject *subject) {
    struct python *python = (struct python *)subject;
    for (int i = 0; i < subject->cards; i++)
        link_close(&python->workers[i].link);
    process_free(python->server);
    if (python->folder)
        dir_remove_tree(python->folder);
    free(python->folder);
    free(python->target);
    free(python);
}

static bool unpack_files(const char *folder, struct error *error) {
    bool ok = true;
    for (const struct embedded_file *file = kerf_python_files; ok && file->name; file++) {
        char *path = path_join(folder, file->name), *parent = path_dirname(path);
        ok = dir_make_all(parent, error) && file_write(path, file->text, strlen(file->text), error);
        free(parent);
        free(path);
    }
    return ok;
}

static const char *last_line(struct strbuf *text) {
    while (text->len && text->data[text->len - 1] == '\n')
        strbuf_set_len(text, text->len - 1);
    const char *newline = strrchr(strbuf_text(text), '\n');
    return newline ? newline + 1 : strbuf_text(text);
}

static bool start_server(struct python *python, struct error *error) {
    static char script[] =
        "import sys; sys.path[0] = sys.argv[1]; import kerf_runner.server as s; s.serve(sys.argv.pop())";
    char *chosen = getenv("KERF_PYTHON"), *interpreter = chosen && chosen[0] ? chosen : "python3";
    if (!(python->folder = dir_make_temp("kerf-attn", error)))
        return false;
    process_remove_at_exit(python->folder);
    char *argv[] = {interpreter, "-c", script, python->folder, NULL};
    if (!unpack_files(python->folder, error) ||
        !(python->server = process_start(&(struct process_spec){.argv = argv, .serves = true}, error)))
        return false;
    process_wait_any(&python->server, 1, -1);
    struct process_result *result = process_result(python->server);
    return result->end == PROCESS_REPLIED ||
           error_set(error,
                     "%s cannot run the function (%s); KERF_PYTHON names a Python 3.10 or later with PyTorch",
                     interpreter, last_line(&result->err));
}

static bool adopt_conventions(struct conventions *conventions, json_t *declared, struct error *error) {
    struct conventions theirs = {0};
    const char *name;
    json_t *choice;
    json_object_foreach(declared, name, choice) {
        if (!conventions_set(&theirs, name, reply_text(declared, name), error))
            return error_prefix(error, "in KERF_CONVENTIONS");
    }
    for (int i = 0; i < CONVENTIONS; i++)
        if (!conventions->is_given[i])
            conventions->choices[i] = theirs.choices[i];
    return true;
}

// The first worker tells whether the function exists, and what it offers.
static bool meet_function(struct python *python, struct suite *suite, struct error *error) {
    struct python_link *link = &python->workers[0].link;
    json_t *reply = start_worker(python, link);
    pass_output_on(link, suite);
    bool ok = true;
    if (reply_is(reply, "unavailable"))
        python->unavailable = link->card.error;
    else if (link->card.failed)
        ok = error_set(error, "cannot load %s: %s", python->target, link->card.error.message);
    else
        ok = adopt_conventions(&suite->conventions, json_object_get(reply, "conventions"), error) &&
             claim_input(reply_text(reply, "file"), error);
    if (ok && !link->card.failed && !suite->quiet)
        safe_printf(stdout, "Testing %s\n", reply_text(reply, "functions"));
    snprintf(python->device_name, sizeof python->device_name, "%s", reply_text(reply, "device"));
    json_decref(reply);
    return ok;
}

struct subject *python_subject_open(struct suite *suite, const struct subject_choice *choice,
                                    struct error *error) {
    static const struct subject_kind kind = {prepare,   plan,        run,       drop_plan, release,
                                             take_card, return_card, time_runs, write_test};
    int cards = suite->threads ? suite->threads : (int)fmin(usable_cores(), USUAL_WORKERS);
    cards = suite->one_at_a_time ? 1 : cards;
    struct python *python = xcalloc(1, sizeof *python + cards * sizeof *python->workers);
    python->subject =
        (struct subject){.kind = &kind, .choice = *choice, .cards = cards, .uses_autograd = true};
    python->target = choice->python ? xstrdup(choice->python) : xformat("kerf_adapters.%s", choice->adapter);
    pthread_mutex_init(&python->workers_lock, NULL);
    pthread_mutex_init(&python->large_case_lock, NULL);
    for (int i = 0; i < cards; i++)
        python->workers[i].link.socket = python->workers[i].link.log = -1;
    if (start_server(python, error) && meet_function(python, suite, error))
        return &python->subject;
    release(&python->subject);
    return NULL;
}
