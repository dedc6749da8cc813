// For programs that are run: gives each item of a kernel's work a thread of one block, which needs no
// arithmetic.
#include "autodd/languages/cuda/passes.h"
#include "autodd/languages/cuda/semantic/uses.h"
#include "autodd/languages/cuda/syntax/branches.h"

enum { MOST_THREADS = 1024 };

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

void propose_launches(struct pass_context *c) {
    index_vec uses = {0};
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
