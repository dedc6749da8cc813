// Which targets and kernels of a dump the options pick.
#include "common/base/safe_text.h"
#include "irdump/text/scan.h"
#include "irdump/views/scope.h"

bool takes_several_archs(const struct options *options) {
    return options->command == COMMAND_DUMP || options->command == COMMAND_STATS ||
           options->command == COMMAND_LIST || options->resources;
}

// Returns whether any is left.
static bool skip_other_kernels(const struct options *options, struct target *target) {
    bool any = false;
    for (size_t i = 0; i < target->kernels.len; i++) {
        struct kernel *kernel = &target->kernels.items[i];
        kernel->skipped = !name_matches(options->filter.kernel, kernel->name);
        any |= !kernel->skipped;
    }
    return any;
}

static void add_view(struct scope *scope, struct dump *dump, struct target *target) {
    vec_push(&scope->views, (struct view){scope->options, scope->printer, dump, target, scope->profile});
    printer_learn_kernels(scope->printer, target);
}

// Every architecture unless --arch picks some, so that a check in CI misses none.
static bool choose_compiled(struct scope *scope, struct dump *dump, int side, struct error *error) {
    const struct options *options = scope->options;
    const struct strlist *archs = &options->request.archs;
    bool takes_several = takes_several_archs(options) || scope->is_build;
    for (size_t i = 0; takes_several && !scope->is_build && i < archs->len; i++)
        if (!dump_find_target(dump, archs->items[i], error))
            return false;
    struct target *chosen =
        dump_find_target(dump, archs->len ? archs->items[side % archs->len] : NULL, error);
    if (!takes_several && !archs->len && dump->targets.len > 1 &&
        dump->targets.items[1].files[ARTIFACT_CUBIN])
        safe_printf(stderr, "irdump: this is %s; --arch picks another of the dump's architectures\n",
                    chosen->arch);
    for (size_t i = 0; i < dump->targets.len; i++) {
        struct target *target = &dump->targets.items[i];
        bool has_code = target->files[ARTIFACT_CUBIN] || archs->len || options->command == COMMAND_LIST;
        if (target == chosen || (takes_several && has_code && arch_is_among(dump, target->arch, archs))) {
            skip_other_kernels(options, target);
            add_view(scope, dump, target);
        }
    }
    return chosen || scope->is_build;
}

// Whether a module has the form of code that the command looks at, where cubins and PTX are modules apart.
static bool has_wanted_form(const struct options *options, const struct target *target) {
    if (options->command == COMMAND_LIST || options->command == COMMAND_DUMP)
        return true;
    return options->stage == STAGE_PTX ? target->files[STAGE_PTX] || !target_has_cubin(target)
                                       : target_has_cubin(target);
}

static void keep_wanted_form(const struct options *options, target_list *targets) {
    size_t kept = 0;
    for (size_t i = 0; i < targets->len; i++)
        if (has_wanted_form(options, targets->items[i]))
            targets->items[kept++] = targets->items[i];
    targets->len = kept ? kept : targets->len;
}

static void keep_newest(target_list *targets) {
    int newest = 0;
    for (size_t i = 0; i < targets->len; i++)
        if (number_after(targets->items[i]->arch, "_") > newest)
            newest = number_after(targets->items[i]->arch, "_");
    struct strlist others = {0};
    struct strbuf text = {0};
    size_t kept = 0;
    for (size_t i = 0; i < targets->len; i++) {
        if (number_after(targets->items[i]->arch, "_") == newest)
            targets->items[kept++] = targets->items[i];
        else if (!strlist_contains(&others, targets->items[i]->arch))
            strlist_add(&others, targets->items[i]->arch);
    }
    targets->len = kept;
    strlist_join_shell(&others, &text);
    if (others.len)
        safe_printf(stderr, "irdump: this is %s; --arch picks another: %s\n", targets->items[0]->arch,
                    text.data);
    strlist_release(&others);
    strbuf_release(&text);
}

static bool choose_modules(struct scope *scope, struct dump *dump, int side, struct error *error) {
    const struct options *options = scope->options;
    struct strlist archs = options->request.archs;
    if (archs.len > 1 && !takes_several_archs(options))
        archs = (struct strlist){.items = archs.items + side, .len = 1};
    for (size_t i = 0; i < archs.len; i++)
        if (!dump_find_target(dump, archs.items[i], error))
            return false;
    target_list targets = {0};
    bool has_module = false;
    for (struct target *target = dump->targets.items; target < dump->targets.items + dump->targets.len;
         target++) {
        bool is_named = !options->module || regex_matches(options->module, target->module.name);
        has_module |= is_named;
        if (is_named && arch_is_among(dump, target->arch, &archs) && skip_other_kernels(options, target))
            vec_push(&targets, target);
    }
    keep_wanted_form(options, &targets);
    if (!takes_several_archs(options))
        keep_newest(&targets);
    for (size_t i = 0; i < targets.len; i++)
        add_view(scope, dump, targets.items[i]);
    vec_release(&targets);
    return has_module ||
           error_set(error, "--module matches no module of %s; `irdump list` names them", scope->name);
}

bool scope_choose(struct scope *scope, struct dump *dump, int side, struct error *error) {
    return (dump_has_modules(dump) ? choose_modules : choose_compiled)(scope, dump, side, error);
}
