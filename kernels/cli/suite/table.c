#include "kernels/cli/suite/table.h"

#include "common/base/alloc.h"
#include "common/base/embedded.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/str.h"
#include "kernels/cli/suite/shape.h"

enum { MAX_CASES = 20000 };

// testcases/attention, as FOLDER/NAME.cases.
extern const struct embedded_file kerf_case_tables[];

struct reader {
    case_list *list;
    const char *table;
    size_t expansions;
    struct error *error;
};

static bool add_case(struct reader *reader, const char *line) {
    struct attn_case words;
    struct shape shape;
    if (++reader->expansions > MAX_CASES)
        return error_set(reader->error, "the braces give more than %d cases", MAX_CASES);
    if (!case_parse(line, &words, reader->error) || !shape_init(&shape, &words, reader->error))
        return error_prefix(reader->error, "in \"%.300s\"", line + strspn(line, " "));
    shape_release(&shape);
    struct strbuf text = {0};
    case_format(&words, &text);
    for (size_t i = 0; i < reader->list->len; i++) {
        if (str_equal(reader->list->items[i].text, text.data)) {
            strbuf_release(&text);
            return true;
        }
    }
    vec_push(reader->list, (struct listed_case){words, xstrdup(reader->table), strbuf_detach(&text)});
    return true;
}

// The first of `stops` outside nested braces, or the end of the text.
static const char *find_outer(const char *text, const char *stops) {
    for (int depth = 0; *text && (depth || !strchr(stops, *text)); text++)
        depth += (*text == '{') - (*text == '}');
    return text;
}

static bool expand(struct reader *reader, const char *line) {
    enum { MAX_LINE = 4096 };
    const char *open = strchr(line, '{');
    if (strlen(line) > MAX_LINE)
        return error_set(reader->error, "a line is longer than %d characters", MAX_LINE);
    if (!open)
        return add_case(reader, line);
    const char *close = find_outer(open + 1, "}");
    if (!*close)
        return error_set(reader->error, "a '{' is never closed");
    bool ok = true;
    for (const char *choice = open + 1, *end; ok && choice <= close; choice = end + 1) {
        end = find_outer(choice, "|}");
        char *chosen =
            xformat("%.*s%.*s%s", (int)(open - line), line, (int)(end - choice), choice, close + 1);
        ok = expand(reader, chosen);
        free(chosen);
    }
    return ok;
}

bool case_list_add_line(case_list *list, const char *line, struct error *error) {
    return expand(&(struct reader){.list = list, .table = "", .error = error}, line);
}

static bool add_text(case_list *list, const char *path, const char *text, struct error *error) {
    const char *file_name = path_basename(path);
    char *table = xmemdup(file_name, path_extension(file_name) - file_name);
    char *lines = xstrdup(text), *rest = lines;
    struct reader reader = {.list = list, .table = table, .error = error};
    const char *shared_words = "";
    bool ok = true;
    for (int number = 1; ok && rest; number++) {
        char *line = strsep(&rest, "\n");
        line[strcspn(line, "#\r")] = '\0';
        line += strspn(line, " \t");
        if (str_starts_with(line, "with") && strchr(" \t", line[strlen("with")])) {
            shared_words = line + strlen("with");
        } else if (*line) {
            char *whole = xformat("%s %s", shared_words, line);
            ok = expand(&reader, whole) || error_prefix(error, "%s:%d", path, number);
            free(whole);
        }
    }
    free(lines);
    free(table);
    return ok;
}

// The file's name within `folder`, or NULL.
static const char *name_in(const char *folder, const struct embedded_file *file) {
    size_t len = strlen(folder);
    return str_starts_with(file->name, folder) && file->name[len] == '/' ? file->name + len + 1 : NULL;
}

void list_tables(const char *folder, struct strlist *names) {
    for (const struct embedded_file *file = kerf_case_tables; file->name; file++) {
        const char *name = name_in(folder, file);
        if (name)
            strlist_add_owned(names, xmemdup(name, (size_t)(path_extension(name) - name)));
    }
}

static bool add_file(case_list *list, const char *folder, const char *path, struct error *error) {
    struct strbuf text = {0};
    bool ok = false;
    if (file_exists(path)) {
        ok = file_read_text(path, &text, error) &&
             (strlen(strbuf_text(&text)) == text.len || error_set(error, "%s is not UTF-8 text", path)) &&
             add_text(list, path, strbuf_text(&text), error);
    } else {
        struct strlist names = {0};
        list_tables(folder, &names);
        for (size_t i = 0; i < names.len; i++)
            strbuf_addf(&text, "%s%s", i ? ", " : "", names.items[i]);
        strlist_release(&names);
        error_set(error, "'%s' is neither a file nor one of the tables %s", path, strbuf_text(&text));
    }
    strbuf_release(&text);
    return ok;
}

bool case_list_add_table(case_list *list, const char *folder, const char *name, struct error *error) {
    if (!name) {
        for (const struct embedded_file *file = kerf_case_tables; file->name; file++)
            if (name_in(folder, file) && !add_text(list, file->name, file->text, error))
                return false;
        return true;
    }
    char *built_in = strchr(name, '/') ? xformat("%s.cases", name) : xformat("%s/%s.cases", folder, name);
    const char *text = embedded_find(kerf_case_tables, built_in);
    bool ok = text ? add_text(list, built_in, text, error) : add_file(list, folder, name, error);
    free(built_in);
    return ok;
}

bool case_list_prefix(case_list *list, const char *words, struct error *error) {
    case_list prefixed = {0};
    for (size_t i = 0; i < list->len; i++) {
        char *line = xformat("%s %s", words, list->items[i].text);
        expand(&(struct reader){.list = &prefixed, .table = list->items[i].table, .error = error}, line);
        free(line);
    }
    case_list_release(list);
    *list = prefixed;
    return list->len;
}

static void keep_or_free(case_list *list, size_t index, bool keep, size_t *kept) {
    if (keep) {
        list->items[(*kept)++] = list->items[index];
        return;
    }
    free(list->items[index].table);
    free(list->items[index].text);
}

void case_list_filter(case_list *list, const struct regex *pattern, bool keep) {
    size_t kept = 0;
    for (size_t i = 0; i < list->len; i++) {
        char *title = xformat("%s: %s", list->items[i].table, list->items[i].text);
        keep_or_free(list, i, regex_matches(pattern, title) == keep, &kept);
        free(title);
    }
    list->len = kept;
}

void case_list_sample(case_list *list, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < list->len; i++)
        keep_or_free(list, i, (i + 1) * count / list->len > i * count / list->len, &kept);
    list->len = kept;
}

void case_list_release(case_list *list) {
    case_list_sample(list, 0);
    vec_release(list);
}
