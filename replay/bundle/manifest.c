#include "replay/bundle/manifest.h"

#define MEMBER(name) (((struct OWNER *)0)->name)
#define ONE(name, type)                                                                                      \
    { #name, FIELD_##type, offsetof(struct OWNER, name), sizeof MEMBER(name), 0, NULL }
#define ARRAY(name, type)                                                                                    \
    {                                                                                                        \
#name, FIELD_##type, offsetof(struct OWNER, name), sizeof *MEMBER(name),                             \
            sizeof MEMBER(name) / sizeof *MEMBER(name), NULL                                                 \
    }
#define LIST(name, type, record)                                                                             \
    { #name, FIELD_##type, offsetof(struct OWNER, name), sizeof *MEMBER(name).items, FIELD_LIST, record }

#define OWNER bundle_header
static const struct field header_fields[] = {ONE(name, TEXT), ONE(text, BLOB), {0}};
#undef OWNER

#define OWNER bundle_module
static const struct field module_fields[] = {
    ONE(cubin, BLOB),
    ONE(ptx, BLOB),
    ONE(source, BLOB),
    LIST(options, TEXT, NULL),
    LIST(headers, RECORD, header_fields),
    {0},
};
#undef OWNER

#define OWNER bundle_piece
static const struct field piece_fields[] = {ONE(offset, NUMBER), ONE(bytes, BLOB), {0}};
#undef OWNER

#define OWNER bundle_buffer
static const struct field buffer_fields[] = {
    ONE(address, ADDRESS),
    ONE(size, NUMBER),
    ONE(name, TEXT),
    ONE(symbol, TEXT),
    LIST(pieces, RECORD, piece_fields),
    ONE(fill, UNSIGNED),
    ONE(after, BLOB),
    {0},
};
#undef OWNER

#define OWNER bundle_tensor_map
static const struct field tensor_map_fields[] = {
    ONE(offset, NUMBER),
    ONE(address, ADDRESS),
    ONE(type, UNSIGNED),
    ONE(rank, UNSIGNED),
    ARRAY(sizes, NUMBER),
    ARRAY(strides, NUMBER),
    ARRAY(box, UNSIGNED),
    ARRAY(steps, UNSIGNED),
    ONE(interleave, UNSIGNED),
    ONE(swizzle, UNSIGNED),
    ONE(promotion, UNSIGNED),
    ONE(fill, UNSIGNED),
    {0},
};
#undef OWNER

#define OWNER bundle_parameter
static const struct field parameter_fields[] = {ONE(offset, NUMBER), ONE(size, NUMBER), {0}};
#undef OWNER

#define OWNER bundle_launch
static const struct field launch_fields[] = {
    ONE(kernel, TEXT),
    ONE(place, TEXT),
    ONE(module, NUMBER),
    ONE(number, NUMBER),
    ONE(times, NUMBER),
    ARRAY(grid, UNSIGNED),
    ARRAY(block, UNSIGNED),
    ONE(shared_bytes, UNSIGNED),
    ARRAY(cluster, UNSIGNED),
    ONE(carveout, UNSIGNED),
    ONE(stack_bytes, UNSIGNED),
    ONE(cooperative, BOOL),
    ONE(overlaps_previous, BOOL),
    ONE(in_graph, BOOL),
    ONE(arguments, BLOB),
    LIST(parameters, RECORD, parameter_fields),
    LIST(tensor_maps, RECORD, tensor_map_fields),
    {0},
};
#undef OWNER

#define OWNER bundle
const struct field bundle_fields[] = {
    ONE(command, TEXT),
    ONE(gpu, TEXT),
    ONE(capability, UNSIGNED),
    ONE(code_only, BOOL),
    ONE(has_outputs, BOOL),
    ONE(fault, UNSIGNED),
    ONE(fault_text, TEXT),
    LIST(gaps, TEXT, NULL),
    LIST(modules, RECORD, module_fields),
    LIST(buffers, RECORD, buffer_fields),
    LIST(launches, RECORD, launch_fields),
    {0},
};
