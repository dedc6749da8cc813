// Copies by the tensor memory accelerator of sm_90. One thread starts each. A map must be a
// __grid_constant__ parameter. Reads outside the tensor give zeros, and writes there are dropped.
#pragma once

#include "kernels/device/ptx/copy.cuh"
#include "kernels/device/ptx/mbarrier.cuh"
#include "kernels/device/shared/tensor_map.h"

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900

struct BoxCorner {
    int element, head, row, slot;
};

#define BOX_OPERANDS(map, at) "l"(&(map)), "r"((at).element), "r"((at).head), "r"((at).row), "r"((at).slot)

DEVICE void prefetch_map(const tensor_map &map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// With BLOCKS > 1, the box and its byte count go to the same place in each block of the cluster.
template <int BLOCKS = 1> DEVICE void tma_load(u32 to, const tensor_map &map, BoxCorner at, Barrier &done) {
    if constexpr (BLOCKS == 1)
        asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%5], [%0, {%1, %2, %3, %4}], [%6];" ::BOX_OPERANDS(map, at),
                     "r"(to), "r"(done.address())
                     : "memory");
    else
        asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     ".multicast::cluster [%5], [%0, {%1, %2, %3, %4}], [%6], %7;" ::BOX_OPERANDS(map, at),
                     "r"(to), "r"(done.address()), "h"((unsigned short)((1 << BLOCKS) - 1))
                     : "memory");
}

// The same under an eviction_policy(). Any hint at all, even the usual policy, slows narrow boxes.
template <int BLOCKS = 1>
DEVICE void tma_load_hinted(u32 to, const tensor_map &map, BoxCorner at, Barrier &done, u64 policy) {
    if constexpr (BLOCKS == 1)
        asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     ".L2::cache_hint [%5], [%0, {%1, %2, %3, %4}], [%6], %7;" ::BOX_OPERANDS(map, at),
                     "r"(to), "r"(done.address()), "l"(policy)
                     : "memory");
    else
        asm volatile(
            "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
            ".multicast::cluster.L2::cache_hint [%5], [%0, {%1, %2, %3, %4}], [%6], %7, %8;" ::BOX_OPERANDS(
                map, at),
            "r"(to), "r"(done.address()), "h"((unsigned short)((1 << BLOCKS) - 1)), "l"(policy)
            : "memory");
}

DEVICE void tma_prefetch(const tensor_map &map, BoxCorner at) {
    asm volatile("cp.async.bulk.prefetch.tensor.4d.L2.global [%0, {%1, %2, %3, %4}];" ::BOX_OPERANDS(map, at)
                 : "memory");
}

DEVICE void tma_store(const tensor_map &map, BoxCorner at, u32 from) {
    asm volatile(
        "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%1, %2, %3, %4}], [%5];" ::BOX_OPERANDS(
            map, at),
        "r"(from)
        : "memory");
}

// These five take a run of bytes, without a map. Addresses and sizes are multiples of 16.
DEVICE void bulk_prefetch(const void *from, int bytes) {
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes) : "memory");
}

DEVICE void bulk_load(u32 to, const void *from, int bytes, Barrier &done) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
        "l"(from), "r"(bytes), "r"(done.address())
        : "memory");
}

// To the same place in another block of the cluster, where the barrier's twin counts the bytes.
DEVICE void copy_to_block(int rank, u32 from, int bytes, Barrier &done) {
    asm volatile(
        "{.reg .b32 to, twin; mapa.shared::cluster.u32 to, %0, %3; mapa.shared::cluster.u32 twin, %2, %3;\n"
        "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [to], [%0], %1, [twin];}" ::
            "r"(from),
        "r"(bytes), "r"(done.address()), "r"(rank)
        : "memory");
}

DEVICE void bulk_store(void *to, u32 from, int bytes) {
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(to), "r"(from),
                 "r"(bytes)
                 : "memory");
}

// Counts as a store.
DEVICE void bulk_add(float *to, u32 from, int bytes) {
    asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], %2;" ::"l"(to),
                 "r"(from), "r"(bytes)
                 : "memory");
}

// Orders this thread's ordinary accesses to global memory before later ones by TMA.
DEVICE void fence_async_global() {
    asm volatile("fence.proxy.async.global;" ::: "memory");
}

DEVICE void commit_stores() {
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

// Waits until this thread's committed stores have read their shared memory.
DEVICE void wait_for_store_reads() {
    asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
}

// Waits until they have been written, too.
DEVICE void wait_for_stores() {
    asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
}

#endif
