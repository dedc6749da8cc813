// A loop is what can reach a branch back to a block that a depth-first search is still inside. Going by the
// graph and not by addresses matters, since ptxas moves rare paths to the end of a kernel.
#include "common/base/alloc.h"
#include "common/base/str.h"
#include "irdump/analysis/flow.h"

enum { UNSEEN = -1, LONGEST_WAIT = 12 };

struct node {
    int number, last; // in the search's order: its own, and that of the last block found below it
    int header;       // of the innermost loop around it, apart from its own; or NO_LOOP
    size_t next_edge;
    bool is_header;
};

struct search {
    struct flow *flow;
    struct node *nodes;
    VEC(int) order, stack;
};

static void enter(struct search *search, int block) {
    search->nodes[block].number = (int)search->order.len;
    vec_push(&search->order, block);
    vec_push(&search->stack, block);
}

static void search_from(struct search *search, int root) {
    for (enter(search, root); search->stack.len;) {
        const struct block *block = &search->flow->blocks.items[vec_last(&search->stack)];
        struct node *node = &search->nodes[vec_last(&search->stack)];
        if (node->next_edge == block->next.len) {
            node->last = (int)search->order.len - 1;
            search->stack.len--;
        } else if (search->nodes[block->next.items[node->next_edge++]].number == UNSEEN) {
            enter(search, block->next.items[node->next_edge - 1]);
        }
    }
}

// SASS keeps the functions that a kernel calls behind its code, each with its name as a label.
static bool is_entry(const struct flow *flow, int block) {
    const struct line *line = &flow->listing->lines.items[flow->blocks.items[block].first];
    return block == 0 ||
           (flow->listing->stage == STAGE_SASS && line->kind == LINE_LABEL && *line->text != '.');
}

static bool is_below(const struct search *search, int block, int ancestor) {
    int number = search->nodes[block].number;
    return number >= search->nodes[ancestor].number && number <= search->nodes[ancestor].last;
}

// The header of the outermost loop found so far around a block, or the block itself.
static int outermost(const struct search *search, int block) {
    while (search->nodes[block].header != NO_LOOP)
        block = search->nodes[block].header;
    return block;
}

static void gather_body(struct search *search, int header) {
    vec_push(&search->stack, header);
    while (search->stack.len) {
        const struct block *block = &search->flow->blocks.items[vec_pop(&search->stack)];
        for (size_t i = 0; i < block->previous.len; i++) {
            if (!is_below(search, block->previous.items[i], header))
                continue;
            search->nodes[header].is_header = true;
            int member = outermost(search, block->previous.items[i]);
            if (member != header) {
                search->nodes[member].header = header;
                vec_push(&search->stack, member);
            }
        }
    }
}

static void add_loops_inside(struct search *search, const int *headers, size_t count, int parent) {
    struct flow *flow = search->flow;
    int around = parent == NO_LOOP ? NO_LOOP : flow->loops.items[parent].header;
    int depth = parent == NO_LOOP ? 1 : flow->loops.items[parent].depth + 1;
    for (size_t i = 0; i < count; i++) {
        if (search->nodes[headers[i]].header != around)
            continue;
        flow->blocks.items[headers[i]].loop = (int)flow->loops.len;
        vec_push(&flow->loops,
                 (struct loop){.header = headers[i], .parent = parent, .depth = depth, .origin = NO_ORIGIN});
        add_loops_inside(search, headers, count, (int)flow->loops.len - 1);
    }
}

// The branch that tests whether to go round again carries the line of the `for`.
static int repeating_origin(const struct flow *flow, int loop) {
    const struct block *header = &flow->blocks.items[flow->loops.items[loop].header];
    int origin = NO_ORIGIN;
    for (size_t i = 0; i < header->previous.len; i++) {
        const struct block *latch = &flow->blocks.items[header->previous.items[i]];
        int own = flow->listing->lines.items[latch->end - 1].origin;
        if (loop_holds(flow, loop, header->previous.items[i]) && own != NO_ORIGIN &&
            (origin == NO_ORIGIN || latch->next.len > 1))
            origin = own;
    }
    return origin;
}

static bool only_waits(const struct mix *mix) {
    static const char *const pollers[] = {"SYNCS", "USETMAXREG", "mbarrier"};
    bool polls = false;
    for (size_t i = 0; i < mix->groups[GROUP_OPCODES].len; i++)
        polls |= str_index(pollers, COUNT_OF(pollers), mix->groups[GROUP_OPCODES].items[i].name) >= 0;
    return polls && mix->total <= LONGEST_WAIT && !mix->classes[CLASS_GLOBAL] &&
           !mix->classes[CLASS_SHARED] && !mix->classes[CLASS_TENSOR];
}

static void describe_loops(struct flow *flow) {
    for (size_t i = 0; i < flow->blocks.len; i++) {
        const struct block *block = &flow->blocks.items[i];
        for (int loop = block->loop; loop != NO_LOOP; loop = flow->loops.items[loop].parent)
            mix_add(&flow->loops.items[loop].mix, flow->listing, block->first, block->end);
    }
    for (int i = 0; i < (int)flow->loops.len; i++) {
        struct loop *loop = &flow->loops.items[i];
        loop->origin = repeating_origin(flow, i);
        loop->waits = only_waits(&loop->mix);
    }
}

// Goes down from the heaviest outer loop for as long as one inside it does a good share of its work, and
// is no less dense in tensor-core instructions.
static void choose_main_loop(struct flow *flow) {
    bool has_tensor = false;
    for (size_t i = 0; i < flow->loops.len; i++)
        has_tensor |= flow->loops.items[i].mix.groups[GROUP_TENSOR].len > 0;
    int chosen = NO_LOOP;
    for (int around = NO_LOOP, enough = 0;; around = chosen, enough /= 4) {
        for (int i = 0; i < (int)flow->loops.len; i++) {
            const struct loop *loop = &flow->loops.items[i];
            int weight = has_tensor ? mix_group_total(&loop->mix, GROUP_TENSOR) : loop->mix.total;
            const struct mix *outer = around == NO_LOOP ? NULL : &flow->loops.items[around].mix;
            bool is_thinner = has_tensor && outer &&
                              (int64_t)weight * outer->total <
                                  (int64_t)mix_group_total(outer, GROUP_TENSOR) * loop->mix.total;
            if (loop->parent == around && !loop->waits && !is_thinner && weight > enough) {
                chosen = i;
                enough = weight;
            }
        }
        if (chosen == around)
            break;
    }
    if (chosen != NO_LOOP)
        flow->loops.items[chosen].is_main = true;
}

void find_loops(struct flow *flow) {
    int count = (int)flow->blocks.len;
    struct search search = {.flow = flow, .nodes = xcalloc((size_t)count + 1, sizeof *search.nodes)};
    for (int i = 0; i < count; i++)
        search.nodes[i] = (struct node){.number = UNSEEN, .header = NO_LOOP};
    for (int i = 0; i < count; i++)
        if (search.nodes[i].number == UNSEEN && is_entry(flow, i))
            search_from(&search, i);
    for (size_t i = search.order.len; i-- > 0;) // inner loops first
        gather_body(&search, search.order.items[i]);
    VEC(int) headers = {0};
    for (int i = 0; i < count; i++)
        if (search.nodes[i].is_header)
            vec_push(&headers, i);
    add_loops_inside(&search, headers.items, headers.len, NO_LOOP);
    for (int i = 0; i < count; i++)
        if (!search.nodes[i].is_header && search.nodes[i].header != NO_LOOP)
            flow->blocks.items[i].loop = flow->blocks.items[search.nodes[i].header].loop;
    describe_loops(flow);
    choose_main_loop(flow);
    vec_release(&headers);
    vec_release(&search.order);
    vec_release(&search.stack);
    free(search.nodes);
}

int loop_address(const struct flow *flow, const struct loop *loop) {
    const struct block *header = &flow->blocks.items[loop->header];
    for (size_t i = header->first; i < header->end; i++)
        if (flow->listing->lines.items[i].address >= 0)
            return flow->listing->lines.items[i].address;
    return -1;
}

const char *loop_title(const struct loop *loop) {
    return loop->is_main ? "main loop" : loop->waits ? "wait" : "loop";
}

bool loop_repeats_wait(const struct flow *flow, int index) {
    const struct loop *loop = &flow->loops.items[index];
    if (!index || !loop->waits || !loop[-1].waits || loop[-1].parent != loop->parent)
        return false;
    const struct origin *place = listing_place(flow->listing, loop->origin),
                        *earlier = listing_place(flow->listing, loop[-1].origin);
    return place && earlier ? place->file == earlier->file && place->line == earlier->line : place == earlier;
}
