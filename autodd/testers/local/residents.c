#include "autodd/testers/local/residents.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "autodd/testers/local/faults.h"
#include "autodd/testers/local/gpus.h"
#include "autodd/testers/local/resident.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/str.h"

#define START_SECONDS 60.0
#define LOG_SECONDS 5.0
// Each holds half a gigabyte of its GPU, so another is started only for a test that has waited this long.
#define WAIT_BEFORE_ANOTHER 0.1
// A kernel that hangs slows every other test. It gets this long, and some times what runs take of late.
#define LEAST_PATIENCE 1.0
#define PATIENCE_FACTOR 3
#define LIVELY_SECONDS 0.7
#define PACE_DECAY 0.9
#define FLOOD_SECONDS 1.5 // about what a new resident costs
#define WATCH_SECONDS 0.02
#define DYING_SECONDS 1.0

enum { PLACES_PER_TOOL_AND_GPU = 3, POLL_MICROSECONDS = 1000 };

// A place where none would start, as on a GPU that is full, stays closed.
enum place_state { PLACE_EMPTY, PLACE_STARTING, PLACE_IDLE, PLACE_BUSY, PLACE_CLOSED };

struct place {
    const char *tool, *gpu;
    enum place_state state;
    struct process *process;
    pid_t resident; // which is the tool's child
    double started;
    char *log;
    size_t log_read;
};

struct residents {
    const struct strlist *gpus;
    struct strlist sanitizer;
    const char *dir;
    struct limits limits;
    char *self;
    pthread_mutex_t lock; // guards the places that are not busy
    VEC(struct place *) places;
    _Atomic double slowest_of_late, latest_answer;
};

struct residents *residents_create(const struct strlist *gpus, const struct strlist *sanitizer,
                                   const char *dir, size_t memory_limit) {
    struct residents *residents = xmalloc(sizeof *residents);
    *residents = (struct residents){
        .gpus = gpus, .dir = dir, .limits.memory = memory_limit, .self = file_resolve("/proc/self/exe")};
    strlist_add_all(&residents->sanitizer, sanitizer);
    pthread_mutex_init(&residents->lock, NULL);
    return residents;
}

void residents_free(struct residents *residents) {
    if (!residents)
        return;
    for (size_t i = 0; i < residents->places.len; i++) {
        process_free(residents->places.items[i]->process);
        free(residents->places.items[i]->log);
        free(residents->places.items[i]);
    }
    pthread_mutex_destroy(&residents->lock);
    vec_release(&residents->places);
    strlist_release(&residents->sanitizer);
    free(residents->self);
    free(residents);
}

static void start(const struct residents *residents, struct place *place, const struct worker *worker) {
    struct strlist argv = {0}, env = {0};
    if (place->tool) {
        strlist_add_all(&argv, &residents->sanitizer);
        strlist_split_shell(&argv, "--destroy-on-device-error kernel --print-limit 0 --log-file", NULL);
        strlist_add(&argv, place->log);
        strlist_add(&argv, "--tool");
        strlist_split_shell(&argv, place->tool, NULL);
    }
    strlist_add(&argv, residents->self);
    strlist_add(&argv, RESIDENT_FLAG);
    strlist_add(&argv, place->tool ? place->tool : "");
    strlist_add(&env, ONE_HARDWARE_QUEUE);
    strlist_add_owned(&env, xformat("CUDA_VISIBLE_DEVICES=%s", place->gpu));
    struct process_spec spec = worker_spec(worker, residents->limits, &env);
    // The worker's scratch folder is swept while the resident lives on.
    strlist_add_owned(&env, xformat("TMPDIR=%s", residents->dir));
    spec.env = env.items;
    spec.argv = argv.items;
    spec.serves = true;
    unlink(place->log);
    place->log_read = 0;
    place->started = clock_seconds();
    place->process = process_start(&spec, NULL);
    place->state = place->process ? PLACE_STARTING : PLACE_CLOSED;
    strlist_release(&env);
    strlist_release(&argv);
}

static void look_in(struct place *place) {
    bool has_stirred = process_wait_any(&place->process, 1, 0) == 0;
    if (has_stirred && process_result(place->process)->end == PROCESS_REPLIED) {
        const char *last_line = strrchr(strbuf_text(&process_result(place->process)->out), '\n');
        place->resident = last_line ? (pid_t)strtol(last_line, NULL, 10) : 0;
        place->state = PLACE_IDLE;
    } else if (has_stirred || clock_seconds() > place->started + START_SECONDS) {
        process_free(place->process);
        place->process = NULL;
        place->state = PLACE_CLOSED;
    }
}

// Sets `found` to the tool's first place in each state, making its places if it has none.
static void survey(struct residents *residents, const char *tool, struct place *found[PLACE_CLOSED + 1]) {
    size_t count = 0;
    for (size_t i = 0; i < residents->places.len; i++) {
        struct place *place = residents->places.items[i];
        if (!str_equal(place->tool ? place->tool : "", tool ? tool : ""))
            continue;
        if (place->state == PLACE_STARTING)
            look_in(place);
        found[place->state] = found[place->state] ? found[place->state] : place;
        count++;
    }
    for (; count < PLACES_PER_TOOL_AND_GPU * residents->gpus->len; count++) {
        struct place *place = xmalloc(sizeof *place);
        *place = (struct place){tool, residents->gpus->items[count % residents->gpus->len],
                                .log = xformat("%s/resident%zu.log", residents->dir, residents->places.len)};
        vec_push(&residents->places, place);
        found[PLACE_EMPTY] = found[PLACE_EMPTY] ? found[PLACE_EMPTY] : place;
    }
}

void residents_prepare(struct residents *residents, const char *tool, const struct worker *worker) {
    struct place *found[PLACE_CLOSED + 1] = {0};
    pthread_mutex_lock(&residents->lock);
    survey(residents, tool, found);
    if (found[PLACE_EMPTY])
        start(residents, found[PLACE_EMPTY], worker);
    pthread_mutex_unlock(&residents->lock);
}

// NULL if the test is cut short first, or if no resident starts.
static struct place *take(struct residents *residents, const char *tool, const struct worker *worker) {
    for (double since = clock_seconds(); !worker_stopped(worker); usleep(POLL_MICROSECONDS)) {
        struct place *found[PLACE_CLOSED + 1] = {0};
        pthread_mutex_lock(&residents->lock);
        survey(residents, tool, found);
        if (found[PLACE_IDLE])
            found[PLACE_IDLE]->state = PLACE_BUSY;
        else if (found[PLACE_EMPTY] && !found[PLACE_STARTING] &&
                 (!found[PLACE_BUSY] || clock_seconds() > since + WAIT_BEFORE_ANOTHER))
            start(residents, found[PLACE_EMPTY], worker);
        pthread_mutex_unlock(&residents->lock);
        if (found[PLACE_IDLE] || !(found[PLACE_EMPTY] || found[PLACE_STARTING] || found[PLACE_BUSY]))
            return found[PLACE_IDLE];
    }
    return NULL;
}

static void give_back(struct residents *residents, struct place *place, bool goes_on,
                      const struct worker *worker) {
    if (!goes_on)
        process_free(place->process);
    pthread_mutex_lock(&residents->lock);
    if (goes_on)
        place->state = PLACE_IDLE;
    else
        start(residents, place, worker);
    pthread_mutex_unlock(&residents->lock);
}

// Adds what is new in the log. Returns whether the program's part of it is whole, and then drops the mark.
static bool read_log(struct place *place, struct strbuf *log) {
    struct mapped_file file = {0};
    size_t known = place->log_read + log->len;
    bool has_grown = file_map(place->log, &file, NULL) && file.size > known;
    if (has_grown)
        strbuf_add(log, file.data + known, file.size - known);
    file_unmap(&file);
    size_t used = has_grown ? faults_cut_at_mark(log, RESIDENT_LAST_KERNEL) : 0;
    place->log_read += used;
    return used;
}

static bool await_log(struct place *place, struct strbuf *log) {
    double deadline = clock_seconds() + LOG_SECONDS;
    for (; !read_log(place, log); usleep(POLL_MICROSECONDS))
        if (clock_seconds() > deadline || process_interrupted())
            return false;
    return true;
}

static bool await_marks(struct place *place, const struct resident_order *order, struct strbuf *log) {
    struct strbuf unawaited = {0};
    bool is_whole = await_log(place, log) && (!order->hears_only_awaited || await_log(place, &unawaited));
    strbuf_release(&unawaited);
    return is_whole;
}

static bool take_reply(struct process_result *result, struct resident_reply *reply) {
    size_t size = sizeof *reply - 1; // without the NUL
    if (result->end != PROCESS_REPLIED || result->out.len < size)
        return false;
    memcpy(reply, result->out.data + result->out.len - size, sizeof *reply);
    if (memcmp(reply->seal, RESIDENT_SEAL, sizeof reply->seal) != 0)
        return false;
    strbuf_set_len(&result->out, result->out.len - size);
    result->code = reply->status;
    return true;
}

static size_t unread_bytes(const struct place *place) {
    struct stat status;
    return place->tool && stat(place->log, &status) == 0 ? (size_t)status.st_size - place->log_read : 0;
}

enum watch { WATCH_ANSWERED, WATCH_HUNG, WATCH_FLOODED };

// A program whose findings keep coming does not hang. Nor does time count in which no other run ends, as when
// the whole GPU stalls.
static enum watch watch(struct residents *residents, struct place *place,
                        const struct resident_order *order) {
    double start = clock_seconds(), now = start, quiet = 0;
    enum watch outcome = WATCH_ANSWERED;
    for (size_t known = 0; !outcome && process_wait_any(&place->process, 1, WATCH_SECONDS) < 0;) {
        size_t unread = unread_bytes(place);
        double before = now;
        now = clock_seconds();
        quiet =
            unread > known ? 0 : quiet + (now < residents->latest_answer + LIVELY_SECONDS ? now - before : 0);
        known = unread;
        double patience =
            LEAST_PATIENCE + PATIENCE_FACTOR * fmax(order->usual_seconds, residents->slowest_of_late);
        if (unread > FLOOD_BYTES && now > start + FLOOD_SECONDS)
            outcome = WATCH_FLOODED;
        else if (now > start + order->seconds + DYING_SECONDS || process_interrupted() ||
                 (order->usual_seconds && quiet > patience))
            outcome = WATCH_HUNG;
    }
    if (outcome == WATCH_ANSWERED) {
        residents->slowest_of_late = fmax(quiet, PACE_DECAY * residents->slowest_of_late);
        residents->latest_answer = clock_seconds();
    }
    return outcome;
}

// Killing the tool while a kernel runs under it would stall the GPU for seconds.
static void stop_program(struct place *place) {
    if (place->resident > 0 && kill(place->resident, SIGALRM) == 0)
        process_wait_any(&place->process, 1, DYING_SECONDS);
}

static void send_request(struct place *place, const struct worker *worker,
                         const struct resident_order *order) {
    struct resident_request request = {.marks_end_of_main = order->hears_only_awaited,
                                       .seconds = order->seconds};
    snprintf(request.dir, sizeof request.dir, "%s", worker->sandbox.work_dir);
    snprintf(request.library, sizeof request.library, "./%s", order->library);
    snprintf(request.freed, sizeof request.freed, "%s", order->freed);
    process_request(place->process, &request, sizeof request); // if it is gone already, the wait says how
}

// Returns whether the resident goes on.
static bool take_answer(struct place *place, const struct resident_order *order,
                        struct observation *observation, struct strbuf *log) {
    struct resident_reply reply = {0};
    observation->end = PROCESS_TIMED_OUT;
    struct process_result *result = process_result(place->process);
    bool replied = take_reply(result, &reply);
    if (!replied && result->end == PROCESS_REPLIED) // the program has printed a NUL
        return false;
    observation_add(observation, result, false);
    if (!place->tool)
        return replied && reply.goes_on;
    if (replied && reply.is_marked) {
        if (await_marks(place, order, log))
            return reply.goes_on;
        observation->end = PROCESS_TIMED_OUT;
        return false;
    }
    // Failing the mark, the log is whole once the tool has ended.
    if (replied) {
        process_request(place->process, "", 0);
        process_wait_any(&place->process, 1, LOG_SECONDS);
    }
    read_log(place, log);
    return false;
}

// A test that is cancelled meanwhile waits too, since a new resident would cost more.
enum resident_end residents_run(struct residents *residents, struct worker *worker,
                                const struct resident_order *order, struct observation *observation,
                                struct strbuf *log) {
    struct place *place = take(residents, order->tool, worker);
    observation->end = PROCESS_INTERRUPTED;
    if (!place)
        return RESIDENT_AS_OBSERVED;
    double start = clock_seconds();
    send_request(place, worker, order);
    enum watch outcome = watch(residents, place, order);
    if (outcome != WATCH_ANSWERED) {
        observation->seconds += clock_seconds() - start;
        observation->end = outcome == WATCH_FLOODED ? PROCESS_EXITED : PROCESS_TIMED_OUT;
        stop_program(place);
        read_log(place, log);
        faults_drop_last_report(log);
    }
    give_back(residents, place, outcome == WATCH_ANSWERED && take_answer(place, order, observation, log),
              worker);
    return outcome == WATCH_FLOODED ? RESIDENT_STOPPED_FLOOD : RESIDENT_AS_OBSERVED;
}
