#include "autodd/testers/local/front_ends.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>
#include <xxhash.h>

#include "autodd/testers/local/pause/protocol.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/str.h"

// Tests are cancelled all at once, and the next ones mostly have the same headers.
#define STILL_WANTED_SECONDS 0.05

enum { MOST_KEPT = 16, POLL_MICROSECONDS = 2000 };

enum state {
    READING,   // its headers
    PAUSED,    // and ready for requests
    ABANDONED, // by the test that started it, so another may try
    USELESS,   // it ended by itself
};

struct front_end {
    struct front_end *next; // the most recently used comes first
    uint64_t tool, headers; // hashes
    int users;
    const struct worker *latest_user;
    bool is_favoured; // over the others of its tool
    _Atomic enum state state;
    _Atomic double wanted_until; // by others than the test that started it

    // Once it is paused:
    struct process *process; // whose result is of the headers
    pthread_mutex_t asking;
};

struct front_ends {
    char *preload; // the setting of LD_PRELOAD
    int most_kept;
    size_t memory;
    pthread_mutex_t lock; // guards the list, and what comes before the state in each
    struct front_end *first;
};

int front_ends_kept(int workers) {
    return 2 * workers < MOST_KEPT ? 2 * workers : MOST_KEPT;
}

struct front_ends *front_ends_create(const char *library, int workers, size_t memory) {
    if (strpbrk(library, " :"))
        return NULL;
    const char *others = getenv("LD_PRELOAD");
    struct front_ends *all = xmalloc(sizeof *all);
    *all = (struct front_ends){xformat("LD_PRELOAD=%s %s", others ? others : "", library),
                               front_ends_kept(workers), memory, .first = NULL};
    pthread_mutex_init(&all->lock, NULL);
    return all;
}

static void stop(struct front_end **place) {
    struct front_end *stopped = *place;
    *place = stopped->next;
    process_free(stopped->process);
    pthread_mutex_destroy(&stopped->asking);
    free(stopped);
}

void front_ends_free(struct front_ends *all) {
    if (!all)
        return;
    while (all->first)
        stop(&all->first);
    pthread_mutex_destroy(&all->lock);
    free(all->preload);
    free(all);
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

static void favour(struct front_ends *all, const struct front_end *chosen) {
    for (struct front_end *other = all->first; other; other = other->next)
        if (other->tool == chosen->tool)
            other->is_favoured = other == chosen;
}

void front_ends_note_failure(struct front_ends *all, const struct worker *worker) {
    if (!all)
        return;
    pthread_mutex_lock(&all->lock);
    for (const struct front_end *one = all->first; one; one = one->next)
        if (one->latest_user == worker)
            favour(all, one);
    pthread_mutex_unlock(&all->lock);
}

// Stops the least recently used of a tool that has too many, and then of all while they take too much memory.
static void make_room(struct front_ends *all, uint64_t tool) {
    int others = 0;
    size_t memory = 0;
    for (struct front_end **place = &all->first, *one; (one = *place);) {
        size_t own = one->state == PAUSED ? process_result(one->process)->peak_memory : 0;
        bool is_one_too_many = one->tool == tool && !one->is_favoured && ++others >= all->most_kept;
        if (!one->users && (one->state > PAUSED || is_one_too_many || memory + own > all->memory)) {
            stop(place);
        } else {
            memory += own;
            place = &one->next;
        }
    }
}

// The one for these headers. If it `is_new`, the caller is to start it.
static struct front_end *take(struct front_ends *all, const struct worker *worker, uint64_t tool,
                              uint64_t headers, bool *is_new) {
    struct front_end *taken = NULL;
    pthread_mutex_lock(&all->lock);
    for (struct front_end **place = &all->first, *one; (one = *place);) {
        if (one->tool == tool && one->latest_user == worker)
            one->latest_user = NULL;
        if (one->tool == tool && one->headers == headers && one->state <= PAUSED) {
            taken = one;
            *place = one->next;
        } else {
            place = &one->next;
        }
    }
    if ((*is_new = !taken)) {
        taken = xcalloc(1, sizeof *taken);
        taken->tool = tool;
        taken->headers = headers;
        pthread_mutex_init(&taken->asking, NULL);
    }
    taken->next = all->first;
    all->first = taken;
    taken->users++;
    taken->latest_user = worker;
    if (!*is_new)
        favour(all, taken);
    pthread_mutex_unlock(&all->lock);
    return taken;
}

static void give_back(struct front_ends *all, struct front_end *taken) {
    pthread_mutex_lock(&all->lock);
    taken->users--;
    make_room(all, taken->tool);
    pthread_mutex_unlock(&all->lock);
}

// One test's run of a front end.
struct use {
    struct front_ends *all;
    struct worker *worker;
    const struct launch *launch;
    const char *input;
    size_t offset; // where its headers end
    struct front_end *front_end;
    struct observation *observation;
};

// A cancelled test stays for the others' sake, since the tool is at work in its sandbox.
static bool await_pause(const struct use *use) {
    struct front_end *own = use->front_end;
    while (!worker_wait(use->worker, own->process))
        if (process_interrupted() || clock_seconds() > own->wanted_until)
            return false;
        else if (process_wait_any(&own->process, 1, STILL_WANTED_SECONDS / 5) == 0)
            break;
    return true;
}

// If the tool never pauses, that was the test.
static enum state start(const struct use *use) {
    struct worker *worker = use->worker;
    struct front_end *own = use->front_end;
    struct strlist env = {0};
    strlist_add_all(&env, use->launch->env);
    struct process_spec spec = worker_spec(worker, use->launch->limits, &env);
    strlist_add(&env, "TMPDIR=" SANDBOX_SCRATCH); // each copy's own
    strlist_add(&env, use->all->preload);
    strlist_add_owned(&env, xformat(PAUSE_INPUT "=%s", use->input));
    strlist_add_owned(&env, xformat(PAUSE_OFFSET "=%zu", use->offset));
    spec.env = env.items;
    spec.argv = use->launch->argv;
    spec.serves = true;
    worker->broken |= !(own->process = process_start(&spec, &worker->error));
    strlist_release(&env);
    if (!own->process || !await_pause(use))
        return ABANDONED;
    const struct process_result *result = process_result(own->process);
    worker->cpu_seconds += result->cpu_seconds;
    if (result->end != PROCESS_REPLIED) {
        observation_add(use->observation, result, false);
        return USELESS;
    }
    worker->warm_up.paid_seconds += result->cpu_seconds;
    return PAUSED;
}

static enum state await_start(const struct use *use) {
    enum state state;
    for (; (state = use->front_end->state) == READING && !worker_stopped(use->worker);
         usleep(POLL_MICROSECONDS))
        use->front_end->wanted_until = clock_seconds() + STILL_WANTED_SECONDS;
    return state;
}

static pid_t ask_for_copy(void *context, const int streams[3]) {
    const struct use *use = context;
    struct copy_descriptors given = {{streams[0], streams[1], streams[2]},
                                     open(use->worker->sandbox.work_dir, O_PATH | O_CLOEXEC)};
    if (given.work_dir < 0)
        return -1;
    struct copy_request request;
    struct copy_reply reply;
    memcpy(copy_request_init(&request), &given, sizeof given);
    int socket = process_request_socket(use->front_end->process);
    pthread_mutex_lock(&use->front_end->asking);
    bool replied = sendmsg(socket, &request.message, MSG_NOSIGNAL) == 1 &&
                   recv(socket, &reply, sizeof reply, MSG_WAITALL) == sizeof reply;
    pthread_mutex_unlock(&use->front_end->asking);
    close(given.work_dir);
    use->worker->cpu_seconds += replied ? reply.cpu_seconds : 0;
    return replied ? reply.copy : -1;
}

// False if the front end is lost.
static bool run_copy(struct use *use) {
    struct worker *worker = use->worker;
    const struct process_result *headers = process_result(use->front_end->process);
    struct strlist env = {0};
    struct process_spec spec = worker_spec(worker, use->launch->limits, &env);
    spec.commission = ask_for_copy;
    spec.context = use;
    struct process *copy = process_start(&spec, NULL);
    strlist_release(&env);
    if (!copy)
        return false;
    worker->warm_up.key += use->offset; // unlike their hash, the same in every temporary folder
    worker->warm_up.seconds += headers->cpu_seconds;
    if (worker_wait(worker, copy)) {
        strbuf_add(&use->observation->output, strbuf_text(&headers->out), headers->out.len);
        observation_add(use->observation, process_result(copy), false);
        worker->cpu_seconds += process_result(copy)->cpu_seconds;
        worker_check_disk(worker, use->observation);
    }
    process_free(copy);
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

static uint64_t hash_words(char *const *words) {
    uint64_t hash = 0;
    for (; *words; words++)
        hash = XXH3_64bits_withSeed(*words, strlen(*words), hash);
    return hash;
}

bool front_end_run(struct front_ends *all, struct worker *worker, const struct launch *launch,
                   const char *input, struct observation *observation) {
    uint64_t headers;
    struct use use = {all,
                      worker,
                      launch,
                      input,
                      all ? hash_headers(worker, input, &headers) : 0,
                      .observation = observation};
    enum state state = use.offset ? ABANDONED : USELESS;
    bool is_own = false, has_run = false;
    observation->end = PROCESS_INTERRUPTED;
    while (state == ABANDONED && !worker_stopped(worker)) {
        use.front_end = take(all, worker, hash_words(launch->argv), headers, &is_own);
        state = is_own ? (use.front_end->state = start(&use)) : await_start(&use);
        if (state == PAUSED && !worker_stopped(worker) && !run_copy(&use))
            use.front_end->state = USELESS;
        else
            has_run = state == PAUSED || is_own;
        give_back(all, use.front_end);
    }
    return has_run ? observation_succeeded(observation) : worker_run(worker, launch, observation);
}
