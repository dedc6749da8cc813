#include "irdump/stages/printed_ir.h"

#include <xxhash.h>

#include "common/base/alloc.h"
#include "irdump/text/scan.h"

static bool is_module_line(const char *text) {
    static const char *const starts[] = {"!",        "@",       "%",           "$",
                                         "declare ", "target ", "attributes ", "source_filename"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (str_starts_with(text, starts[i]))
            return true;
    return false;
}

static void add_line(struct strbuf *out, const char *text) {
    strbuf_add_str(out, text);
    strbuf_add_char(out, '\n');
}

void extract_llvm_ir(char *log, struct strbuf *out) {
    char *cursor = log;
    for (char *at = log; at && (at = strstr(at, "\n; ModuleID = ")); at++)
        cursor = at;
    bool in_body = false;
    for (char *text; (text = scan_line(&cursor));) {
        in_body |= str_starts_with(text, "define ");
        if (in_body || is_module_line(text))
            add_line(out, text);
        in_body &= *text != '}';
    }
}

// The pass in "# After PASS:", or in "*** IR Dump After PASS on FUNCTION ***"; otherwise NULL.
static const char *read_title(char *text) {
    char *title = skip_prefix(text, "# After ");
    if (title && str_ends_with(title, ":"))
        title[strlen(title) - 1] = '\0';
    if (title || !(title = skip_prefix(text, "*** IR Dump After ")))
        return title;
    char *last = NULL;
    for (char *at = title; (at = strstr(at, " on ")); at++)
        last = at;
    if (last)
        *last = '\0';
    return title;
}

void extract_machine_ir(char *log, struct strbuf *out) {
    const char *title = "an unnamed pass";
    XXH64_hash_t previous = 0;
    for (char *text; (text = scan_line(&log));) {
        if (!str_starts_with(text, "# Machine code for function ")) {
            const char *next_title = read_title(text);
            title = next_title ? next_title : title;
            continue;
        }
        size_t start = out->len;
        strbuf_addf(out, "# After %s:\n%s\n", title, text);
        size_t body = out->len;
        while ((text = scan_line(&log))) {
            add_line(out, text);
            if (str_starts_with(text, "# End machine code")) // names the function
                break;
        }
        XXH64_hash_t hash = XXH3_64bits(out->data + body, out->len - body);
        if (hash == previous)
            strbuf_set_len(out, start);
        previous = hash;
    }
}
