// irdump FILE: each step's time and output, and each kernel's resources.
#include "common/base/safe_text.h"
#include "irdump/views/scope.h"

static void print_steps(const struct view *view) {
    struct printer *printer = view->printer;
    print(printer, STYLE_HEADING, "\n%-20s %-12s %8s %10s\n", "step", "arch", "time", "output");
    for (size_t i = 0; i < view->dump->steps.len; i++) {
        const struct step *step = &view->dump->steps.items[i];
        char size[16];
        print(printer, STYLE_PLAIN, "%-20s %-12s ", step->name, step->arch ? step->arch : "");
        if (step->outcome == STEP_SKIPPED) {
            print(printer, STYLE_FAINT, "%8s\n", "not run");
            continue;
        }
        print(printer, STYLE_PLAIN, step->seconds > 0 ? "%6.2f s" : "   built", step->seconds);
        if (step->outcome == STEP_FAILED) {
            print(printer, STYLE_BAD, " %10s  %s", "FAILED", step->failure ? step->failure : "");
        } else if (step->output) {
            print(printer, STYLE_PLAIN, " %10s", format_size(size, step->bytes));
            print(printer, STYLE_FAINT, "  %s", step->output);
        }
        print(printer, STYLE_PLAIN, "\n");
    }
}

static void print_kernels(struct printer *printer, const struct target *target) {
    if (!target->kernels.len || !target->files[ARTIFACT_CUBIN])
        return;
    print(printer, STYLE_HEADING, "\nregisters  shared B  stack B  spill st/ld B  kernel (%s)\n",
          target->arch);
    for (size_t i = 0; i < target->kernels.len; i++) {
        const struct kernel *kernel = &target->kernels.items[i];
        print_figure(printer, STYLE_PLAIN, 9, kernel->registers);
        print_figure(printer, STYLE_PLAIN, 10, kernel->shared_bytes);
        print_figure(printer, STYLE_WARNING, 9, kernel->stack_bytes);
        print_figure(printer, STYLE_BAD, 8, kernel->spill_store_bytes);
        print_figure(printer, STYLE_BAD, 7, kernel->spill_load_bytes);
        print(printer, STYLE_PLAIN, "  ");
        print_name(printer, STYLE_PLAIN, kernel->name, NAME_BRIEF);
        print(printer, STYLE_PLAIN, "\n");
    }
}

static void print_stages(const struct view *view, const struct target *target) {
    print(view->printer, STYLE_PLAIN, "%s stages:", target->arch);
    bool any = false;
    for (int stage = 0; stage < STAGE_COUNT; stage++) {
        if (target->files[stage])
            print(view->printer, STYLE_PLAIN, " %s", artifact_names[stage]);
        any |= target->files[stage] != NULL;
    }
    if (!any)
        print(view->printer, STYLE_PLAIN, " none");
    const char *lead = "; on first use:";
    for (int stage = 0; stage < STAGE_COUNT && !view->options->all && !dump_failed_step(view->dump);
         stage++) {
        if (target->files[stage] || target->missing[stage] || !dump_knows(view->dump, stage) ||
            (stage == STAGE_SASS && !target->files[ARTIFACT_CUBIN]))
            continue;
        print(view->printer, STYLE_FAINT, "%s %s", lead, artifact_names[stage]);
        lead = "";
    }
    print(view->printer, STYLE_PLAIN, "\n");
}

// A module's sources turn up when its stages are read.
static void make_everything(struct dump *dump) {
    struct progress progress;
    progress_init(&progress, stderr);
    for (struct target *target = dump->targets.items; target < dump->targets.items + dump->targets.len;
         target++) {
        struct error reasons[ARTIFACT_COUNT];
        progress_update(&progress, "making the stages of %s",
                        target->module.name ? target->module.name : target->arch);
        stages_ensure(dump, &target, 1, ~0U, reasons);
        progress_clear(&progress);
        struct listing code = {0};
        if (target->module.name)
            stage_load(&code, dump, target, target_has_cubin(target) ? STAGE_SASS : STAGE_PTX, NULL, NULL);
        listing_release(&code);
        for (int artifact = 0; artifact < ARTIFACT_COUNT; artifact++) {
            bool is_due = target->module.name ? artifact == STAGE_SASS && target_has_cubin(target)
                                              : artifact <= STAGE_SASS || artifact == ARTIFACT_PASSES;
            if (is_due && *reasons[artifact].message)
                cli_warning("no %s for %s: %s", artifact_names[artifact], target->arch,
                            reasons[artifact].message);
        }
    }
}

int view_summary(const struct scope *scope) {
    struct dump *dump = scope->dumps.items[0];
    const struct view *view = &(struct view){scope->options, scope->printer, dump, NULL, NULL};
    if (scope->is_build)
        return view_list(scope);
    if (view->options->all)
        make_everything(dump);
    print(view->printer, STYLE_HEADING, "%s", dump->request.source_word);
    print(view->printer, STYLE_PLAIN, " -> %s (%s, %.2f s)\n", dump->name, dump->toolchain, dump->seconds);
    if (dump->steps.len)
        print_steps(view);
    for (size_t i = 0; !dump_has_modules(dump) && i < dump->targets.len; i++)
        print_kernels(view->printer, &dump->targets.items[i]);
    print(view->printer, STYLE_PLAIN, "\n");
    if (dump_has_modules(dump))
        print_kernel_list(scope);
    for (size_t i = 0; !dump_has_modules(dump) && i < dump->targets.len; i++)
        print_stages(view, &dump->targets.items[i]);
    printer_flush(view->printer);

    struct strbuf messages = {0};
    if (dump_failed_step(dump))
        report_failed_compile(dump);
    else if (dump_read(dump, MESSAGES_FILE, &messages, NULL))
        safe_printf(stderr, "%s", strbuf_text(&messages));
    strbuf_release(&messages);
    return view_finish(view, dump_to_json(dump), dump_failed_step(dump) ? EXIT_NEGATIVE : 0);
}
