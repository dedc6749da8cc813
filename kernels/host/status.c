#include "kernels/host/status.h"

struct error *thread_error(void) {
    static _Thread_local struct error error;
    return &error;
}

kerf_status status_report(kerf_status status, const struct error *error) {
    if (status != KERF_OK)
        error_set(thread_error(), "%s", error->message);
    return status;
}

const char *kerf_last_error(void) {
    return thread_error()->message;
}

const char *kerf_status_name(kerf_status status) {
    switch (status) {
    case KERF_OK:
        return "ok";
    case KERF_INVALID_ARGUMENT:
        return "invalid argument";
    case KERF_UNSUPPORTED:
        return "unsupported";
    case KERF_UNAVAILABLE:
        return "unavailable";
    case KERF_COMPILE_FAILED:
        return "compile failed";
    case KERF_CUDA_ERROR:
        return "CUDA error";
    }
    return "unknown status";
}

const char *kerf_attn_version(void) {
    return KERF_VERSION;
}
