#include "common/toolchain/nvcc_plan.h"

#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/str.h"

#define NAME_CHARS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

bool nvcc_is_program(const char *program) {
    const char *name = path_basename(program);
    return str_equal(name, "nvcc") || str_starts_with(name, "nvcc-");
}

const char *nvcc_plan_variable(const struct nvcc_plan *plan, const char *name) {
    size_t len = strlen(name);
    for (size_t i = plan->env.len; i-- > 0;)
        if (strncmp(plan->env.items[i], name, len) == 0 && plan->env.items[i][len] == '=')
            return plan->env.items[i] + len + 1;
    return NULL;
}

const char *nvcc_step_option(const struct nvcc_step *step, const char *option) {
    for (size_t i = 1; i + 1 < step->argv.len; i++)
        if (str_equal(step->argv.items[i], option))
            return step->argv.items[i + 1];
    return NULL;
}

// nvcc puts a variable only at the start of a word, as in "$CICC_PATH/cicc".
static void expand_variable(const struct nvcc_plan *plan, char **word) {
    if ((*word)[0] != '$')
        return;
    size_t len = strspn(*word + 1, NAME_CHARS);
    char *name = xmemdup(*word + 1, len);
    const char *value = nvcc_plan_variable(plan, name);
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

static bool add_step(struct nvcc_plan *plan, const char *line, struct error *error) {
    struct nvcc_step step = {0};
    if (str_starts_with(line, "rm ")) { // its path is not quoted
        strlist_add(&step.argv, "rm");
        strlist_add(&step.argv, line + strlen("rm "));
    } else if (!strlist_split_shell(&step.argv, line, error)) {
        strlist_release(&step.argv);
        return error_prefix(error, "cannot read a step of nvcc --dryrun");
    }
    size_t len = step.argv.len;
    if (len == 0)
        return true;
    for (size_t i = 0; i < len; i++)
        expand_variable(plan, &step.argv.items[i]);
    if (len > 2 && str_equal(step.argv.items[len - 2], ">")) {
        step.stdout_path = xstrdup(step.argv.items[len - 1]);
        strlist_remove(&step.argv, len - 1);
        strlist_remove(&step.argv, len - 2);
    }
    step.tool = xstrdup(path_basename(step.argv.items[0]));
    step.kind = classify(&step);
    vec_push(&plan->steps, step);
    return true;
}

bool nvcc_plan_parse(struct nvcc_plan *plan, const char *dryrun_output, struct error *error) {
    *plan = (struct nvcc_plan){0};
    bool ok = true;
    for (const char *next = dryrun_output; *next && ok;) {
        size_t len = strcspn(next, "\n");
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

bool nvcc_plan_query(struct nvcc_plan *plan, const struct strlist *command, const char *dir,
                     struct error *error) {
    *plan = (struct nvcc_plan){0};
    struct strlist argv = {0};
    strlist_add_all(&argv, command);
    strlist_add(&argv, "--dryrun");
    struct process_spec spec = {.argv = argv.items, .dir = dir, .merge_output = true, .timeout = 120};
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
