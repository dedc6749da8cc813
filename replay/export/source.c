#include "replay/export/source.h"

#include "common/base/alloc.h"
#include "common/base/regex.h"
#include "common/base/str.h"

struct flattening {
    const struct bundle_module *module;
    struct regex *directive;
    bool *included;
    struct strbuf *out;
};

static size_t find_header(const struct bundle_module *module, struct regex_span name) {
    size_t i = 0;
    while (i < module->headers.len &&
           !(strlen(module->headers.items[i].name) == name.len &&
             bytes_start_with(name.start, name.len, module->headers.items[i].name)))
        i++;
    return i;
}

static void add_text(const struct flattening *f, struct blob blob) {
    const char *text = blob.size ? blob.data : "";
    struct regex_span found[2];
    size_t done = 0;
    while (regex_search_from(f->directive, text, blob.size, done, found, COUNT_OF(found))) {
        size_t start = (size_t)(found[0].start - text), header = find_header(f->module, found[1]);
        bool is_given = header < f->module->headers.len, is_include = found[1].start;
        strbuf_add(f->out, text + done, start - done + (is_include && !is_given ? found[0].len : 0));
        if (is_include && is_given && !f->included[header]) {
            f->included[header] = true;
            add_text(f, f->module->headers.items[header].text);
        }
        done = start + found[0].len;
    }
    strbuf_add(f->out, text + done, blob.size - done);
}

void source_add_flat(const struct bundle_module *module, struct strbuf *out) {
    struct flattening f = {
        module,
        regex_compile("^[ \\t]*#[ \\t]*(?:include[ \\t]*[\"<]([^\">\\n]+)[\">]|pragma once\\b)", NULL),
        xcalloc(module->headers.len + 1, sizeof(bool)), out};
    add_text(&f, module->source);
    if (out->len && out->data[out->len - 1] != '\n')
        strbuf_add_char(out, '\n');
    regex_free(f.directive);
    free(f.included);
}
