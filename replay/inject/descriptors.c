#include "replay/inject/descriptors.h"

#include <string.h>
#include <xxhash.h>

#include "common/base/table.h"
#include "replay/bundle/tensor_map.h"
#include "replay/inject/inject.h"

// A descriptor that was forgotten is still found, as a pointer in its first word.
enum { MOST_REMEMBERED = 1 << 16 };

static struct table encodings = {.value_size = sizeof(struct bundle_tensor_map)};
static struct number_map objects;

static void encoded(const struct call *call) {
    const struct tensor_map_call *a = call->arguments;
    if (session->task == TASK_SEARCH)
        return;
    if (encodings.count == MOST_REMEMBERED)
        table_clear(&encodings);
    *(struct bundle_tensor_map *)table_insert(&encodings, XXH3_64bits(a->out, TENSOR_MAP_BYTES)) =
        tensor_map_of_call(a);
}

static void made_object(const struct call *call) {
    number_map_put(&objects, **(uint64_t *const *)call->arguments, 1);
}

void descriptors_find(struct bundle *bundle, struct bundle_launch *launch) {
    const char *bytes = launch->arguments.data;
    bool has_object = false;
    for (uint64_t at = 0, word; at + sizeof word <= launch->arguments.size; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        has_object |= word && number_map_get(&objects, word);
        const struct bundle_tensor_map *map =
            at + TENSOR_MAP_BYTES <= launch->arguments.size
                ? table_find(&encodings, XXH3_64bits(bytes + at, TENSOR_MAP_BYTES))
                : NULL;
        if (map) {
            vec_push(&launch->tensor_maps, *map);
            vec_last(&launch->tensor_maps).offset = at;
        }
    }
    if (has_object)
        vec_push(&bundle->gaps, "an argument may be a texture or surface object, and those are not captured");
}

const struct watch descriptor_watches[] = {
    {"cuTensorMapEncodeTiled", .after = encoded},
    {"cuTexObjectCreate", .after = made_object},
    {"cuSurfObjectCreate", .after = made_object},
    {0},
};
