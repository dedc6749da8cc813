#include "autodd/testers/local/traceback.h"

#include <pthread.h>

#include "autodd/testers/local/message.h"
#include "common/base/alloc.h"
#include "common/base/regex.h"
#include "common/base/str.h"

enum {
    FRAME,
    EXCEPTION,
    PYTEST_EXCEPTION,
    PYTEST_FRAME,
    PYTEST_SOURCE,
    EXCERPT,
    NATIVE_ERROR,
    PATTERN_COUNT
};

static const char *const sources[PATTERN_COUNT] = {
    [FRAME] = "^  File \"(.*)\", line \\d+, in (.*)",
    [EXCEPTION] = "^(?:[\\w<>]+\\.)*(\\w+)(?:: (.*)|:?$)",
    [PYTEST_EXCEPTION] = "^E {3,}(?:(?:[\\w<>]+\\.)*([A-Z]\\w*)(?:: (.*)|:?$)|assert )",
    [PYTEST_FRAME] = "^(\\S+):\\d+: [A-Z]\\w*$",
    [PYTEST_SOURCE] = "^> +(.*)",
    // Triton's messages start with the place and the source, and go on below a caret.
    [EXCERPT] = "^at \\d+:\\d+:$",
    [NATIVE_ERROR] = "^\\S.*(:\\d+:\\d+\\)?|\\(\\d+\\)): error|^(ptxas|nvlink) .*(error|fatal) +:",
};
static struct regex *patterns[PATTERN_COUNT];

static void compile_patterns(void) {
    struct error error;
    for (int i = 0; i < PATTERN_COUNT; i++)
        if (!(patterns[i] = regex_compile(sources[i], &error)))
            BUG("%s", error.message);
}

// Fills in the first two groups.
static bool matches(int pattern, struct line line, struct line *first, struct line *second) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, compile_patterns);
    struct regex_span groups[3] = {0};
    if (!regex_search(patterns[pattern], line.text, line.len, groups, COUNT_OF(groups)))
        return false;
    if (first)
        *first = (struct line){groups[1].start, groups[1].len};
    if (second)
        *second = (struct line){groups[2].start, groups[2].len};
    return true;
}

bool traceback_is_native_error(struct line line) {
    return matches(NATIVE_ERROR, line, NULL, NULL);
}

struct exception {
    struct line type, message;
    struct line file, function, source; // of the innermost frame
};

static bool starts(struct line line, const char *prefix) {
    return bytes_start_with(line.text, line.len, prefix);
}

static struct line unindented(struct line line) {
    while (line.len && *line.text == ' ')
        line = (struct line){line.text + 1, line.len - 1};
    return line;
}

static struct line message_below_caret(struct line rest) {
    struct line line = {0};
    while (line_next(&rest, &line) && !starts(unindented(line), "^")) {
    }
    return line_next(&rest, &line) ? line : (struct line){0};
}

static bool is_library(struct line file, const char *own_dir) {
    if (!file.len || memmem(file.text, file.len, "-packages/", strlen("-packages/")))
        return file.len;
    if (starts(file, "/"))
        return !(own_dir && starts(file, own_dir));
    // pytest shortens the user's paths. Native frames have no whole path either.
    return file.len < 3 || memcmp(file.text + file.len - 3, ".py", 3) != 0;
}

static char *describe(const struct exception *exception, const char *own_dir) {
    struct strbuf out = {0}, message = {0};
    struct line file = exception->file, type = exception->type;
    strbuf_add(&out, type.text, type.len);
    // One of the user's assertions is told from another by its text, since its message holds values or
    // nothing.
    if (!is_library(file, own_dir) && starts(exception->source, "assert ") &&
        !memchr(exception->source.text, '"', exception->source.len) &&
        !memchr(exception->source.text, '\'', exception->source.len)) {
        strbuf_add_str(&out, " from ");
        for (size_t i = strlen("assert "); i < exception->source.len; i++)
            if (exception->source.text[i] != ' ')
                strbuf_add_char(&out, exception->source.text[i]);
    } else if (exception->message.len) {
        message_normalize(exception->message, &message);
        strbuf_addf(&out, ": %s", strbuf_text(&message));
    }
    if (is_library(file, own_dir)) {
        const char *slash = memrchr(file.text, '/', file.len), *name = slash ? slash + 1 : file.text;
        strbuf_addf(&out, " (in %.*s", (int)(file.text + file.len - name), name);
        if (exception->function.len)
            strbuf_addf(&out, ", %.*s", (int)exception->function.len, exception->function.text);
        strbuf_add_char(&out, ')');
    }
    strbuf_release(&message);
    return strbuf_detach(&out);
}

// Reads the lines that follow "Traceback".
static bool read_traceback(struct line *rest, struct exception *exception) {
    for (struct line line; line_next(rest, &line);) {
        if (matches(FRAME, line, &exception->file, &exception->function)) {
            exception->source = (struct line){0};
        } else if (starts(line, " ")) {
            exception->source = exception->source.len ? exception->source : unindented(line);
        } else if (matches(EXCEPTION, line, &exception->type, &exception->message)) {
            if (exception->message.len && matches(EXCERPT, exception->message, NULL, NULL))
                exception->message = message_below_caret(*rest);
            return true;
        }
    }
    return false;
}

// Reads on from pytest's marked source line to the place below the exception.
static bool read_pytest_report(struct line *rest, struct exception *exception) {
    bool found = false;
    for (struct line line; line_next(rest, &line) && !starts(line, "_ _ ");) {
        found = found || matches(PYTEST_EXCEPTION, line, &exception->type, &exception->message);
        if (matches(PYTEST_FRAME, line, &exception->file, NULL) || starts(line, "The above exception"))
            break;
    }
    if (found && !exception->type.len)
        exception->type = (struct line){"AssertionError", strlen("AssertionError")};
    return found;
}

void traceback_failures(struct line output, const char *own_dir, struct strlist *failures) {
    bool is_effect = false, has_context = false;
    for (struct line line; line_next(&output, &line);) {
        struct exception exception = {0};
        is_effect |= starts(line, "The above exception was the direct cause");
        has_context |= starts(line, "During handling of the above exception");
        if (starts(line, "Traceback (most recent call last)")
                ? !read_traceback(&output, &exception)
                : !starts(line, ">") || !matches(PYTEST_SOURCE, line, &exception.source, NULL) ||
                      !read_pytest_report(&output, &exception))
            continue;
        if (has_context && failures->len) // which was handled, and may be a mere accident
            strlist_remove(failures, failures->len - 1);
        if (!is_effect || !failures->len)
            strlist_add_owned(failures, describe(&exception, own_dir));
        is_effect = has_context = false;
    }
}
