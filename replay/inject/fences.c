#include "replay/inject/fences.h"

#include "common/base/table.h"
#include "common/base/vec.h"
#include "common/toolchain/driver.h"
#include "replay/run/pages.h"

// Vector loads and TMA need this much. A size that is a multiple of more gets more.
enum { LEAST_ALIGNMENT = 16 };
// Mapping is slow, so freed pages wait for the next allocation of their size.
#define MOST_IDLE_BYTES (UINT64_C(1) << 30)

struct pages {
    uint64_t start, size;
    int device;
};

static struct table in_use = {.value_size = sizeof(struct pages)};
static VEC(struct pages) idle;
static uint64_t idle_bytes;

static bool take_idle(struct pages *pages) {
    for (size_t i = idle.len; i--;) {
        if (idle.items[i].size != pages->size || idle.items[i].device != pages->device)
            continue;
        *pages = idle.items[i];
        idle.items[i] = vec_pop(&idle);
        idle_bytes -= pages->size;
        return true;
    }
    return false;
}

static bool map_new(struct pages *pages) {
    if (driver.cuMemAddressReserve(&pages->start, pages->size + DEVICE_PAGE, 0, 0, 0))
        return false;
    if (pages_map(pages->start, pages->size, NULL))
        return true;
    driver.cuMemAddressFree(pages->start, pages->size + DEVICE_PAGE);
    return false;
}

uint64_t fence_allocate(uint64_t size) {
    struct pages pages = {.size = round_up(size, DEVICE_PAGE)};
    if (!size || driver.cuCtxGetDevice(&pages.device) || !(take_idle(&pages) || map_new(&pages)))
        return 0;
    uint64_t address = pages.start + pages.size - round_up(size, LEAST_ALIGNMENT);
    *(struct pages *)table_insert(&in_use, address) = pages;
    return address;
}

bool fence_holds(uint64_t address) {
    const struct pages *pages = table_find(&in_use, address);
    return pages && pages->size;
}

void fence_release(uint64_t address) {
    struct pages *pages = table_find(&in_use, address);
    if (idle_bytes + pages->size <= MOST_IDLE_BYTES) {
        vec_push(&idle, *pages);
        idle_bytes += pages->size;
    } else {
        driver.cuMemUnmap(pages->start, pages->size);
        driver.cuMemAddressFree(pages->start, pages->size + DEVICE_PAGE);
    }
    pages->size = 0;
}
