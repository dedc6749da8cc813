#include "common/toolchain/ptxas_log.h"

#include "common/base/alloc.h"
#include "common/base/str.h"

// The functions that the next lines are about, or -1.
struct subjects {
    int compiled, described;
};

static int number_of(struct ptxas_log *log, const char *name) {
    size_t index = strmap_number(&log->index, name, strcspn(name, "' \r"));
    if (index == log->functions.len)
        vec_push(&log->functions, (struct ptxas_function){-1, -1, -1, -1, -1, NULL});
    return (int)index;
}

// 40 in "Used 40 registers" for " registers". ptxas leaves out a figure of 0.
static int number_before(const char *line, const char *marker) {
    const char *digits = strstr(line, marker);
    while (digits && digits > line && char_is_digit(digits[-1]))
        digits--;
    long number = digits ? strtol(digits, NULL, 10) : 0;
    return number >= 0 && number < INT32_MAX ? (int)number : INT32_MAX;
}

static const char *after(const char *line, const char *marker) {
    const char *at = strstr(line, marker);
    return at ? at + strlen(marker) : NULL;
}

static void read_serialization(struct ptxas_log *log, const char *reason) {
    const char *name = after(reason, "function '"), *end = strstr(reason, " in the function '");
    int index = number_of(log, name ? name : "");
    size_t len = end ? (size_t)(end - reason) : strlen(reason);
    log->functions.items[index].serialized = arena_copy(&log->arena, reason, len);
}

static void read_line(struct ptxas_log *log, const char *line, struct subjects *subjects) {
    const char *rest;
    if ((rest = after(line, "Compiling entry function '"))) {
        subjects->compiled = number_of(log, rest);
    } else if ((rest = after(line, "Function properties for "))) {
        subjects->described = number_of(log, rest);
    } else if ((rest = strstr(line, "wgmma.mma_async instructions are serialized"))) {
        read_serialization(log, rest);
    } else if (subjects->described >= 0 && strstr(line, " bytes stack frame")) {
        struct ptxas_function *function = &log->functions.items[subjects->described];
        function->stack_bytes = number_before(line, " bytes stack frame");
        function->spill_store_bytes = number_before(line, " bytes spill stores");
        function->spill_load_bytes = number_before(line, " bytes spill loads");
    } else if (subjects->compiled >= 0 && strstr(line, ": Used ")) {
        struct ptxas_function *function = &log->functions.items[subjects->compiled];
        function->registers = number_before(line, " registers");
        function->shared_bytes = number_before(line, " bytes smem");
    }
}

void ptxas_log_read(struct ptxas_log *log, const char *text) {
    *log = (struct ptxas_log){0};
    struct subjects subjects = {-1, -1};
    char *copy = xstrdup(text), *rest = copy;
    for (const char *line; (line = strsep(&rest, "\n"));)
        read_line(log, line, &subjects);
    free(copy);
}

void ptxas_log_release(struct ptxas_log *log) {
    vec_release(&log->functions);
    strmap_release(&log->index);
    arena_release(&log->arena);
}

const struct ptxas_function *ptxas_log_find(const struct ptxas_log *log, const char *name) {
    int index = strmap_get(&log->index, name, strlen(name));
    return index < 0 ? NULL : &log->functions.items[index];
}

// Advice has a code, as in "(C7510)".
bool ptxas_log_is_figures(const char *line) {
    return (str_starts_with(line, "ptxas info") && !strstr(line, ": (C")) ||
           strstr(line, " bytes stack frame, ");
}
