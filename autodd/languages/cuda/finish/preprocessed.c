// Turns a preprocessor's output back into source that the same command accepts.
#include <ctype.h>
#include <string.h>

#include "autodd/languages/cuda/finish.h"
#include "common/base/alloc.h"
#include "common/base/str.h"

static const char *const spellings[][2] = {
    {"__attribute__((global))", "__global__"},     {"__attribute__((device))", "__device__"},
    {"__attribute__((host))", "__host__"},         {"__attribute__((shared))", "__shared__"},
    {"__attribute__((constant))", "__constant__"}, {"__attribute__((managed))", "__managed__"},
    {"__attribute__((noinline))", "__noinline__"}, {"__attribute__((grid_constant))", "__grid_constant__"},
};

// These only steer warnings and linking, and libraries have thousands.
static const char *const idle_pragmas[] = {"#pragma GCC diagnostic", "#pragma GCC visibility",
                                           "#pragma GCC system_header", "#pragma nv_diag"};

// The files being read. A name in angle brackets, such as <command-line>, is where implicit includes start.
struct include_stack {
    size_t depth;
    size_t implicit_depth; // one more than the depth of the outermost such name, or 0
};

static bool follow_marker(struct include_stack *stack, const char *line, const char *end) {
    if (end - line < 3 || line[0] != '#' || line[1] != ' ' || !isdigit((unsigned char)line[2]))
        return false;
    const char *name = memchr(line, '"', (size_t)(end - line)),
               *flags = memrchr(line, '"', (size_t)(end - line));
    if (!name || name == flags)
        return true;
    if (end - flags > 2 && flags[2] == '1')
        stack->depth++;
    else if (end - flags > 2 && flags[2] == '2' && stack->depth)
        stack->depth--;
    if (stack->implicit_depth > stack->depth)
        stack->implicit_depth = 0;
    if (!stack->implicit_depth && name[1] == '<' && !str_starts_with(name, "\"<stdin>"))
        stack->implicit_depth = stack->depth + 1;
    return true;
}

static bool is_idle(const char *line, const char *end) {
    while (line < end && isspace((unsigned char)*line))
        line++;
    for (size_t i = 0; line < end && *line == '#' && i < COUNT_OF(idle_pragmas); i++)
        if (bytes_start_with(line, (size_t)(end - line), idle_pragmas[i]))
            return true;
    return line == end;
}

static void add_line(struct strbuf *out, const char *at, const char *end) {
    for (const char *found; (found = memmem(at, (size_t)(end - at), "__attribute__((", 15));) {
        size_t i = 0;
        while (i < COUNT_OF(spellings) && !bytes_start_with(found, (size_t)(end - found), spellings[i][0]))
            i++;
        bool is_known = i < COUNT_OF(spellings);
        strbuf_add(out, at, (size_t)(found - at) + !is_known);
        if (is_known)
            strbuf_addf(out, "%s ", spellings[i][1]);
        at = found + (is_known ? strlen(spellings[i][0]) : 1);
        at += is_known && at < end && *at == ' ';
    }
    strbuf_add(out, at, (size_t)(end - at));
    strbuf_add_char(out, '\n');
}

static void add_file(struct candidate *result, const struct source *file, const char *text) {
    struct strbuf out = {0};
    struct include_stack stack = {0};
    for (const char *line = text, *end; *line; line = end + (*end == '\n')) {
        end = strchrnul(line, '\n');
        if (!follow_marker(&stack, line, end) && !stack.implicit_depth && !is_idle(line, end))
            add_line(&out, line, end);
    }
    candidate_add_file(result, file->language, file->name, out.data, out.len);
    strbuf_release(&out);
}

struct candidate *candidate_from_preprocessed(const struct candidate *candidate, const char *const *texts) {
    struct candidate *result = candidate_create();
    for (size_t i = 0; i < candidate->files.len; i++) {
        if (*texts[i])
            add_file(result, candidate->files.items[i], texts[i]);
        else
            candidate_share_file(result, candidate->files.items[i]);
    }
    for (size_t i = 0; i < candidate->args.len; i++)
        candidate_add_arg(result, candidate->args.items[i]);
    return result;
}
