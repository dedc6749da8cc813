#include "autodd/languages/python/analysis/facts.h"

#include "autodd/languages/python/analysis/tree.h"
#include "common/base/alloc.h"
#include "common/base/embedded.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/regex.h"
#include "common/base/str.h"

extern const struct embedded_file python_scripts[];

void py_facts_release(struct py_facts *facts) {
    number_map_release(&facts->index);
    vec_release(&facts->items);
    arena_release(&facts->texts);
    number_map_release(&facts->cited);
    number_map_release(&facts->raised);
}

const struct py_fact *py_fact_at(const struct py_facts *facts, uint64_t first, uint64_t last) {
    uint32_t number = number_map_get(&facts->index, mix_numbers(first, last));
    return number ? &facts->items.items[number - 1] : NULL;
}

static void add_bytes(struct number_map *origins, const struct source *file, uint32_t start, uint32_t end) {
    for (uint32_t at = start; at < end; at++)
        number_map_put(origins, source_origin(file, at), 1);
}

static void add_cited_lines(struct number_map *failing, const struct source *file,
                            const struct regex *citation, struct line output) {
    py_lines lines = py_find_lines(file);
    const char *name = path_basename(file->name);
    struct regex_span groups[3];
    for (struct line line; line_next(&output, &line);) {
        if (!regex_search(citation, line.text, line.len, groups, COUNT_OF(groups)) ||
            groups[1].len != strlen(name) || !str_starts_with(groups[1].start, name))
            continue;
        unsigned long number = strtoul(groups[2].start, NULL, 10);
        add_bytes(failing, file, py_offset(&lines, number, 0), py_offset(&lines, number + 1, 0));
    }
    vec_release(&lines);
}

void py_facts_read_failure(struct py_facts *facts, const struct candidate *files, struct line output) {
    // A traceback's frame, pytest's, or a compiler's diagnostic; but none in a library, or a warning.
    struct regex *citation =
        regex_compile("^(?!.*(?:-packages/|Warning: ))(?| +File \"(?:.*/)?(.*)\", line (\\d+)|"
                      "(?:\\S*/)?([^\\s:]+):(\\d+):)",
                      NULL);
    for (size_t i = 0; i < files->files.len; i++)
        add_cited_lines(&facts->cited, files->files.items[i], citation, output);
    regex_free(citation);
}

static struct py_fact *fact_for(struct py_facts *facts, uint64_t first, uint64_t last) {
    if (!py_fact_at(facts, first, last)) {
        vec_push(&facts->items, (struct py_fact){0});
        number_map_put(&facts->index, mix_numbers(first, last), (uint32_t)facts->items.len);
    }
    return (struct py_fact *)py_fact_at(facts, first, last);
}

static void read_note(struct py_facts *facts, const struct source *file, const py_lines *lines,
                      struct line note) {
    char *at = (char *)note.text + 1, kind = note.text[0];
    uint32_t place[2];
    for (int i = 0; i < 2; i++) {
        unsigned long line = strtoul(at, &at, 10);
        place[i] = py_offset(lines, line, strtoul(at, &at, 10));
    }
    if (kind == 'F')
        add_bytes(&facts->raised, file, place[0], place[1]);
    if (kind == 'F' || place[0] >= place[1] || at >= note.text + note.len)
        return;
    bool is_statement = kind == 'S' || kind == 'R';
    struct py_fact *fact =
        fact_for(facts, source_origin(file, place[0]), is_statement ? 0 : source_origin(file, place[1] - 1));
    const char *text = arena_copy(&facts->texts, at + 1, (size_t)(note.text + note.len - at - 1));
    fact->evaluated = !is_statement;
    fact->watched |= kind == 'S';
    fact->ran |= kind == 'R';
    fact->call = kind == 'C' ? text : NULL;
    if (kind == 'V') {
        fact->varies |= fact->value && !str_equal(fact->value, text);
        fact->value = *text ? text : NULL;
    }
}

static void read_notes(struct py_facts *facts, const struct source *file, const char *copy) {
    char *path = xformat("%s.notes", copy);
    struct strbuf notes = {0};
    py_lines lines = py_find_lines(file);
    file_read(path, &notes, NULL); // there are none if the program never imports the file
    for (struct line rest = {notes.data, notes.len}, note; line_next(&rest, &note);)
        if (note.len)
            read_note(facts, file, &lines, note);
    vec_release(&lines);
    strbuf_release(&notes);
    free(path);
}

// A Python expression for any path.
static void add_path_literal(struct strbuf *out, const char *path) {
    strbuf_add_str(out, "__import__('os').fsdecode(b'");
    for (; *path; path++)
        strbuf_addf(out, "\\x%02x", (unsigned char)*path);
    strbuf_add_str(out, "')");
}

// Copies the file to `copy`, and adds to `stand_ins` a file that runs the copy under observation.
static bool add_stand_in(struct candidate *stand_ins, const struct source *file, const char *script,
                         const char *copy, struct error *error) {
    struct strbuf text = {0};
    strbuf_add_str(&text, "(lambda tools, path: exec(compile(open(path).read(), path, 'exec'), tools) or "
                          "tools['observe'])({'__name__': 'observe'}, ");
    add_path_literal(&text, script);
    strbuf_add_str(&text, ")(globals(), ");
    add_path_literal(&text, copy);
    strbuf_addf(&text, ", %zu)\n", stand_ins->files.len);
    candidate_add_file(stand_ins, file->language, file->name, text.data, text.len);
    strbuf_release(&text);
    char *dir = path_dirname(copy);
    bool ok = dir_make_all(dir, error) && file_write(copy, file->text, file->len, error);
    free(dir);
    return ok;
}

bool py_facts_observe(struct py_facts *facts, const struct candidate *files, const struct trial *trial,
                      struct error *error) {
    char *dir = dir_make_temp_in(trial->shared_dir, "autodd-notes", error);
    if (!dir)
        return false;
    process_remove_at_exit(dir);
    const char *observer = embedded_find(python_scripts, "observe.py");
    char *script = path_join(dir, "observe.py");
    struct candidate *stand_ins = candidate_create();
    struct strlist copies = {0};
    bool ok = file_write(script, observer, strlen(observer), error);
    for (size_t i = 0; ok && i < files->files.len; i++) {
        strlist_add_owned(&copies, xformat("%s/%zu/%s", dir, i, path_basename(files->files.items[i]->name)));
        ok = add_stand_in(stand_ins, files->files.items[i], script, copies.items[i], error);
    }
    if (ok)
        trial->run(trial->context, stand_ins);
    facts->tokens = files->tokens + 1;
    for (size_t i = 0; ok && i < files->files.len; i++)
        read_notes(facts, files->files.items[i], copies.items[i]);
    strlist_release(&copies);
    candidate_release(stand_ins);
    dir_remove_tree(dir);
    free(script);
    free(dir);
    return ok;
}
