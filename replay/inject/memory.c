#include "replay/inject/memory.h"

#include <string.h>

#include "common/base/table.h"
#include "replay/inject/fences.h"
#include "replay/inject/inject.h"

// An array may cross mappings, so those that touch count as one.
static extent_vec allocations, mappings;

static struct table stand_ins = {.value_size = sizeof(uint64_t)}; // to the address that the driver gave
static struct number_map replaced;

static void insert(extent_vec *extents, size_t at, struct extent extent) {
    vec_reserve(extents, extents->len + 1);
    memmove(extents->items + at + 1, extents->items + at, (extents->len++ - at) * sizeof extent);
    extents->items[at] = extent;
}

void extents_remove(extent_vec *extents, struct extent extent) {
    uint64_t end = extent.address + extent.size;
    size_t at = extent_after(extents, extent.address);
    while (at < extents->len && extents->items[at].address < end) {
        struct extent old = extents->items[at];
        memmove(extents->items + at, extents->items + at + 1, (--extents->len - at) * sizeof old);
        if (old.address < extent.address)
            insert(extents, at++, (struct extent){old.address, extent.address - old.address});
        if (old.address + old.size > end)
            insert(extents, at++, (struct extent){end, old.address + old.size - end});
    }
}

void extents_replace(extent_vec *extents, struct extent extent) {
    if (!extent.size)
        return;
    extents_remove(extents, extent);
    insert(extents, extent_after(extents, extent.address), extent);
}

extent_vec memory_list(void) {
    extent_vec all = {0};
    for (size_t i = 0; i < mappings.len; i++) {
        if (all.len && vec_last(&all).address + vec_last(&all).size == mappings.items[i].address)
            vec_last(&all).size += mappings.items[i].size;
        else
            vec_push(&all, mappings.items[i]);
    }
    for (size_t i = 0; i < allocations.len; i++)
        extents_replace(&all, allocations.items[i]);
    return all;
}

struct allocation {
    uint64_t *address;
    size_t size;
    cu_stream stream; // only of cuMemAllocAsync
};

struct release {
    uint64_t address;
    cu_stream stream; // only of cuMemFreeAsync
};

static void allocated(const struct call *call) {
    const struct allocation *a = call->arguments;
    extents_replace(&allocations, (struct extent){*a->address, a->size});
}

static void allocated_on_device(const struct call *call) {
    const struct allocation *a = call->arguments;
    uint64_t fenced = session->fenced ? fence_allocate(a->size) : 0;
    if (fenced) {
        driver.cuMemFree((void *)*a->address);
        *a->address = fenced;
    }
    allocated(call);
}

// What a graph allocates exists only while the graph itself runs. Fenced memory stands in for it for good.
static void allocated_in_graph(const struct call *call) {
    const struct allocation *a = call->arguments;
    uint64_t fenced = session->fenced ? fence_allocate(a->size) : 0;
    if (fenced) {
        *(uint64_t *)table_insert(&stand_ins, fenced) = *a->address;
        number_map_put(&replaced, *a->address, 1);
        *a->address = fenced;
        allocated(call);
    }
}

bool memory_has_stand_in(uint64_t address) {
    return number_map_get(&replaced, address);
}

static void allocated_on_stream(const struct call *call) {
    const struct allocation *a = call->arguments;
    cu_stream stream = call_stream(call, a->stream);
    if (stream_is_capturing(stream)) {
        allocated_in_graph(call);
        return;
    }
    uint64_t fenced = session->fenced ? fence_allocate(a->size) : 0;
    if (fenced) {
        driver.cuMemFreeAsync(*a->address, stream);
        *a->address = fenced;
    }
    allocated(call);
}

static void allocated_rows(const struct call *call) {
    const struct {
        uint64_t *address;
        size_t *pitch, width, height;
    } *a = call->arguments;
    extents_replace(&allocations, (struct extent){*a->address, *a->pitch * a->height});
}

static void registered(const struct call *call) {
    extents_replace(&allocations, *(const struct extent *)call->arguments);
}

static void forget(const struct call *call) {
    uint64_t address = ((const struct release *)call->arguments)->address;
    ptrdiff_t found = extent_find(&allocations, address);
    if (found >= 0 && allocations.items[found].address == address)
        extents_remove(&allocations, allocations.items[found]);
}

// The driver knows nothing of a fenced allocation, and is left a null pointer to free.
static void take_from_driver(const struct call *call) {
    struct release *a = call->arguments;
    fence_release(a->address);
    a->address = 0;
    *call->note = true;
}

static bool frees_stand_in(const struct call *call) {
    struct release *a = call->arguments;
    const uint64_t *original = table_find(&stand_ins, a->address);
    a->address = original ? *original : a->address;
    *call->note = original != NULL;
    return original;
}

static void freeing(const struct call *call) {
    if (frees_stand_in(call))
        return;
    forget(call);
    if (fence_holds(((const struct release *)call->arguments)->address)) {
        driver.cuCtxSynchronize();
        take_from_driver(call);
    }
}

static void freeing_on_stream(const struct call *call) {
    const struct release *a = call->arguments;
    if (frees_stand_in(call))
        return;
    forget(call);
    if (fence_holds(a->address)) {
        driver.cuStreamSynchronize(call_stream(call, a->stream));
        take_from_driver(call);
    }
}

static void freed(const struct call *call) {
    if (*call->note)
        *call->result = 0;
}

static void mapped(const struct call *call) {
    extents_replace(&mappings, *(const struct extent *)call->arguments);
}

static void unmapped(const struct call *call) {
    extents_remove(&mappings, *(const struct extent *)call->arguments);
}

const struct watch memory_watches[] = {
    {"cuMemAlloc_v2", .after = allocated_on_device},
    {"cuMemAllocAsync", .after = allocated_on_stream},
    {"cuMemAllocFromPoolAsync", .after = allocated},
    {"cuMemAllocManaged", .after = allocated},
    {"cuMemAllocPitch_v2", .after = allocated_rows},
    {"cuMemAllocHost_v2", .after = allocated},
    {"cuMemHostAlloc", .after = allocated},
    {"cuMemHostRegister_v2", .after = registered},
    {"cuMemFree_v2", .before = freeing, .after = freed, .after_failure_too = true},
    {"cuMemFreeAsync", .before = freeing_on_stream, .after = freed, .after_failure_too = true},
    {"cuMemFreeHost", .before = forget},
    {"cuMemHostUnregister", .before = forget},
    {"cuMemMap", .after = mapped},
    {"cuMemUnmap", .after = unmapped},
    {0},
};
