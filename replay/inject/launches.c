#include "replay/inject/launches.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/number_map.h"
#include "common/base/regex.h"
#include "common/base/str.h"
#include "common/base/strmap.h"
#include "common/toolchain/demangle.h"
#include "replay/inject/capture.h"
#include "replay/inject/inject.h"
#include "replay/inject/python.h"

struct tally {
    uint64_t launches;
    bool matches;
};

static struct strmap kernel_numbers;
static VEC(struct tally) tallies;
static uint64_t launch_count, match_count;
static bool has_faulted;

// The launch between launch_begin() and launch_end().
static struct {
    struct kernel kernel;
    cu_stream stream;
    uint64_t number_of_kernel;
    struct capture *capture;
} current;

static bool name_matches(const char *name) {
    static struct regex *pattern;
    if (session->kernel[0])
        return strncmp(name, session->kernel, sizeof session->kernel - 1) == 0;
    if (!session->pattern[0])
        return true;
    pattern = pattern ? pattern : regex_compile(session->pattern, NULL);
    char *readable = demangled(name, NAME_PLAIN);
    bool matches = regex_matches(pattern, readable) || regex_matches(pattern, name);
    free(readable);
    return matches;
}

static struct tally *tally_of(const char *name) {
    size_t number = strmap_number(&kernel_numbers, name, strlen(name));
    if (number == tallies.len)
        vec_push(&tallies, (struct tally){.matches = name_matches(name)});
    return &tallies.items[number];
}

// Of several processes, the first to reach a number takes it.
static bool claim_number(uint64_t number) {
    char *path = xformat("%s/taken-%" PRIu64, session_dir, number);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    free(path);
    return fd >= 0 && close(fd) == 0;
}

static char *bundle_path(void) {
    if (!session_fills_folder(session))
        return xstrdup(session->output);
    return xformat("%s/%06" PRIu64 BUNDLE_EXTENSION, session->output, match_count);
}

static void report_uncaptured(struct error *error) {
    char *name = demangled(current.kernel.name, NAME_BRIEF);
    error_prefix(error, "cannot record launch %" PRIu64 ", of %s", launch_count, name);
    inject_fail(error);
    free(name);
}

static void save_code(const struct launch *launch, uint64_t module, uint64_t serial) {
    static struct number_map saved_modules;
    struct error error;
    char *path = xformat("%s/code-%09" PRIu64 "-%" PRIu64, session_dir, serial, module);
    if (capture_code(launch, &current.kernel, launch_count, !number_map_get(&saved_modules, module), path,
                     &error)) {
        number_map_put(&saved_modules, module, 1);
        session->saved++;
    } else {
        report_uncaptured(&error);
    }
    free(path);
}

static void count_kernel(const struct launch *launch) {
    static struct number_map serials;
    uint64_t module = modules_number(&current.kernel);
    uint64_t key = mix_numbers(module, (uintptr_t)current.kernel.function),
             serial = number_map_get(&serials, key);
    if (!serial) {
        serial = ++session->kernels;
        number_map_put(&serials, key, (uint32_t)serial);
        if (serial < SESSION_MOST_KERNELS)
            save_code(launch, module, serial);
        else
            inject_fail(&(struct error){"the program has too many kernels, and the last are left out"});
    }
    if (serial < SESSION_MOST_KERNELS)
        session->times[serial]++;
}

// A collective ends only once its peers are launched, and XLA's delay once what it times is.
static bool waits_for_later_work(const char *name) {
    return strstr(name, "ncclDevKernel") || strstr(name, "ncclKernel") || strstr(name, "DelayKernel");
}

bool launches_matter(void) {
    return !has_faulted && (session->task != TASK_CHOSEN || match_count < session->last);
}

bool launch_begin(const struct launch *launch) {
    current.stream = launch->config.stream;
    current.capture = NULL;
    if (!modules_identify(launch->handle, &current.kernel))
        return false;
    struct tally *tally = tally_of(current.kernel.name);
    current.number_of_kernel = ++tally->launches;
    launch_count++;
    match_count += tally->matches;
    session->launches++;
    session->matches += tally->matches;
    if (session->task == TASK_CODE) {
        if (tally->matches)
            count_kernel(launch);
        return false;
    }
    if (waits_for_later_work(current.kernel.name))
        return false;
    bool chosen =
        session->task != TASK_SEARCH && tally->matches && match_count >= session->first &&
        (session->task == TASK_FAULT || (match_count <= session->last && claim_number(match_count)));
    if (chosen) {
        struct error error;
        char *path = bundle_path();
        current.capture = capture_begin(launch, &current.kernel, launch_count, path, &error);
        if (!current.capture)
            report_uncaptured(&error);
        free(path);
    }
    return chosen || session->task != TASK_CHOSEN;
}

// NULL if another process was first.
static struct session_fault *claim_fault(int result) {
    struct session_fault *fault = &session->fault;
    has_faulted = true;
    if (atomic_exchange(&fault->claimed, true))
        return NULL;
    const char *text = "unknown error";
    driver.cuGetErrorString(result, &text);
    snprintf(fault->text, sizeof fault->text, "%s", text);
    struct python_answer answer = python_ask(false);
    snprintf(fault->place, sizeof fault->place, "%s", answer.place ? answer.place : "");
    python_answer_release(&answer);
    return fault;
}

int launch_end(int result) {
    int ending = result ? 0 : driver.cuStreamSynchronize(current.stream);
    struct session_fault *fault = ending ? claim_fault(ending) : NULL;
    bool wanted = !result && (session->task == TASK_CHOSEN || fault);
    struct error error;
    if (current.capture && !wanted)
        capture_abandon(current.capture);
    else if (current.capture && capture_finish(current.capture, ending, &error))
        session->saved++;
    else if (current.capture)
        report_uncaptured(&error);
    if (fault) {
        snprintf(fault->kernel, sizeof fault->kernel, "%s", current.kernel.name);
        fault->number = launch_count;
        fault->number_of_kernel = current.number_of_kernel;
        fault->known = true;
    }
    return result ? result : ending;
}

void launches_blame_graph(int result, const char *obstacle) {
    struct session_fault *fault = claim_fault(result);
    if (fault) {
        snprintf(fault->kernel, sizeof fault->kernel, "%s", obstacle);
        fault->in_whole_graph = true;
        fault->known = true;
    }
}

// A launch that is captured into a graph does not run yet.
static void launching(const struct call *call, struct launch launch) {
    launch.config.stream = call_stream(call, launch.config.stream);
    *call->note = launches_matter() && !stream_is_capturing(launch.config.stream) && launch_begin(&launch);
}

struct plain_launch {
    cu_kernel handle;
    unsigned grid[3], block[3], shared_bytes;
    cu_stream stream;
    void **parameters;
    void **extra; // not of a cooperative launch
};

static struct launch launch_of(const struct plain_launch *a) {
    return (struct launch){a->handle,
                           {.grid = {a->grid[0], a->grid[1], a->grid[2]},
                            .block = {a->block[0], a->block[1], a->block[2]},
                            .shared_bytes = a->shared_bytes,
                            .stream = a->stream},
                           .parameters = a->parameters};
}

static void launching_plain(const struct call *call) {
    const struct plain_launch *a = call->arguments;
    struct launch launch = launch_of(a);
    launch.extra = a->extra;
    launching(call, launch);
}

static void launching_cooperative(const struct call *call) {
    struct launch launch = launch_of(call->arguments);
    launch.config.attributes = &(struct cu_launch_attribute){CU_LAUNCH_COOPERATIVE, {{1}}};
    launch.config.attribute_count = 1;
    launching(call, launch);
}

static void launching_with_attributes(const struct call *call) {
    const struct {
        const struct cu_launch_config *config;
        cu_kernel handle;
        void **parameters, **extra;
    } *a = call->arguments;
    if (a->config)
        launching(call, (struct launch){a->handle, *a->config, a->parameters, a->extra, false});
}

static void launched(const struct call *call) {
    if (*call->note)
        launch_end(*call->result);
}

// With the lock kept, one kernel runs at a time, so a fault is that kernel's.
const struct watch launch_watches[] = {
    {"cuLaunchKernel", launching_plain, launched, .after_failure_too = true, .keeps_lock = true},
    {"cuLaunchKernelEx", launching_with_attributes, launched, .after_failure_too = true, .keeps_lock = true},
    {"cuLaunchCooperativeKernel", launching_cooperative, launched, .after_failure_too = true,
     .keeps_lock = true},
    {0},
};
