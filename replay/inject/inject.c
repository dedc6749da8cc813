#include "replay/inject/inject.h"

#include <pthread.h>
#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/str.h"
#include "replay/inject/cupti.h"
#include "replay/inject/modules.h"

enum { MOST_FUNCTIONS = 2048, CAPTURE_MODE_RELAXED = 2, STREAM_PER_THREAD = 2 };

struct session *session;
const char *session_dir;

static const struct watch *watches[MOST_FUNCTIONS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool is_own;
// A watched call that the driver makes within one that keeps the lock.
static _Thread_local const struct watch *holder;

void inject_fail(const struct error *error) {
    if (!atomic_exchange(&session->failed, true))
        session->failure = *error;
}

void inject_own_thread(void) {
    is_own = true;
}

cu_stream call_stream(const struct call *call, cu_stream stream) {
    return !stream && call->per_thread ? (cu_stream)STREAM_PER_THREAD : stream;
}

bool stream_is_capturing(cu_stream stream) {
    int status = 0;
    return driver.cuStreamIsCapturing(stream, &status) || status;
}

// In the relaxed mode our calls do not spoil a graph that is being captured on another stream.
static void handle(void (*handler)(const struct call *), const struct cupti_call *data) {
    int mode = CAPTURE_MODE_RELAXED;
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    handler(
        &(struct call){data->arguments, data->result, str_ends_with(data->function, "_ptsz"), data->note});
    driver.cuThreadExchangeStreamCaptureMode(&mode);
}

static void on_call(const struct watch *watch, const struct cupti_call *data) {
    struct error error;
    if (!driver_open_for_replay(&error)) {
        inject_fail(&error);
        return;
    }
    if (!holder)
        pthread_mutex_lock(&lock);
    if (!data->has_returned) {
        *data->note = 0;
        if (watch->before)
            handle(watch->before, data);
        holder = !holder && watch->keeps_lock ? watch : holder;
    } else {
        if (watch->after && (!*data->result || watch->after_failure_too))
            handle(watch->after, data);
        holder = holder == watch ? NULL : holder;
    }
    if (!holder)
        pthread_mutex_unlock(&lock);
}

static void on_event(void *unused, int domain, uint32_t id, const void *data) {
    (void)unused;
    if (domain == CUPTI_RESOURCE) { // our own calls may load a module too
        const struct cupti_module *module = ((const struct cupti_resource *)data)->module;
        if (id == CUPTI_MODULE_LOADED)
            modules_note_loaded(module->id, module->cubin, module->size);
        else
            modules_note_unloading(module->id);
    } else if (!is_own && id < MOST_FUNCTIONS && watches[id]) {
        is_own = true;
        on_call(watches[id], data);
        is_own = false;
    }
}

static const struct watch *find_watch(const char *function) {
    static const struct watch *const tables[] = {launch_watches, graph_watches, memory_watches,
                                                 module_watches, descriptor_watches};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct watch *watch = tables[i]; watch->function; watch++) {
            const char *rest = function + strlen(watch->function);
            if (str_starts_with(function, watch->function) && (!*rest || str_equal(rest, "_ptsz")))
                return watch;
        }
    return NULL;
}

// The driver calls this from within cuInit, so the driver itself is opened later.
__attribute__((visibility("default"))) int InitializeInjection(void);

int InitializeInjection(void) {
    struct error error;
    const char *dir = getenv(SESSION_VARIABLE);
    if (session || !dir || !(session = session_map(dir, &error)))
        return 1;
    session_dir = xstrdup(dir);
    session->processes++;
    if (!cupti_subscribe(on_event, &error)) {
        inject_fail(&error);
        return 1;
    }
    for (uint32_t id = 1; id < MOST_FUNCTIONS; id++) {
        const char *function = cupti_function_name(id);
        if (function && (watches[id] = find_watch(function)))
            cupti_enable(CUPTI_DRIVER, id);
    }
    cupti_enable(CUPTI_RESOURCE, CUPTI_MODULE_LOADED);
    cupti_enable(CUPTI_RESOURCE, CUPTI_MODULE_UNLOADING);
    return 1;
}
