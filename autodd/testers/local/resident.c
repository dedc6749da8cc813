#include "autodd/testers/local/resident.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/library.h"
#include "common/base/str.h"
#include "common/toolchain/driver.h"

// Programs leave streams, events and host memory behind.
enum { MOST_RUNS = 200, MOST_LEAKED_KB = 1 << 20 };

// One thread reads a word that is null or unset, two warps race, and the last thread may be outside its mask.
static const char last_kernel[] =
    ".version 6.3\n.target sm_75\n.address_size 64\n"
    ".entry " RESIDENT_LAST_KERNEL "(.param .u64 word, .param .u32 lanes) {\n"
    ".reg .b64 address; .reg .b32 value, mask; .reg .pred first, last; .shared .u32 cell;\n"
    "mov.u32 value, %tid.x; setp.eq.u32 first, value, 0;\n"
    "ld.param.u64 address, [word]; ld.param.u32 mask, [lanes];\n"
    "setp.eq.u32 last, value, 32; @last bar.warp.sync mask;\n"
    "@first ld.volatile.global.u32 value, [address];\n"
    "st.volatile.shared.u32 [cell], value; ret;\n}\n";

struct resident {
    const char *tool;
    cu_context context;
    cu_kernel last_kernel;
    cu_stream own_stream; // which waits for no other
    long first_peak_kb;
};

static long peak_kb(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

static bool open_context(struct resident *resident) {
    cu_module module;
    enum { COMPUTE_MODE = 20, SHARED = 0 }; // in any other mode, a context would lock the others out
    enum { NON_BLOCKING = 1 };
    int mode;
    if (!driver_open_for_replay(NULL) || driver.cuDeviceGetAttribute(&mode, COMPUTE_MODE, 0) ||
        mode != SHARED || driver.cuDevicePrimaryCtxRetain(&resident->context, 0) ||
        driver.cuCtxSetCurrent(resident->context))
        return false;
    resident->first_peak_kb = peak_kb();
    return !*resident->tool ||
           (!driver.cuStreamCreate(&resident->own_stream, NON_BLOCKING) &&
            !driver.cuModuleLoadData(&module, last_kernel) &&
            !driver.cuModuleGetFunction(&resident->last_kernel, module, RESIDENT_LAST_KERNEL));
}

static bool is_sound(const struct resident *resident) {
    return !driver.cuCtxSetCurrent(resident->context) && !driver.cuCtxSynchronize();
}

// The tool then reports what else ran in `stream`, and nothing of other streams.
static bool mark_log(const struct resident *resident, cu_stream stream) {
    void *word = NULL;
    unsigned lanes = str_equal(resident->tool, "synccheck") ? 2 : 1;
    struct cu_launch_config two_warps = {.grid = {1, 1, 1}, .block = {33, 1, 1}, .stream = stream};
    return !driver.cuCtxSetCurrent(resident->context) &&
           (str_starts_with(resident->tool, "memcheck") || !driver.cuMemAlloc(&word, sizeof(int))) &&
           !driver.cuLaunchKernelEx(&two_warps, resident->last_kernel, (void *[]){&word, &lanes}, NULL) &&
           !(stream ? driver.cuStreamSynchronize(stream) : driver.cuCtxSynchronize()) &&
           (!word || !driver.cuMemFree(word));
}

static void set_alarm(double seconds) {
    long microseconds = (long)(seconds * 1e6);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {microseconds / 1000000, microseconds % 1000000}},
              NULL);
}

static struct resident_reply run(const struct resident *resident, struct resident_request *request) {
    struct resident_reply reply = {.status = 127, .seal = RESIDENT_SEAL};
    int (*run_main)(char *);
    setenv("AUTODD_FREED", request->freed, true);
    srand(1); // NOLINT(cert-msc32-c,cert-msc51-cpp): as in a new process
    set_alarm(request->seconds);
    void *library = chdir(request->dir) == 0 ? dlopen(request->library, RTLD_NOW) : NULL;
    if (library && library_find(library, "autodd_run", &run_main))
        reply.status = run_main(request->library) & UCHAR_MAX;
    bool sound =
        (!request->marks_end_of_main || mark_log(resident, resident->own_stream)) && is_sound(resident);
    if (library)
        dlclose(library);
    fflush(NULL);
    sound = sound && is_sound(resident);
    reply.is_marked = sound && *resident->tool && mark_log(resident, NULL);
    reply.goes_on = (*resident->tool ? reply.is_marked : sound) &&
                    !dlopen(request->library, RTLD_NOW | RTLD_NOLOAD) &&
                    peak_kb() - resident->first_peak_kb < MOST_LEAKED_KB;
    set_alarm(0);
    return reply;
}

int resident_serve(const char *tool) {
    struct resident resident = {.tool = tool};
    FILE *requests = fdopen(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "r");
    if (!requests || !freopen("/dev/null", "r", stdin) || !open_context(&resident))
        return 1;
    struct resident_request request;
    bool goes_on = dprintf(STDOUT_FILENO, "\n%d%c", getpid(), 0) > 0;
    for (int runs = 1; goes_on && fread(&request, sizeof request, 1, requests); runs++) {
        struct resident_reply reply = run(&resident, &request);
        reply.goes_on &= runs < MOST_RUNS;
        goes_on = fd_write_all(STDOUT_FILENO, &reply, sizeof reply) && reply.goes_on;
    }
    return 0;
}
