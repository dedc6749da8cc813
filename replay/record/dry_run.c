#include "replay/record/dry_run.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/syntax/ptx_outline.h"
#include "replay/bundle/tensor_map.h"
#include "replay/run/launch_config.h"
#include "replay/run/pages.h"

// No number in a program's data is likely to be taken for one of these.
#define FIRST_ADDRESS UINT64_C(0x7e5a000000000000)
#define ADDRESS_STEP (UINT64_C(1) << 40)
#define TENSOR_MAP_MARK (FIRST_ADDRESS - ADDRESS_STEP)

enum { NOT_FOUND = 500 };

// The driver's functions take no context.
static struct bundle *recording;
static int current;
static VEC(struct bundle_tensor_map) tensor_maps;

static int get_device(int *device) {
    *device = current;
    return 0;
}

static int name_error(int result, const char **text) {
    *text = result == NOT_FOUND ? "the PTX has no such kernel" : "not possible in a dry run";
    return 0;
}

static int allocate(void **memory, size_t size) {
    uint64_t address = FIRST_ADDRESS + recording->buffers.len * ADDRESS_STEP;
    vec_push(&recording->buffers, (struct bundle_buffer){.address = address, .size = size ? size : 1});
    *memory = (void *)address;
    return 0;
}

// A mark stands in for the descriptor, which only the driver can make.
static int encode(void *out, int type, unsigned rank, void *address, const uint64_t *sizes,
                  const uint64_t *strides, const unsigned *box, const unsigned *steps, int interleave,
                  int swizzle, int promotion, int fill) {
    const uint64_t mark[TENSOR_MAP_BYTES / sizeof(uint64_t)] = {TENSOR_MAP_MARK + tensor_maps.len};
    memcpy(out, mark, sizeof mark);
    vec_push(&tensor_maps,
             tensor_map_of_call(&(struct tensor_map_call){out, type, rank, (uintptr_t)address, sizes, strides,
                                                          box, steps, interleave, swizzle, promotion, fill}));
    return 0;
}

static bool list_parameters(struct blob ptx, struct bundle_launch *launch) {
    struct ptx_text list = {ptx.data, ptx.size}, text;
    const char *end = ptx_find_kernel(&list, launch->kernel) ? memchr(list.at, ')', list.len) : NULL;
    const char *start = end ? memchr(list.at, '(', (size_t)(end - list.at)) : NULL;
    if (!start)
        return false;
    list = (struct ptx_text){start + 1, (size_t)(end - start - 1)};
    struct ptx_variable parameter;
    for (uint64_t offset = 0;
         ptx_next_operand(&list, &text) && ptx_variable_read(text.at, text.len, &parameter);) {
        offset = round_up(offset, (uint64_t)parameter.alignment);
        vec_push(&launch->parameters,
                 (struct bundle_parameter){offset, (uint64_t)(parameter.bits / 8 * parameter.count)});
        launch->arguments.size = offset += vec_last(&launch->parameters).size;
    }
    return true;
}

static int launch_kernel(const struct cu_launch_config *config, cu_kernel kernel, void **arguments,
                         void **extra) {
    (void)extra;
    struct bundle_launch launch = {.kernel = bundle_copy_text(recording, (const char *)kernel),
                                   .number = recording->launches.len + 1};
    if (!list_parameters(recording->modules.items[0].ptx, &launch))
        return NOT_FOUND;
    launch_take_config(&launch, config);
    char *bytes = arena_alloc(&recording->arena, launch.arguments.size + 1);
    launch.arguments.data = bytes;
    for (size_t i = 0; i < launch.parameters.len; i++)
        memcpy(bytes + launch.parameters.items[i].offset, arguments[i], launch.parameters.items[i].size);
    for (uint64_t at = 0, word; at + TENSOR_MAP_BYTES <= launch.arguments.size; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        if (word - TENSOR_MAP_MARK < tensor_maps.len) {
            vec_push(&launch.tensor_maps, tensor_maps.items[word - TENSOR_MAP_MARK]);
            vec_last(&launch.tensor_maps).offset = at;
        }
    }
    vec_push(&recording->launches, launch);
    return 0;
}

void dry_run_start(struct bundle *bundle, int device) {
    recording = bundle;
    current = device;
    driver = (struct driver){.cuCtxGetDevice = get_device,
                             .cuGetErrorString = name_error,
                             .cuMemAlloc = allocate,
                             .cuLaunchKernelEx = launch_kernel,
                             .cuTensorMapEncodeTiled = encode};
}
