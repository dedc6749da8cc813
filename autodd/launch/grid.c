#include <string.h>

#include "autodd/launch/stages.h"

struct grid {
    unsigned size[3];
};

typedef VEC(struct grid) grid_vec;

static uint64_t blocks_of(const unsigned *size) {
    return (uint64_t)size[0] * size[1] * size[2];
}

static void offer(grid_vec *grids, const struct bundle_launch *launch, struct grid grid) {
    for (int axis = 0; axis < 3; axis++) {
        unsigned cluster = launch->cluster[axis] ? launch->cluster[axis] : 1;
        grid.size[axis] = (grid.size[axis] + cluster - 1) / cluster * cluster;
    }
    for (size_t i = 0; i < grids->len; i++)
        if (memcmp(&grids->items[i], &grid, sizeof grid) == 0)
            return;
    if (blocks_of(grid.size) && blocks_of(grid.size) < blocks_of(launch->grid))
        vec_push(grids, grid);
}

// The most promising come first.
static grid_vec propose(const struct bundle_launch *launch, const struct sighting *sighting) {
    const unsigned *block = sighting->block;
    grid_vec grids = {0};
    offer(&grids, launch, (struct grid){{1, 1, 1}});
    if (sighting->has_block)
        offer(&grids, launch, (struct grid){{block[0] + 1, block[1] + 1, block[2] + 1}});
    for (unsigned part = 2; !sighting->has_block && part <= 16; part *= 2)
        for (int axis = 0; axis < 3; axis++) {
            struct grid grid;
            memcpy(grid.size, launch->grid, sizeof grid.size);
            grid.size[axis] -= (grid.size[axis] + part - 1) / part;
            offer(&grids, launch, grid);
        }
    return grids;
}

void launch_shrink_grid(struct launch_state *state) {
    struct bundle_launch *launch = state->bundle.launches.items;
    state->stage = "grid";
    for (bool shrank = true; shrank && launch_may_go_on(state);) {
        grid_vec grids = propose(launch, &state->target.sighting);
        struct launch_batch batch = {0};
        struct grid before;
        memcpy(before.size, launch->grid, sizeof before.size);
        for (size_t i = 0; i < grids.len; i++) {
            memcpy(launch->grid, grids.items[i].size, sizeof launch->grid);
            batch_add_bundle(&batch, state);
        }
        batch_replay(&batch, state);
        size_t kept = 0;
        while (kept < grids.len && !batch_keeps_fault(&batch, state, kept))
            kept++;
        shrank = kept < grids.len;
        memcpy(launch->grid, shrank ? grids.items[kept].size : before.size, sizeof launch->grid);
        shrank &= !state->target.sighting.has_block;
        launch_batch_release(&batch);
        vec_release(&grids);
    }
}
