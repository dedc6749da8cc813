#include <sys/stat.h>

#include "autodd/launch/judge.h"
#include "autodd/launch/ptx_text.h"
#include "autodd/launch/stages.h"
#include "common/base/alloc.h"
#include "common/base/cli.h"
#include "common/base/clock.h"
#include "common/base/lines.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/regex.h"
#include "common/base/safe_text.h"
#include "common/base/str.h"
#include "common/toolchain/cubin_file.h"
#include "replay/export/source.h"

#define FREEZE_MARK " // autodd: freeze"
#define FAULT_MARK " // faults here"

static const double POLL_SECONDS = 0.5, SECONDS_TO_STOP = 20;

static char *with_replaced(const char *text, const char *pattern, const char *replacement) {
    struct regex *regex = regex_compile(pattern, NULL);
    struct strbuf out = {0};
    struct regex_span found;
    size_t done = 0;
    for (; regex_search_from(regex, text, strlen(text), done, &found, 1);
         done = (size_t)(found.start - text) + found.len)
        strbuf_addf(&out, "%.*s%s", (int)(found.start - text - done), text + done, replacement);
    strbuf_add_str(&out, text + done);
    regex_free(regex);
    return strbuf_detach(&out);
}

static char *with_block_pinned(enum code_form form, const char *text, const unsigned *block,
                               const unsigned *grid) {
    static const char *const names[][2] = {
        [CODE_SOURCE] = {"\\bblockIdx", "\\bgridDim"}, [CODE_PTX] = {"%ctaid", "%nctaid"}};
    char *pinned = xstrdup(text);
    for (int axis = 0; axis < 3; axis++)
        for (int which = 0; grid[axis] > 1 && which < 2; which++) {
            char *pattern = xformat("%s\\.%c\\b", names[form][which], "xyz"[axis]), *before = pinned;
            char *value = xformat(form == CODE_SOURCE ? "%uu" : "%u", (which ? grid : block)[axis]);
            pinned = with_replaced(before, pattern, value);
            free(before);
            free(value);
            free(pattern);
        }
    return pinned;
}

static char *text_of(const struct bundle *bundle, enum code_form form) {
    const struct bundle_module *module = bundle->modules.items;
    struct strbuf text = {0};
    if (form == CODE_SOURCE) {
        source_add_flat(module, &text);
    } else {
        char *ptx = xmemdup(module->ptx.data, module->ptx.size);
        ptx_add_tidied(ptx, bundle->launches.items[0].kernel, &text);
        free(ptx);
    }
    return strbuf_detach(&text);
}

static const struct sighting *find_line(const struct launch_state *state, const char *text,
                                        const struct sightings *run) {
    if (state->statement)
        return judge_find(&state->target, state->statement, text, run);
    for (size_t i = 0; i < run->all.len; i++)
        if (run->all.items[i].line && target_fits(&state->target, run, &run->all.items[i]))
            return &run->all.items[i];
    return NULL;
}

// Makes the text the bundle's code if it shows the target.
static bool adopt(struct launch_state *state, enum code_form form, const char *text) {
    struct bundle_module *module = state->bundle.modules.items, before = *module;
    enum code_form form_before = state->form;
    struct launch_batch batch = {0};
    struct strbuf cubin = {0};
    const struct sighting *found = NULL;
    size_t suspect_uses;
    if (code_compile(&state->bundle, form, text, state->dir, &cubin, &suspect_uses, NULL)) {
        module->cubin = bundle_copy_bytes(&state->bundle, cubin.data, cubin.len);
        module->ptx = module->source = (struct blob){0};
        *(form == CODE_SOURCE ? &module->source : &module->ptx) =
            bundle_copy_bytes(&state->bundle, text, strlen(text));
        state->form = form;
        batch_add_bundle(&batch, state);
        batch_replay(&batch, state);
        found = find_line(state, text, batch.runs.items);
    }
    if (found) {
        state->target.sighting.instruction = found->instruction;
        state->line = found->line;
        state->suspect_uses = suspect_uses;
        if (!state->statement)
            state->statement = code_line_essence(text, found->line);
    } else {
        *module = before;
        state->form = form_before;
    }
    strbuf_release(&cubin);
    launch_batch_release(&batch);
    return found;
}

static bool adopt_alone(struct launch_state *state, enum code_form form, const char *text) {
    struct bundle_launch *launch = state->bundle.launches.items, before = *launch;
    unsigned *block = state->target.sighting.block;
    if ((uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2] == 1 ||
        !state->target.sighting.has_block)
        return false;
    char *pinned = with_block_pinned(form, text, block, launch->grid);
    launch->grid[0] = launch->grid[1] = launch->grid[2] = 1;
    state->block_is_pinned = adopt(state, form, pinned);
    if (state->block_is_pinned)
        memset(block, 0, sizeof state->target.sighting.block);
    else
        *launch = before;
    free(pinned);
    return state->block_is_pinned;
}

void launch_take_code(struct launch_state *state) {
    state->stage = "grid";
    for (enum code_form form = 0; state->form == CODE_CUBIN && form < CODE_CUBIN; form++) {
        if (!code_in_form(state->bundle.modules.items, form).size || !launch_may_go_on(state))
            continue;
        char *text = text_of(&state->bundle, form);
        if (!adopt_alone(state, form, text) && !adopt(state, form, text) && launch_may_go_on(state))
            cli_warning("the kernel's %s is not used: compiled anew, it does not show the same fault on a "
                        "line of its own",
                        form == CODE_SOURCE ? "source" : "PTX");
        free(text);
    }
}

static char *with_mark(struct blob code, unsigned number, const char *mark) {
    struct strbuf out = {0};
    for (struct line rest = {code.data, code.size}, line; line_next(&rest, &line);) {
        bool continues = line.len && line.text[line.len - 1] == '\\';
        strbuf_addf(&out, "%.*s%s\n", (int)line.len, line.text, --number || continues ? "" : mark);
    }
    return strbuf_detach(&out);
}

static bool prepare_judge(struct launch_state *state, const char *script, struct error *error) {
    struct judge_brief brief = {state->observer, state->target, state->form,
                                .suspect_uses = state->suspect_uses};
    snprintf(brief.statement, sizeof brief.statement, "%s", state->statement);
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

static size_t count_lines(const char *path) {
    struct strbuf text = {0};
    file_read(path, &text, NULL);
    size_t count = code_count_lines((struct blob){.data = text.data, .size = text.len});
    strbuf_release(&text);
    return count;
}

// The code is a file with a test, which is what autodd reduces anyway.
static bool run_reducer(struct launch_state *state, char *input, char *script, char *output,
                        struct error *error) {
    const struct options *options = state->options;
    double seconds = state->deadline - clock_seconds();
    char jobs[32], limit[64], timeout[64];
    snprintf(jobs, sizeof jobs, "--jobs=%d", options->jobs);
    snprintf(limit, sizeof limit, "--time-limit=%.0f", seconds + 1);
    snprintf(timeout, sizeof timeout, "--timeout=%.0f", 2 * state->observer.timeout);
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
        &(struct process_spec){.argv = argv, .merge_output = true, .timeout = seconds + SECONDS_TO_STOP},
        error);
    if (!child)
        return false;
    while (process_wait_any(&child, 1, POLL_SECONDS) < 0 && !process_interrupted())
        if (progress_due(&state->progress))
            progress_update(&state->progress, "code: %zu lines",
                            count_lines(file_exists(output) ? output : input));
    const char *said = strbuf_text(&process_result(child)->out);
    if (options->trace)
        safe_printf(stderr, "%s", said);
    bool reduced =
        file_exists(output) || error_set(error, "%s", process_interrupted() ? "interrupted" : said);
    process_free(child);
    return reduced;
}

// Without the comment that autodd puts on top.
static char *read_reduced(const char *path, struct error *error) {
    struct strbuf text = {0};
    char *code = NULL;
    if (file_read(path, &text, error))
        code = with_replaced(strbuf_text(&text), "\\A(//.*\\n)+\\n*|[ \\t]*// autodd: freeze$", "");
    strbuf_release(&text);
    return code;
}

// The code may no longer define them.
static void drop_lost_globals(struct bundle *bundle) {
    struct blob cubin = bundle->modules.items[0].cubin;
    struct cubin_file file;
    if (!cubin_open(&file, cubin.data, cubin.size))
        return;
    Elf64_Shdr table = cubin_section(&file, ".symtab", "");
    for (struct bundle_buffer *b = bundle->buffers.items; b < bundle->buffers.items + bundle->buffers.len;
         b++) {
        const char *name = NULL;
        Elf64_Sym symbol;
        for (size_t i = 0;
             b->symbol && (name = cubin_symbol(&file, table, i, &symbol)) && !str_equal(name, b->symbol);)
            i++;
        b->symbol = name ? b->symbol : NULL;
    }
}

void launch_shrink_code(struct launch_state *state) {
    if (state->form == CODE_CUBIN || !launch_may_go_on(state))
        return;
    const char *name = code_file_name(state->form);
    char *input = path_join(state->dir, name), *output = xformat("%s/reduced-%s", state->dir, name);
    char *script = path_join(state->dir, "judge.sh"), *reduced = NULL;
    char *text = with_mark(code_in_form(state->bundle.modules.items, state->form), state->line, FREEZE_MARK);
    struct error error;
    state->stage = "code";
    if (!prepare_judge(state, script, &error) || !file_write(input, text, strlen(text), &error) ||
        !run_reducer(state, input, script, output, &error) || !(reduced = read_reduced(output, &error)))
        cli_warning("the code stays as it is: %s", error.message);
    else if (adopt(state, state->form, reduced))
        drop_lost_globals(&state->bundle);
    else if (!process_interrupted())
        cli_warning("the code stays as it is: the fault does not show every time in what was left of it");
    free(reduced);
    free(text);
    free(script);
    free(output);
    free(input);
}

void launch_mark_fault(struct launch_state *state) {
    struct bundle_module *module = state->bundle.modules.items;
    if (state->form == CODE_CUBIN)
        return;
    char *text = with_mark(code_in_form(module, state->form), state->line, FAULT_MARK);
    *(state->form == CODE_SOURCE ? &module->source : &module->ptx) =
        bundle_copy_bytes(&state->bundle, text, strlen(text));
    free(text);
}
