#include "kernels/host/log.h"

#include <kerf/attention.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "common/base/str.h"
#include "common/base/strbuf.h"
#include "kernels/host/status.h"

enum { LEVEL_UNREAD = -1 };

static atomic_int current_level = LEVEL_UNREAD;
static _Thread_local bool is_muted;

static int level_from_environment(void) {
    static const char *const names[] = {"off", "host", "kernel", "max"};
    const char *text = getenv("FA_LOG_LEVEL");
    int64_t number;
    if (!text || !*text)
        return LOG_OFF;
    if (str_to_int(text, 0, INT64_MAX, &number))
        return number < LOG_MAX ? (int)number : LOG_MAX;
    for (int level = LOG_OFF; level <= LOG_MAX; level++)
        if (strcasecmp(text, names[level]) == 0)
            return level;
    fprintf(stderr, "[FA] ignoring FA_LOG_LEVEL=%s: use 0 to 3, or off, host, kernel or max\n", text);
    return LOG_OFF;
}

int kerf_get_log_level(void) {
    int unread = LEVEL_UNREAD;
    if (atomic_load(&current_level) == LEVEL_UNREAD)
        atomic_compare_exchange_strong(&current_level, &unread, level_from_environment());
    return atomic_load(&current_level);
}

kerf_status kerf_set_log_level(int level) {
    if (level < LOG_OFF || level > LOG_MAX) {
        error_set(thread_error(), "level is %d, but log levels run from 0 to 3", level);
        return KERF_INVALID_ARGUMENT;
    }
    atomic_store(&current_level, level);
    return KERF_OK;
}

void log_mute(bool muted) {
    is_muted = muted;
}

void log_host(const char *format, ...) {
    if (is_muted || kerf_get_log_level() < LOG_HOST)
        return;
    struct strbuf line = {0};
    va_list args;
    va_start(args, format);
    strbuf_vaddf(&line, format, args);
    va_end(args);
    fprintf(stderr, "[FA] %s\n", strbuf_text(&line));
    strbuf_release(&line);
}
