#include "replay/bundle/describe.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/toolchain/demangle.h"
#include "replay/bundle/pointers.h"

void describe_size(uint64_t bytes, struct strbuf *out) {
    static const char *const units[] = {"KB", "MB", "GB", "TB"};
    double size = (double)bytes / 1024;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        size /= 1024;
    if (bytes < 1024)
        strbuf_addf(out, "%" PRIu64 " bytes", bytes);
    else
        strbuf_addf(out, "%.1f %s", size, units[unit]);
}

void describe_kernel(const struct bundle_launch *launch, struct strbuf *out) {
    demangle(launch->kernel, strlen(launch->kernel), NAME_BRIEF, out);
    if (launch->place)
        strbuf_addf(out, ", from %s", launch->place);
}

void describe_briefly(const struct bundle *bundle, struct strbuf *out) {
    strbuf_addf(out, "launch %" PRIu64 ", of ", vec_last(&bundle->launches).number);
    describe_kernel(&vec_last(&bundle->launches), out);
    strbuf_add_str(out, ". It holds ");
    describe_size(bundle_data_size(bundle), out);
    strbuf_add_str(out, " of the program's data");
    for (size_t i = 0; i < bundle->gaps.len; i++)
        strbuf_addf(out, "\nnot captured: %s", bundle->gaps.items[i]);
}

char *buffer_label(const struct bundle *bundle, size_t index) {
    const struct bundle_buffer *buffer = &bundle->buffers.items[index];
    if (buffer->name || buffer->symbol)
        return demangled(buffer->name ? buffer->name : buffer->symbol, NAME_BRIEF);
    return xformat("buffer %zu", index);
}

static void add_shape(const char *name, const unsigned *shape, struct strbuf *out) {
    strbuf_addf(out, "%s%u x %u x %u", name, shape[0], shape[1], shape[2]);
}

static void add_code(const struct bundle_module *module, struct strbuf *out) {
    const struct {
        const char *name;
        struct blob blob;
    } forms[] = {{"cubin", module->cubin}, {"PTX", module->ptx}, {"source", module->source}};
    const char *separator = "  code       ";
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (!forms[i].blob.size)
            continue;
        strbuf_addf(out, "%s%s (", separator, forms[i].name);
        describe_size(forms[i].blob.size, out);
        strbuf_add_char(out, ')');
        separator = ", ";
    }
    strbuf_add_char(out, '\n');
}

static void add_address(const struct bundle *bundle, const extent_vec *extents, uint64_t address,
                        struct strbuf *out) {
    ptrdiff_t index = extent_find(extents, address);
    if (index < 0) {
        strbuf_addf(out, "%#" PRIx64, address);
        return;
    }
    char *label = buffer_label(bundle, (size_t)index);
    strbuf_add_str(out, label);
    if (address != extents->items[index].address)
        strbuf_addf(out, " + %" PRIu64, address - extents->items[index].address);
    free(label);
}

static void add_parameter(const struct bundle *bundle, const struct bundle_launch *launch,
                          const extent_vec *extents, struct bundle_parameter parameter, struct strbuf *out) {
    const char *bytes = (const char *)launch->arguments.data + parameter.offset;
    uint64_t word = 0;
    memcpy(&word, bytes, parameter.size < sizeof word ? parameter.size : sizeof word);
    if (parameter.size == sizeof word && extent_find(extents, word) >= 0) {
        add_address(bundle, extents, word, out);
    } else if (parameter.size <= sizeof word) {
        strbuf_addf(out, "%" PRIu64 " (%#" PRIx64 ", %" PRIu64 " bytes)", word, word, parameter.size);
    } else {
        strbuf_addf(out, "%" PRIu64 " bytes", parameter.size);
        for (struct pointer pointer = {0}; pointer_next(extents, bytes, parameter.size, &pointer);) {
            strbuf_addf(out, "; at %zu: ", pointer.at);
            add_address(bundle, extents, pointer.address, out);
        }
    }
}

static void add_arguments(const struct bundle *bundle, const struct bundle_launch *launch,
                          struct strbuf *out) {
    extent_vec extents = extents_of_buffers(bundle);
    for (size_t i = 0; i < launch->parameters.len; i++) {
        strbuf_addf(out, "  argument %zu: ", i);
        add_parameter(bundle, launch, &extents, launch->parameters.items[i], out);
        strbuf_add_char(out, '\n');
    }
    for (size_t i = 0; i < launch->tensor_maps.len; i++) {
        const struct bundle_tensor_map *map = &launch->tensor_maps.items[i];
        strbuf_addf(out, "  TMA descriptor at byte %" PRIu64 ": ", map->offset);
        add_address(bundle, &extents, map->address, out);
        for (unsigned axis = 0; axis < map->rank; axis++)
            strbuf_addf(out, "%s%" PRIu64, axis ? " x " : ", ", map->sizes[axis]);
        for (unsigned axis = 0; axis < map->rank; axis++)
            strbuf_addf(out, "%s%u", axis ? " x " : " in boxes of ", map->box[axis]);
        strbuf_add_char(out, '\n');
    }
    vec_release(&extents);
}

static void add_launch(const struct bundle *bundle, const struct bundle_launch *launch, struct strbuf *out) {
    strbuf_addf(out, "launch %" PRIu64 "%s: ", launch->number, launch->in_graph ? ", in a graph" : "");
    describe_kernel(launch, out);
    add_shape("\n  shape      grid ", launch->grid, out);
    add_shape(", block ", launch->block, out);
    if (launch->cluster[0])
        add_shape(", cluster ", launch->cluster, out);
    strbuf_addf(out, ", %u bytes of dynamic shared memory%s\n", launch->shared_bytes,
                launch->cooperative ? ", cooperative" : "");
    add_code(&bundle->modules.items[launch->module], out);
    add_arguments(bundle, launch, out);
}

void describe_fully(const struct bundle *bundle, struct strbuf *out) {
    if (bundle->command)
        strbuf_addf(out, "program: %s\n", bundle->command);
    strbuf_addf(out, "GPU: %s (sm_%u)\n", bundle->gpu ? bundle->gpu : "unknown", bundle->capability);
    for (size_t i = 0; i < bundle->launches.len; i++)
        add_launch(bundle, &bundle->launches.items[i], out);
    for (size_t i = 0; i < bundle->buffers.len; i++) {
        const struct bundle_buffer *buffer = &bundle->buffers.items[i];
        char *label = buffer_label(bundle, i);
        strbuf_addf(out, "%s: %" PRIu64 " bytes at %#" PRIx64 "%s%s\n", label, buffer->size, buffer->address,
                    buffer->symbol ? ", a global" : "", buffer->after.size ? ", written" : "");
        free(label);
    }
    if (!bundle->code_only)
        strbuf_addf(out, "ending: %s\n", bundle->fault ? bundle->fault_text : "no fault");
    for (size_t i = 0; i < bundle->gaps.len; i++)
        strbuf_addf(out, "not captured: %s\n", bundle->gaps.items[i]);
    strbuf_add_str(out, "It holds ");
    describe_size(bundle_data_size(bundle), out);
    strbuf_add_str(out, " of the program's data.\n");
}
