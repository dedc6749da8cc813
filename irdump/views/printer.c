#include "irdump/views/printer.h"

#include "common/base/process.h"
#include "common/base/safe_text.h"
#include "common/base/term.h"
#include "irdump/text/scan.h"
#include "irdump/text/short_names.h"
#include "irdump/views/highlight.h"

enum { FLUSH_BYTES = 1 << 16 };

static const char *const escapes[] = {
    [STYLE_HEADING] = "\033[1m",    [STYLE_FAINT] = "\033[2m",     [STYLE_SOURCE] = "\033[32m",
    [STYLE_OPCODE] = "\033[1;34m",  [STYLE_REGISTER] = "\033[36m", [STYLE_NUMBER] = "\033[35m",
    [STYLE_SYMBOL] = "\033[33m",    [STYLE_GOOD] = "\033[32m",     [STYLE_BAD] = "\033[31m",
    [STYLE_WARNING] = "\033[1;33m",
};

static void open_stream(struct printer *printer) {
    const char *pager = getenv("PAGER");
    char *less = printer->pages && !pager ? process_find_program("less", NULL) : NULL;
    if (printer->pages && term_is_live(stdout) && (less || (pager && *pager))) {
        setenv("LESS", "FRSX", 0); // quit on a short text, keep colour, scroll long lines sideways
        printer->stream = popen(less ? "less" : pager, "w");
        printer->has_pager = printer->stream != NULL;
    }
    if (!printer->stream)
        printer->stream = stdout;
    free(less);
}

void printer_flush(struct printer *printer) {
    if (printer->pending.len && !printer->silent) {
        if (!printer->stream)
            open_stream(printer);
        fwrite(printer->pending.data, 1, printer->pending.len, printer->stream);
        fflush(printer->stream);
    }
    strbuf_set_len(&printer->pending, 0);
}

void printer_finish(struct printer *printer) {
    printer_flush(printer);
    if (printer->has_pager)
        pclose(printer->stream);
    strbuf_release(&printer->pending);
    strbuf_release(&printer->formatted);
    strbuf_release(&printer->scratch);
    strlist_release(&printer->kernels);
    strmap_release(&printer->known_kernels);
    strmap_release(&printer->brief_names);
    strlist_release(&printer->brief_texts);
}

static void add_styled(struct printer *printer, enum style style, const char *text, size_t len) {
    struct strbuf *out = &printer->pending;
    bool colored = printer->color && style != STYLE_PLAIN && len > 0;
    bool ends_line = colored && text[len - 1] == '\n'; // a pager forgets the colour at the end of a line
    if (colored)
        strbuf_add_str(out, escapes[style]);
    safe_add_text(out, text, len - ends_line);
    if (colored)
        strbuf_add_str(out, ends_line ? "\033[m\n" : "\033[m");
    if (out->len >= FLUSH_BYTES)
        printer_flush(printer);
}

void print(struct printer *printer, enum style style, const char *format, ...) {
    struct strbuf *text = &printer->formatted;
    va_list args;
    va_start(args, format);
    strbuf_set_len(text, 0);
    strbuf_vaddf(text, format, args);
    va_end(args);
    add_styled(printer, style, strbuf_text(text), text->len);
}

void print_figure(struct printer *printer, enum style style, int width, int value) {
    if (value < 0)
        print(printer, STYLE_FAINT, "%*s", width, "-");
    else
        print(printer, value > 0 ? style : STYLE_PLAIN, "%*d", width, value);
}

void printer_learn_kernels(struct printer *printer, const struct target *target) {
    for (size_t i = 0; i < target->kernels.len; i++) {
        if (target->kernels.items[i].skipped)
            continue;
        const char *name = target->kernels.items[i].name;
        int *known = strmap_at(&printer->known_kernels, name, strlen(name));
        if (*known < 0)
            strlist_add(&printer->kernels, name);
        *known = 0;
    }
}

static void shorten_kernel_names(struct printer *printer) {
    size_t first = printer->brief_texts.len;
    short_names_make(&printer->kernels, NAME_ROOM, &printer->brief_texts);
    for (size_t i = 0; i < printer->kernels.len; i++) {
        const char *name = printer->kernels.items[i];
        *strmap_at(&printer->brief_names, name, strlen(name)) = (int)(first + i);
    }
    strlist_release(&printer->kernels);
}

// Demangling is the slow part of printing C++, and names repeat.
static const char *brief_name(struct printer *printer, const char *name, size_t len) {
    if (printer->kernels.len)
        shorten_kernel_names(printer);
    int *index = strmap_at(&printer->brief_names, name, len);
    if (*index < 0) {
        struct strbuf text = {0};
        short_name_add(name, len, NAME_ROOM, &text);
        *index = (int)printer->brief_texts.len;
        strlist_add_owned(&printer->brief_texts, strbuf_detach(&text));
    }
    return printer->brief_texts.items[*index];
}

const char *short_name(struct printer *printer, const char *mangled) {
    return printer->mangled ? mangled : brief_name(printer, mangled, strlen(mangled));
}

void print_name(struct printer *printer, enum style style, const char *mangled, enum name_form form) {
    char *name = printer->mangled || form == NAME_BRIEF ? NULL : demangled(mangled, form);
    print(printer, style, "%s", name ? name : short_name(printer, mangled));
    free(name);
}

const char *readable_code(struct printer *printer, const char *text) {
    if (printer->mangled || !strstr(text, "_Z"))
        return text;
    struct strbuf *out = &printer->scratch;
    strbuf_set_len(out, 0);
    for (const char *at = text, *name;; at = name + word_length(name)) {
        name = strstr(at, "_Z");
        strbuf_add(out, at, name ? (size_t)(name - at) : strlen(at));
        if (!name)
            return out->data;
        if (name > text && char_is_word(name[-1]))
            strbuf_add(out, name, word_length(name));
        else
            strbuf_add_str(out, brief_name(printer, name, word_length(name)));
    }
}

void print_code(struct printer *printer, enum style style, enum artifact stage, const struct line *line) {
    struct line readable = *line;
    readable.text = readable_code(printer, line->text);
    if (style == STYLE_PLAIN && (line->kind == LINE_LABEL || line->kind == LINE_ASIDE))
        style = line->kind == LINE_LABEL ? STYLE_SYMBOL : STYLE_FAINT;
    if (!printer->color || style != STYLE_PLAIN) {
        add_styled(printer, style, readable.text, strlen(readable.text));
        return;
    }
    size_t opcode_len = 0, len;
    bool has_opcode = line->kind == LINE_CODE && !stage_is_cxx(stage) && stage != STAGE_MIR;
    const char *opcode = has_opcode ? line_opcode(&readable, &opcode_len) : NULL;
    const char *plain = readable.text; // the start of the uncoloured text not yet added
    for (const char *at = readable.text; *at; at += len) {
        style =
            at == opcode && opcode_len ? (len = opcode_len, STYLE_OPCODE) : highlight_token(stage, at, &len);
        if (style == STYLE_PLAIN)
            continue;
        add_styled(printer, STYLE_PLAIN, plain, (size_t)(at - plain));
        add_styled(printer, style, at, len);
        plain = at + len;
    }
    add_styled(printer, STYLE_PLAIN, plain, strlen(plain));
}

const char *format_size(char buffer[static 16], int64_t bytes) {
    if (bytes < 1000)
        snprintf(buffer, 16, "%d B", (int)bytes);
    else
        snprintf(buffer, 16, "%.1f %s", (double)bytes / (bytes < 999950 ? 1e3 : 1e6),
                 bytes < 999950 ? "kB" : "MB");
    return buffer;
}

const char *short_path(const struct sources *sources, int file) {
    const char *path = sources_file(sources, file)->path, *below = skip_prefix(path, sources->compile_dir);
    if (below && *below == '/')
        return below + 1;
    const char *at = path + strlen(path);
    for (int slashes = 0; at > path && (slashes += at[-1] == '/') < 2;)
        at--;
    return at;
}
