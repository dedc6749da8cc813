// What the page shows of one target: its stages, and its kernels with their loops and findings.
#include "irdump/views/page_data.h"
#include "irdump/views/study.h"

static void add_stage(struct page *page, enum artifact stage, const struct error *reason,
                      const struct study *study) {
    struct listing loaded = {0};
    struct error error = *reason;
    const struct listing *studied = stage == STAGE_SASS  ? study->evidence.sass
                                    : stage == STAGE_PTX ? study->evidence.ptx
                                                         : NULL;
    bool *lines = studied          ? select_lines(studied, &page->view->options->filter)
                  : *error.message ? NULL
                                   : view_load(page->view, stage, &loaded, &error);
    strbuf_addf(page_item(page), "\"%s\":{%s", artifact_names[stage], lines ? "" : "\"missing\":");
    if (lines)
        page_add_listing(page, studied ? studied : &loaded, lines);
    else
        page_add_string(page, error.message);
    strbuf_add_char(&page->json, '}');
    free(lines);
    listing_release(&loaded);
}

static void summarize_loop(const struct page *page, const struct flow *flow, const struct sample *samples,
                           int index, struct strbuf *out) {
    const struct mix *mix = &flow->loops.items[index].mix;
    struct sample whole = samples[0], own = samples[index + 1];
    if (whole.count) {
        strbuf_addf(out, "%.1f%% of the samples%s", 100.0 * (double)own.count / (double)whole.count,
                    own.count ? " (" : "");
        describe_stalls(page->view->profile, &own, out);
        strbuf_add_str(out, own.count ? "); " : "; ");
    }
    strbuf_addf(out, "%d instructions", mix->total);
    if (mix->peak_live)
        strbuf_addf(out, ", %d live registers", mix->peak_live);
    for (enum opcode_group group = GROUP_LOADS; group < GROUP_COUNT; group++)
        for (size_t i = 0; i < mix->groups[group].len; i++)
            strbuf_addf(out, "%s%d %s",
                        i                       ? ", "
                        : group == GROUP_SPILLS ? "; spills: "
                                                : "; ",
                        mix->groups[group].items[i].count, mix->groups[group].items[i].name);
}

static void add_loops(struct page *page, const struct listing *code, const struct kernel *kernel) {
    const struct function *function = listing_find_function(code, kernel->name, strlen(kernel->name));
    struct flow flow;
    struct strbuf summary = {0};
    flow_make(&flow, code, function);
    struct sample *samples = flow_samples(&flow);
    strbuf_add_str(page_item(page), "\"loops\":[");
    for (int i = 0; i < (int)flow.loops.len; i++) {
        if (loop_repeats_wait(&flow, i))
            continue;
        const struct loop *loop = &flow.loops.items[i];
        const struct origin *place = listing_place(code, loop->origin);
        strbuf_addf(page_item(page), "[%d,\"%s\",%d,%d,%d", loop->depth, loop_title(loop),
                    place ? place->file : -1, place ? place->line : 0, loop_address(&flow, loop));
        strbuf_set_len(&summary, 0);
        summarize_loop(page, &flow, samples, i, &summary);
        page_add_string(page, summary.data);
        strbuf_add_char(&page->json, ']');
    }
    strbuf_add_char(&page->json, ']');
    strbuf_release(&summary);
    free(samples);
    flow_release(&flow);
}

static void add_findings(struct page *page, const struct study *study, const struct kernel *kernel) {
    struct findings findings;
    findings_collect(&findings, &study->evidence, kernel);
    const struct pressure *pressure = &findings.spill.pressure;
    strbuf_add_str(page_item(page), "\"findings\":[");
    for (enum finding_kind kind = 0; kind < FINDING_COUNT; kind++) {
        const struct finding *finding = &findings.of[kind];
        if (!finding->found)
            continue;
        strbuf_addf(page_item(page), "[\"%s\"", finding_names[kind]);
        page_add_string(page, finding->message.data);
        bool shows_peak = kind == FINDING_SPILL && pressure->sites.len;
        strbuf_addf(page_item(page), "\"%s\",[", shows_peak ? "live at the peak" : "instructions");
        for (size_t i = 0; shows_peak && i < pressure->sites.len; i++)
            strbuf_addf(page_item(page), "[%d,%d,%d]", pressure->sites.items[i].file,
                        pressure->sites.items[i].line, pressure->sites.items[i].registers);
        for (size_t i = 0; !shows_peak && i < finding->sites.len; i++)
            strbuf_addf(page_item(page), "[%d,%d,%d]", finding->sites.items[i].file,
                        finding->sites.items[i].line, finding->sites.items[i].instructions);
        strbuf_add_str(&page->json, "]]");
    }
    strbuf_add_char(&page->json, ']');
    findings_release(&findings);
}

static void add_kernel(struct page *page, const struct study *study, const struct kernel *kernel,
                       const char *name) {
    strbuf_add_str(page_item(page), "{\"symbol\":");
    page_add_string(page, kernel->name);
    strbuf_add_str(page_item(page), "\"name\":");
    page_add_string(page, page->view->options->mangled ? kernel->name : name);
    strbuf_addf(page_item(page), "\"registers\":%d,\"shared\":%d,\"stack\":%d,\"spilled\":%d",
                kernel->registers,
                kernel->shared_bytes + launch_shape_of(page->view->options, kernel).dynamic_shared_bytes,
                kernel->stack_bytes, kernel->spill_store_bytes);
    add_loops(page, study->code, kernel);
    add_findings(page, study, kernel);
    strbuf_add_char(&page->json, '}');
}

void page_add_module(struct page *page, const struct error *reasons, char *const **names) {
    const struct target *target = page->view->target;
    struct study study;
    struct error error;
    if (!study_open(&study, page->view, true, &error)) // each stage says why it is missing
        study.evidence = (struct evidence){0};
    strbuf_add_str(page_item(page), "{\"name\":");
    page_add_string(page, target->module.name ? target->module.name : "");
    strbuf_add_str(page_item(page), "\"stages\":{");
    for (enum artifact stage = 0; stage < STAGE_COUNT; stage++)
        if (stage != STAGE_TEMPLATES && dump_knows(page->view->dump, stage))
            add_stage(page, stage, &reasons[stage], &study);
    strbuf_add_str(&page->json, "},\"kernels\":[");
    for (size_t i = 0; i < target->kernels.len; i++)
        if (!target->kernels.items[i].skipped)
            add_kernel(page, &study, &target->kernels.items[i], *(*names)++);
    strbuf_add_str(&page->json, "]}");
    study_release(&study);
}
