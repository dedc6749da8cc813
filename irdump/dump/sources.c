#include "irdump/dump/sources.h"

#include "common/base/cli.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "irdump/dump/ledger.h"
#include "irdump/text/scan.h"

void sources_init(struct sources *sources, const char *dump_dir, const char *compile_dir) {
    *sources = (struct sources){.dump_dir = dump_dir, .compile_dir = compile_dir};
}

void sources_release(struct sources *sources) {
    for (size_t i = 0; i < sources->files.len; i++) {
        strbuf_release(&sources->files.items[i].text);
        vec_release(&sources->files.items[i].lines);
    }
    vec_release(&sources->files);
    strmap_release(&sources->by_spelling);
    arena_release(&sources->arena);
}

// By text alone, since the dump may be read on another machine.
static void add_normalized(struct strbuf *out, const char *path) {
    while (*path) {
        size_t len = 0;
        while (path[len] && path[len] != '/')
            len++;
        if (len == 2 && str_starts_with(path, "..")) {
            const char *slash = strrchr(strbuf_text(out), '/');
            if (slash)
                strbuf_set_len(out, (size_t)(slash - out->data));
        } else if (len > 1 || (len == 1 && *path != '.')) {
            strbuf_add_char(out, '/');
            strbuf_add(out, path, len);
        }
        path += len + (path[len] == '/');
    }
}

int sources_find(struct sources *sources, const char *path) {
    int file = strmap_get(&sources->by_spelling, path, strlen(path));
    if (file >= 0)
        return file;
    struct strbuf normal = {0};
    if (path[0] != '/')
        add_normalized(&normal, sources->compile_dir);
    add_normalized(&normal, path);
    int *known = strmap_at(&sources->by_spelling, strbuf_text(&normal), normal.len);
    if (*known < 0) {
        *known = (int)sources->files.len;
        const char *kept = arena_copy(&sources->arena, strbuf_text(&normal), normal.len);
        vec_push(&sources->files, (struct source_file){.path = kept});
    }
    file = *known;
    strbuf_release(&normal);
    return *strmap_at(&sources->by_spelling, path, strlen(path)) = file;
}

int sources_find_quoted(struct sources *sources, const char *quoted, const char **end) {
    char path[4096];
    size_t len = 0;
    const char *at = quoted + 1;
    while (*at && *at != '"' && len + 1 < sizeof path) {
        if (at[0] == '\\' && char_is_digit(at[1]) && char_is_digit(at[2]) && char_is_digit(at[3])) {
            path[len++] = (char)((at[1] - '0') * 64 + (at[2] - '0') * 8 + (at[3] - '0'));
            at += 4;
        } else {
            bool escaped = at[0] == '\\' && at[1];
            at += escaped;
            path[len++] = (char)(escaped && *at == 'n' ? '\n' : escaped && *at == 't' ? '\t' : *at);
            at++;
        }
    }
    path[len] = '\0';
    if (end)
        *end = at + (*at == '"');
    return sources_find(sources, path);
}

const char *sources_line(struct sources *sources, int file, int line) {
    struct source_file *source = sources_file(sources, file);
    if (!source->loaded && source->copy) {
        char *path = path_join(sources->dump_dir, source->copy);
        if (ledger_judge_file(sources->dump_dir, source->copy) == FILE_CUT_SHORT)
            cli_warning("%s is cut short, so source lines are missing", path);
        char *cursor = file_read_text(path, &source->text, NULL) ? source->text.data : NULL;
        scan_blank_out_nuls(source->text.data, source->text.len);
        for (char *text; (text = scan_line(&cursor));)
            vec_push(&source->lines, text);
        source->loaded = true;
        free(path);
    }
    return line >= 1 && (size_t)line <= source->lines.len ? source->lines.items[line - 1] : NULL;
}
