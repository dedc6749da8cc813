#include "autodd/testers/local/observation.h"

#include <stdio.h>

#include "common/base/alloc.h"
#include "common/base/lines.h"
#include "common/base/str.h"
#include "common/toolchain/nvcc_plan.h"

void observation_release(struct observation *observation) {
    strbuf_release(&observation->output);
    strbuf_release(&observation->printed);
    vec_release(&observation->steps);
    *observation = (struct observation){0};
}

void observation_begin_step(struct observation *observation, const char *tool) {
    struct step_mark mark = {.offset = observation->output.len};
    snprintf(mark.name.tool, sizeof mark.name.tool, "%s", tool);
    for (size_t i = 0; i < observation->steps.len; i++)
        mark.name.repeat += str_equal(observation->steps.items[i].name.tool, mark.name.tool);
    vec_push(&observation->steps, mark);
}

static void add_verbose_output(struct observation *observation, const struct strbuf *output) {
    for (struct line rest = {output->data, output->len}, line; line_next(&rest, &line);) {
        if (str_starts_with(line.text, "#$ ")) {
            char *text = xmemdup(line.text, line.len);
            struct nvcc_plan plan;
            if (nvcc_plan_parse(&plan, text, NULL))
                observation_begin_step(observation, plan.steps.items[0].tool);
            nvcc_plan_release(&plan);
            free(text);
        } else if (!str_starts_with(line.text, "# --error 0x")) {
            strbuf_add(&observation->output, line.text, line.len);
            strbuf_add_char(&observation->output, '\n');
        }
    }
}

void observation_add(struct observation *observation, const struct process_result *result, bool verbose) {
    if (verbose)
        add_verbose_output(observation, &result->out);
    else
        strbuf_add(&observation->output, strbuf_text(&result->out), result->out.len);
    if (result->err.len && result->out.len && result->out.data[result->out.len - 1] != '\n')
        strbuf_add_char(&observation->output, '\n');
    strbuf_add(&observation->output, strbuf_text(&result->err), result->err.len);
    // What a shell would have printed.
    if (result->end == PROCESS_SIGNALED)
        strbuf_addf(&observation->output, "\n%s\n", strsignal(result->code));
    observation->end = result->end == PROCESS_REPLIED ? PROCESS_EXITED : result->end;
    observation->truncated |= result->truncated;
    observation->status = process_shell_status(result);
    memcpy(observation->culprit, result->culprit, sizeof observation->culprit);
    observation->seconds += result->seconds;
    observation->cpu_seconds += result->cpu_seconds;
    if (observation->peak_memory < result->peak_memory)
        observation->peak_memory = result->peak_memory;
}

void observation_add_steps(struct observation *observation, const struct observation *more) {
    for (size_t i = 0; i < more->steps.len; i++) {
        const struct step_mark *step = &more->steps.items[i];
        size_t end = i + 1 < more->steps.len ? step[1].offset : more->output.len;
        observation_begin_step(observation, step->name.tool);
        strbuf_add(&observation->output, strbuf_text(&more->output) + step->offset, end - step->offset);
    }
    observation->end = more->end;
    observation->status = more->status;
    observation->truncated |= more->truncated;
    memcpy(observation->culprit, more->culprit, sizeof observation->culprit);
}

struct step_name observation_step_at(const struct observation *observation, size_t offset) {
    for (size_t i = observation->steps.len; i-- > 0;)
        if (observation->steps.items[i].offset <= offset)
            return observation->steps.items[i].name;
    return (struct step_name){0};
}
