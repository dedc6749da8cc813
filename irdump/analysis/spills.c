#include "irdump/analysis/spills.h"

#include "common/base/path.h"
#include "irdump/analysis/occupancy.h"
#include "irdump/stages/resources.h"
#include "irdump/text/scan.h"

const char *const cause_names[CAUSE_COUNT] = {"launch_bound", "maxrregcount", "maxnreg",
                                              "setmaxnreg",   "hardware",     "ptxas"};

enum { MOST_REGISTERS = 255, MOST_BLOCKS = 32, UNIT = 8 };

// ptxas may leave a few of the registers that it is allowed.
static bool is_near(const struct kernel *kernel, int limit) {
    return kernel->registers <= limit && kernel->registers > limit - UNIT;
}

// The blocks for each multiprocessor with which the launch bound leaves what the kernel got, or 0. A cubin
// does not keep that number, only the limit that comes of it.
static int binding_blocks(const struct evidence *evidence, const struct kernel *kernel, int limit) {
    int asked = evidence->ptx ? ptx_function_setting(evidence->ptx, kernel->name, ".minnctapersm") : -1;
    for (int blocks = 1; kernel->block_size > 0 && blocks <= MOST_BLOCKS; blocks++) {
        int left = registers_left(kernel->block_size, blocks);
        if (is_near(kernel, left) && (blocks == 1 || blocks == asked || (!evidence->ptx && left == limit)))
            return blocks == 1 && asked > 1 && registers_left(kernel->block_size, asked) == left ? asked
                                                                                                 : blocks;
    }
    return 0;
}

static void find_cause(struct spill_report *report, const struct evidence *evidence,
                       const struct kernel *kernel, struct strbuf *message) {
    int limit = cubin_register_limit(evidence->cubin.at, evidence->cubin.len, kernel->name);
    int blocks = binding_blocks(evidence, kernel, limit);
    int own_limit = evidence->ptx ? ptx_function_setting(evidence->ptx, kernel->name, ".maxnreg") : -1;
    report->limit = kernel->registers;
    if (report->pressure.set_limit) {
        report->cause = CAUSE_SETMAXNREG;
        report->limit = report->pressure.set_limit;
        strbuf_addf(message, "because setmaxnreg leaves those warps %d registers", report->limit);
    } else if (kernel->registers > MOST_REGISTERS - UNIT / 2) {
        report->cause = CAUSE_HARDWARE;
        report->limit = MOST_REGISTERS;
        strbuf_addf(message, "because no thread can have more than %d registers", report->limit);
    } else if (blocks) {
        report->cause = CAUSE_LAUNCH_BOUND;
        report->limit = registers_left(kernel->block_size, blocks);
        strbuf_addf(message, "because its launch bound leaves %d registers (%d block%s of %d threads)",
                    report->limit, blocks, blocks == 1 ? "" : "s", kernel->block_size);
    } else if (is_near(kernel, own_limit) || (limit < MOST_REGISTERS && is_near(kernel, limit))) {
        report->cause = own_limit > 0 ? CAUSE_MAXNREG : CAUSE_MAXRREGCOUNT;
        report->limit = limit > 0 ? limit : own_limit;
        strbuf_addf(message, "because %s leaves %d registers",
                    own_limit > 0   ? "its maxnreg"
                    : evidence->ptx ? "-maxrregcount"
                                    : "-maxrregcount or its maxnreg",
                    report->limit);
    } else {
        report->cause = CAUSE_PTXAS;
        strbuf_addf(message,
                    "because ptxas chose %d registers, to fit more blocks or to keep values across a call",
                    report->limit);
    }
}

static void find_wanted(struct spill_report *report, const struct evidence *evidence,
                        const struct kernel *kernel, struct strbuf *message) {
    const struct ptxas_function *unbound =
        evidence->unbound ? ptxas_log_find(evidence->unbound, kernel->name) : NULL;
    report->is_exact = unbound && unbound->spill_store_bytes == 0 && unbound->registers > report->limit &&
                       report->cause != CAUSE_SETMAXNREG;
    // Two registers never show among the live ones.
    int estimate =
        report->pressure.values + 2 > report->limit ? report->pressure.values + 2 : report->limit + 1;
    report->wanted = report->is_exact ? unbound->registers : report->pressure.peak ? estimate : 0;
    if (report->wanted)
        strbuf_addf(message, "; it wants %s%d", report->is_exact ? "" : "about ", report->wanted);
}

static void place_among_loops(const struct flow *flow, const struct function *function,
                              struct strbuf *message) {
    const struct loop *worst = NULL;
    for (size_t i = 0; i < flow->loops.len; i++) {
        const struct loop *loop = &flow->loops.items[i];
        if (loop->mix.groups[GROUP_SPILLS].len && !(worst && worst->is_main) &&
            (!worst || loop->is_main || loop->depth > worst->depth))
            worst = loop;
    }
    struct mix whole;
    mix_count(&whole, flow->listing, function);
    int total = mix_group_total(&whole, GROUP_SPILLS);
    mix_release(&whole);
    const struct origin *place = worst ? listing_place(flow->listing, worst->origin) : NULL;
    if (worst)
        strbuf_addf(message, ". %d of the %d spill instructions are in %s",
                    mix_group_total(&worst->mix, GROUP_SPILLS), total,
                    worst->is_main ? "the main loop" : "a loop");
    else if (total)
        strbuf_add_str(message, ". No spill is in a loop");
    if (place)
        strbuf_addf(message, " at %s:%d",
                    path_basename(sources_file(flow->listing->sources, place->file)->path), place->line);
}

void spills_explain(struct spill_report *report, const struct evidence *evidence, const struct kernel *kernel,
                    struct strbuf *message) {
    *report = (struct spill_report){0};
    const struct function *function =
        evidence->sass ? listing_find_function(evidence->sass, kernel->name, strlen(kernel->name)) : NULL;
    struct flow flow;
    flow_make(&flow, evidence->sass, function);
    pressure_find(&report->pressure, &flow);
    find_cause(report, evidence, kernel, message);
    find_wanted(report, evidence, kernel, message);
    place_among_loops(&flow, function, message);
    flow_release(&flow);
}
