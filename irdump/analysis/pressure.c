#include "irdump/analysis/pressure.h"

#include "common/base/alloc.h"
#include "irdump/listing/live_ranges.h"
#include "irdump/text/scan.h"

enum { STACK_POINTER = 1, REGISTERS = 255, MOST_SLOTS = 16384, WORD_BITS = 64 };

// A spill moves `count` registers to or from as many 4-byte slots of the stack.
struct spill {
    bool stores, is_guarded;
    int reg, slot, count;
};

// Where a value is kept.
struct home {
    bool is_slot;
    int index;
};

struct analysis {
    const struct flow *flow;
    const struct line *lines;
    size_t first;
    struct spill *spills; // for each line of the function; `count` is 0 for other instructions
    size_t words;         // in a set of slots
    uint64_t *live_in;    // a set for each block
};

static const struct spill *spill_at(const struct analysis *analysis, size_t line) {
    return &analysis->spills[line - analysis->first];
}

// "STL.64 [R1+0x1b8], R18" or "LDL R4, [R1]".
static struct spill read_spill(const struct line *line) {
    struct ptx_instruction instruction = line_instruction(line);
    struct ptx_text first, second;
    if (!line->is_spill || !ptx_next_operand(&instruction.operands, &first) ||
        !ptx_next_operand(&instruction.operands, &second))
        return (struct spill){0};
    bool stores = *first.at == '[';
    const char *address = stores ? first.at : second.at, *offset = skip_prefix(address, "[R1+");
    long slot = offset ? strtol(offset, NULL, 16) / 4 : 0;
    if (!(offset || str_starts_with(address, "[R1]")) || slot < 0 || slot >= MOST_SLOTS)
        return (struct spill){0};
    int reg = scan_number(skip_prefix(stores ? second.at : first.at, "R"));
    return (struct spill){stores, instruction.guard.len > 0, reg, (int)slot,
                          (access_bits(&instruction) + 31) / 32};
}

static void step_back(const struct spill *spill, uint64_t *live) {
    for (int slot = spill->slot; slot < spill->slot + spill->count; slot++) {
        uint64_t bit = 1ULL << slot % WORD_BITS;
        if (!spill->stores)
            live[slot / WORD_BITS] |= bit;
        else if (!spill->is_guarded)
            live[slot / WORD_BITS] &= ~bit;
    }
}

// Sets `live` to the slots that are live before `line`, which may be the end of its block.
static void find_live_slots(const struct analysis *analysis, int index, size_t line, uint64_t *live) {
    const struct block *block = &analysis->flow->blocks.items[index];
    memset(live, 0, analysis->words * sizeof *live);
    for (size_t i = 0; i < block->next.len; i++)
        for (size_t word = 0; word < analysis->words; word++)
            live[word] |= analysis->live_in[(size_t)block->next.items[i] * analysis->words + word];
    for (size_t i = block->end; i-- > line;)
        step_back(spill_at(analysis, i), live);
}

static void solve_slots(struct analysis *analysis, uint64_t *live) {
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = analysis->flow->blocks.len; i-- > 0;) {
            uint64_t *live_in = &analysis->live_in[i * analysis->words];
            find_live_slots(analysis, (int)i, analysis->flow->blocks.items[i].first, live);
            changed |= memcmp(live_in, live, analysis->words * sizeof *live) != 0;
            memcpy(live_in, live, analysis->words * sizeof *live);
        }
    }
}

// Only where something is spilled, since each role of a specialised kernel has its own limit. nvdisasm counts
// all that a call may overwrite, which says nothing of the caller.
static size_t find_peak(const struct analysis *analysis, uint64_t *live) {
    size_t peak = 0;
    for (int index = 0, most = 0; index < (int)analysis->flow->blocks.len; index++) {
        const struct block *block = &analysis->flow->blocks.items[index];
        find_live_slots(analysis, index, block->end, live);
        for (size_t i = block->end; i-- > block->first;) {
            step_back(spill_at(analysis, i), live);
            int slots = 0;
            for (size_t word = 0; word < analysis->words; word++)
                slots += __builtin_popcountll(live[word]);
            struct ptx_instruction instruction = line_instruction(&analysis->lines[i]);
            if (slots && analysis->lines[i].live > 0 && slots + analysis->lines[i].live > most &&
                !ptx_is_one_of(&instruction, "CALL")) {
                most = slots + analysis->lines[i].live;
                peak = i;
            }
        }
    }
    return peak;
}

typedef bool line_test(const struct analysis *analysis, size_t line, struct home home);

// The nearest line that passes the test on a path that leads to `end`, or 0.
static size_t search_back(const struct analysis *analysis, size_t end, line_test *test, struct home home) {
    const struct flow *flow = analysis->flow;
    bool *queued = xcalloc(flow->blocks.len, sizeof *queued);
    VEC(int) queue = {0};
    vec_push(&queue, flow_block_of(flow, end - 1));
    size_t found = 0;
    for (size_t next = 0; !found && next < queue.len; next++) {
        const struct block *block = &flow->blocks.items[queue.items[next]];
        for (size_t i = next ? block->end : end; !found && i-- > block->first;)
            found = test(analysis, i, home) ? i : 0;
        for (size_t i = block->previous.len;
             i-- > 0;) { // a loop's update before the value that it starts with
            if (!queued[block->previous.items[i]])
                vec_push(&queue, block->previous.items[i]);
            queued[block->previous.items[i]] = true;
        }
    }
    vec_release(&queue);
    free(queued);
    return found;
}

static bool writes(const struct analysis *analysis, size_t line, struct home home) {
    const struct spill *spill = spill_at(analysis, line);
    if (home.is_slot)
        return spill->stores && home.index >= spill->slot && home.index < spill->slot + spill->count;
    char mark = live_mark(&analysis->lines[line], (size_t)home.index);
    return mark == LIVE_WRITTEN || mark == LIVE_READ_AND_WRITTEN;
}

static bool sets_limit(const struct analysis *analysis, size_t line, struct home unused) {
    (void)unused;
    return strstr(analysis->lines[line].text, "USETMAXREG");
}

// Follows a value back through spills to the instruction that computed it, and leaves its register in `home`.
static size_t find_maker(const struct analysis *analysis, size_t end, struct home *home) {
    enum { MOST_MOVES = 16 };
    size_t line = search_back(analysis, end, writes, *home);
    for (int i = 0;
         line && spill_at(analysis, line)->count && spill_at(analysis, line)->reg >= 0 && i < MOST_MOVES;
         i++) {
        const struct spill *spill = spill_at(analysis, line);
        *home = home->is_slot ? (struct home){false, spill->reg + home->index - spill->slot}
                              : (struct home){true, spill->slot + home->index - spill->reg};
        line = search_back(analysis, line, writes, *home);
    }
    return line;
}

// `seen` holds the values so far, since one that was loaded back is in a slot and in a register.
static void add_value(struct pressure *pressure, const struct analysis *analysis, struct home home,
                      struct strmap *seen) {
    size_t maker = find_maker(analysis, pressure->peak + !home.is_slot, &home), known = seen->len;
    size_t key[] = {maker, home.is_slot, (size_t)home.index};
    if (strmap_number(seen, key, sizeof key) < known)
        return;
    pressure->values++;
    const struct origin *place =
        maker ? listing_place(analysis->flow->listing, analysis->lines[maker].origin) : NULL;
    if (!place || (!home.is_slot && home.index == STACK_POINTER))
        return;
    size_t at = 0;
    while (at < pressure->sites.len &&
           (pressure->sites.items[at].file != place->file || pressure->sites.items[at].line != place->line))
        at++;
    if (at == pressure->sites.len)
        vec_push(&pressure->sites, (struct live_site){place->file, place->line, 0});
    pressure->sites.items[at].registers++;
}

static int worst_first(const void *left, const void *right) {
    const struct live_site *a = left, *b = right;
    return a->registers != b->registers ? b->registers - a->registers
           : a->file != b->file         ? a->file - b->file
                                        : a->line - b->line;
}

static void describe_peak(struct pressure *pressure, const struct analysis *analysis, uint64_t *live) {
    struct strmap seen = {0};
    for (int reg = 0; reg < REGISTERS; reg++)
        if (live_mark(&analysis->lines[pressure->peak], (size_t)reg) != LIVE_NOT)
            add_value(pressure, analysis, (struct home){false, reg}, &seen);
    find_live_slots(analysis, flow_block_of(analysis->flow, pressure->peak), pressure->peak, live);
    for (int slot = 0; slot < (int)analysis->words * WORD_BITS; slot++)
        if (live[slot / WORD_BITS] >> slot % WORD_BITS & 1)
            add_value(pressure, analysis, (struct home){true, slot}, &seen);
    strmap_release(&seen);
    vec_sort(&pressure->sites, worst_first);
    size_t setter = search_back(analysis, pressure->peak, sets_limit, (struct home){0});
    const char *count = setter ? strstr(analysis->lines[setter].text, "0x") : NULL;
    pressure->set_limit = count ? (int)(strtol(count, NULL, 16) & 0x1ff) : 0;
}

void pressure_find(struct pressure *pressure, const struct flow *flow) {
    *pressure = (struct pressure){0};
    if (!flow->blocks.len)
        return;
    size_t first = flow->blocks.items[0].first, end = vec_last(&flow->blocks).end;
    struct analysis analysis = {
        flow, flow->listing->lines.items, first, xcalloc(end - first, sizeof *analysis.spills), 1, NULL};
    for (size_t i = first; i < end; i++) {
        struct spill spill = analysis.spills[i - first] = read_spill(&analysis.lines[i]);
        size_t words = (size_t)(spill.slot + spill.count) / WORD_BITS + 1;
        analysis.words = words > analysis.words ? words : analysis.words;
    }
    analysis.live_in = xcalloc(flow->blocks.len * analysis.words, sizeof *analysis.live_in);
    uint64_t *live = xcalloc(analysis.words, sizeof *live);
    solve_slots(&analysis, live);
    pressure->peak = find_peak(&analysis, live);
    if (pressure->peak)
        describe_peak(pressure, &analysis, live);
    free(live);
    free(analysis.live_in);
    free(analysis.spills);
}

void pressure_release(struct pressure *pressure) {
    vec_release(&pressure->sites);
}
