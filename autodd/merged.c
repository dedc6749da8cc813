#include "autodd/merged.h"

#include "autodd/languages/cuda/cuda.h"
#include "common/base/alloc.h"
#include "common/base/claims.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/str.h"

enum { MAX_HOSTS = 3 };

static bool imports_own_file(const struct candidate *project, const struct language *language,
                             struct line line) {
    char *text = xmemdup(line.text, line.len);
    bool is_import = language->imports && language->imports(text, line.len).count, is_own = false;
    for (size_t i = 0; is_import && i < project->files.len && !is_own; i++) {
        const char *name = path_basename(project->files.items[i]->name);
        char *word =
            xmemdup(name, cuda_is_header(name) ? strlen(name) : (size_t)(path_extension(name) - name));
        is_own = line_has_word(line, word);
        free(word);
    }
    free(text);
    return is_own;
}

static void add_text(struct strbuf *merged, const struct candidate *project, const struct source *file) {
    for (struct line rest = {file->text, file->len}, line; line_next(&rest, &line);)
        if (!imports_own_file(project, file->language, line))
            strbuf_addf(merged, "%.*s\n", (int)line.len, line.text);
}

// The host gets the text of all the files in its language: first the headers, then the others.
static struct candidate *merge_into(const struct candidate *project, size_t host, bool backwards) {
    const struct language *language = project->files.items[host]->language;
    size_t count = project->files.len;
    struct strbuf text = {0};
    for (int headers = 1; headers >= 0; headers--) {
        for (size_t i = 0; i < count; i++) {
            const struct source *file = project->files.items[headers || backwards ? count - 1 - i : i];
            if (file->language == language && cuda_is_header(file->name) == headers)
                add_text(&text, project, file);
        }
    }
    struct candidate *merged = candidate_create();
    for (size_t i = 0; i < count; i++)
        candidate_add_file(merged, project->files.items[i]->language, project->files.items[i]->name,
                           strbuf_text(&text), i == host ? text.len : 0);
    strbuf_release(&text);
    return merged;
}

static bool save_merged(struct reduction *reduction, const struct source *file, struct error *error) {
    const char *extension = path_extension(file->name);
    char *path = xformat("%s.merged%s", reduction->task->output, extension);
    bool ok =
        claim_output(path, "the merged file", error) && file_write_atomic(path, file->text, file->len, error);
    if (ok)
        reduction->merged = xformat("%s.merged%s", reduction->task->shown_output, extension);
    free(path);
    return ok;
}

bool merged_try(struct reduction *reduction, struct error *error) {
    const struct candidate *project = reduction->saved;
    bool ok = true;
    for (size_t host = 0, tried = 0;
         candidate_count_needed(project) > 1 && host < project->files.len && tried < MAX_HOSTS; host++) {
        if (!project->files.items[host]->tokens || cuda_is_header(project->files.items[host]->name))
            continue;
        tried++;
        for (int backwards = 1; backwards >= 0 && ok && !reduction->merged; backwards--) {
            struct candidate *merged = merge_into(project, host, backwards);
            if (reduction_ask(reduction, ERRAND_SAMPLE, merged).succeeded) {
                ok = save_merged(reduction, merged->files.items[host], error);
                reduction->merged_into = host;
            }
            candidate_release(merged);
        }
    }
    return ok;
}
