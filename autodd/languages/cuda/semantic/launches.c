// For programs that are run: makes launches smaller and plainer. Each item of a kernel's work may get a
// thread of one block, which needs no arithmetic.
#include "autodd/languages/cuda/analysis/hazards.h"
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/uses.h"
#include "autodd/languages/cuda/syntax/branches.h"

enum { MOST_THREADS = 1024, MANY_THREADS = 8, AMPLE_SIZE = 1024 };

static long number_at(const struct pass_context *c, uint32_t t) {
    return c->at[t].kind == TOKEN_NUMBER ? strtol(c->unit->text + c->at[t].start, NULL, 0) : 0;
}

static void draft_one_block(struct pass_context *c, uint32_t launch, long threads) {
    uint32_t close = c->at[launch].partner, comma = token_find(c->tokens, launch + 1, close, ',');
    draft_replace(c, launch + 1, token_find(c->tokens, comma + 1, close, ','),
                  text_format(c, "1, %ld", threads));
}

// for (int i = ...; i < N; ...)
static void propose_without_loop(struct pass_context *c, uint32_t launch, uint32_t loop) {
    uint32_t counter = counter_of(c->unit, loop), test = c->nodes[counter].end;
    long count =
        counter && c->at[test + 1].word == '<' && c->at[test + 3].word == ';' ? number_at(c, test + 2) : 0;
    if (count < 2 || count > MOST_THREADS)
        return;
    draft_one_block(c, launch, count);
    draft_delete(c, c->nodes[loop].first, c->nodes[counter].first);
    draft_replace(c, c->nodes[counter].value + 1, token_skip(c->tokens, c->nodes[loop].parameters),
                  "threadIdx.x;");
    draft_emit(c, c->nodes[loop].first, 0, 0.5f);
}

// blockIdx.x * B + threadIdx.x, in a launch of G blocks of B
static void propose_without_blocks(struct pass_context *c, uint32_t launch, const struct node *kernel) {
    long block = number_at(c, launch + 3),
         threads = block <= MOST_THREADS && number_at(c, launch + 1) <= MOST_THREADS
                       ? number_at(c, launch + 1) * block
                       : 0;
    for (uint32_t t = kernel->body; threads > 0 && threads <= MOST_THREADS && t + 8 < kernel->end; t++)
        if (token_is(c->tokens, t, "blockIdx") && c->at[t + 3].word == '*' && number_at(c, t + 4) == block &&
            c->at[t + 5].word == '+' && token_is(c->tokens, t + 6, "threadIdx"))
            draft_delete(c, t, t + 6);
    if (!c->draft.len)
        return;
    draft_one_block(c, launch, threads);
    draft_emit(c, launch, 0, 0.6f);
}

// compute-sanitizer reports each thread that faults, which takes longer than all else in a test.
static void propose_size(struct pass_context *c, uint32_t first, uint32_t end, long size, float prior) {
    long old = end == first + 1 ? number_at(c, first) : 0;
    if (first >= end || (old && old <= size))
        return;
    draft_replace(c, first, end, text_format(c, "%ld", size));
    c->released += (double)c->unit->candidate->tokens / (old && old < MANY_THREADS ? 100 : 10);
    draft_emit(c, first - 1, (uint64_t)size, prior);
}

// Often the first block, or the first thread, is the only one to do right.
static void propose_fewer_threads(struct pass_context *c, uint32_t launch) {
    uint32_t close = c->at[launch].partner, comma = token_find(c->tokens, launch + 1, close, ',');
    propose_size(c, launch + 1, comma, 1, 0.55f);
    propose_size(c, launch + 1, comma, 2, 0.5f);
    if (comma < close)
        propose_size(c, comma + 1, token_find(c->tokens, comma + 1, close, ','), 1, 0.5f);
}

// A copy may be left only because racecheck reports a kernel when the program waits for it.
static void propose_plain_wait(struct pass_context *c, uint32_t name) {
    uint32_t close = c->at[name + 1].partner;
    if (!token_is(c->tokens, close - 1, "cudaMemcpyDeviceToHost"))
        return;
    draft_replace(c, name, close + 1, "cudaDeviceSynchronize()");
    draft_emit(c, name, 0, prior_of_deletion(c, 0.6f));
}

// Or only because what a kernel reads must be set.
static void propose_plain_fill(struct pass_context *c, uint32_t name) {
    uint32_t close = c->at[name + 1].partner, source = token_find(c->tokens, name + 2, close, ',') + 1;
    if (!token_is(c->tokens, close - 1, "cudaMemcpyHostToDevice") || source >= close - 2)
        return;
    draft_replace(c, name, name + 1, "cudaMemset");
    draft_replace(c, source, token_find(c->tokens, source, close, ','), "0");
    draft_delete(c, close - 2, close);
    draft_emit(c, name, 0, prior_of_deletion(c, 0.6f));
}

// A container may be left only for its size, which differs from call to call.
static void propose_ample_size(struct pass_context *c, uint32_t name) {
    if (c->at[name].kind != TOKEN_NAME || c->at[name - 1].word == '.' || c->at[name - 1].word == KW_ARROW)
        return;
    draft_replace(c, name, name + 5, text_format(c, "%d", AMPLE_SIZE));
    draft_emit(c, name, 0, 0.3f);
}

// A race's barriers stay, and would keep a header that makes each test slow.
static void propose_plain_barrier(struct pass_context *c, uint32_t name) {
    const struct node *statement = &c->nodes[c->unit->owner[name]];
    if (statement->kind != NODE_EXPRESSION)
        return;
    draft_replace(c, statement->first, statement->end, "__syncthreads();");
    draft_emit(c, name, 0, prior_of_deletion(c, 0.9f));
}

static void propose_for_findings(struct pass_context *c) {
    FOR_TOKENS (t, c) {
        if (token_opens(c->tokens, t, KW_LAUNCH))
            propose_fewer_threads(c, t);
        else if (token_is(c->tokens, t, "cudaMemcpy") && token_opens(c->tokens, t + 1, '('))
            propose_plain_wait(c, t), propose_plain_fill(c, t);
        else if (c->at[t + 1].word == '.' && token_is(c->tokens, t + 2, "size") &&
                 c->at[t + 3].partner == t + 4)
            propose_ample_size(c, t);
        else if (is_group_barrier(c->tokens, t))
            propose_plain_barrier(c, t);
    }
}

void propose_launches(struct pass_context *c) {
    index_vec uses = {0};
    if (c->runs && c->hot_before)
        propose_for_findings(c);
    FOR_NODES (n, c) {
        if (!c->runs || !(c->nodes[n].flags & NODE_IS_KERNEL) || !find_outside_uses(c, n, &uses) ||
            uses.len != 1)
            continue;
        uint32_t launch = use_extent(c, uses.items[0]).end;
        if (!token_opens(c->tokens, launch, KW_LAUNCH))
            continue;
        propose_without_blocks(c, launch, &c->nodes[n]);
        FOR_CHILDREN (child, c->nodes, n)
            propose_without_loop(c, launch, child);
    }
    vec_release(&uses);
}
