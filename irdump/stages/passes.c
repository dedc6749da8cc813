#include "irdump/stages/passes.h"

#include "common/base/alloc.h"
#include "irdump/stages/replay.h"
#include "irdump/text/scan.h"

struct measure {
    int size, live_registers;
    int suspect;   // a pass since the last report that may have changed the function without one, or -1
    bool selected; // instruction selection has run, so the function's later passes work on machine IR
};

struct survey {
    VEC(struct pass) passes;
    struct strmap function_index;
    VEC(struct measure) measures;
    const char *function; // the latest that was named
    bool awaits_verdict;  // clang has not yet said whether the latest pass changed anything
};

static struct measure *measure_of(struct survey *survey, const char *function) {
    size_t index = strmap_number(&survey->function_index, function, strlen(function));
    if (index >= survey->measures.len)
        vec_push(&survey->measures, (struct measure){-1, -1, -1, false});
    return &survey->measures.items[index];
}

// `unit` is "function (NAME)", "SCC (NAME, ...)", "loop" or "module (...)", or from a recent LLVM "NAME",
// "(NAME)", "loop ... in function NAME" or "[module]".
static const char *function_of_unit(const struct survey *survey, char *unit) {
    if (str_starts_with(unit, "module") || str_starts_with(unit, "[module]") ||
        strstr(unit, "<<null function>>"))
        return "";
    char *name = skip_past(unit, " in function ");
    if (!name && (str_equal(unit, "loop") || str_starts_with(unit, "loop ")))
        return survey->function;
    if (!name)
        name = strrchr(unit, '(') ? strrchr(unit, '(') + 1 : unit;
    name[strcspn(name, ",)")] = '\0';
    return name;
}

// "PASS on UNIT". A pass's own name may hold " on ".
static void read_pass(struct survey *survey, char *text) {
    char *unit = NULL;
    for (char *at = text; (at = strstr(at, " on ")); at++)
        unit = at;
    if (unit)
        *unit = '\0';
    bool may_be_silent = (unit && str_starts_with(unit + 1, "on loop")) || strstr(text, "Inlining");
    struct pass pass = {.name = text,
                        .function = unit ? function_of_unit(survey, unit + strlen(" on ")) : "",
                        .size = -1,
                        .live_registers = -1};
    pass.changed = pass.is_machine = strstr(text, "DAG->DAG") || str_equal(text, "nvptx-isel");
    if (*pass.function) {
        survey->function = pass.function;
        struct measure *measure = measure_of(survey, pass.function);
        pass.is_machine = measure->selected |= pass.is_machine;
        if (may_be_silent && measure->suspect < 0)
            measure->suspect = (int)survey->passes.len;
    }
    vec_push(&survey->passes, pass);
    survey->awaits_verdict = true;
}

// NVIDIA's report after a pass, optional or not. Inlining and passes that delete their loop give none, so the
// next change in size is theirs.
static void read_report(struct survey *survey, char *text) {
    char *function = skip_past(text, "\tFunction: ");
    const char *name = function ? skip_past(function, "\tPass: ") : NULL;
    if (!name)
        return;
    int size = number_after(text, "Function Size: "), live_registers = number_after(text, "RRegs: ");
    *strchrnul(function, '\t') = '\0';
    survey->function = function;
    struct measure *before = measure_of(survey, function);
    struct measure now = {size, live_registers, -1, before->selected};
    struct pass *latest = survey->passes.len ? &vec_last(&survey->passes) : NULL;
    struct pass *cause = before->suspect < 0 ? NULL : &survey->passes.items[before->suspect];
    if (latest && survey->awaits_verdict && str_equal(latest->name, name)) {
        cause = cause ? cause : latest;
        latest->function = function;
        latest->size = now.size;
        latest->live_registers = now.live_registers;
        survey->awaits_verdict = false;
    }
    if (cause && before->size >= 0 &&
        (before->size != now.size || before->live_registers != now.live_registers)) {
        cause->changed = true;
        cause->size = now.size;
        cause->live_registers = now.live_registers;
    }
    *before = now;
}

// What clang prints around the latest pass. `next` is the text after this line.
static void read_verdict(struct survey *survey, const char *text, const char *next) {
    struct pass *pass = &vec_last(&survey->passes);
    if (!strstr(text, pass->name))
        return;
    if (str_starts_with(text, " Running pass ")) {
        pass->ordinal = number_after(text, "pass ");
    } else if (str_starts_with(text, "*** IR ")) {
        pass->changed = !strstr(text, " omitted because") && !strstr(text, " ignored ***");
        pass->is_machine |= str_starts_with(next, "# Machine code");
        survey->awaits_verdict = false;
    }
}

static void read_log(char *cursor, struct strbuf *table) {
    struct survey survey = {.function = ""};
    for (char *text, *rest; (text = scan_line(&cursor));) {
        if ((rest = skip_prefix(text, "BISECT: running pass (")) &&
            scan_number(rest) == (int)survey.passes.len + 1 && (rest = skip_past(rest, ") ")))
            read_pass(&survey, rest);
        else if (str_starts_with(text, "Max Live RRegs: "))
            read_report(&survey, text);
        else if (survey.awaits_verdict)
            read_verdict(&survey, text, cursor);
    }
    for (size_t i = 0; i < survey.passes.len; i++) {
        const struct pass *pass = &survey.passes.items[i];
        strbuf_addf(table, "%d\t%d\t%d\t%d\t%d\t%s\t%s\n", pass->changed, pass->is_machine, pass->size,
                    pass->live_registers, pass->ordinal, pass->name, pass->function);
    }
    vec_release(&survey.passes);
    vec_release(&survey.measures);
    strmap_release(&survey.function_index);
}

bool passes_survey(const struct dump *dump, const struct target *target, struct strbuf *table,
                   struct error *error) {
    const char *nvidia[] = {"-opt-bisect-limit=-1", "-extra-print-after-all", NULL};
    const char *clang[] = {"-opt-bisect-limit=-1", "-print-changed", "-print-pass-numbers", NULL};
    bool is_clang = dump->request.driver == DRIVER_CLANG, ok = true;
    const char **options = is_clang ? clang : nvidia;
    // A compiler that lacks one of the extras may still list its passes without it.
    for (size_t count = (is_clang ? COUNT_OF(clang) : COUNT_OF(nvidia)) - 1; ok && count && !table->len;
         count--) {
        options[count] = NULL;
        struct replay_result result;
        ok = replay_run(dump, target, &(struct replay){.optimizer_options = options}, &result, error);
        read_log(result.log.data, table);
        replay_result_release(&result);
    }
    return ok;
}

bool pass_list_load(struct pass_list *list, const struct dump *dump, const struct target *target,
                    struct error *error) {
    *list = (struct pass_list){0};
    const char *file = target->files[ARTIFACT_PASSES];
    if (!dump_read(dump, file, &list->text, error))
        return false;
    char *cursor = list->text.data;
    for (char *text; (text = scan_line(&cursor));) {
        int numbers[5];
        for (size_t i = 0; i < COUNT_OF(numbers); i++)
            numbers[i] = (int)strtol(text, &text, 10);
        if (*text++ != '\t')
            return error_set(error, "%s/%s is damaged at line %zu", dump->name, file, list->passes.len + 1);
        char *function = strchrnul(text, '\t');
        if (*function)
            *function++ = '\0';
        vec_push(&list->passes,
                 (struct pass){text, function, numbers[0], numbers[1], numbers[2], numbers[3], numbers[4]});
    }
    for (size_t i = 0; i < list->passes.len; i++)
        list->has_marks |= list->passes.items[i].size >= 0 || dump->request.driver == DRIVER_CLANG;
    return list->passes.len || error_set(error, "%s/%s is empty", dump->name, file);
}

void pass_list_release(struct pass_list *list) {
    strbuf_release(&list->text);
    vec_release(&list->passes);
}
