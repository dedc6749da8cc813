// The backward kernel for sm_80 and later. In each step, all warps share out P and dS and leave them in
// shared memory. Then half of the warps add to dv and half to dk, and all compute dq while the next
// queries arrive.
#include "kernels/device/backward/group_sums.cuh"
#include "kernels/device/backward/records.cuh"
#include "kernels/device/backward/scores.cuh"
#include "kernels/device/ptx/mma.cuh"

constexpr int PARTS = WIDEST > MAX_SUM_COLUMNS ? 2 : 1; // warps that divide the columns of dk, or of dv
constexpr int KEY_WARPS = 2 * PARTS;                    // that have the same keys
constexpr int QUERY_GROUPS = TILE_Q < 16 * KEY_WARPS ? 2 : KEY_WARPS;
constexpr int WARP_KEYS = TILE_K / (WARPS / KEY_WARPS);
constexpr int STRIPS = WARP_KEYS / 16;
constexpr int WARP_QUERIES = TILE_Q / QUERY_GROUPS;
constexpr int DQ_DIMS = HEAD_DIM % (16 * WARPS) ? 16 : 32; // that a warp takes at a time
constexpr Copy COPY = UNALIGNED_TENSORS ? Copy::UNALIGNED : Copy::ASYNC;
static_assert(WARP_KEYS % 16 == 0 && WARP_QUERIES % 16 == 0, "mma takes 16 rows and 16 deep");

using KTile = SharedTile<TILE_K, 2 * HEAD_DIM>;
using VTile = SharedTile<TILE_K, 2 * HEAD_DIM_V>;
using QTile = SharedTile<TILE_Q, 2 * HEAD_DIM>;
using DoutTile = SharedTile<TILE_Q, 2 * HEAD_DIM_V>;
using ScoreTile = SharedTile<TILE_K, 2 * WARP_QUERIES>; // one group of queries

struct Storage {
    char k[KTile::BYTES], v[VTile::BYTES], q[QTile::BYTES], dout[DoutTile::BYTES];
    char weights[QUERY_GROUPS][ScoreTile::BYTES], ds[QUERY_GROUPS][ScoreTile::BYTES];
    float terms[2 * TILE_Q];
    Work work;
};
static_assert(sizeof(Storage) <= SHARED_BYTES, "the host has sized shared memory for these tiles");

struct TileRun {
    Run run;
    Storage &shared;
    const Work &work;
    int warp;
    int tile_row = warp / KEY_WARPS * WARP_KEYS, group = warp % QUERY_GROUPS;
    int side = warp % 2, part = warp / 2 % PARTS; // side 0 has dv, and side 1 dk
    float sum[STRIPS][WIDEST / PARTS / 2];

    template <class Tile>
    DEVICE void load_rows(char *tile, const tensor &from, int dim, extent rows, int first, int head) const {
        const char *bytes = tensor_row(&from, 2, rows.slot, rows.start + first, head);
        int count = rows.length - first;
        load_tile<Tile, THREADS, COPY>(shared_address(tile), threadIdx.x, 2 * dim, [&](int index) {
            return SourceRow{bytes + 2 * index * from.row_stride, index < count};
        });
    }

    DEVICE void load_keys() const {
        const attention_params &p = run.p;
        load_rows<KTile>(shared.k, p.k, p.head_dim, work.keys, work.key_block * TILE_K, work.input_head);
        load_rows<VTile>(shared.v, p.v, p.head_dim_v, work.keys, work.key_block * TILE_K, work.input_head);
    }

    DEVICE void load_queries(Step step) const {
        const attention_params &p = run.p;
        int first = step.block * TILE_Q, head = step.head(p, work);
        load_rows<QTile>(shared.q, p.q, p.head_dim, work.queries, first, head);
        load_rows<DoutTile>(shared.dout, run.g.dout, p.head_dim_v, work.queries, first, head);
        if (threadIdx.x < TERM_BYTES / 16)
            copy_async(shared_address(shared.terms) + 16 * threadIdx.x,
                       run.g.row_terms + (u64)step.record(p, work) * 2 * TILE_Q + 4 * threadIdx.x, true);
        commit_copies();
    }

    // k q^T, or v dout^T.
    template <class KeyTile, class QueryTile>
    DEVICE void multiply_rows(float (&product)[STRIPS][WARP_QUERIES / 2], char *keys, char *queries) const {
        u32 own_keys = shared_address(keys) + tile_row * KeyTile::SLAB_BYTES;
        u32 own_queries = shared_address(queries) + group * WARP_QUERIES * QueryTile::SLAB_BYTES;
        UNROLL
        for (auto &strip : product)
            clear(strip);
        UNROLL
        for (int depth = 0; depth < KeyTile::BYTES / TILE_K / 32; depth++) {
            u32 a[STRIPS][4], b[4];
            UNROLL
            for (int s = 0; s < STRIPS; s++)
                load_matrices(a[s], KeyTile::square_down(own_keys, 16 * s, depth));
            UNROLL
            for (int query = 0; query < WARP_QUERIES; query += 16) {
                load_matrices(b, QueryTile::square_across(own_queries, query, depth));
                UNROLL
                for (int s = 0; s < STRIPS; s++)
                    multiply_squares(&product[s][query / 2], a[s], b);
            }
        }
    }

    static DEVICE void multiply_squares(float *product, const u32 *a, const u32 *b) {
        mma<DTYPE>(product, a, b);
        mma<DTYPE>(product + 4, a, b + 2);
    }

    DEVICE void share(char *tile, int strip, const u32 (&packed)[WARP_QUERIES / 4]) const {
        UNROLL
        for (int i = 0; i < WARP_QUERIES / 4; i++) {
            int row = tile_row + 16 * strip + 8 * (i % 2);
            *(u32 *)(tile + row * ScoreTile::SLAB_BYTES + ScoreTile::offset(lane_row(0), i / 2) +
                     2 * lane_column()) = packed[i];
        }
    }

    DEVICE void share_scores(Step step) const {
        float scores[STRIPS][WARP_QUERIES / 2], dp[STRIPS][WARP_QUERIES / 2];
        u32 packed[WARP_QUERIES / 4];
        auto fragment = [&](int s) {
            return ScoreFragment<WARP_QUERIES / 2>{
                run.p, work, step, tile_row + 16 * s, group * WARP_QUERIES, shared.terms};
        };
        multiply_rows<KTile, QTile>(scores, shared.k, shared.q);
        UNROLL
        for (int s = 0; s < STRIPS; s++) {
            fragment(s).weigh(scores[s], packed, step.needs_mask(run.p, work));
            fragment(s).finish_weights(scores[s], packed);
            share(shared.weights[group], s, packed);
        }
        multiply_rows<VTile, DoutTile>(dp, shared.v, shared.dout);
        UNROLL
        for (int s = 0; s < STRIPS; s++) {
            fragment(s).differentiate(scores[s], dp[s], packed);
            share(shared.ds[group], s, packed);
        }
    }

    // dv += P^T dout, or dk += dS^T q.
    template <class QueryTile>
    DEVICE void accumulate(char (&scores)[QUERY_GROUPS][ScoreTile::BYTES], char *queries) {
        constexpr int PART_BYTES = QueryTile::BYTES / PARTS;
        u32 own_columns = shared_address(queries) + part * PART_BYTES;
        UNROLL
        for (int query = 0; query < TILE_Q; query += 16) {
            u32 own_keys = shared_address(scores[query / WARP_QUERIES]) + tile_row * ScoreTile::SLAB_BYTES;
            u32 a[STRIPS][4], b[4];
            UNROLL
            for (int s = 0; s < STRIPS; s++)
                load_matrices(a[s], ScoreTile::square_down(own_keys, 16 * s, query % WARP_QUERIES / 16));
            UNROLL
            for (int square = 0; square < PART_BYTES / TILE_Q / 32; square++) {
                load_matrices_transposed(b, QueryTile::square_down(own_columns, query, square));
                UNROLL
                for (int s = 0; s < STRIPS; s++)
                    multiply_squares(&sum[s][8 * square], a[s], b);
            }
        }
    }

    // dq^T = k^T dS^T, for this warp's group of queries.
    DEVICE void add_dq(Step step) const {
        u32 record = step.record(run.p, work);
        if (DETERMINISTIC)
            await_turns(run.g, record, WARPS * turn_at(run.p, work, step));
        NO_UNROLL
        for (int dim = warp / QUERY_GROUPS * DQ_DIMS; dim < HEAD_DIM; dim += WARPS / QUERY_GROUPS * DQ_DIMS) {
            float dq[DQ_DIMS / 16][WARP_QUERIES / 2] = {};
            UNROLL
            for (int key = 0; key < TILE_K; key += 16) {
                u32 a[DQ_DIMS / 16][4], b[4];
                UNROLL
                for (int s = 0; s < DQ_DIMS / 16; s++)
                    load_matrices_transposed(
                        a[s], KTile::square_across(shared_address(shared.k), key, dim / 16 + s));
                UNROLL
                for (int square = 0; square < WARP_QUERIES / 16; square++) {
                    load_matrices_transposed(
                        b, ScoreTile::square_down(shared_address(shared.ds[group]), key, square));
                    UNROLL
                    for (int s = 0; s < DQ_DIMS / 16; s++)
                        multiply_squares(&dq[s][8 * square], a[s], b);
                }
            }
            UNROLL
            for (int s = 0; s < DQ_DIMS / 16; s++)
                add_to_sums(dq_fragment(run.g, record, dim + 16 * s, group * WARP_QUERIES), dq[s]);
        }
        if (DETERMINISTIC)
            end_turn(run.g, record);
    }

    DEVICE void run_steps() {
        Step step = Step::first(run.p, work);
        load_keys();
        load_queries(step);
        NO_UNROLL
        for (Step next; step.is_in(work); step = next) {
            wait_for_copies<0>();
            __syncthreads();
            if (QUERY_GROUPS == KEY_WARPS || part == 0)
                share_scores(step);
            __syncthreads();
            if (side == 0)
                accumulate<DoutTile>(shared.weights, shared.dout);
            else
                accumulate<QTile>(shared.ds, shared.q);
            __syncthreads();
            next = step.next(run.p, work);
            if (next.is_in(work))
                load_queries(next);
            add_dq(step);
        }
    }

    DEVICE void run_tile() {
        UNROLL
        for (auto &strip : sum)
            clear(strip);
        if (work.is_seen())
            run_steps();
        UNROLL
        for (int s = 0; s < STRIPS; s++) {
            if (side == 0)
                store_dv(run, work, tile_row + 16 * s,
                         reinterpret_cast<float(&)[HEAD_DIM_V / PARTS / 2]>(sum[s]),
                         part * HEAD_DIM_V / PARTS);
            else
                store_dk(run, work, tile_row + 16 * s,
                         reinterpret_cast<float(&)[HEAD_DIM / PARTS / 2]>(sum[s]), part * HEAD_DIM / PARTS);
        }
    }
};

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    KERNEL_NAME(const __grid_constant__ attention_params p, const __grid_constant__ backward_params g) {
    extern __shared__ __align__(1024) char tiles[];
    Storage &shared = *(Storage *)tiles;
    int warp = warp_index();
    wait_for_previous_kernel();
    for (;;) {
        if (warp == 0)
            take_work({p, g}, shared.work);
        __syncthreads();
        if (!shared.work.valid)
            return;
        TileRun{{p, g}, shared, shared.work, warp}.run_tile();
        __syncthreads();
    }
}
