#include "assert_close/files/compare_files.h"

struct session {
    const struct file_request *request;
    struct tensor_file files[ROLE_COUNT];
    int file_count;
    comparison_visitor *visit;
    void *context;
};

static bool has_names(const struct tensor_file *file) {
    return file->tensors.items[0].name != NULL;
}

static bool open_file(struct session *session, int role, struct error *error) {
    const struct file_request *request = session->request;
    struct tensor_file *file = &session->files[role];
    if (!tensor_file_open(file, request->paths[role],
                          (struct raw_layout){request->types[role], request->shape, request->force_raw},
                          error))
        return false;
    if (!file->tensors.len)
        return error_set(error, "%s holds no tensors", file->path);
    if (request->tensor_name && has_names(file) && !tensor_file_find(file, request->tensor_name))
        return error_set(error, "%s has no tensor '%s'", file->path, request->tensor_name);
    return true;
}

// A file without names offers its one tensor under any name.
static const struct named_tensor *partner(const struct tensor_file *file, const char *name) {
    return has_names(file) ? tensor_file_find(file, name) : file->tensors.items;
}

// A raw file whose shape was not given takes that of a file that knows its own.
static bool lend_shapes(const struct session *session, struct tensor *tensors, struct error *error) {
    int lender = 0;
    while (lender < session->file_count && session->files[lender].is_raw)
        lender++;
    for (int role = 0; !session->request->shape && lender < session->file_count && role < session->file_count;
         role++) {
        const struct tensor_file *file = &session->files[role];
        if (!file->is_raw)
            continue;
        tensors[role].shape = tensors[lender].shape;
        tensor_pack_strides(&tensors[role], false);
        if (!tensor_fills(&tensors[role], file->map.size, error))
            return error_prefix(error, "%s", file->path);
    }
    return true;
}

static struct comparison compare_named(const struct session *session, const char *name) {
    struct tensor tensors[ROLE_COUNT];
    struct error error;
    for (int role = 0; role < session->file_count; role++) {
        const struct named_tensor *found = partner(&session->files[role], name);
        if (!found)
            return comparison_refused("%s has no such tensor", session->files[role].path);
        if (found->unknown_type)
            return comparison_refused("%s: unsupported type '%s'", session->files[role].path,
                                      found->unknown_type);
        tensors[role] = found->tensor;
    }
    if (!lend_shapes(session, tensors, &error))
        return comparison_refused("%s", error.message);
    return compare_tensors(&tensors[ROLE_ACTUAL], &tensors[ROLE_EXPECTED],
                           session->file_count > ROLE_BASELINE ? &tensors[ROLE_BASELINE] : NULL,
                           &session->request->options);
}

static void visit_named(const struct session *session, const char *name) {
    struct comparison comparison = compare_named(session, name);
    session->visit(session->context, name, &comparison);
    comparison_release(&comparison);
}

static void visit_all_names(const struct session *session) {
    const struct tensor_file *actual = &session->files[ROLE_ACTUAL],
                             *expected = &session->files[ROLE_EXPECTED];
    for (size_t i = 0; i < expected->tensors.len; i++)
        visit_named(session, expected->tensors.items[i].name);
    for (size_t i = 0; i < actual->tensors.len; i++)
        if (!tensor_file_find(expected, actual->tensors.items[i].name))
            visit_named(session, actual->tensors.items[i].name);
}

static bool visit_pairs(const struct session *session, struct error *error) {
    const struct tensor_file *named = NULL;
    bool all_named = true, any_raw = false;
    for (int role = 0; role < session->file_count; role++) {
        const struct tensor_file *file = &session->files[role];
        all_named = all_named && has_names(file);
        any_raw = any_raw || file->is_raw;
        if (has_names(file) && (!named || file->tensors.len > named->tensors.len))
            named = file;
    }
    if (session->request->shape && !any_raw)
        return error_set(error, "--shape is for raw files, and these have shapes of their own");
    const char *chosen = session->request->tensor_name;
    if (chosen && !named)
        return error_set(error, "--tensor needs a .safetensors file, whose tensors have names");
    if (chosen || !named)
        visit_named(session, chosen);
    else if (all_named)
        visit_all_names(session);
    else if (named->tensors.len == 1)
        visit_named(session, named->tensors.items[0].name);
    else
        return error_set(error, "%s holds %zu tensors, such as '%s': choose one with --tensor", named->path,
                         named->tensors.len, named->tensors.items[0].name);
    return true;
}

bool compare_files(const struct file_request *request, comparison_visitor *visit, void *context,
                   struct error *error) {
    struct session session = {.request = request, .visit = visit, .context = context};
    session.file_count = request->paths[ROLE_BASELINE] ? ROLE_COUNT : ROLE_BASELINE;
    bool readable = true;
    for (int role = 0; readable && role < session.file_count; role++)
        readable = open_file(&session, role, error);
    readable = readable && visit_pairs(&session, error);
    for (int role = 0; role < session.file_count; role++)
        tensor_file_close(&session.files[role]);
    return readable;
}
