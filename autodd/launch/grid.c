#include "autodd/launch/stages.h"

// Takes a fault to need no more than the blocks up to some index along the axis.
static void shrink_axis(struct launch_state *state, int axis) {
    struct bundle_launch *launch = state->bundle.launches.items;
    const struct sighting *fault = &state->target.sighting;
    unsigned cluster = launch->cluster[axis] ? launch->cluster[axis] : 1;
    unsigned too_few = 0, enough = launch->grid[axis] / cluster;
    unsigned guess = fault->has_block ? fault->block[axis] / cluster + 1 : 1;
    for (bool is_first = true; too_few + 1 < enough; is_first = false) {
        unsigned count = is_first && guess < enough ? guess : too_few + (enough - too_few) / 2;
        launch->grid[axis] = count * cluster;
        *(launch_keeps_fault(state) ? &enough : &too_few) = count;
    }
    launch->grid[axis] = enough * cluster;
}

void launch_shrink_grid(struct launch_state *state) {
    state->stage = "the grid";
    for (int axis = 0; axis < 3; axis++)
        shrink_axis(state, axis);
}
