#include "irdump/analysis/occupancy.h"

#include "common/base/alloc.h"
#include "irdump/text/scan.h"

enum { WARP_SIZE = 32, PARTITIONS = 4, REGISTERS_PER_PARTITION = 16384, REGISTER_UNIT = 256 };

static const struct limits {
    int capability, warps, blocks, shared_kib;
} machines[] = {
    {70, 64, 32, 96},   {72, 64, 32, 96},   {75, 32, 16, 64},   {80, 64, 32, 164},  {86, 48, 16, 100},
    {87, 48, 16, 164},  {89, 48, 24, 100},  {90, 64, 32, 228},  {100, 64, 32, 228}, {101, 48, 24, 228},
    {103, 64, 32, 228}, {110, 48, 24, 228}, {120, 48, 24, 100}, {121, 48, 24, 100},
};

static int64_t round_up(int64_t value, int unit) {
    return (value + unit - 1) / unit * unit;
}

static void limit_by(struct occupancy *occupancy, int64_t blocks, const char *limiter) {
    if (blocks < occupancy->blocks) {
        occupancy->blocks = (int)blocks;
        occupancy->limiter = limiter;
    }
}

bool occupancy_compute(const char *arch, const struct kernel *kernel, int block_size,
                       int dynamic_shared_bytes, struct occupancy *occupancy) {
    const struct limits *machine = NULL;
    for (size_t i = 0; i < COUNT_OF(machines); i++)
        if (machines[i].capability == number_after(arch, "sm_"))
            machine = &machines[i];
    if (!machine || kernel->registers <= 0 || block_size <= 0)
        return false;
    int64_t warps = round_up(block_size, WARP_SIZE) / WARP_SIZE;
    *occupancy = (struct occupancy){(int)(machine->warps / warps), 0, machine->warps, "warps"};
    limit_by(occupancy, machine->blocks, "blocks");

    int64_t registers_per_warp = round_up((int64_t)kernel->registers * WARP_SIZE, REGISTER_UNIT);
    limit_by(occupancy, REGISTERS_PER_PARTITION / registers_per_warp * PARTITIONS / warps, "registers");

    // From Ampere on the driver keeps 1 KiB for each block, and hands out smaller units.
    int64_t shared = (int64_t)kernel->shared_bytes + dynamic_shared_bytes;
    shared = machine->capability >= 80 ? round_up(shared + 1024, 128) : round_up(shared, 256);
    if (shared > 0)
        limit_by(occupancy, (int64_t)machine->shared_kib * 1024 / shared, "shared memory");
    occupancy->warps = (int)(occupancy->blocks * warps);
    return true;
}

int registers_left(int block_size, int blocks) {
    int64_t warps = round_up(round_up(block_size, WARP_SIZE) / WARP_SIZE * blocks, PARTITIONS) / PARTITIONS;
    return (int)(REGISTERS_PER_PARTITION / warps / REGISTER_UNIT * REGISTER_UNIT / WARP_SIZE);
}
