#include "replay/run/pages.h"

#include "common/toolchain/driver.h"

enum { ALLOCATION_PINNED = 1, LOCATION_DEVICE = 1, ACCESS_READ_WRITE = 3 };

bool pages_map(uint64_t address, uint64_t size, struct error *error) {
    int device = 0;
    driver.cuCtxGetDevice(&device);
    struct {
        int type, handle_types, location, device;
        uint64_t unused[2];
    } properties = {ALLOCATION_PINNED, 0, LOCATION_DEVICE, device, {0}};
    int access[] = {LOCATION_DEVICE, device, ACCESS_READ_WRITE};
    uint64_t memory;
    if (!driver_check(driver.cuMemCreate(&memory, size, &properties, 0), "allocating device memory", error))
        return false;
    int result = driver.cuMemMap(address, size, 0, memory, 0);
    driver.cuMemRelease(memory); // the mapping holds it
    return driver_check(result ? result : driver.cuMemSetAccess(address, size, access, 1),
                        "mapping device memory", error);
}
