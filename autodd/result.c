#include "autodd/result.h"

#include <sys/resource.h>

#include "autodd/model/preamble.h"
#include "autodd/project_result.h"
#include "autodd/reproduce.h"
#include "common/base/alloc.h"
#include "common/base/cli.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/safe_text.h"
#include "common/base/str.h"

#define PREAMBLE_START "Reduced by autodd "

enum { JSON_FORMAT = 1, SHOWN_TOKENS = 400 };

// Whatever the text holds, it must not end the comment or splice the next line into it.
static void add_comment_line(struct strbuf *out, const char *comment, const char *label, const char *text) {
    strbuf_addf(out, "%s %s ", comment, label);
    safe_add_name(out, text);
    while (out->data[out->len - 1] == ' ')
        strbuf_set_len(out, out->len - 1);
    strbuf_add_str(out, str_ends_with(out->data, "\\") || str_ends_with(out->data, "?\?/") ? " .\n" : "\n");
}

static const char *comment_of(const struct reduction *reduction) {
    return task_is_project(reduction->task) ? "//" : reduction->task->language->comment;
}

// Frees `command`.
static struct strbuf start_preamble(const struct reduction *reduction, char *command, const char *failure) {
    const char *comment = comment_of(reduction);
    struct strbuf out = {0};
    strbuf_addf(&out, "%s " PREAMBLE_START KERF_VERSION "\n", comment);
    add_comment_line(&out, comment, "Command:", command);
    add_comment_line(&out, comment, "Toolchain:", reduction->toolchain);
    add_comment_line(&out, comment, "Failure:", failure);
    add_comment_line(&out, comment, "Folder:", reduction->task->folder);
    free(command);
    return out;
}

char *result_preamble(const struct reduction *reduction) {
    if (!comment_of(reduction))
        return NULL;
    struct strbuf out = start_preamble(reduction, reproduce_command(reduction), reduction->signature);
    if (reduction->result_quote) {
        add_comment_line(&out, comment_of(reduction), "Input: ", reduction->input_quote);
        add_comment_line(&out, comment_of(reduction), "Result:", reduction->result_quote);
    }
    return strbuf_detach(&out);
}

char *result_stray_preamble(const struct reduction *reduction, const struct stray *stray, const char *path) {
    if (!comment_of(reduction))
        return NULL;
    struct strbuf out = start_preamble(
        reduction, reproduce_command_for(reduction, &reduction->oracle.command, path), stray->failure);
    add_comment_line(
        &out, comment_of(reduction), "Met:",
        stray->by_shortcut
            ? "on the way to another failure, in a test that took shortcuts; an edit may have caused it"
            : "on the way to another failure; an edit may have caused it");
    return strbuf_detach(&out);
}

// The start of the next line, if this one is a comment that starts with `label`.
static char *skip_comment_line(char *line, const char *comment, const char *label) {
    size_t mark = strlen(comment);
    char *end = strchr(line, '\n');
    return end && str_starts_with(line, comment) && line[mark] == ' ' &&
                   str_starts_with(line + mark + 1, label)
               ? end + 1
               : NULL;
}

void preamble_strip(struct strbuf *text, const struct language *language) {
    static const char *const required[] = {PREAMBLE_START, "Command:", "Toolchain:", "Failure:"};
    static const char *const optional[] = {"Folder:", "Input:", "Result:", "Met:"};
    if (!language->comment || !text->len)
        return;
    char *start = text->data + preamble_offset(text->data), *at = start;
    for (size_t i = 0; i < COUNT_OF(required); i++)
        if (!(at = skip_comment_line(at, language->comment, required[i])))
            return;
    for (size_t i = 0; i < COUNT_OF(optional); i++) {
        char *next = skip_comment_line(at, language->comment, optional[i]);
        at = next ? next : at;
    }
    memmove(start, at, text->len - (size_t)(at - text->data));
    strbuf_set_len(text, text->len - (size_t)(at - start));
}

double result_seconds(const struct reduction *reduction) {
    return reduction->earlier_seconds + clock_seconds() - reduction->started;
}

const struct candidate *result_candidate(const struct reduction *reduction) {
    return reduction->saved ? reduction->saved : reduction->search.history.confirmed.candidate;
}

void result_print_summary(const struct reduction *reduction, FILE *stream) {
    const struct search *search = &reduction->search;
    const struct candidate *result = result_candidate(reduction);
    bool is_project = task_is_project(reduction->task);
    for (size_t i = 0; i < result->files.len && result->tokens <= SHOWN_TOKENS && search_is_going(search);
         i++) {
        const struct source *file = result->files.items[i];
        if (is_project && !file->len)
            continue;
        if (is_project)
            safe_printf(stream, "\n%s:", project_result_name(reduction, i));
        safe_printf(stream, "\n%s%s\n", file->text, str_ends_with(file->text, "\n") ? "" : "\n");
    }
    safe_printf(stream, "Reduced %zu tokens to %zu in %.1f s and %zu tests: %s\n", reduction->task->tokens,
                result->tokens, result_seconds(reduction), search->pool.totals.tests,
                reduction->task->shown_output);
    if (reduction->merged)
        safe_printf(stream, "One merged file fails too: %s, as %s with the other files empty\n",
                    reduction->merged, project_result_name(reduction, reduction->merged_into));
    else if (is_project && candidate_count_needed(result) == 1)
        fputs("One file fails too: the others are empty, so there is nothing to merge\n", stream);
    for (size_t i = 0; i < reduction->strays.len; i++)
        safe_printf(stream, "Also met: %s: %s\n", reduction->strays.items[i],
                    strays_at(reduction->oracle.strays, i)->failure);
    if (!search_is_going(search))
        fprintf(stream, "%s; add --resume to go on\n",
                search->status.state == SEARCH_OUT_OF_TIME ? "Stopped at the time limit" : "Interrupted");
    else if (!result->tokens)
        fprintf(stream, "Nothing is left, so the failure does not depend on %s\n",
                is_project ? "these files" : "this file");
}

static json_t *passes_json(const struct search *search) {
    json_t *passes = json_array();
    for (size_t i = 0; i < search->beliefs.passes.count; i++) {
        const struct pass_record *record = beliefs_record_at(&search->beliefs, i);
        if (record->tests)
            json_array_append_new(passes,
                                  json_pack("{s:s, s:I, s:I, s:I, s:f}", "name", record->pass->name, "tests",
                                            (json_int_t)record->tests, "successes",
                                            (json_int_t)record->successes, "tokens_removed",
                                            (json_int_t)record->tokens_removed, "seconds", record->seconds));
    }
    return passes;
}

static json_t *costs_json(const struct search_totals *totals) {
    struct rusage own;
    getrusage(RUSAGE_SELF, &own);
    double cpu = (double)(own.ru_utime.tv_sec + own.ru_stime.tv_sec) +
                 (double)(own.ru_utime.tv_usec + own.ru_stime.tv_usec) * 1e-6;
    return json_pack("{s:f, s:f, s:f, s:f, s:f, s:f}", "own_cpu_seconds", cpu, "own_peak_mb",
                     (double)own.ru_maxrss / 1024, "test_seconds", totals->seconds[JOB_TEST], "probe_seconds",
                     totals->seconds[JOB_PROBE], "confirm_seconds", totals->seconds[JOB_CONFIRM],
                     "libclang_seconds", totals->seconds[JOB_STUDY]);
}

static void add_files_json(json_t *json, const struct reduction *reduction) {
    json_t *files = json_array();
    for (size_t i = 0; i < reduction->task->candidate->files.len; i++) {
        const struct source *before = reduction->task->candidate->files.items[i];
        json_array_append_new(
            files,
            json_pack("{s:o, s:s, s:I, s:I}", "name", cli_json_string(project_result_name(reduction, i)),
                      "language", before->language->name, "tokens_before", (json_int_t)before->tokens,
                      "tokens_after", (json_int_t)result_candidate(reduction)->files.items[i]->tokens));
    }
    json_object_set_new(json, "files", files);
    json_object_set_new(json, "merged", reduction->merged ? cli_json_string(reduction->merged) : json_null());
}

static json_t *strays_json(const struct reduction *reduction) {
    json_t *strays = json_array();
    for (size_t i = 0; i < reduction->strays.len; i++)
        json_array_append_new(
            strays, json_pack("{s:o, s:o}", "path", cli_json_string(reduction->strays.items[i]), "failure",
                              cli_json_string(strays_at(reduction->oracle.strays, i)->failure)));
    return strays;
}

json_t *result_json(const struct reduction *reduction) {
    const struct search *search = &reduction->search;
    char *command = reproduce_command(reduction);
    json_t *json = json_pack("{s:i}", "format", JSON_FORMAT);
    json_object_set_new(json, "input", cli_json_string(reduction->options->input));
    json_object_set_new(json, "output", cli_json_string(reduction->task->shown_output));
    json_object_set_new(json, "finished", json_boolean(search_is_going(search)));
    json_object_set_new(json, "tokens_before", json_integer((json_int_t)reduction->task->tokens));
    json_object_set_new(json, "tokens_after", json_integer((json_int_t)result_candidate(reduction)->tokens));
    json_object_set_new(json, "tests", json_integer((json_int_t)search->pool.totals.tests));
    json_object_set_new(json, "real_tests", json_integer((json_int_t)search->pool.totals.real_tests));
    json_object_set_new(json, "cache_hits", json_integer((json_int_t)search->pool.totals.cache_hits));
    json_object_set_new(json, "rollbacks", json_integer((json_int_t)search->history.rollbacks));
    json_object_set_new(json, "seconds", json_real(result_seconds(reduction)));
    if (reduction->options->simulated_jobs)
        json_object_set_new(json, "simulated_seconds", json_real(pool_now(&search->pool)));
    json_object_set_new(json, "signature", cli_json_string(reduction->signature));
    json_object_set_new(json, "input_failure", cli_json_string(reduction->input_quote));
    json_object_set_new(json, "result_failure", cli_json_string(reduction->result_quote));
    json_object_set_new(json, "other_failures", strays_json(reduction));
    json_object_set_new(json, "failure_rate", json_real(reduction->oracle.rate));
    json_object_set_new(json, "command", cli_json_string(command));
    json_object_set_new(json, "folder", cli_json_string(reduction->task->folder));
    json_object_set_new(json, "toolchain", cli_json_string(reduction->toolchain));
    if (task_is_project(reduction->task))
        add_files_json(json, reduction);
    json_object_set_new(json, "costs", costs_json(&search->pool.totals));
    json_object_set_new(json, "passes", passes_json(search));
    free(command);
    return json;
}
