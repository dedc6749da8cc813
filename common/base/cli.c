#include "common/base/cli.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "common/base/output.h"
#include "common/base/safe_text.h"
#include "common/base/str.h"
#include "common/base/strbuf.h"
#include "common/base/term.h"

static const char *program = "kerf";

void cli_set_program(const char *name) {
    program = name;
}

const char *cli_program(void) {
    return program;
}

PRINTF_LIKE(3, 0) static void report(const char *kind, const char *color, const char *format, va_list args) {
    struct strbuf message = {0};
    strbuf_vaddf(&message, format, args);
    bool colored = term_has_color(stderr);
    fflush(stdout); // keeps the order when both streams go to one place
    fprintf(stderr, "%s: %s%s:%s ", program, colored ? color : "", kind, colored ? "\033[0m" : "");
    safe_printf(stderr, "%s\n", strbuf_text(&message));
    strbuf_release(&message);
}

int cli_error(const char *format, ...) {
    va_list args;
    va_start(args, format);
    report("error", "\033[1;31m", format, args);
    va_end(args);
    return CLI_EXIT_ERROR;
}

int cli_usage_error(const char *format, ...) {
    va_list args;
    va_start(args, format);
    report("error", "\033[1;31m", format, args);
    va_end(args);
    fprintf(stderr, "Try '%s --help'.\n", program);
    return CLI_EXIT_ERROR;
}

void cli_warning(const char *format, ...) {
    va_list args;
    va_start(args, format);
    report("warning", "\033[1;35m", format, args);
    va_end(args);
}

bool cli_parse_int(const char *option, const char *text, int64_t min, int64_t max, int64_t *value,
                   struct error *error) {
    return str_to_int(text, min, max, value) ||
           error_set(error, "%s needs a whole number from %" PRId64 " to %" PRId64 ", not '%s'", option, min,
                     max, text);
}

static int append_json(const char *bytes, size_t len, void *text) {
    safe_add_json(text, bytes, len);
    return 0;
}

bool cli_write_json(const char *path, const json_t *value, struct error *error) {
    struct strbuf text = {0};
    bool written = json_dump_callback(value, append_json, &text, JSON_INDENT(2) | JSON_ENCODE_ANY) == 0;
    strbuf_add_char(&text, '\n');
    written = written ? output_write(path, text.data, text.len, error)
                      : error_set(error, "cannot write %s: the value is not JSON", path);
    strbuf_release(&text);
    return written;
}

json_t *cli_json_string(const char *text) {
    json_t *value = text ? json_string(text) : json_null();
    if (value || !text)
        return value;
    struct strbuf mended = {0};
    safe_add_utf8(&mended, text, strlen(text));
    value = json_string(strbuf_text(&mended));
    strbuf_release(&mended);
    return value;
}

json_t *cli_json_number(double value) {
    if (isfinite(value))
        return json_real(value);
    return json_string(isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
}

int cli_finish(int status) {
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    return cli_error("cannot write to standard output");
}
