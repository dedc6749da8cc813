#include "common/base/progress.h"

#include <stdarg.h>

#include "common/base/clock.h"
#include "common/base/safe_text.h"
#include "common/base/term.h"

#define LIVE_INTERVAL 0.1
#define PLAIN_INTERVAL 5.0

static bool is_off;

void progress_turn_off(void) {
    is_off = true;
}

void progress_init(struct progress *progress, FILE *stream) {
    stream = is_off ? NULL : stream;
    *progress = (struct progress){
        .stream = stream,
        .live = stream && term_is_live(stream),
        .last_shown = clock_seconds(),
    };
}

bool progress_due(const struct progress *progress) {
    double interval = progress->live ? LIVE_INTERVAL : PLAIN_INTERVAL;
    return progress->stream && clock_seconds() - progress->last_shown >= interval;
}

void progress_update(struct progress *progress, const char *format, ...) {
    if (!progress_due(progress))
        return;
    char line[512];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    if (progress->live) {
        fputc('\r', progress->stream);
        // A line that wraps could not be redrawn.
        safe_printf(progress->stream, "%.*s", term_columns(progress->stream) - 1, line);
        fputs("\033[K", progress->stream);
    } else {
        safe_printf(progress->stream, "%s\n", line);
    }
    fflush(progress->stream);
    progress->drawn = progress->live;
    progress->last_shown = clock_seconds();
}

void progress_note(struct progress *progress, const char *format, ...) {
    if (!progress->stream)
        return;
    progress_clear(progress);
    struct strbuf line = {0};
    va_list args;
    va_start(args, format);
    strbuf_vaddf(&line, format, args);
    va_end(args);
    safe_printf(progress->stream, "%s\n", line.data);
    strbuf_release(&line);
}

void progress_clear(struct progress *progress) {
    if (!progress->drawn)
        return;
    fputs("\r\033[K", progress->stream);
    fflush(progress->stream);
    progress->drawn = false;
}
