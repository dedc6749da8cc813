// Barriers in shared memory that count arrivals and bytes, and clusters of blocks. sm_90 and later.
#pragma once

#include "kernels/device/ptx/basics.cuh"

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900

struct Barrier {
    u64 state;

    DEVICE void init(int arrivals) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address()), "r"(arrivals) : "memory");
    }

    DEVICE u32 address() const {
        return shared_address(this);
    }

    DEVICE void arrive() {
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address()) : "memory");
    }

    // Without a branch, which would break up a series of wgmma.
    DEVICE void arrive_if(bool wanted) {
        asm volatile(
            "{.reg .pred p; setp.ne.u32 p, %1, 0; @p mbarrier.arrive.shared::cta.b64 _, [%0];}" ::"r"(
                address()),
            "r"((u32)wanted)
            : "memory");
    }

    // Arrives, and holds the phase open until asynchronous copies have delivered this many bytes.
    DEVICE void arrive_expecting(int bytes) {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address()), "r"(bytes)
                     : "memory");
    }

    // Arrives at this barrier's twin in a block of the cluster.
    DEVICE void arrive_in_block(int rank) {
        asm volatile("{.reg .b32 twin; mapa.shared::cluster.u32 twin, %0, %1;"
                     " mbarrier.arrive.shared::cluster.b64 _, [twin];}" ::"r"(address()),
                     "r"(rank)
                     : "memory");
    }

    DEVICE bool has_ended(int parity) const {
        u32 ended;
        asm volatile("{.reg .pred done; mbarrier.test_wait.parity.shared::cta.b64 done, [%1], %2; selp.u32 "
                     "%0, 1, 0, done;}"
                     : "=r"(ended)
                     : "r"(address()), "r"(parity)
                     : "memory");
        return ended;
    }

    // Waits for the end of the phase with this parity. On a new barrier, parity 1 has already ended.
    DEVICE void wait(int parity) const {
        asm volatile("{.reg .pred done;\nretry: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;"
                     " @!done bra retry;}" ::"r"(address()),
                     "r"(parity)
                     : "memory");
    }
};

// A ring of buffers between a producer and its consumers. Each side counts the items that it has handled.
template <int DEPTH> struct Pipe {
    Barrier full[DEPTH], empty[DEPTH];

    DEVICE void init(int producers, int consumers) {
        UNROLL
        for (int i = 0; i < DEPTH; i++) {
            full[i].init(producers);
            empty[i].init(consumers);
        }
    }

    static DEVICE u32 stage(u32 item) {
        return item % DEPTH;
    }
    static DEVICE u32 parity(u32 item) {
        return item / DEPTH % 2;
    }
    DEVICE void wait_for_room(u32 item) {
        empty[stage(item)].wait(parity(item) ^ 1);
    }
    DEVICE void wait_for_item(u32 item) {
        full[stage(item)].wait(parity(item));
    }

    // An item's stage and parity, stepped along where a division would delay a hot loop.
    struct Place {
        u32 stage, parity;

        DEVICE void advance() {
            bool wraps = stage == DEPTH - 1;
            stage = wraps ? 0 : stage + 1;
            parity ^= wraps;
        }
    };

    DEVICE void wait_for_item(Place place) {
        full[place.stage].wait(place.parity);
    }

    DEVICE bool has_item(Place place) const {
        return full[place.stage].has_ended(place.parity);
    }

    template <int BLOCKS = 1> DEVICE void release(u32 item) {
        release<BLOCKS>(Place{stage(item), 0});
    }

    // Counts as one consumer in each of the cluster's blocks. The whole warp calls it.
    template <int BLOCKS = 1> DEVICE void release(Place place) {
        if (lane_index() < BLOCKS) {
            if constexpr (BLOCKS == 1)
                empty[place.stage].arrive();
            else
                empty[place.stage].arrive_in_block(lane_index());
        }
    }
};

// Between init() and the block-wide or cluster-wide barrier that must follow it.
DEVICE void publish_barriers() {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

// Orders this thread's ordinary accesses to shared memory before later ones by TMA or wgmma.
DEVICE void fence_async_proxy() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

DEVICE void cluster_sync() {
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// The two halves of a cluster_sync() that orders no accesses to memory.
DEVICE void cluster_arrive_relaxed() {
    asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}

DEVICE void cluster_wait() {
    asm volatile("barrier.cluster.wait;" ::: "memory");
}

// The two halves of a cluster_sync() that orders accesses to shared memory alone, which spares the wait for
// global memory. Compilers before 12.8 cannot say so.
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
DEVICE void cluster_arrive_shared() {
    asm volatile("fence.release.sync_restrict::shared::cta.cluster; barrier.cluster.arrive.relaxed;" ::
                     : "memory");
}

DEVICE void cluster_wait_shared() {
    asm volatile("barrier.cluster.wait; fence.acquire.sync_restrict::shared::cluster.cluster;" ::: "memory");
}
#else
DEVICE void cluster_arrive_shared() {
    asm volatile("barrier.cluster.arrive;" ::: "memory");
}

DEVICE void cluster_wait_shared() {
    cluster_wait();
}
#endif

DEVICE int rank_in_cluster() {
    int rank;
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
    return rank;
}

// The twin, in another block of the cluster, of a place in shared memory.
DEVICE u32 address_in_block(const void *pointer, int rank) {
    u32 address;
    asm volatile("mapa.shared::cluster.u32 %0, %1, %2;"
                 : "=r"(address)
                 : "r"(shared_address(pointer)), "r"(rank));
    return address;
}

DEVICE float2 load_pair_from_block(u32 address) {
    float2 values;
    asm volatile("ld.shared::cluster.v2.f32 {%0, %1}, [%2];"
                 : "=f"(values.x), "=f"(values.y)
                 : "r"(address)
                 : "memory");
    return values;
}

DEVICE float4 load_floats_from_block(u32 address) {
    float4 values;
    asm volatile("ld.shared::cluster.v4.f32 {%0, %1, %2, %3}, [%4];"
                 : "=f"(values.x), "=f"(values.y), "=f"(values.z), "=f"(values.w)
                 : "r"(address)
                 : "memory");
    return values;
}

// True in one lane of a converged warp, always the same one.
DEVICE bool elect_one() {
    u32 elected;
    asm volatile("{.reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p;}" : "=r"(elected));
    return elected;
}

#endif
