#include "replay/run/launch_config.h"

#include <string.h>

enum { DEVICE_MAJOR = 75, DEVICE_MINOR = 76 };

void launch_take_config(struct bundle_launch *launch, const struct cu_launch_config *config) {
    memcpy(launch->grid, config->grid, sizeof launch->grid);
    memcpy(launch->block, config->block, sizeof launch->block);
    launch->shared_bytes = config->shared_bytes;
    for (unsigned i = 0; i < config->attribute_count; i++) {
        const struct cu_launch_attribute *attribute = &config->attributes[i];
        if (attribute->id == CU_LAUNCH_CLUSTER)
            memcpy(launch->cluster, attribute->value.words, sizeof launch->cluster);
        else if (attribute->id == CU_LAUNCH_COOPERATIVE)
            launch->cooperative = attribute->value.words[0];
        else if (attribute->id == CU_LAUNCH_OVERLAPS)
            launch->overlaps_previous = attribute->value.words[0];
        else if (attribute->id == CU_LAUNCH_CARVEOUT)
            launch->carveout = attribute->value.words[0] + 1;
    }
}

struct cu_launch_config launch_config(const struct bundle_launch *launch,
                                      struct cu_launch_attribute *attributes) {
    struct cu_launch_config config = {.shared_bytes = launch->shared_bytes, .attributes = attributes};
    memcpy(config.grid, launch->grid, sizeof config.grid);
    memcpy(config.block, launch->block, sizeof config.block);
    const unsigned *cluster = launch->cluster;
    if (cluster[0])
        attributes[config.attribute_count++] =
            (struct cu_launch_attribute){CU_LAUNCH_CLUSTER, {{cluster[0], cluster[1], cluster[2]}}};
    if (launch->cooperative)
        attributes[config.attribute_count++] = (struct cu_launch_attribute){CU_LAUNCH_COOPERATIVE, {{1}}};
    if (launch->overlaps_previous)
        attributes[config.attribute_count++] = (struct cu_launch_attribute){CU_LAUNCH_OVERLAPS, {{1}}};
    return config;
}

unsigned device_capability(int device) {
    int major = 0, minor = 0;
    driver.cuDeviceGetAttribute(&major, DEVICE_MAJOR, device);
    driver.cuDeviceGetAttribute(&minor, DEVICE_MINOR, device);
    return (unsigned)(10 * major + minor);
}
