#include "common/toolchain/nvcc_plan.h"

#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/str.h"

#define NAME_CHARS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

const char *nvcc_step_option(const struct nvcc_step *step, const char *option) {
    return strlist_after(&step->argv, option);
}

const char *nvcc_step_joined_option(const struct nvcc_step *step, const char *prefix) {
    for (size_t i = 1; i < step->argv.len; i++)
        if (str_starts_with(step->argv.items[i], prefix))
            return step->argv.items[i] + strlen(prefix);
    return NULL;
}

// nvcc puts a variable only at the start of a word, as in "$CICC_PATH/cicc".
static void expand_variable(const struct nvcc_plan *plan, char **word) {
    if ((*word)[0] != '$')
        return;
    size_t len = strspn(*word + 1, NAME_CHARS);
    char *name = xmemdup(*word + 1, len);
    const char *value = strlist_value(&plan->env, name);
    free(name);
    if (!value)
        return;
    char *expanded = xformat("%s%s", value, *word + 1 + len);
    free(*word);
    *word = expanded;
}

static enum nvcc_step_kind classify(const struct nvcc_step *step) {
    static const struct {
        const char *tool;
        enum nvcc_step_kind kind;
    } tools[] = {
        {"cudafe++", NVCC_CUDAFE}, {"cicc", NVCC_CICC}, {"ptxas", NVCC_PTXAS}, {"fatbinary", NVCC_FATBINARY},
        {"nvlink", NVCC_NVLINK},   {"rm", NVCC_REMOVE}, {"--", NVCC_INTERNAL},
    };
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (str_equal(step->tool, tools[i].tool))
            return tools[i].kind;
    if (!strlist_contains(&step->argv, "-E"))
        return nvcc_step_option(step, "-o") ? NVCC_HOST_COMPILE : NVCC_OTHER;
    for (size_t i = 1; i < step->argv.len; i++)
        if (str_starts_with(step->argv.items[i], "-D__CUDA_ARCH__="))
            return NVCC_PREPROCESS_DEVICE;
    return NVCC_PREPROCESS_HOST;
}

// Takes a final "> FILE" off the line. With --threads, nvcc also collects each step's messages, in files that
// are of no use to a replay and whose paths it does not quote.
static char *cut_redirection(char *line) {
    char *arrow = NULL;
    bool quoted = false;
    for (char *at = line; *at && !arrow; at++) {
        if (*at == '\\' && at[1])
            at++;
        else if (*at == '"')
            quoted = !quoted;
        else if (!quoted && str_starts_with(at, " > "))
            arrow = at;
    }
    if (!arrow)
        return NULL;
    *arrow = '\0';
    struct strlist target = {0};
    if (!strstr(arrow + 1, "_stdout 2>"))
        strlist_split_shell(&target, arrow + strlen(" > "), NULL);
    char *path = target.len ? xstrdup(target.items[0]) : NULL;
    strlist_release(&target);
    return path;
}

static bool add_step(struct nvcc_plan *plan, char *line, struct error *error) {
    struct nvcc_step step = {.stdout_path = cut_redirection(line)};
    if (str_starts_with(line, "rm ")) { // its path is not quoted
        strlist_add(&step.argv, "rm");
        strlist_add(&step.argv, line + strlen("rm "));
    } else if (!strlist_split_shell(&step.argv, line, error)) {
        strlist_release(&step.argv);
        free(step.stdout_path);
        return error_prefix(error, "cannot read a step of nvcc --dryrun");
    }
    if (!step.argv.len) {
        free(step.stdout_path);
        return true;
    }
    for (size_t i = 0; i < step.argv.len; i++)
        expand_variable(plan, &step.argv.items[i]);
    step.tool = xstrdup(path_basename(step.argv.items[0]));
    step.kind = classify(&step);
    vec_push(&plan->steps, step);
    return true;
}

// A step goes on past a newline that is part of a folder's name.
static size_t line_length(const char *line) {
    size_t len = 0;
    for (bool quoted = false;
         line[len] && (line[len] != '\n' || (quoted && !str_starts_with(line + len, "\n#$ "))); len++) {
        quoted ^= line[len] == '"';
        len += line[len] == '\\' && line[len + 1] && line[len + 1] != '\n';
    }
    return len;
}

bool nvcc_plan_parse(struct nvcc_plan *plan, const char *dryrun_output, struct error *error) {
    *plan = (struct nvcc_plan){0};
    bool ok = true;
    for (const char *next = dryrun_output; *next && ok;) {
        size_t len = line_length(next);
        if (str_starts_with(next, "#$ ")) {
            char *line = xmemdup(next + 3, len - 3);
            size_t name_len = strspn(line, NAME_CHARS);
            if (name_len && line[name_len] == '=')
                strlist_add(&plan->env, line);
            else
                ok = add_step(plan, line, error);
            free(line);
        }
        next += len + (next[len] == '\n');
    }
    return ok && (plan->steps.len || error_set(error, "nvcc --dryrun lists no steps"));
}

bool nvcc_plan_query(struct nvcc_plan *plan, const struct strlist *command, const char *dir, char *const *env,
                     struct error *error) {
    *plan = (struct nvcc_plan){0};
    struct strlist argv = {0};
    strlist_add_all(&argv, command);
    strlist_add(&argv, "--dryrun");
    struct process_spec spec = {
        .argv = argv.items, .dir = dir, .env = env, .merge_output = true, .timeout = 120};
    struct process_result result;
    bool ok = process_run(&spec, &result, error);
    if (ok && process_succeeded(&result)) {
        ok = nvcc_plan_parse(plan, strbuf_text(&result.out), error);
    } else if (ok) {
        const char *said = strbuf_text(&result.out);
        while (str_starts_with(said, "#$ ") && strchr(said, '\n'))
            said = strchr(said, '\n') + 1;
        ok = error_set(error, "nvcc refuses the command: %.*s", (int)strcspn(said, "\n"), said);
    }
    process_result_release(&result);
    strlist_release(&argv);
    return ok;
}

void nvcc_plan_release(struct nvcc_plan *plan) {
    for (size_t i = 0; i < plan->steps.len; i++) {
        free(plan->steps.items[i].tool);
        free(plan->steps.items[i].stdout_path);
        strlist_release(&plan->steps.items[i].argv);
    }
    vec_release(&plan->steps);
    strlist_release(&plan->env);
}
