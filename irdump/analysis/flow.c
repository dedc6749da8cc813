#include "irdump/analysis/flow.h"

#include "common/base/alloc.h"
#include "irdump/text/scan.h"

// Inline assembly may define one label many times, so each name has a chain of blocks.
struct labels {
    struct strmap latest;
    int *earlier; // for each block
};

static void add_blocks(struct flow *flow, const struct function *function, struct labels *labels) {
    bool starts = true;
    for (size_t i = function->first; i < function->end; i++) {
        const struct line *line = &flow->listing->lines.items[i];
        if (starts || line->kind == LINE_LABEL)
            vec_push(&flow->blocks, (struct block){.first = i, .loop = NO_LOOP});
        vec_last(&flow->blocks).end = i + 1;
        if (line->kind == LINE_LABEL) {
            int *latest = strmap_at(&labels->latest, line->text, strcspn(line->text, " :"));
            labels->earlier[flow->blocks.len - 1] = *latest;
            *latest = (int)flow->blocks.len - 1;
        }
        struct ptx_instruction instruction = line_instruction(line);
        bool may_go_on;
        enum ptx_flow kind = line->kind == LINE_CODE ? ptx_flow_of(&instruction, &may_go_on) : PTX_GOES_ON;
        starts = kind == PTX_BRANCHES || kind == PTX_LEAVES;
    }
}

static void add_edge(struct flow *flow, int from, int to) {
    vec_push(&flow->blocks.items[from].next, to);
    vec_push(&flow->blocks.items[to].previous, from);
}

static int nearest_label(const struct labels *labels, struct ptx_text name, int from) {
    int nearest = strmap_get(&labels->latest, name.at, name.len);
    for (int block = nearest; block >= 0; block = labels->earlier[block])
        if (abs(block - from) < abs(nearest - from))
            nearest = block;
    return nearest;
}

static void add_branches(struct flow *flow, const struct labels *labels, int from, struct ptx_text names) {
    for (struct ptx_text name; ptx_next_name(&names, &name);) {
        int to = nearest_label(labels, name, from);
        if (to < 0)
            continue;
        add_edge(flow, from, to);
        flow->blocks.items[from].target = flow->blocks.items[to].first;
    }
}

// In PTX, an indexed branch goes to a label that heads a list of more labels.
static bool add_table(struct flow *flow, const struct labels *labels, int index) {
    const struct block *block = &flow->blocks.items[index];
    const struct line *lines = flow->listing->lines.items;
    if (block->first + 1 >= block->end || !str_starts_with(lines[block->first + 1].text, ".branchtargets"))
        return false;
    for (size_t i = block->first + 1; i < block->end && lines[i].kind == LINE_DECLARATION; i++)
        add_branches(flow, labels, index, (struct ptx_text){lines[i].text, strlen(lines[i].text)});
    return true;
}

static void add_edges(struct flow *flow, const struct labels *labels, int index) {
    const struct line *last = &flow->listing->lines.items[flow->blocks.items[index].end - 1];
    struct ptx_instruction instruction = line_instruction(last);
    bool may_go_on = true, has_table = add_table(flow, labels, index);
    if (last->kind == LINE_CODE && ptx_flow_of(&instruction, &may_go_on) == PTX_BRANCHES &&
        !(has_table && ptx_is_one_of(&instruction, "brx")))
        add_branches(flow, labels, index, instruction.operands);
    if (may_go_on && (size_t)index + 1 < flow->blocks.len)
        add_edge(flow, index, index + 1);
}

void flow_make(struct flow *flow, const struct listing *listing, const struct function *function) {
    *flow = (struct flow){.listing = listing};
    if (!function)
        return;
    struct labels labels = {{.borrows_keys = true},
                            xcalloc(function->end - function->first + 1, sizeof(int))};
    add_blocks(flow, function, &labels);
    for (int i = 0; i < (int)flow->blocks.len; i++)
        add_edges(flow, &labels, i);
    strmap_release(&labels.latest);
    free(labels.earlier);
    find_loops(flow);
}

void flow_release(struct flow *flow) {
    for (size_t i = 0; i < flow->blocks.len; i++) {
        vec_release(&flow->blocks.items[i].next);
        vec_release(&flow->blocks.items[i].previous);
    }
    for (size_t i = 0; i < flow->loops.len; i++)
        mix_release(&flow->loops.items[i].mix);
    vec_release(&flow->blocks);
    vec_release(&flow->loops);
}

int flow_block_of(const struct flow *flow, size_t line) {
    size_t low = 0, high = flow->blocks.len;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(flow->blocks.items[middle].first <= line ? &low : &high) = middle;
    }
    return (int)low;
}

bool loop_holds(const struct flow *flow, int loop, int block) {
    int at = flow->blocks.items[block].loop;
    while (at != NO_LOOP && at != loop)
        at = flow->loops.items[at].parent;
    return at == loop;
}
