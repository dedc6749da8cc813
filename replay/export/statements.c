#include "replay/export/statements.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/toolchain/demangle.h"

enum { MOST_BYTES_IN_SIGHT = 256, HEX_BYTES_A_LINE = 2048, VALUES_A_LINE = 8, USUAL_STACK_BYTES = 1024 };

struct writer {
    struct statements *statements;
    const struct bundle *bundle;
    struct strbuf *out;
    extent_vec extents;
    unsigned stack_bytes; // of a thread, as the statements so far leave it
};

void statements_add_string(struct strbuf *out, const char *text) {
    strbuf_add_char(out, '"');
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        strbuf_addf(out, *c < ' ' || *c > '~' || *c == '"' || *c == '\\' ? "\\%03o" : "%c", *c);
    strbuf_add_char(out, '"');
}

static void add_name(struct strbuf *out, const char *mangled) {
    strbuf_add_str(out, "::");
    demangle(mangled, strlen(mangled), NAME_PLAIN, out);
}

static void add_hex(struct strbuf *out, struct blob blob) {
    static const char digits[] = "0123456789abcdef";
    strbuf_add_str(out, "from_hex(\"");
    for (size_t i = 0; i < blob.size; i++) {
        uint8_t byte = ((const uint8_t *)blob.data)[i];
        strbuf_add_str(out, i && i % HEX_BYTES_A_LINE == 0 ? "\"\n        \"" : "");
        strbuf_add(out, (char[]){digits[byte >> 4], digits[byte & 15]}, 2);
    }
    strbuf_add_str(out, "\")");
}

static void add_bytes(struct writer *w, struct blob blob) {
    struct statements *statements = w->statements;
    if (statements->request->one_file) {
        add_hex(w->out, blob);
        return;
    }
    strbuf_addf(w->out, "from_file(%" PRIu64 ", %" PRIu64 ")", statements->data_bytes, blob.size);
    vec_push(&statements->data, (struct iovec){(void *)blob.data, blob.size});
    statements->data_bytes += blob.size;
}

static void add_place(struct writer *w, size_t buffer, uint64_t offset) {
    strbuf_addf(w->out, offset ? "buffer%zu + %" PRIu64 : "buffer%zu", buffer, offset);
}

static void add_address(struct writer *w, uint64_t address) {
    ptrdiff_t buffer = extent_find(&w->extents, address);
    if (buffer < 0)
        strbuf_addf(w->out, "(char *)%#" PRIx64, address);
    else
        add_place(w, (size_t)buffer, address - w->extents.items[buffer].address);
}

// Types are not known. Any guess gives the same bytes, and this one is the easiest to read.
static bool looks_like_float(const char *bytes) {
    float value;
    memcpy(&value, bytes, sizeof value);
    return value == 0 ? !signbit(value) : fabsf(value) > 1e-12f && fabsf(value) < 1e12f;
}

static void add_float(struct strbuf *out, const char *bytes) {
    char text[32];
    float value;
    memcpy(&value, bytes, sizeof value);
    for (int digits = 6; snprintf(text, sizeof text, "%.*g", digits, value), strtof(text, NULL) != value;)
        digits++;
    strbuf_addf(out, strpbrk(text, ".e") ? "%sf" : "%s.0f", text);
}

// Adds "int", or a type like it, and returns the values as a list.
static char *list_values(struct strbuf *out, const char *bytes, size_t size, bool may_be_floats) {
    size_t width = size % sizeof(int) ? 1 : sizeof(int);
    bool floats = may_be_floats && width > 1, all_zero = true;
    for (size_t at = 0; floats && at < size; at += width) {
        floats = looks_like_float(bytes + at);
        all_zero &= memcmp(bytes + at, &(int){0}, width) == 0;
    }
    floats &= !all_zero;
    strbuf_add_str(out, floats ? "float" : width > 1 ? "int" : "unsigned char");
    struct strbuf list = {0};
    for (size_t at = 0; at < size; at += width) {
        int value = 0;
        memcpy(&value, bytes + at, width);
        strbuf_add_str(&list, !at ? "" : at / width % VALUES_A_LINE ? ", " : ",\n        ");
        if (floats)
            add_float(&list, bytes + at);
        else
            strbuf_addf(&list, "%d", value);
    }
    return strbuf_detach(&list);
}

static void add_plain_bytes(struct writer *w, size_t buffer, uint64_t offset, struct blob blob) {
    if (!blob.size)
        return;
    if (blob.size > MOST_BYTES_IN_SIGHT) {
        strbuf_add_str(w->out, "    upload(");
        add_place(w, buffer, offset);
        strbuf_add_str(w->out, ", ");
        add_bytes(w, blob);
        strbuf_add_str(w->out, ");\n");
        return;
    }
    strbuf_add_str(w->out, "    put<");
    // One value says too little of its type, and the one that matters is most often an index.
    bool is_alone = blob.size == sizeof(int);
    char *values = list_values(w->out, blob.data, blob.size, !is_alone);
    strbuf_add_str(w->out, ">(");
    add_place(w, buffer, offset);
    strbuf_addf(w->out, ", {%s});", values);
    if (is_alone && looks_like_float(blob.data)) {
        strbuf_add_str(w->out, " // or ");
        add_float(w->out, blob.data);
    }
    strbuf_add_char(w->out, '\n');
    free(values);
}

static bool is_all(struct blob blob, unsigned byte) {
    const unsigned char *bytes = blob.data;
    return !blob.size || (bytes[0] == byte && memcmp(bytes, bytes + 1, blob.size - 1) == 0);
}

static void add_piece(struct writer *w, size_t buffer, const struct bundle_piece *piece) {
    const char *bytes = piece->bytes.data;
    struct pointer pointer = {.next = -piece->offset % sizeof(uint64_t)};
    for (size_t done = 0; done < piece->bytes.size; done = pointer.next) {
        bool found = pointer_next(&w->extents, bytes, piece->bytes.size, &pointer);
        struct blob plain = {.data = bytes + done, .size = (found ? pointer.at : piece->bytes.size) - done};
        if (!is_all(plain, w->bundle->buffers.items[buffer].fill))
            add_plain_bytes(w, buffer, piece->offset + done, plain);
        if (!found)
            return;
        strbuf_add_str(w->out, "    put<char *>(");
        add_place(w, buffer, piece->offset + pointer.at);
        strbuf_add_str(w->out, ", {");
        add_address(w, pointer.address);
        strbuf_add_str(w->out, "});\n");
    }
}

static void add_buffer(struct writer *w, size_t index) {
    const struct bundle_buffer *buffer = &w->bundle->buffers.items[index];
    strbuf_addf(w->out, "    char *buffer%zu = ", index);
    if (!buffer->symbol) {
        strbuf_addf(w->out, buffer->fill ? "allocate(%" PRIu64 ", %#x" : "allocate(%" PRIu64, buffer->size,
                    buffer->fill);
    } else if (w->statements->request->form == CODE_SOURCE) {
        strbuf_add_str(w->out, "global_variable(");
        add_name(w->out, buffer->symbol);
        strbuf_addf(w->out, ", %" PRIu64, buffer->size);
    } else {
        strbuf_add_str(w->out, "global_in(library, ");
        statements_add_string(w->out, buffer->symbol);
    }
    strbuf_add_str(w->out, buffer->name ? "); " : ");\n");
    if (buffer->name)
        export_add_comment(w->out, "", buffer->name);
}

static bool holds_pointer(const struct writer *w, const char *bytes, size_t size) {
    return pointer_next(&w->extents, bytes, size, &(struct pointer){0});
}

// A descriptor is left as zeros, and encoded in place later.
static void add_words(struct writer *w, const char *bytes, size_t size) {
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, bytes + at, size - at < sizeof word ? size - at : sizeof word);
        strbuf_add_str(w->out, !at ? "" : at / sizeof word % VALUES_A_LINE ? ", " : ",\n        ");
        if (extent_find(&w->extents, word) < 0) {
            strbuf_addf(w->out, word >> 32 ? "%#" PRIx64 : "%" PRIu64, word);
            continue;
        }
        strbuf_add_str(w->out, "word(");
        add_address(w, word);
        strbuf_add_char(w->out, ')');
    }
}

static void add_argument(struct writer *w, const char *name, const char *bytes, size_t size) {
    uint64_t word = 0;
    memcpy(&word, bytes, size < sizeof word ? size : sizeof word);
    strbuf_add_str(w->out, "    ");
    if (size == sizeof word && holds_pointer(w, bytes, size)) {
        strbuf_addf(w->out, "char *%s = ", name);
        add_address(w, word);
    } else if (size == 1 || size == sizeof(int)) {
        char *value = list_values(w->out, bytes, size, true);
        strbuf_addf(w->out, " %s = %s", name, value);
        free(value);
    } else {
        strbuf_addf(w->out, size > sizeof word ? "word %s[] = {" : "word %s = ", name);
        add_words(w, bytes, size);
        strbuf_add_str(w->out, size > sizeof word ? "}" : "");
    }
    strbuf_add_str(w->out, ";\n");
}

static void add_tensor_map(struct writer *w, const char *name, uint64_t offset,
                           const struct bundle_tensor_map *map) {
    strbuf_addf(w->out, "    encode({%s + %" PRIu64 ", %u, %u, ", name, offset / sizeof(uint64_t), map->type,
                map->rank);
    add_address(w, map->address);
    for (int list = 0; list < 4; list++)
        for (unsigned i = 0; i < map->rank; i++) {
            const uint64_t values[] = {map->sizes[i], map->strides[i], map->box[i], map->steps[i]};
            strbuf_addf(w->out, "%s%" PRIu64 "%s", i ? ", " : ", {", values[list],
                        i + 1 < map->rank ? "" : "}");
        }
    strbuf_addf(w->out, ", %u, %u, %u, %u});\n", map->interleave, map->swizzle, map->promotion, map->fill);
}

static void add_arguments(struct writer *w, const struct bundle_launch *launch, const char *suffix) {
    char *bytes = xmemdup(launch->arguments.size ? launch->arguments.data : "", launch->arguments.size);
    for (size_t i = 0; i < launch->tensor_maps.len; i++)
        memset(bytes + launch->tensor_maps.items[i].offset, 0, TENSOR_MAP_BYTES);
    for (size_t i = 0; i < launch->parameters.len; i++) {
        struct bundle_parameter parameter = launch->parameters.items[i];
        char *name = xformat("argument%zu%s", i, suffix);
        add_argument(w, name, bytes + parameter.offset, parameter.size);
        for (size_t j = 0; j < launch->tensor_maps.len; j++) {
            const struct bundle_tensor_map *map = &launch->tensor_maps.items[j];
            if (map->offset - parameter.offset < parameter.size)
                add_tensor_map(w, name, map->offset - parameter.offset, map);
        }
        free(name);
    }
    strbuf_addf(w->out, "    void *arguments%s[] = {", suffix);
    for (size_t i = 0; i < launch->parameters.len; i++)
        strbuf_addf(w->out, "%s&argument%zu%s",
                    !i                  ? ""
                    : i % VALUES_A_LINE ? ", "
                                        : ",\n        ",
                    i, suffix);
    strbuf_add_str(w->out, launch->parameters.len ? "};\n" : "nullptr};\n");
    free(bytes);
}

static void add_shape(struct strbuf *out, const unsigned *shape) {
    strbuf_addf(out, shape[1] == 1 && shape[2] == 1 ? ", dim3(%u)" : ", dim3(%u, %u, %u)", shape[0], shape[1],
                shape[2]);
}

static void add_kernel(struct writer *w, const struct bundle_launch *launch) {
    if (w->statements->request->form == CODE_SOURCE) {
        strbuf_add_str(w->out, "(const void *)");
        add_name(w->out, launch->kernel);
    } else {
        strbuf_add_str(w->out, "kernel_in(library, ");
        statements_add_string(w->out, launch->kernel);
        strbuf_add_char(w->out, ')');
    }
}

static void add_settings(struct writer *w, const struct bundle_launch *launch) {
    if (launch->stack_bytes > w->stack_bytes) {
        w->stack_bytes = launch->stack_bytes;
        strbuf_addf(w->out, "    check(cudaDeviceSetLimit(cudaLimitStackSize, %u));\n", w->stack_bytes);
    }
    if (launch->carveout) {
        strbuf_add_str(w->out, "    prefer_shared_memory(");
        add_kernel(w, launch);
        strbuf_addf(w->out, ", %u);\n", launch->carveout - 1);
    }
}

static void add_launch(struct writer *w, size_t index) {
    const struct bundle_launch *launch = &w->bundle->launches.items[index];
    char *suffix = index ? xformat("_%zu", index + 1) : xstrdup("");
    bool is_plain = !launch->cluster[0] && !launch->cooperative && !launch->overlaps_previous;
    strbuf_add_char(w->out, '\n');
    add_arguments(w, launch, suffix);
    add_settings(w, launch);
    strbuf_add_str(w->out, is_plain ? "    launch(" : "    launch_with(");
    add_kernel(w, launch);
    add_shape(w->out, launch->grid);
    add_shape(w->out, launch->block);
    strbuf_addf(w->out, ", %u, arguments%s", launch->shared_bytes, suffix);
    if (!is_plain) {
        add_shape(w->out, launch->cluster);
        strbuf_addf(w->out, ", %s, %s", launch->cooperative ? "true" : "false",
                    launch->overlaps_previous ? "true" : "false");
    }
    strbuf_add_str(w->out, ");\n");
    free(suffix);
}

static void add_check(struct writer *w, const struct export_check *check) {
    strbuf_add_str(w->out, "    right &= close_rows(");
    statements_add_string(w->out, check->name);
    strbuf_addf(w->out, ", buffer%zu, %d, %d, %zu, %.6g, %.6g,\n        ", check->buffer,
                check->exponent_bits, check->mantissa_bits, check->dim, check->atol, check->rtol);
    add_bytes(w, check->row_offsets);
    strbuf_add_str(w->out, ",\n        ");
    add_bytes(w, check->values);
    strbuf_add_str(w->out, ");\n");
}

// Addresses differ from run to run, so a buffer that ends up with one is not compared.
static void add_recorded_check(struct writer *w, size_t index) {
    struct blob after = w->bundle->buffers.items[index].after;
    if (!after.size || holds_pointer(w, after.data, after.size))
        return;
    strbuf_addf(w->out, "    right &= same_bytes(\"buffer%zu\", buffer%zu, ", index, index);
    add_bytes(w, after);
    strbuf_add_str(w->out, ");\n");
}

static void add_checks(struct writer *w) {
    const struct export_request *request = w->statements->request;
    if (!request->check_count && !w->bundle->has_outputs) {
        strbuf_add_str(w->out, "    return true;\n");
        return;
    }
    strbuf_add_str(w->out, "\n    bool right = true;\n");
    for (size_t i = 0; i < request->check_count; i++)
        add_check(w, &request->checks[i]);
    for (size_t i = 0; !request->check_count && i < w->bundle->buffers.len; i++)
        add_recorded_check(w, i);
    strbuf_add_str(w->out, "    return right;\n");
}

void statements_write(struct statements *statements) {
    const struct bundle *bundle = statements->bundle;
    struct writer w = {statements, bundle, &statements->text, extents_of_buffers(bundle), USUAL_STACK_BYTES};
    if (statements->request->form == CODE_PTX)
        strbuf_add_str(w.out, "    cudaLibrary_t library = load_code(ptx);\n");
    if (statements->request->form == CODE_CUBIN) {
        strbuf_add_str(w.out, "    const bytes &cubin = ");
        add_bytes(&w, bundle->modules.items[0].cubin);
        strbuf_add_str(w.out, ";\n    cudaLibrary_t library = load_code(cubin.data);\n");
    }
    for (size_t i = 0; i < bundle->buffers.len; i++)
        add_buffer(&w, i);
    for (size_t i = 0; i < bundle->buffers.len; i++)
        for (size_t j = 0; j < bundle->buffers.items[i].pieces.len; j++)
            add_piece(&w, i, &bundle->buffers.items[i].pieces.items[j]);
    for (size_t i = 0; i < bundle->launches.len; i++)
        add_launch(&w, i);
    strbuf_add_str(w.out, "    check(cudaDeviceSynchronize());\n");
    add_checks(&w);
    vec_release(&w.extents);
}

void statements_release(struct statements *statements) {
    strbuf_release(&statements->text);
    vec_release(&statements->data);
}
