#include "irdump/views/study.h"

#include "irdump/text/scan.h"

enum { OPCODES_SHOWN = 8, STALLS_SHOWN = 3 };

static bool any_spills(const struct target *target) {
    for (size_t i = 0; i < target->kernels.len; i++)
        if (!target->kernels.items[i].skipped && kernel_spills(&target->kernels.items[i]))
            return true;
    return false;
}

static bool read_log(const struct view *view, enum artifact artifact, struct ptxas_log *log,
                     struct error *error) {
    struct strbuf text = {0};
    bool ok =
        !view->target->files[artifact] || dump_read(view->dump, view->target->files[artifact], &text, error);
    ptxas_log_read(log, strbuf_text(&text));
    strbuf_release(&text);
    return ok;
}

bool study_open(struct study *study, const struct view *view, bool with_live_ranges, struct error *error) {
    *study = (struct study){0};
    struct dump *dump = view->dump;
    struct target *target = view->target;
    bool spills = any_spills(target), has_cubin = target_has_cubin(target);
    bool has_ptx = target->files[STAGE_PTX] || (dump_has_modules(dump) && !has_cubin);
    with_live_ranges = has_cubin && (with_live_ranges || spills);
    struct error reasons[ARTIFACT_COUNT];
    stages_ensure(dump, &target, 1,
                  1U << STAGE_SASS | (unsigned)with_live_ranges << ARTIFACT_LIVE |
                      (unsigned)(spills && has_ptx) << ARTIFACT_UNBOUND_LOG,
                  reasons);
    bool has_sass = target->files[STAGE_SASS];
    if (!has_sass)
        error_set(error, "no sass in %s: %s", dump->name, reasons[STAGE_SASS].message);
    if (!has_sass && has_ptx && has_cubin)
        cli_warning("%s; counting PTX instead", error->message);
    if (has_sass && with_live_ranges && !target->files[ARTIFACT_LIVE])
        cli_warning("no live registers: %s", reasons[ARTIFACT_LIVE].message);
    bool ok = (has_ptx || has_sass) &&
              (!has_ptx || stage_load(&study->ptx, dump, target, STAGE_PTX, NULL, error)) &&
              (!has_sass ||
               view_load_sass(view, &study->sass, with_live_ranges && target->files[ARTIFACT_LIVE], error)) &&
              read_log(view, ARTIFACT_PTXAS_LOG, &study->log, error) &&
              read_log(view, ARTIFACT_UNBOUND_LOG, &study->unbound, error) &&
              (!spills || !target->files[ARTIFACT_CUBIN] ||
               dump_read(dump, target->files[ARTIFACT_CUBIN], &study->cubin, error));
    study->code = has_sass ? &study->sass : &study->ptx;
    study->evidence = (struct evidence){has_ptx ? &study->ptx : NULL,
                                        has_sass ? &study->sass : NULL,
                                        &study->log,
                                        &study->unbound,
                                        {study->cubin.data, study->cubin.len}};
    return ok;
}

void study_release(struct study *study) {
    listing_release(&study->ptx);
    listing_release(&study->sass);
    ptxas_log_release(&study->log);
    ptxas_log_release(&study->unbound);
    strbuf_release(&study->cubin);
}

void print_kernel_heading(const struct view *view, const struct kernel *kernel, bool names_file) {
    const char *place = view->target->module.name ? view->target->module.name
                        : names_file              ? short_path(&view->dump->sources, 0)
                                                  : NULL;
    print_name(view->printer, STYLE_HEADING, kernel->name, NAME_BRIEF);
    print(view->printer, STYLE_PLAIN, " (%s%s%s)\n", view->target->arch, place ? ", " : "",
          place ? place : "");
}

json_t *kernel_report(const struct view *view, const struct kernel *kernel) {
    json_t *report = kernel_to_json(kernel);
    char *readable = demangled(kernel->name, NAME_FULL);
    json_object_set_new(report, "demangled", cli_json_string(readable));
    free(readable);
    json_object_set_new(report, "arch", json_string(view->target->arch));
    json_object_set_new(report, "file", cli_json_string(view->dump->request.source));
    json_object_set_new(report, "module", cli_json_string(view->target->module.name));
    return report;
}

json_t *report_mix(struct printer *printer, const struct mix *mix, enum artifact stage, int indent,
                   enum opcode_group first_group) {
    static const char *const labels[GROUP_COUNT] = {"commonest",    "loads",        "stores",
                                                    "atomics",      "tensor cores", "TMA",
                                                    "async copies", "barriers",     "spills"};
    json_t *classes = json_object();
    json_t *report =
        json_pack("{ss si so}", "stage", artifact_names[stage], "total", mix->total, "classes", classes);
    print(printer, STYLE_PLAIN, "%*sinstructions  %d in %s", indent, "", mix->total,
          stage == STAGE_SASS ? "SASS" : "PTX");
    const char *separator = ": ";
    for (int class = 0; class < CLASS_COUNT; class ++) {
        json_object_set_new(classes, class_names[class], json_integer(mix->classes[class]));
        if (mix->classes[class]) {
            print(printer, STYLE_PLAIN, "%s%d %s", separator, mix->classes[class], class_names[class]);
            separator = ", ";
        }
    }
    for (enum opcode_group group = 0; group < GROUP_COUNT; group++) {
        json_t *counts = json_object();
        json_object_set_new(report, group_names[group], counts);
        for (size_t i = 0; i < mix->groups[group].len; i++) {
            const struct opcode_count *opcode = &mix->groups[group].items[i];
            json_object_set_new(counts, opcode->name, json_integer(opcode->count));
            if (group < first_group || (group == GROUP_OPCODES && i >= OPCODES_SHOWN))
                continue;
            if (!i)
                print(printer, STYLE_PLAIN, "\n%*s%-14s", indent, "", labels[group]);
            print(printer, group == GROUP_SPILLS ? STYLE_BAD : STYLE_PLAIN, "%s%d %s", i ? ", " : "",
                  opcode->count, opcode->name);
        }
    }
    print(printer, STYLE_PLAIN, "\n");
    return report;
}

void describe_stalls(const struct profile *profile, const struct sample *sample, struct strbuf *out) {
    struct sample left = *sample;
    for (int shown = 0; shown < STALLS_SHOWN; shown++) {
        size_t worst = 0;
        for (size_t i = 0; i < profile->reasons.len; i++)
            worst = left.stalls[i] > left.stalls[worst] ? i : worst;
        if (left.stalls[worst] * 20 <= sample->count)
            return;
        strbuf_addf(out, "%s%.0f%% %s", shown ? ", " : "",
                    100.0 * (double)left.stalls[worst] / (double)sample->count,
                    profile->reasons.items[worst]);
        left.stalls[worst] = 0;
    }
}

struct sample *flow_samples(const struct flow *flow) {
    struct sample *sums = xcalloc(flow->loops.len + 1, sizeof *sums), *of_loop = sums - NO_LOOP;
    for (size_t b = 0; b < flow->blocks.len; b++) {
        const struct block *block = &flow->blocks.items[b];
        for (size_t i = block->first; i < block->end; i++)
            if (flow->listing->lines.items[i].sample)
                sample_add(&of_loop[block->loop], flow->listing->lines.items[i].sample);
    }
    for (size_t loop = flow->loops.len; loop--;)
        sample_add(&of_loop[flow->loops.items[loop].parent], &of_loop[loop]);
    return sums;
}
