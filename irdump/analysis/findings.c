#include "irdump/analysis/findings.h"

#include "common/base/alloc.h"
#include "irdump/analysis/mix.h"
#include "irdump/listing/selection.h"
#include "irdump/text/scan.h"

const char *const finding_names[FINDING_COUNT] = {"spill", "local", "double", "wgmma", "printf"};

// The instructions of a kernel and of the functions that it calls.
struct code {
    const struct listing *listing;
    VEC(const struct line *) lines;
};

static void gather(struct code *code, const struct listing *listing, const char *name) {
    *code = (struct code){.listing = listing};
    const struct function *kernel = listing ? listing_find_function(listing, name, strlen(name)) : NULL;
    if (!kernel)
        return;
    bool *used = xcalloc(listing->functions.len, sizeof *used);
    used[kernel - listing->functions.items] = true;
    mark_callees(listing, used);
    for (size_t i = 0; i < listing->functions.len; i++)
        for (size_t j = listing->functions.items[i].first; used[i] && j < listing->functions.items[i].end;
             j++)
            if (listing->lines.items[j].kind <= LINE_CONTINUATION)
                vec_push(&code->lines, &listing->lines.items[j]);
    free(used);
}

static struct site *find_site(const struct finding *finding, const struct origin *place) {
    for (size_t i = 0; place && i < finding->sites.len; i++)
        if (finding->sites.items[i].file == place->file && finding->sites.items[i].line == place->line)
            return &finding->sites.items[i];
    return NULL;
}

static const struct origin *place_of(const struct code *code, size_t index) {
    return listing_place(code->listing, code->lines.items[index]->origin);
}

static void blame(struct finding *finding, const struct origin *place) {
    finding->found = true;
    struct site *site = find_site(finding, place);
    if (site)
        site->instructions++;
    else if (place)
        vec_push(&finding->sites, (struct site){place->file, place->line, 1});
}

static bool opcode_holds(const struct line *line, const char *part) {
    size_t len;
    const char *opcode = line_opcode(line, &len);
    return line->kind == LINE_CODE && memmem(opcode, len, part, strlen(part));
}

static bool is_local_access(const struct code *code, size_t index) {
    const struct line *line = code->lines.items[index];
    return line->kind == LINE_CODE && classify_instruction(code->listing->stage, line) == CLASS_LOCAL;
}

static void find_printf(struct finding *finding, const struct code *ptx) {
    for (size_t i = 0; i < ptx->lines.len; i++)
        if (strstr(ptx->lines.items[i]->text, "vprintf,"))
            blame(finding, place_of(ptx, i));
    strbuf_add_str(&finding->message, "printf is compiled in, which costs a call, registers and stack");
}

// printf passes its arguments through local memory, which its own finding covers.
static void find_local(struct findings *findings, const struct code *code, const struct kernel *kernel) {
    struct finding *finding = &findings->of[FINDING_LOCAL];
    for (size_t i = 0; i < code->lines.len; i++)
        if (is_local_access(code, i) && !code->lines.items[i]->is_spill &&
            !find_site(&findings->of[FINDING_PRINTF], place_of(code, i)))
            blame(finding, place_of(code, i));
    strbuf_add_str(&finding->message,
                   kernel->spill_store_bytes >= 0 || (code->listing && code->listing->stage == STAGE_PTX)
                       ? "data lives in local memory: an array has an index unknown at compile time, or an "
                         "address is taken"
                       : "data lives in local memory: spilled registers, or an array indexed at run time");
}

// A spill is a local access that ptxas added, so the PTX has none on that source line.
static void find_spills(struct findings *findings, const struct evidence *evidence, const struct code *sass,
                        const struct kernel *kernel) {
    struct finding *finding = &findings->of[FINDING_SPILL];
    if (!kernel_spills(kernel))
        return;
    finding->found = true;
    strbuf_addf(&finding->message, "registers spill: %d bytes of stores and %d of loads, ",
                kernel->spill_store_bytes, kernel->spill_load_bytes);
    spills_explain(&findings->spill, evidence, kernel, &finding->message);
    for (size_t i = 0; i < sass->lines.len; i++) {
        const struct origin *place = is_local_access(sass, i) ? place_of(sass, i) : NULL;
        if (place && (sass->lines.items[i]->is_spill || (!find_site(&findings->of[FINDING_LOCAL], place) &&
                                                         !find_site(&findings->of[FINDING_PRINTF], place))))
            blame(finding, place);
    }
}

static bool converts(const struct code *code, size_t index, bool to_double) {
    const struct line *line = code->lines.items[index];
    if (code->listing->stage == STAGE_SASS)
        return opcode_holds(line, to_double ? "2F.F64" : "F2F.F32.F64");
    return opcode_holds(line, "cvt.") && opcode_holds(line, to_double ? ".f64." : ".f32.f64") &&
           !opcode_holds(line, ".f64.f64");
}

// Double precision looks accidental when values are widened to it and narrowed back to float, on lines that
// do not ask for it by name.
static void find_double(struct findings *findings, const struct code *code) {
    struct finding *finding = &findings->of[FINDING_DOUBLE];
    bool narrows = false, computes = false;
    for (size_t i = 0; i < code->lines.len; i++) {
        narrows |= converts(code, i, false);
        computes |= code->lines.items[i]->kind == LINE_CODE &&
                    classify_instruction(code->listing->stage, code->lines.items[i]) == CLASS_FP64;
    }
    for (size_t i = 0; narrows && computes && i < code->lines.len; i++) {
        if (!converts(code, i, true))
            continue;
        const struct origin *place = place_of(code, i);
        const char *text = place ? sources_line(code->listing->sources, place->file, place->line) : NULL;
        const char *named = text ? strstr(text, "double") : NULL, *comment = text ? strstr(text, "//") : NULL;
        bool asked = named && (!comment || named < comment);
        if (!asked && !find_site(&findings->of[FINDING_PRINTF], place))
            blame(finding, place);
    }
    strbuf_add_str(&finding->message,
                   "values are widened to double and narrowed again; a literal such as 0.5 may lack its f");
}

static void find_wgmma(struct finding *finding, const struct code *ptx, const struct ptxas_log *log,
                       const char *name) {
    const struct ptxas_function *function = log ? ptxas_log_find(log, name) : NULL;
    finding->found = function && function->serialized;
    if (finding->found)
        strbuf_addf(&finding->message, "ptxas: %s", function->serialized);
    for (size_t i = 0; finding->found && i < ptx->lines.len; i++)
        if (opcode_holds(ptx->lines.items[i], "wgmma.mma_async"))
            blame(finding, place_of(ptx, i));
}

static int compare_sites(const void *left, const void *right) {
    const struct site *a = left, *b = right;
    return a->file != b->file ? a->file - b->file : a->line - b->line;
}

void findings_collect(struct findings *findings, const struct evidence *evidence,
                      const struct kernel *kernel) {
    *findings = (struct findings){0};
    struct code ptx, sass;
    gather(&ptx, evidence->ptx, kernel->name);
    gather(&sass, evidence->sass, kernel->name);
    const struct code *best = evidence->ptx ? &ptx : &sass;
    find_printf(&findings->of[FINDING_PRINTF], &ptx);
    if (kernel->stack_bytes != 0) // otherwise ptxas moved it all into registers
        find_local(findings, best, kernel);
    find_spills(findings, evidence, &sass, kernel);
    find_double(findings, best);
    find_wgmma(&findings->of[FINDING_WGMMA], &ptx, evidence->log, kernel->name);
    for (int kind = 0; kind < FINDING_COUNT; kind++)
        vec_sort(&findings->of[kind].sites, compare_sites);
    vec_release(&ptx.lines);
    vec_release(&sass.lines);
}

void findings_release(struct findings *findings) {
    pressure_release(&findings->spill.pressure);
    for (int kind = 0; kind < FINDING_COUNT; kind++) {
        strbuf_release(&findings->of[kind].message);
        vec_release(&findings->of[kind].sites);
    }
}
