#include "assert_close/files/torch/view.h"

#include <inttypes.h>

#include "common/base/alloc.h"
#include "common/base/str.h"

// With strides of 0, a few bytes could keep the comparison busy for years.
static const int64_t max_repeated_elements = (int64_t)1 << 32;

static const struct {
    const char *class, *type;
} storage_types[] = {
    {"DoubleStorage", "float64"},
    {"FloatStorage", "float32"},
    {"HalfStorage", "float16"},
    {"BFloat16Storage", "bfloat16"},
    {"LongStorage", "int64"},
    {"IntStorage", "int32"},
    {"ShortStorage", "int16"},
    {"CharStorage", "int8"},
    {"ByteStorage", "uint8"},
    {"BoolStorage", "bool"},
    {"UntypedStorage", "uint8"},
    {"ComplexDoubleStorage", "complex128"},
    {"ComplexFloatStorage", "complex64"},
    {"QInt8Storage", "int8"},
    {"QUInt8Storage", "uint8"},
    {"QInt32Storage", "int32"},
};

static const char *last_word(const struct pickle_value *global) {
    return strrchr(global->text, '.') + 1;
}

// ("storage", class, key, device, elements), and in the older format a part of the storage that was meant.
bool storage_from_id(const struct pickle_value *persistent, struct storage *storage, struct error *error) {
    const struct pickle_value *id =
        persistent->kind == PICKLE_PERSISTENT ? persistent->arguments : persistent;
    const struct pickle_value *class = pickle_item(id, 1), *key = pickle_item(id, 2);
    if (id == persistent || class->kind != PICKLE_GLOBAL || key->kind != PICKLE_STRING)
        return error_set(error, "its pickle is damaged: a tensor has no storage");
    if (pickle_item(id, 5)->kind != PICKLE_NONE)
        return error_set(error, "it is a view of a storage, which only early versions of PyTorch saved");
    for (size_t i = 0; i < COUNT_OF(storage_types); i++) {
        if (str_equal(last_word(class), storage_types[i].class)) {
            *storage = (struct storage){key->text, dtype_from_name(storage_types[i].type, NULL)};
            return true;
        }
    }
    return error_set(error, "unsupported type '%s'", class->text);
}

static bool is_count(const struct pickle_value *value) {
    return value->kind == PICKLE_INT && value->integer >= 0;
}

// (storage, offset, sizes, strides, ...), in elements.
static bool read_layout(const struct pickle_value *arguments, struct view *view, struct error *error) {
    const struct pickle_value *offset = pickle_item(arguments, 1), *sizes = pickle_item(arguments, 2),
                              *strides = pickle_item(arguments, 3);
    struct tensor *tensor = &view->tensor;
    int64_t size = (int64_t)dtype_size(tensor->type), start = 0, end = 0;
    bool valid = is_count(offset) && sizes->kind == PICKLE_LIST && sizes->items.len == strides->items.len &&
                 !__builtin_mul_overflow(offset->integer, size, &start) &&
                 !__builtin_add_overflow(start, size, &end);
    for (size_t axis = 0; valid && axis < sizes->items.len; axis++) {
        const struct pickle_value *extent = sizes->items.items[axis], *stride = strides->items.items[axis];
        valid = is_count(extent) && is_count(stride);
        if (valid && !shape_append(&tensor->shape, extent->integer, error))
            return false;
        int64_t span;
        valid = valid && (extent->integer <= 1 ||
                          (!__builtin_mul_overflow(stride->integer, size, &tensor->strides[axis]) &&
                           !__builtin_mul_overflow(tensor->strides[axis], extent->integer - 1, &span) &&
                           !__builtin_add_overflow(end, span, &end)));
    }
    if (!valid)
        return error_set(error, "its pickle is damaged: a tensor's offset, sizes or strides are impossible");
    int64_t elements = shape_elements(&tensor->shape);
    view->start = elements ? (uint64_t)start : 0;
    view->end = elements ? (uint64_t)end : 0;
    if (!elements)
        tensor_pack_strides(tensor, false);
    if (elements > max_repeated_elements && elements > (end - start) / size)
        return error_set(error,
                         "it repeats its elements to a size of %" PRId64 ", past the limit of %" PRId64,
                         elements, max_repeated_elements);
    return true;
}

static void read_flags(const struct pickle_value *metadata, struct view *view) {
    for (size_t i = 0; i < metadata->items.len; i += 2) {
        const struct pickle_value *key = metadata->items.items[i];
        bool is_set = key->kind == PICKLE_STRING && pickle_item(metadata, i + 1)->integer;
        view->negated |= is_set && str_equal(key->text, "neg");
        view->conjugated |= is_set && str_equal(key->text, "conj");
    }
}

// After the layout come requires_grad and hooks, in version 3 the type, and then perhaps the flags.
bool view_from_call(const struct pickle_value *call, struct view *view, struct error *error) {
    enum { PAST_HOOKS = 6 };
    const struct pickle_value *arguments = call->arguments;
    if (str_ends_with(call->text, "_rebuild_from_type_v2"))
        arguments = pickle_item(arguments, 2);
    *view = (struct view){0};
    if (!storage_from_id(pickle_item(arguments, 0), &view->storage, error))
        return false;
    const struct pickle_value *type = pickle_item(arguments, PAST_HOOKS);
    bool is_typed = type->kind == PICKLE_GLOBAL;
    view->tensor.type = is_typed ? dtype_from_name(last_word(type), NULL) : view->storage.type;
    if (!view->tensor.type)
        return error_set(error, "unsupported type '%s'", type->text);
    read_flags(pickle_item(arguments, PAST_HOOKS + is_typed), view);
    return read_layout(arguments, view, error);
}

static void flip_signs(const struct view *view, char *elements, size_t len) {
    const struct dtype *type = view->tensor.type;
    size_t size = dtype_size(dtype_part(type));
    bool sign_is_last = view->tensor.swapped != (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
    for (size_t i = 0; i < len / size; i++)
        if (view->negated != (view->conjugated && dtype_is_complex(type) && i % 2))
            ((unsigned char *)elements)[i * size + (sign_is_last ? size - 1 : 0)] ^= 0x80;
}

bool view_attach(struct view *view, struct mapped_file bytes, char **copy, struct error *error) {
    if (view->end > bytes.size)
        return error_set(
            error, "it is cut off or damaged: a tensor needs %" PRIu64 " bytes of a storage that has %zu",
            view->end, bytes.size);
    view->tensor.data = bytes.data + view->start;
    if (!view->negated && !view->conjugated)
        return true;
    if (!dtype_is_float(view->tensor.type) || dtype_size(view->tensor.type) == 1)
        return error_set(error, "it is a negated view of %s: save its resolve_neg()",
                         view->tensor.type->name);
    view->tensor.data = *copy = xmemdup(view->tensor.data, view->end - view->start);
    flip_signs(view, *copy, view->end - view->start);
    return true;
}
