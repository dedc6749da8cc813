#include "assert_close/files/torch/contents.h"

#include <inttypes.h>

#include "common/base/alloc.h"
#include "common/base/str.h"

// A few bytes of pickle can share values so as to spell billions of names.
enum { MAX_DEPTH = 64, MAX_NAME = 1024, MAX_TENSORS = 1 << 18 };

struct finder {
    named_tensor_vec *tensors;
    leaf_vec *leaves;
    struct strbuf name;
    size_t depth, names, visits; // `names` counts the parts of `name`
    struct error *error;
};

static bool visit(struct finder *finder, const struct pickle_value *value);

static bool add(struct finder *finder, struct named_tensor named, const struct pickle_value *leaf) {
    named.name = finder->names ? xstrdup(strbuf_text(&finder->name)) : NULL;
    named.part = finder->leaves->len;
    vec_push(finder->tensors, named);
    vec_push(finder->leaves, leaf);
    return finder->tensors->len <= MAX_TENSORS ||
           error_set(finder->error, "it holds more than the limit of %d tensors", MAX_TENSORS);
}

static bool add_tensor(struct finder *finder, const struct pickle_value *call) {
    return add(finder, (struct named_tensor){0}, call);
}

// Takes over `problem`.
static bool add_problem(struct finder *finder, char *problem) {
    return add(finder, (struct named_tensor){.problem = problem}, NULL);
}

static bool add_stranger(struct finder *finder, const struct pickle_value *value) {
    const char *advice = str_starts_with(value->text, "numpy") ? "save torch.from_numpy() of it"
                                                               : "of a model, save its state_dict()";
    return add_problem(finder,
                       xformat("it holds a %s, which is neither a tensor nor a plain value, and pickled code "
                               "is never run (%s)",
                               value->text, advice));
}

static bool enter(struct finder *finder, const char *key) {
    strbuf_addf(&finder->name, "%s%.*s", finder->names++ ? "." : "", MAX_NAME + 1, key);
    return finder->name.len <= MAX_NAME ||
           error_set(finder->error, "a name in it is longer than the limit of %d bytes", MAX_NAME);
}

static bool visit_as(struct finder *finder, const char *key, const struct pickle_value *value,
                     bool (*how)(struct finder *finder, const struct pickle_value *value)) {
    size_t len = finder->name.len;
    bool visited = enter(finder, key) && how(finder, value);
    finder->names--;
    strbuf_set_len(&finder->name, len);
    return visited;
}

static bool visit_numbered(struct finder *finder, int64_t number, const struct pickle_value *value) {
    char key[32];
    snprintf(key, sizeof key, "%" PRId64, number);
    return visit_as(finder, key, value, visit);
}

static bool is_number(const struct pickle_value *value) {
    return value->kind == PICKLE_BOOL || value->kind == PICKLE_INT || value->kind == PICKLE_FLOAT;
}

static bool visit_list(struct finder *finder, const struct pickle_value *list) {
    size_t numbers = 0;
    while (is_number(pickle_item(list, numbers)))
        numbers++;
    finder->visits += numbers;
    if (numbers && numbers == list->items.len)
        return add(finder, (struct named_tensor){.is_plain = true}, list);
    for (size_t i = 0; i < list->items.len; i++)
        if (!visit_numbered(finder, (int64_t)i, list->items.items[i]))
            return false;
    return true;
}

static void add_key_part(struct strbuf *name, const struct pickle_value *key, size_t position) {
    if (key->kind == PICKLE_STRING)
        strbuf_addf(name, "%.*s", MAX_NAME + 1, key->text);
    else if (key->kind == PICKLE_GLOBAL)
        strbuf_add_str(name, key->text);
    else if (key->kind == PICKLE_FLOAT)
        strbuf_addf(name, "%.15g", key->real);
    else if (is_number(key))
        strbuf_addf(name, "%" PRId64, key->integer);
    else
        strbuf_addf(name, "#%zu", position);
}

static bool visit_dict(struct finder *finder, const struct pickle_value *dict) {
    bool visited = true;
    for (size_t i = 0; visited && i + 1 < dict->items.len; i += 2) {
        const struct pickle_value *key = dict->items.items[i];
        struct strbuf name = {0};
        if (key->kind != PICKLE_LIST)
            add_key_part(&name, key, i / 2);
        for (size_t part = 0; key->kind == PICKLE_LIST && part < key->items.len && name.len <= MAX_NAME;
             part++) {
            strbuf_add_str(&name, part ? "," : "");
            add_key_part(&name, key->items.items[part], i / 2);
        }
        visited = visit_as(finder, strbuf_text(&name), dict->items.items[i + 1], visit);
        strbuf_release(&name);
    }
    return visited;
}

// Python 2 passed an OrderedDict its pairs, where Python 3 sets them afterwards.
static bool visit_ordered_dict(struct finder *finder, const struct pickle_value *call) {
    const struct pickle_value *pairs = pickle_item(call->arguments, 0);
    for (size_t i = 0; i < pairs->items.len; i++)
        if (!visit_dict(finder, pairs->items.items[i]))
            return false;
    finder->visits += pairs->items.len;
    return visit_dict(finder, call);
}

static bool visit_first_argument(struct finder *finder, const struct pickle_value *call) {
    return visit(finder, pickle_item(call->arguments, 0));
}

static bool visit_arguments(struct finder *finder, const struct pickle_value *call) {
    return visit(finder, call->arguments);
}

// Of a TorchScript module, which is also what torch::save() makes of a tensor in C++.
static bool visit_attributes(struct finder *finder, const struct pickle_value *call) {
    return !call->state || visit(finder, call->state);
}

static bool ignore(struct finder *finder, const struct pickle_value *call) {
    (void)finder;
    (void)call;
    return true;
}

static bool refuse_meta(struct finder *finder, const struct pickle_value *call) {
    (void)call;
    return add_problem(finder, xstrdup("it is a meta tensor, which has no values"));
}

// A subclass of Tensor, or one with attributes: (function, class, the function's arguments, state).
static bool visit_subclass(struct finder *finder, const struct pickle_value *call) {
    const struct pickle_value *function = pickle_item(call->arguments, 0);
    if (function->kind == PICKLE_GLOBAL && str_starts_with(function->text, "torch._utils._rebuild_tensor"))
        return add_tensor(finder, call);
    const struct pickle_value *class = pickle_item(call->arguments, 1);
    return add_stranger(finder, class->kind == PICKLE_GLOBAL ? class : call);
}

// Like PyTorch, this compares what a sparse tensor stores: (layout, (indices..., values, size, ...)).
static bool visit_sparse(struct finder *finder, const struct pickle_value *call) {
    static const char *const coordinates[] = {"indices", "values", "size", NULL};
    static const char *const compressed[] = {"compressed_indices", "plain_indices", "values", "size", NULL};
    const struct pickle_value *layout = pickle_item(call->arguments, 0),
                              *parts = pickle_item(call->arguments, 1);
    layout = layout->kind == PICKLE_CALL ? pickle_item(layout->arguments, 0) : layout;
    const char *kind = layout->kind == PICKLE_STRING ? layout->text : "";
    if (!str_starts_with(kind, "torch.sparse_"))
        return add_stranger(finder, call);
    const char *const *names = str_ends_with(kind, "coo") ? coordinates : compressed;
    size_t len = finder->name.len;
    bool visited = enter(finder, kind + strlen("torch.sparse_"));
    for (size_t i = 0; visited && names[i]; i++)
        visited = visit_as(finder, names[i], pickle_item(parts, i), visit);
    finder->names--;
    strbuf_set_len(&finder->name, len);
    return visited;
}

// A tensor's first four arguments, then (scheme, scale, zero point, ...).
static bool visit_quantized(struct finder *finder, const struct pickle_value *call) {
    const struct pickle_value *scheme = pickle_item(call->arguments, 4);
    return visit_as(finder, "int_repr", call, add_tensor) &&
           visit_as(finder, "scale", pickle_item(scheme, 1), visit) &&
           visit_as(finder, "zero_point", pickle_item(scheme, 2), visit);
}

// A name that ends with a dot stands for all that start so.
static const struct known_call {
    const char *name;
    bool (*visit)(struct finder *finder, const struct pickle_value *call);
} known_calls[] = {
    {"torch._utils._rebuild_tensor", add_tensor},
    {"torch._utils._rebuild_tensor_v2", add_tensor},
    {"torch._utils._rebuild_tensor_v3", add_tensor},
    {"torch._utils._rebuild_parameter", visit_first_argument},
    {"torch._utils._rebuild_parameter_with_state", visit_first_argument},
    {"torch._utils._rebuild_device_tensor_from_cpu_tensor", visit_first_argument},
    {"torch._utils._rebuild_sparse_tensor", visit_sparse},
    {"torch._utils._rebuild_qtensor", visit_quantized},
    {"torch._utils._rebuild_meta_tensor_no_storage", refuse_meta},
    {"torch._tensor._rebuild_from_type_v2", visit_subclass},
    {"torch.Size", visit_first_argument},
    {"torch.return_types.", visit_first_argument},
    {"torch.jit._pickle.", visit_first_argument},
    {"__torch__.", visit_attributes},
    {"collections.OrderedDict", visit_ordered_dict},
    {"collections.defaultdict", visit_dict},
    {"collections.Counter", visit_first_argument},
    {"__builtin__.complex", visit_arguments},
    {"builtins.complex", visit_arguments},
    {"__builtin__.set", ignore},
    {"__builtin__.frozenset", ignore},
    {"__builtin__.bytes", ignore},
    {"__builtin__.bytearray", ignore},
    {"builtins.bytearray", ignore},
    {"_codecs.encode", ignore},
    {"torch.device", ignore},
    {"torch.serialization._get_layout", ignore},
    {"torch.torch_version.TorchVersion", ignore},
};

static bool visit_call(struct finder *finder, const struct pickle_value *call) {
    for (size_t i = 0; i < COUNT_OF(known_calls); i++) {
        const char *name = known_calls[i].name;
        if (str_ends_with(name, ".") ? str_starts_with(call->text, name) : str_equal(call->text, name))
            return known_calls[i].visit(finder, call);
    }
    return add_stranger(finder, call);
}

static bool visit_by_kind(struct finder *finder, const struct pickle_value *value) {
    switch (value->kind) {
    case PICKLE_LIST:
        return visit_list(finder, value);
    case PICKLE_DICT:
        return visit_dict(finder, value);
    case PICKLE_CALL:
        return visit_call(finder, value);
    case PICKLE_GLOBAL: // torch.float16 is a plain value
        return (str_starts_with(value->text, "torch.") && !strchr(value->text + strlen("torch."), '.')) ||
               add_stranger(finder, value);
    case PICKLE_PERSISTENT:
        return add_problem(finder, xstrdup("it holds a storage without a tensor"));
    default:
        return !is_number(value) || add(finder, (struct named_tensor){.is_plain = true}, value);
    }
}

static bool visit(struct finder *finder, const struct pickle_value *value) {
    if (finder->depth == MAX_DEPTH)
        return error_set(finder->error, "it holds itself, or is nested deeper than the limit of %d",
                         MAX_DEPTH);
    if (++finder->visits > MAX_PICKLE_VALUES)
        return error_set(finder->error, "it repeats its parts past the limit of %d values",
                         MAX_PICKLE_VALUES);
    finder->depth++;
    bool visited = visit_by_kind(finder, value);
    finder->depth--;
    return visited;
}

bool contents_list(const struct pickle_value *root, named_tensor_vec *tensors, leaf_vec *leaves,
                   struct error *error) {
    struct finder finder = {tensors, leaves, .error = error};
    bool visited = visit(&finder, root);
    strbuf_release(&finder.name);
    if (visited && tensors->len == 1 && !tensors->items[0].name && tensors->items[0].problem)
        return error_set(error, "%s", tensors->items[0].problem);
    return visited;
}
