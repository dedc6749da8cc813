#include "autodd/report.h"

#include <sys/stat.h>
#include <sys/utsname.h>

#include "autodd/project_result.h"
#include "autodd/reproduce.h"
#include "autodd/result.h"
#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/safe_text.h"
#include "common/base/str.h"

enum { REPORTED_OUTPUT_BYTES = 6000, REPORTED_FILE_BYTES = 1 << 16 };

// The fence is longer than any run of backticks inside, so that the text stays text.
static void add_section(struct strbuf *out, const char *heading, const char *language, const char *text,
                        size_t len) {
    size_t longest = 2;
    for (size_t i = 0, run = 0; i < len; i++)
        if ((run = text[i] == '`' ? run + 1 : 0) > longest)
            longest = run;
    struct strbuf fence = {0};
    while (fence.len <= longest)
        strbuf_add_char(&fence, '`');
    strbuf_addf(out, "\n## %s\n\n%s%s\n", heading, fence.data, language);
    safe_add_text(out, text, len);
    strbuf_addf(out, "%s%s\n", len && text[len - 1] == '\n' ? "" : "\n", fence.data);
    strbuf_release(&fence);
}

// A name is shown as code, inside which Markdown means nothing but for a backtick.
static void add_file_section(struct strbuf *markdown, const char *name, const char *language,
                             const char *text, size_t len) {
    struct strbuf heading = {0};
    char *plain = str_replace_all(name, "`", "'");
    strbuf_add_char(&heading, '`');
    safe_add_name(&heading, plain);
    strbuf_add_char(&heading, '`');
    add_section(markdown, heading.data, language, text, len);
    free(plain);
    strbuf_release(&heading);
}

static void add_list_section(struct strbuf *markdown, const char *heading, struct strbuf *list) {
    if (list->len)
        add_section(markdown, heading, "text", list->data, list->len);
    strbuf_release(list);
}

// Such as a Makefile. Folders, links and what is no short text are only named.
static void add_other_files(struct strbuf *markdown, const struct reduction *reduction) {
    struct strlist names = {0};
    struct strbuf unshown = {0};
    project_result_list_others(reduction, &names);
    for (size_t i = 0; i < names.len; i++) {
        char *path = path_join(reduction->task->output, names.items[i]);
        struct stat status;
        struct strbuf text = {0};
        if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size <= REPORTED_FILE_BYTES &&
            file_read(path, &text, NULL) && source_check(strbuf_text(&text), text.len, NULL))
            add_file_section(markdown, names.items[i], "text", strbuf_text(&text), text.len);
        else
            strbuf_addf(&unshown, "%s\n", names.items[i]);
        strbuf_release(&text);
        free(path);
    }
    add_list_section(markdown, "Also needed", &unshown);
    strlist_release(&names);
}

static void add_project(struct strbuf *markdown, const struct reduction *reduction) {
    const struct candidate *result = result_candidate(reduction);
    struct strbuf empty = {0};
    for (size_t i = 0; i < result->files.len; i++) {
        const struct source *file = result->files.items[i];
        if (file->len)
            add_file_section(markdown, project_result_name(reduction, i), file->language->name, file->text,
                             file->len);
        else
            strbuf_addf(&empty, "%s\n", project_result_name(reduction, i));
    }
    add_list_section(markdown, "Empty files", &empty);
    add_other_files(markdown, reduction);
    if (reduction->merged)
        strbuf_add_str(markdown,
                       "\nThe failure also shows when all the code is merged into one of the files.\n");
}

void report_add(const struct reduction *reduction, struct strbuf *markdown) {
    const struct candidate *result = result_candidate(reduction);
    const struct strbuf *output = &reduction->search.history.confirmed_output;
    const char *tool = reduction->oracle.signature.step.tool;
    struct utsname system;
    uname(&system);
    char *command = reproduce_command(reduction);
    char *versions = xformat("%s\n%s %s %s\nautodd " KERF_VERSION, reduction->toolchain, system.sysname,
                             system.release, system.machine);
    strbuf_addf(markdown, "%s# A failure of ", markdown->len ? "\n" : "");
    safe_add_name(markdown, tool[0] ? tool : "a command");
    strbuf_addf(markdown, ", in %zu tokens of %s\n", result->tokens, reduction->task->language->title);
    add_section(markdown, "Failure", "text", reduction->signature, strlen(reduction->signature));
    struct strbuf quotes = {0};
    if (reduction->result_quote)
        strbuf_addf(&quotes, "Input:  %s\nResult: %s\n", reduction->input_quote, reduction->result_quote);
    add_list_section(markdown, "Before and after", &quotes);
    if (reduction->oracle.rate < 1)
        strbuf_addf(markdown, "\nThe original file fails in about %.0f%% of runs.\n",
                    100 * reduction->oracle.rate);
    if (task_is_project(reduction->task))
        add_project(markdown, reduction);
    else
        add_section(markdown, "Source", reduction->task->language->name, result->files.items[0]->text,
                    result->files.items[0]->len);
    add_section(markdown, "Command", "sh", command, strlen(command));
    add_section(markdown, "Folder", "text", reduction->task->folder, strlen(reduction->task->folder));
    if (output->len)
        add_section(markdown, "Output", "text", output->data,
                    output->len < REPORTED_OUTPUT_BYTES ? output->len : REPORTED_OUTPUT_BYTES);
    add_section(markdown, "Versions", "text", versions, strlen(versions));
    free(versions);
    free(command);
}
