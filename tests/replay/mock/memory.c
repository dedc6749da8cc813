// As on a GPU, allocations are cut from whole pages, all of which a kernel may touch.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "replay/bundle/pointers.h"
#include "replay/run/pages.h"
#include "tests/replay/mock/mock.h"

static extent_vec allocations, pages;

static bool lies_in(const extent_vec *extents, uint64_t address, size_t size) {
    for (size_t i = 0; i < extents->len; i++)
        if (address >= extents->items[i].address &&
            address + size <= extents->items[i].address + extents->items[i].size)
            return true;
    return false;
}

// The faulting load is the one of a float.
static void report(FILE *log, cu_module module, uint64_t address, unsigned block) {
    const char *ptx = strbuf_text(&module->ptx), *load = strstr(ptx, "global.f32");
    unsigned instructions_before = 0;
    for (const char *c = ptx; load && c < load; c++)
        instructions_before += *c == ';';
    fprintf(
        log,
        "========= Invalid __global__ read of size 4 bytes\n=========     at gather+%#x in kernel.ptx:%u\n"
        "=========     by thread (0,0,0) in block (%u,0,0)\n=========     Access to %#lx is out of bounds\n",
        16 * instructions_before + 16, mock_line_of_load(module), block, address);
    for (size_t i = 0; i < allocations.len; i++) {
        struct extent near = allocations.items[i];
        if (address - (near.address + near.size) < 1024)
            fprintf(log,
                    "=========     and is %lu bytes after the nearest allocation at %#lx of size %lu bytes\n",
                    address - near.address - near.size + 1, near.address, near.size);
    }
}

FILE *mock_open_log(void) {
    const char *path = getenv("NV_SANITIZER_MOCK_LOG");
    return path ? fopen(path, "a") : NULL;
}

bool mock_may_touch(cu_module module, const void *pointer, size_t size, unsigned block) {
    if (lies_in(getenv("NV_SANITIZER_MOCK_LOG") ? &allocations : &pages, (uintptr_t)pointer, size))
        return true;
    FILE *log = mock_open_log();
    if (log) {
        report(log, module, (uintptr_t)pointer, block);
        fclose(log);
    }
    return false;
}

int cuMemAddressReserve(uint64_t *address, size_t size, size_t alignment, uint64_t hint,
                        unsigned long long flags) {
    (void)alignment, (void)flags;
    hint = getenv("MOCK_REFUSES_ADDRESSES") ? 0 : hint;
    int kind = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *start = hint ? mmap((void *)hint, size, PROT_NONE, kind | MAP_FIXED_NOREPLACE, -1, 0) : MAP_FAILED;
    // Low addresses are free in every process.
    for (uint64_t at = (UINT64_C(0x2000) + (uint64_t)getpid() % 64) << 32; start == MAP_FAILED;
         at += 32 * DEVICE_PAGE)
        start = mmap((void *)at, size, PROT_NONE, kind | MAP_FIXED_NOREPLACE, -1, 0);
    *address = (uintptr_t)start;
    return 0;
}

int cuMemMap(uint64_t address, size_t size, size_t offset, uint64_t memory, unsigned long long flags) {
    (void)offset, (void)memory, (void)flags;
    if (address % DEVICE_PAGE || size % DEVICE_PAGE || lies_in(&pages, address, 1))
        return INVALID_VALUE;
    vec_push(&pages, (struct extent){address, size});
    return mprotect((void *)address, size, PROT_READ | PROT_WRITE) ? OUT_OF_MEMORY : 0;
}

static int allocate(uint64_t *address, size_t size) {
    static uint64_t next, end;
    if (next + size > end) {
        uint64_t room = round_up(size, DEVICE_PAGE);
        cuMemAddressReserve(&next, room, 0, 0, 0);
        cuMemMap(next, room, 0, 0, 0);
        end = next + room;
    }
    vec_push(&allocations, (struct extent){ *address = next, size});
    next += round_up(size, 512);
    return 0;
}

int cuMemAlloc_v2(uint64_t *address, size_t size) {
    struct {
        uint64_t *address;
        size_t size;
    } arguments = {address, size};
    REPORTED(arguments, allocate(address, size));
}

static int release(uint64_t address) {
    for (size_t i = 0; i < allocations.len; i++)
        if (allocations.items[i].address == address) {
            allocations.items[i] = vec_pop(&allocations);
            return 0;
        }
    return address ? INVALID_VALUE : 0;
}

int cuMemFree_v2(uint64_t address) {
    REPORTED(address, release(address));
}

int cuMemcpyAsync(void *to, const void *from, size_t size, cu_stream stream) {
    (void)stream;
    if (!mock_fault)
        memcpy(to, from, size);
    return mock_fault;
}

int cuMemcpyHtoD_v2(void *to, const void *from, size_t size) {
    return cuMemcpyAsync(to, from, size, NULL);
}

int cuMemcpyDtoH_v2(void *to, const void *from, size_t size) {
    return cuMemcpyAsync(to, from, size, NULL);
}

int cuModuleGetGlobal_v2(uint64_t *address, size_t *size, cu_module module, const char *name) {
    if (strcmp(name, "gain") != 0)
        return NOT_FOUND;
    *size = sizeof *module->gain;
    if (!module->gain)
        allocate((uint64_t *)&module->gain, *size);
    *address = (uintptr_t)module->gain;
    return 0;
}
