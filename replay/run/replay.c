#include "replay/run/replay.h"

#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/str.h"

// Further runs stop after this long, unless they must show whether the outputs vary.
static const double TIMING_SECONDS = 1;
enum { RUNS_TO_VARY = 12 };
enum { ILLEGAL_ADDRESS = 700, INVALID_ADDRESS_SPACE = 717, LAUNCH_FAILED = 719 }; // values of CUresult

static bool has_variable(const char *prefix) {
    for (char **entry = environ; *entry; entry++)
        if (str_starts_with(*entry, prefix))
            return true;
    return false;
}

bool replay_is_sanitized(void) {
    return has_variable("NV_SANITIZER_");
}

bool replay_is_watched(void) {
    return replay_is_sanitized() || has_variable("NV_COMPUTE_PROFILER_") || has_variable("NV_NSIGHT_") ||
           has_variable("CUDA_INJECTION64_PATH=");
}

static int by_value(const void *left, const void *right) {
    float a = *(const float *)left, b = *(const float *)right;
    return (a > b) - (a < b);
}

static bool is_given(const struct tolerance *tolerance) {
    return tolerance->dtype || tolerance->rtol >= 0 || tolerance->atol >= 0;
}

// The first run's outputs stand; later ones only show whether outputs vary.
static bool compare(const struct stage *stage, const struct replay_request *request, struct outputs *first,
                    struct replay *replay, struct error *error) {
    if (!stage->bundle->has_outputs)
        return true;
    if (replay->runs == 1)
        return outputs_compare(stage, &request->tolerance, first, error);
    if (first->likeness == OUTPUTS_IDENTICAL || replay->varies)
        return true;
    struct outputs again;
    bool ok = outputs_compare(stage, &request->tolerance, &again, error);
    replay->varies = again.fingerprint != first->fingerprint;
    strbuf_release(&again.report);
    return ok;
}

// A wild address may fall in the window of shared memory, which lies elsewhere in each process. The sanitizer
// ends a kernel itself.
static bool is_same_fault(int recorded, int ending) {
    bool is_wild = recorded == ILLEGAL_ADDRESS || recorded == INVALID_ADDRESS_SPACE;
    return ending == recorded ||
           (is_wild && (ending == ILLEGAL_ADDRESS || ending == INVALID_ADDRESS_SPACE)) ||
           (recorded && ending == LAUNCH_FAILED && replay_is_sanitized());
}

static enum replay_verdict verdict_of(const struct bundle *bundle, const struct replay_request *request,
                                      int ending, enum likeness likeness, bool varies) {
    if (ending)
        return is_same_fault((int)bundle->fault, ending) ? REPLAY_SAME_FAULT : REPLAY_OTHER_FAULT;
    if (bundle->fault)
        return REPLAY_FAULT_GONE;
    if (!bundle->has_outputs)
        return REPLAY_RAN;
    if (likeness == OUTPUTS_IDENTICAL)
        return REPLAY_IDENTICAL;
    // The same code on the same data owes the same bytes.
    bool may_differ = varies || request->edited || is_given(&request->tolerance);
    return likeness == OUTPUTS_CLOSE && may_differ ? REPLAY_CLOSE : REPLAY_DIFFERS;
}

bool replay_bundle(const struct bundle *bundle, const struct replay_request *request, struct replay *replay,
                   struct error *error) {
    *replay = (struct replay){0};
    if (bundle->code_only)
        return error_set(error, "the bundle holds only code");
    struct stage stage;
    struct outputs first = {0};
    VEC(float) times = {0};
    int ending = 0;
    bool ok = stage_open(&stage, bundle, request->placement, error);
    double deadline = clock_seconds() + TIMING_SECONDS;
    for (bool more = true; ok && more;) {
        float milliseconds = 0;
        ok = (!replay->runs || stage_reset(&stage, !bundle->has_outputs || first.likeness, error)) &&
             stage_run(&stage, &ending, &milliseconds, error);
        replay->runs++;
        vec_push(&times, milliseconds);
        ok = ok && (ending || compare(&stage, request, &first, replay, error));
        bool in_doubt = first.likeness && !replay->varies && !request->edited && replay->runs < RUNS_TO_VARY;
        more = !ending && request->runs > 1 &&
               (in_doubt || (replay->runs < request->runs && clock_seconds() < deadline));
    }
    if (ending)
        driver.cuGetErrorString(ending, &replay->fault_text);
    vec_sort(&times, by_value);
    replay->microseconds = times.len ? 1e3 * times.items[(times.len - 1) / 2] : 0;
    replay->verdict = verdict_of(bundle, request, ending, first.likeness, replay->varies);
    replay->relocated = stage.relocated;

    replay->report = first.report;
    vec_release(&times);
    stage_release(&stage);
    return ok;
}
