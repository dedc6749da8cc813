#include "irdump/stages/line_tables.h"

#include "common/base/file.h"
#include "irdump/text/scan.h"

// ptxas -O0 starts a block at each label, and so would lay the code out differently.
static bool is_debug_label(const char *line) {
    return str_starts_with(line, "$L__tmp") || str_starts_with(line, "$L__func_begin") ||
           str_starts_with(line, "$L__func_end");
}

// ptxas ends a file's name at an escaped quote.
static void add_file_directive(struct strbuf *out, const char *line, size_t len) {
    for (size_t i = 0; i < len; i++) {
        size_t width = line[i] == '\\' && i + 1 < len ? 2 : 1;
        if (width == 2 && line[i + 1] == '"')
            strbuf_add_str(out, "\\042");
        else
            strbuf_add(out, line + i, width);
        i += width - 1;
    }
}

bool line_tables_mend(const char *path, enum line_tables tables, struct error *error) {
    if (tables == LINE_TABLES_AS_ASKED)
        return true;
    struct strbuf ptx = {0}, mended = {0};
    bool ok = file_read(path, &ptx, error), changed = false;
    for (const char *line = strbuf_text(&ptx); *line;) {
        size_t len = strcspn(line, "\n"), before = mended.len;
        len += line[len] == '\n';
        if (str_starts_with(scan_blanks(line), ".file"))
            add_file_directive(&mended, line, len);
        else if (tables != LINE_TABLES_ADDED_BY_CLANG || !is_debug_label(line))
            strbuf_add(&mended, line, len);
        changed |= mended.len - before != len;
        line += len;
    }
    ok = ok && (!changed || file_write(path, mended.data, mended.len, error));
    strbuf_release(&ptx);
    strbuf_release(&mended);
    return ok;
}
