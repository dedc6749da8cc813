// A kernel's code is a file with a test, which is what autodd reduces anyway.
#include <dirent.h>
#include <sys/stat.h>

#include "autodd/launch/code.h"
#include "autodd/launch/judge.h"
#include "autodd/launch/stages.h"
#include "common/base/alloc.h"
#include "common/base/cli.h"
#include "common/base/clock.h"
#include "common/base/lines.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/safe_text.h"
#include "common/base/str.h"

enum { MOST_CONTROLS = 4, MOST_CONTROLS_TRIED = 32, SECONDS_A_QUESTION = 30 };
static const double POLL_SECONDS = 0.002, SECONDS_TO_STOP = 20;

static bool prepare_judge(struct launch_state *state, const char *script, struct error *error) {
    struct judge_brief brief = {state->form, state->suspect_uses};
    char *brief_path = path_join(state->dir, JUDGE_BRIEF), *bundle_path = path_join(state->dir, JUDGE_BUNDLE);

    struct strbuf text = {0};
    strbuf_add_str(&text, "#!/bin/sh\nexec ");
    strlist_join_shell(&(struct strlist){(char *[]){state->observer.self, JUDGE_FLAG, state->dir}, 3, 0},
                       &text);
    bool ok = file_write(brief_path, &brief, sizeof brief, error) &&
              bundle_write(&state->bundle, bundle_path, error) &&
              file_write(script, text.data, text.len, error) &&
              (chmod(script, S_IRWXU) == 0 || error_set_errno(error, "cannot make %s executable", script));
    strbuf_release(&text);

    free(bundle_path);
    free(brief_path);
    return ok;
}

// The shortest that keeps the fault is taken at once, so that an interrupt loses nothing.
static void answer(struct launch_state *state, const char *name) {
    struct strbuf question = {0};
    char *path = path_join(state->dir, name);
    bool keeps = file_read(path, &question, NULL);
    if (keeps) {
        size_t size = strlen(question.data) + 1;
        keeps = launch_try_code(state, question.data,
                                (struct blob){.data = question.data + size, .size = question.len - size},
                                size < code_in_form(state->bundle.modules.items, state->form).size);
    }
    char *verdict = path_with_extension(path, keeps ? JUDGE_KEPT : JUDGE_LOST);
    rename(path, verdict);
    free(verdict);
    free(path);
    strbuf_release(&question);
}

static void answer_all(struct launch_state *state) {
    DIR *dir = opendir(state->dir);
    for (struct dirent *entry; dir && (entry = readdir(dir));)
        if (path_has_extension(entry->d_name, JUDGE_QUESTION))
            answer(state, entry->d_name);
    if (dir)
        closedir(dir);
}

static bool run_reducer(struct launch_state *state, char *input, char *script, char *output,
                        struct error *error) {
    const struct options *options = state->options;
    double seconds = state->deadline - clock_seconds();
    char jobs[32], limit[64], timeout[64];
    snprintf(jobs, sizeof jobs, "--jobs=%d", options->jobs);
    snprintf(limit, sizeof limit, "--time-limit=%.0f", seconds + 1);
    snprintf(timeout, sizeof timeout, "--timeout=%.0f",
             (options->jobs + 1) * (state->observer.timeout + SECONDS_A_QUESTION));
    char *argv[] = {state->observer.self,
                    input,
                    "--test",
                    script,
                    "-o",
                    output,
                    "--samples=1",
                    jobs,
                    limit,
                    timeout,
                    options->no_libclang ? "--no-libclang" : NULL,
                    NULL};
    struct process *child = process_start(
        &(struct process_spec){
            .argv = argv, .dir = state->dir, .merge_output = true, .timeout = seconds + SECONDS_TO_STOP},
        error);
    if (!child)
        return false;
    while (process_wait_any(&child, 1, POLL_SECONDS) < 0 && !process_interrupted())
        answer_all(state);
    const char *said = strbuf_text(&process_result(child)->out);
    if (options->trace)
        safe_printf(stderr, "%s", said);
    bool reduced = file_exists(output) || error_set(error, "%s", said);
    process_free(child);
    return reduced;
}

// The frozen line has kept the indentation that it had before the rest was laid out.
static void indent_frozen_line(const char *text, struct strbuf *out) {
    struct line previous = {"", 0};
    for (struct line rest = {text, strlen(text)}, line; line_next(&rest, &line); previous = line) {
        size_t own = strspn(line.text, " \t"), indent = strspn(previous.text, " ");
        bool opens = previous.len && strchr("{)", previous.text[previous.len - 1]);
        if (memmem(line.text, line.len, FREEZE_MARK, strlen(FREEZE_MARK)) && indent <= own)
            strbuf_addf(out, "%*s%.*s\n", (int)indent + 2 * opens, "", (int)(line.len - own),
                        line.text + own);
        else
            strbuf_addf(out, "%.*s\n", (int)line.len, line.text);
    }
}

static const char *after_heading(const char *text) {
    while (str_starts_with(text, "//") || *text == '\n')
        text += strcspn(text, "\n") + (strchr(text, '\n') != NULL);
    return text;
}

static void choose_controls(struct launch_state *state) {
    const struct bundle *bundle = &state->bundle;
    size_t tried = 0;
    for (size_t i = 0; i < bundle->buffers.len; i++)
        for (size_t j = 0; j < bundle->buffers.items[i].pieces.len && tried < MOST_CONTROLS_TRIED &&
                           state->controls.len < MOST_CONTROLS;
             j++, tried++)
            if (launch_is_clean_without(state, (struct control){i, j}))
                vec_push(&state->controls, (struct control){i, j});
}

void launch_shrink_code(struct launch_state *state) {
    if (state->form == CODE_CUBIN || !launch_may_go_on(state))
        return;
    state->stage = "the code";
    choose_controls(state);
    if (state->target.sighting.is_assertion && !state->controls.len) // nothing would keep its condition
        return;
    const char *name = code_file_name(state->form);
    char *input = path_join(state->dir, name), *output = xformat("%s/reduced-%s", state->dir, name);
    char *script = path_join(state->dir, "judge.sh"), *text = launch_marked_code(state, FREEZE_MARK);
    struct strbuf reduced = {0}, tidy = {0};
    struct error error;
    if (prepare_judge(state, script, &error) && file_write(input, text, strlen(text), &error) &&
        run_reducer(state, input, script, output, &error) && file_read(output, &reduced, &error)) {
        indent_frozen_line(after_heading(strbuf_text(&reduced)), &tidy);
        launch_adopt_text(state, strbuf_text(&tidy));
    } else if (!process_interrupted()) {
        cli_warning("the code was not reduced to the end: %s", error.message);
    }
    strbuf_release(&tidy);
    strbuf_release(&reduced);
    free(text);
    free(script);
    free(output);
    free(input);
}
