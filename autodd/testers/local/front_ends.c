#include "autodd/testers/local/front_ends.h"

#include <math.h>
#include <xxhash.h>

#include "autodd/testers/local/forks.h"
#include "autodd/testers/local/pause/protocol.h"
#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/machine.h"
#include "common/base/own_library.h"
#include "common/base/path.h"
#include "common/base/str.h"

// For each input, a worker has two front ends and the copy of one.
#define MEMORY_SHARE (0.5 / 3)

struct front_end {
    struct front_end *next; // the most recently used comes first
    const char *input;
    uint64_t headers;
    struct process *process;
    struct strbuf output; // of the headers
    double cpu_seconds;   // likewise
    bool is_favoured;     // over the others for its input
};

void pausing_init(struct pausing *pausing, int workers) {
    char *library = own_library_find("libkerf_pause.so", NULL);
    const char *others = getenv("LD_PRELOAD");
    if (library && !strpbrk(library, " :")) // which LD_PRELOAD cannot hold
        *pausing = (struct pausing){xformat("LD_PRELOAD=%s %s", others ? others : "", library),
                                    .memory = (size_t)(MEMORY_SHARE * (double)machine_memory() / workers)};
    free(library);
}

void pausing_release(struct pausing *pausing) {
    free(pausing->preload);
    *pausing = (struct pausing){0};
}

// They end with the last line marker that returns to a file that is no system header.
size_t preprocessed_headers_length(const char *text, size_t len) {
    static const char ending[] = "\" 2";
    for (const char *end = memrchr(text, '\n', len), *before;
         end && (before = memrchr(text, '\n', (size_t)(end - text))); end = before)
        if (before[1] == '#' && end - before > (ptrdiff_t)sizeof ending &&
            !memcmp(end - strlen(ending), ending, strlen(ending)))
            return (size_t)(before + 1 - text);
    return 0;
}

static void stop(struct front_end **place) {
    struct front_end *stopped = *place;
    *place = stopped->next;
    process_free(stopped->process);
    strbuf_release(&stopped->output);
    free(stopped);
}

void front_ends_stop(struct worker *worker) {
    while (worker->front_ends)
        stop(&worker->front_ends);
}

static void favour(struct worker *worker, const struct front_end *chosen) {
    for (struct front_end *other = worker->front_ends; other; other = other->next)
        if (other->input == chosen->input)
            other->is_favoured = other == chosen;
}

void front_ends_note_failure(struct worker *worker) {
    for (const struct front_end *one = worker->front_ends; one; one = one->next) {
        const struct front_end *latest = worker->front_ends;
        while (latest->input != one->input)
            latest = latest->next;
        favour(worker, latest);
    }
}

// Puts it first, if there is one.
static bool find(struct worker *worker, const char *input, uint64_t headers) {
    for (struct front_end **place = &worker->front_ends, *found; (found = *place); place = &found->next) {
        if (found->input == input && found->headers == headers) {
            *place = found->next;
            found->next = worker->front_ends;
            worker->front_ends = found;
            favour(worker, found);
            return true;
        }
    }
    return false;
}

static void make_room(struct worker *worker, const char *input, int spares) {
    for (struct front_end **place = &worker->front_ends; *place;)
        if ((*place)->input == input && !(*place)->is_favoured && spares-- <= 0)
            stop(place);
        else
            place = &(*place)->next;
}

// Puts a new one first. False if the tool never paused, in which case that was the test.
static bool start(const struct pausing *pausing, struct worker *worker, const struct launch *launch,
                  struct front_end wanted, size_t offset, struct observation *observation) {
    struct strlist env = {0};
    strlist_add_all(&env, launch->env);
    strlist_add(&env, pausing->preload);
    strlist_add_owned(&env, xformat(PAUSE_INPUT "=%s", wanted.input));
    strlist_add_owned(&env, xformat(PAUSE_OFFSET "=%zu", offset));
    struct process_spec spec = worker_spec(worker, launch->limits, &env);
    spec.argv = launch->argv;
    spec.serves = true;
    make_room(worker, wanted.input, pausing->spares);
    observation->end = PROCESS_INTERRUPTED;
    worker->broken |= !(wanted.process = process_start(&spec, &worker->error));
    strlist_release(&env);
    struct process_result *result =
        wanted.process && worker_wait(worker, wanted.process) ? process_result(wanted.process) : NULL;
    worker->cpu_seconds += result ? result->cpu_seconds : 0;
    if (!result || result->end != PROCESS_REPLIED) {
        if (result)
            observation_add(observation, result, false);
        process_free(wanted.process);
        return false;
    }
    strbuf_add(&wanted.output, strbuf_text(&result->out), result->out.len);
    wanted.cpu_seconds = result->cpu_seconds;
    wanted.next = worker->front_ends;
    worker->front_ends = (struct front_end *)xmemdup(&wanted, sizeof wanted);
    worker->warm_up.paid_seconds += wanted.cpu_seconds;
    return true;
}

// Returns their length.
static size_t hash_headers(const struct worker *worker, const char *input, uint64_t *hash) {
    char *path = path_join(worker->sandbox.work_dir, input);
    struct mapped_file text = {0};
    size_t len =
        file_map(path, &text, NULL) && text.size ? preprocessed_headers_length(text.data, text.size) : 0;
    *hash = XXH3_64bits(text.data, len);
    file_unmap(&text);
    free(path);
    return len;
}

bool front_end_run(const struct pausing *pausing, struct worker *worker, const struct launch *launch,
                   const char *input, struct observation *observation) {
    struct front_end wanted = {.input = input};
    size_t offset =
        pausing->preload && !worker_stopped(worker) ? hash_headers(worker, input, &wanted.headers) : 0;
    if (!offset)
        return worker_run(worker, launch, observation);
    bool fits = true;
    if (!find(worker, input, wanted.headers)) {
        if (!start(pausing, worker, launch, wanted, offset, observation))
            return observation_succeeded(observation);
        fits = process_result(worker->front_ends->process)->peak_memory <= pausing->memory;
    }
    struct front_end *paused = worker->front_ends;
    worker->warm_up.key += offset; // unlike their hash, the same in every temporary folder
    worker->warm_up.seconds += paused->cpu_seconds;
    strbuf_add(&observation->output, strbuf_text(&paused->output), paused->output.len);
    forks_run(&paused->process, worker, INFINITY, observation);
    if (!paused->process || !fits)
        stop(&worker->front_ends);
    worker_check_disk(worker, observation);
    return observation_succeeded(observation);
}
