// For head sizes up to 128, one producer warp for each consumer warpgroup sends what that has staged: the dq
// of every step, then dv and dk. So it is this warp that waits for turns.
#pragma once

#include "kernels/device/backward/dq_sums.cuh"
#include "kernels/device/backward/hopper/producer.cuh"

#if !WIDE
struct Writer {
    Run run;
    const backward_maps &maps;
    Storage &shared;
    int group;
    u32 item = 0;

    DEVICE void run_tiles() {
        shared.control.for_each_work([&](const Work &work) {
            NO_UNROLL
            for (Step step = Step::first(run.p, work); step.is_in(work); step = step.next(run.p, work))
                send_dq(work, step);
            send_rows<DvTile>(work, maps.dv, run.g.dv, run.p.head_dim_v);
            send_rows<DkTile>(work, maps.dk, run.g.dk, run.p.head_dim);
        });
    }

  private:
    // The whole warp calls start(staging).
    template <class Start> DEVICE void send(Start start) {
        auto &pipe = shared.control.results[group];
        pipe.wait_for_item(item);
        start(shared_address(shared.staging[pipe.stage(item)][group]));
        __syncwarp();
        if (elect_one()) {
            commit_stores();
            wait_for_store_reads();
        }
        __syncwarp();
        pipe.release(item++);
    }

    DEVICE void send_dq(const Work &work, Step step) {
        u32 record = step.record(run.p, work);
        int turn = DETERMINISTIC || FIRST_TURN_STORES ? turn_at(run.p, work, step) : 0;
        if (turn > 0) {
            await_turns(run.g, record, 2 * (DETERMINISTIC ? turn : 1));
            fence_async_global();
        }
        send([&](u32 staging) {
            if (!elect_one())
                return;
            if constexpr (DQ_PARTS == 1) {
                // At head size 96, both warpgroups have computed dimensions 32 to 63.
                int skipped = group * (2 * WARPGROUP_ROWS - HEAD_DIM);
                copy_dq(dq_fragment(run.g, record, group * WARPGROUP_ROWS, 0),
                        staging + skipped * DQ_DIM_BYTES, WARPGROUP_ROWS - skipped, turn);
            } else {
                UNROLL
                for (int dim = 0; dim < HEAD_DIM; dim += 16)
                    copy_dq(dq_fragment(run.g, record, dim, group * DQ_QUERIES), staging + dim * DQ_DIM_BYTES,
                            16, turn);
            }
        });
        if (DETERMINISTIC || (FIRST_TURN_STORES && turn == 0)) {
            if (elect_one())
                wait_for_stores();
            end_turn(run.g, record);
        }
    }

    static DEVICE void copy_dq(float *sums, u32 staged, int dims, int turn) {
        if (FIRST_TURN_STORES && turn == 0)
            bulk_store(sums, staged, dims * DQ_DIM_BYTES);
        else
            bulk_add(sums, staged, dims * DQ_DIM_BYTES);
    }

    template <class Tile>
    DEVICE void send_rows(const Work &work, const tensor_map &map, const tensor &to, int dim) {
        send([&](u32 staging) {
            int key = work.key_block * TILE_K + group * WARPGROUP_ROWS, rows = work.keys.length - key;
            BoxCorner corner = box_corner(work.keys, key, work.kv_head);
            // In a packed batch, a whole box could run into the next sequence.
            if (run.p.cu_seqlens_k && rows < WARPGROUP_ROWS) {
                copy_rows<Tile>(to, corner, staging, rows, dim);
            } else if (rows > 0 && elect_one()) {
                store_slabs<Tile>(map, corner, staging);
            }
        });
    }

    // Sixteen lanes to a row.
    template <class Tile>
    static DEVICE void copy_rows(const tensor &to, BoxCorner corner, u32 staging, int rows, int dim) {
        int chunk = lane_index() % 16, row = lane_index() / 16;
        char *bytes = tensor_row(&to, 2, corner.slot, corner.row + row, corner.head) + 16 * chunk;
        NO_UNROLL
        for (; row < rows && 8 * chunk < dim; row += 2, bytes += 4 * to.row_stride)
            *(uint4 *)bytes = load_shared(staging + Tile::offset(row, chunk));
    }
};
#endif
