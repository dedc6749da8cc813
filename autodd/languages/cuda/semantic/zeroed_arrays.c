// Gives each thread's arrays zeros to start with, so that no later edit can leave an element unset.
#include "autodd/languages/cuda/analysis/hazards.h"
#include "autodd/languages/cuda/passes.h"

void propose_zeroed_arrays(struct pass_context *c) {
    FOR_NODES (n, c) {
        const struct node *node = &c->nodes[n];
        if (!c->zeroes_arrays || node->value || !is_threads_array(c->unit, n))
            continue;
        draft_insert_after(c, node->end - 1 - (c->at[node->end - 1].word == ';'), " = {}");
        draft_set_exact(c, true);
        draft_emit(c, node->name, 0, 0.9f);
    }
}
