// The forward kernel for sm_80 and later. Every warp owns 16 or 32 rows of queries and runs both products
// with mma.sync. V arrives during q k^T, and the next K during the softmax and p v.
#include "kernels/device/forward/block_mask.cuh"
#include "kernels/device/ptx/mma.cuh"
#include "kernels/device/tile/load.cuh"

constexpr int WARP_ROWS = TILE_Q / WARPS;
constexpr int FRAGMENTS = WARP_ROWS / 16;
constexpr int OUT_COLUMNS = FLAGS & FLAG_TILED_HEAD_DIM ? HEAD_DIM_V / 2 : HEAD_DIM_V;
constexpr bool SHARE_KV = FLAGS & FLAG_SHARE_KV;
constexpr bool KEEP_Q = !(FLAGS & FLAG_LIMIT_QK_FRAGMENTS);
constexpr int V_SQUARES_AT_ONCE = FLAGS & FLAG_LIMIT_V_FRAGMENTS ? 1 : OUT_COLUMNS / 16;
static_assert(WARP_ROWS % 16 == 0 && TILE_K % 16 == 0 && HEAD_DIM % 16 == 0, "mma takes 16 rows and 16 deep");

using QTile = SharedTile<TILE_Q, 2 * HEAD_DIM>;
using KTile = SharedTile<TILE_K, 2 * HEAD_DIM>;
using VTile = SharedTile<TILE_K, 2 * OUT_COLUMNS>;

constexpr int K_OFFSET = QTile::BYTES;
constexpr int V_OFFSET = SHARE_KV ? K_OFFSET : K_OFFSET + KTile::BYTES;
static_assert(K_OFFSET + KTile::BYTES <= SHARED_BYTES && V_OFFSET + VTile::BYTES <= SHARED_BYTES,
              "the host has sized shared memory for these tiles");

DEVICE constexpr Copy copy_kind(int async_flag) {
    return UNALIGNED_TENSORS ? Copy::UNALIGNED : FLAGS & async_flag ? Copy::ASYNC : Copy::VECTOR;
}

// Heads that are not interleaved lie back to back, so their stride need not be read.
DEVICE const char *input_row(const tensor &input, int dim, int slot, int row, int head) {
    if (FLAGS & FLAG_HEADS_NOT_INTERLEAVED)
        return tensor_row(&input, 2, slot, row, 0) + 2LL * head * dim;
    return tensor_row(&input, 2, slot, row, head);
}

struct TileRun {
    const attention_params &p;
    const tile_order &order;
    const Work &work;
    u32 shared;
    int warp_row;

    u32 q[KEEP_Q ? HEAD_DIM / 16 : 1][FRAGMENTS][4];
    float out[FRAGMENTS][OUT_COLUMNS / 2];
    Softmax<RESCALE_SLACK> softmax[FRAGMENTS];

    DEVICE void load_queries() const {
        load_tile<QTile, THREADS, copy_kind(FLAG_ASYNC_Q)>(
            shared, threadIdx.x, 2 * p.head_dim, [&](int index) {
                QueryRow row = work.row(order, index);
                return SourceRow{
                    input_row(p.q, p.head_dim, work.queries.slot, work.queries.start + row.token, row.head),
                    work.holds(row)};
            });
    }

    template <class Tile, Copy HOW>
    DEVICE void load_block(u32 tile, const tensor &input, int dim, int first_column, int block) const {
        int first_key = block * TILE_K, keys = work.keys.length - first_key;
        const char *first = input_row(input, dim, work.keys.slot, work.keys.start + first_key, work.kv_head);
        load_tile<Tile, THREADS, HOW>(tile, threadIdx.x, 2 * (dim - first_column), [&](int index) {
            if (!PAGED)
                return SourceRow{first + 2 * (index * input.row_stride + first_column), index < keys};
            cache_row place = paged_row(&p, work.keys, first_key + index);
            return SourceRow{input_row(input, dim, place.page, place.row, work.kv_head) + 2 * first_column,
                             place.page >= 0};
        });
        commit_copies();
    }

    DEVICE void load_keys(int block) const {
        if (block >= 0)
            load_block<KTile, copy_kind(FLAG_ASYNC_K)>(shared + K_OFFSET, p.k, p.head_dim, 0, block);
    }

    DEVICE void load_values(int block) const {
        int first_column = FLAGS & FLAG_TILED_HEAD_DIM ? work.split * OUT_COLUMNS : 0;
        load_block<VTile, copy_kind(FLAG_ASYNC_V)>(shared + V_OFFSET, p.v, p.head_dim_v, first_column, block);
    }

    static DEVICE void wait_for_loads() {
        wait_for_copies<0>();
        __syncthreads();
    }

    DEVICE void read_queries(u32 (&fragments)[FRAGMENTS][4], int step) const {
        UNROLL
        for (int f = 0; f < FRAGMENTS; f++)
            load_matrices(fragments[f],
                          QTile::square_down(shared + warp_row * QTile::SLAB_BYTES, 16 * f, step));
    }

    DEVICE void multiply_keys(float (&scores)[FRAGMENTS][TILE_K / 2]) {
        UNROLL
        for (int f = 0; f < FRAGMENTS; f++)
            clear(scores[f]);
        UNROLL
        for (int step = 0; step < HEAD_DIM / 16; step++) {
            auto &queries = q[KEEP_Q ? step : 0];
            if (!KEEP_Q)
                read_queries(queries, step);
            UNROLL
            for (int key = 0; key < TILE_K; key += 16) {
                u32 keys[4];
                load_matrices(keys, KTile::square_across(shared + K_OFFSET, key, step));
                UNROLL
                for (int f = 0; f < FRAGMENTS; f++) {
                    mma<DTYPE>(&scores[f][key / 2], queries[f], keys);
                    mma<DTYPE>(&scores[f][key / 2 + 4], queries[f], keys + 2);
                }
            }
        }
    }

    DEVICE void multiply_values(const u32 (&weights)[FRAGMENTS][TILE_K / 4]) {
        UNROLL
        for (int key = 0; key < TILE_K; key += 16) {
            UNROLL
            for (int first = 0; first < OUT_COLUMNS / 16; first += V_SQUARES_AT_ONCE) {
                u32 values[V_SQUARES_AT_ONCE][4];
                UNROLL
                for (int i = 0; i < V_SQUARES_AT_ONCE; i++)
                    load_matrices_transposed(values[i],
                                             VTile::square_down(shared + V_OFFSET, key, first + i));
                UNROLL
                for (int i = 0; i < V_SQUARES_AT_ONCE; i++) {
                    UNROLL
                    for (int f = 0; f < FRAGMENTS; f++) {
                        mma<DTYPE>(&out[f][8 * (first + i)], &weights[f][key / 4], values[i]);
                        mma<DTYPE>(&out[f][8 * (first + i) + 4], &weights[f][key / 4], values[i] + 2);
                    }
                }
            }
        }
    }

    DEVICE void adjust(float (&scores)[TILE_K / 2], int tile_row, int block) const {
        ScoreRule rule = score_rule(p, order, work, tile_row, p.scale);
        rule.bias(p, scores, block * TILE_K);
        if (block >= work.blocks.unmasked.end || (MASK == MASK_LOCAL && block < work.blocks.unmasked.begin))
            rule.mask(p, scores, block * TILE_K);
        if (USER_MASK && (SPARSE_PARTIAL || block_entry(p, order, work, block) != BLOCK_VISIBLE))
            rule.ask_user(p, scores, block * TILE_K);
        if (SPARSE_PARTIAL)
            hide_unselected(p, order, work, tile_row, scores, block * TILE_K);
    }

    // K of `block` is on its way; when this returns, so is K of `next_block`.
    DEVICE void attend(int block, int next_block) {
        wait_for_loads();
        if (!SHARE_KV)
            load_values(block);
        float scores[FRAGMENTS][TILE_K / 2];
        multiply_keys(scores);
        wait_for_loads();
        SHARE_KV ? load_values(block) : load_keys(next_block);

        UNROLL
        for (int f = 0; f < FRAGMENTS; f++) {
            adjust(scores[f], warp_row + 16 * f, block);
            if (softmax[f].follow(scores[f]))
                scale_rows(out[f], softmax[f].correction);
        }
        u32 weights[FRAGMENTS][TILE_K / 4];
        UNROLL
        for (int f = 0; f < FRAGMENTS; f++) {
            softmax[f].exponentiate(scores[f]);
            query_dropout(p, work, warp_row + 16 * f).apply(p.dropout, scores[f], block * TILE_K);
            pack_fragment<DTYPE>(weights[f], scores[f]);
        }

        if (SHARE_KV)
            wait_for_loads();
        multiply_values(weights);
        if (SHARE_KV) {
            __syncthreads();
            load_keys(next_block);
        }
    }

    DEVICE void run() {
        BlockWalk walk(work);
        int block = walk.next(p, order, work);
        if (block >= 0)
            load_queries();
        load_keys(block);
        UNROLL
        for (int f = 0; f < FRAGMENTS; f++) {
            clear(out[f]);
            softmax[f].reset(LogitRule(p, p.scale).unit() * LOG2_E);
        }
        if (KEEP_Q) {
            wait_for_loads();
            UNROLL
            for (int step = 0; step < HEAD_DIM / 16; step++)
                read_queries(q[KEEP_Q ? step : 0], step);
        }
        while (block >= 0) {
            int next_block = walk.next(p, order, work);
            attend(block, next_block);
            block = next_block;
        }
        UNROLL
        for (int f = 0; f < FRAGMENTS; f++) {
            scale_rows(out[f], finish_rows(p, order, work, warp_row + 16 * f, softmax[f]).factor);
            u32 packed[OUT_COLUMNS / 4];
            pack_fragment<OUT_DTYPE>(packed, out[f]);
            store_output(p, order, work, warp_row + 16 * f, packed, work.split * OUT_COLUMNS);
        }
    }
};

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    KERNEL_NAME(const __grid_constant__ attention_params p, const __grid_constant__ tile_order order) {
    extern __shared__ __align__(1024) char tiles[];
    // The tile stays in shared memory, where it costs the main loop no registers.
    struct Control {
        Work work;
        Scheduler::Shared scheduler;
    };
    Control &control = *(Control *)(tiles + SHARED_BYTES - CONTROL_BYTES);
    static_assert(sizeof(Control) <= CONTROL_BYTES, "the host has left room for this");

    Scheduler scheduler(p, order, control.scheduler);
    for (;;) {
        if (warp_index() == 0) {
            Work work = next_work(scheduler);
            if (lane_index() == 0)
                control.work = work;
        }
        __syncthreads();
        if (!control.work.valid)
            return;
        TileRun{p, order, control.work, shared_address(tiles), warp_index() * WARP_ROWS}.run();
        if (SCHEDULER == SCHEDULER_SINGLE && LOG_LEVEL < 2)
            return;
        __syncthreads();
    }
}
