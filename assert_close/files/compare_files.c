#include "assert_close/files/compare_files.h"

#include "assert_close/files/compare_loaded.h"
#include "common/base/str.h"

struct session {
    const struct file_request *request;
    struct tensor_file files[ROLE_COUNT];
    int file_count;
    comparison_visitor *visit;
    void *context;
    bool has_only_numbers; // which are then what is compared
};

static bool has_names(const struct tensor_file *file) {
    return file->tensors.items[0].name != NULL;
}

// In these two, plain numbers count only where there is nothing else.
static size_t count_tensors(const struct tensor_file *file) {
    size_t count = 0;
    for (size_t i = 0; i < file->tensors.len; i++)
        count += !file->tensors.items[i].is_plain;
    return count ? count : file->tensors.len;
}

static const struct named_tensor *first_tensor(const struct tensor_file *file) {
    for (size_t i = 0; i < file->tensors.len; i++)
        if (!file->tensors.items[i].is_plain)
            return &file->tensors.items[i];
    return file->tensors.items;
}

static bool open_file(struct session *session, int role, struct error *error) {
    const struct file_request *request = session->request;
    struct tensor_file *file = &session->files[role];
    if (!tensor_file_open(file, request->paths[role], request->reading[role], error))
        return false;
    if (!file->tensors.len)
        return error_set(error, "%s holds no tensors", file->path);
    const struct named_tensor *first = first_tensor(file);
    session->has_only_numbers |= first->is_plain;
    if (request->tensor_name && has_names(file) && !tensor_file_find(file, request->tensor_name))
        return error_set(error, "%s has no tensor '%s'; its first is '%s'", file->path, request->tensor_name,
                         first->name);
    return true;
}

// A file without names offers its one tensor under any name. Two aliases make no match.
static const struct named_tensor *partner(const struct tensor_file *file, const struct named_tensor *wanted) {
    if (!has_names(file))
        return file->tensors.items;
    const struct named_tensor *found = tensor_file_find(file, wanted->name);
    if (found || !wanted->alias)
        return found;
    found = tensor_file_find(file, wanted->alias);
    return found && str_equal(found->name, wanted->alias) ? found : NULL;
}

static struct comparison compare_named(struct session *session, const struct named_tensor *wanted) {
    struct loaded_tensor loaded[ROLE_COUNT];
    struct error error;
    for (int role = 0; role < session->file_count; role++) {
        const struct named_tensor *found = partner(&session->files[role], wanted);
        if (found && found->problem && !tensor_file_load(&session->files[role], found, &loaded[role], &error))
            return comparison_refused("%s", error.message); // which says more than a missing partner
    }
    for (int role = 0; role < session->file_count; role++) {
        struct tensor_file *file = &session->files[role];
        const struct named_tensor *found = partner(file, wanted);
        if (!found)
            return comparison_refused("%s has no such tensor", file->path);
        if (!tensor_file_load(file, found, &loaded[role], &error))
            return comparison_refused("%s", error.message);
    }
    return compare_loaded(session->request, loaded);
}

static void visit_named(struct session *session, const struct named_tensor *wanted) {
    bool is_aside = wanted->is_plain && !session->has_only_numbers;
    for (int role = 0; role < session->file_count; role++) {
        const struct named_tensor *found = partner(&session->files[role], wanted);
        if (is_aside && !found)
            return;
        is_aside = is_aside && found->is_plain;
    }
    struct comparison comparison = compare_named(session, wanted);
    if (!is_aside || comparison.verdict != KERF_CLOSE)
        session->visit(session->context, wanted->name, &comparison);
    comparison_release(&comparison);
}

static void visit_all_names(struct session *session) {
    const struct tensor_file *leader = &session->files[ROLE_EXPECTED], *other = &session->files[ROLE_ACTUAL];
    if (other->in_stored_order && !leader->in_stored_order) {
        leader = other;
        other = &session->files[ROLE_EXPECTED];
    }
    struct progress *progress = leader->options.progress;
    for (size_t i = 0; i < leader->tensors.len; i++) {
        if (progress)
            progress_update(progress, "tensor %zu of %zu", i + 1, leader->tensors.len);
        visit_named(session, &leader->tensors.items[i]);
    }
    for (size_t i = 0; i < other->tensors.len; i++)
        if (!partner(leader, &other->tensors.items[i]))
            visit_named(session, &other->tensors.items[i]);
}

static bool options_apply(const struct session *session, struct error *error) {
    bool takes_shape = false, has_offset = false, takes_offset = false;
    for (int role = 0; role < session->file_count; role++) {
        const struct tensor_file *file = &session->files[role];
        takes_shape |= file->format->takes_shape;
        has_offset |= file->options.has_offset;
        takes_offset |= file->options.has_offset && file->format->takes_offset;
    }
    if (session->files[0].options.shape && !takes_shape)
        return error_set(error, "--shape is for raw files and text, and these have shapes of their own");
    return !has_offset || takes_offset ||
           error_set(error, "an offset is for a raw file, and applies to none here");
}

static bool visit_pairs(struct session *session, struct error *error) {
    const struct tensor_file *named = NULL;
    bool all_named = true;
    for (int role = 0; role < session->file_count; role++) {
        const struct tensor_file *file = &session->files[role];
        all_named = all_named && has_names(file);
        if (has_names(file) && (!named || count_tensors(file) > count_tensors(named)))
            named = file;
    }
    const char *chosen = session->request->tensor_name;
    if (chosen && !named)
        return error_set(error, "--tensor needs a file whose tensors have names, or a folder");
    if (chosen || !named)
        visit_named(session, &(struct named_tensor){.name = (char *)chosen});
    else if (all_named)
        visit_all_names(session);
    else if (count_tensors(named) == 1)
        visit_named(session, first_tensor(named));
    else
        return error_set(error, "%s holds %zu tensors, such as '%s': choose one with --tensor", named->path,
                         count_tensors(named), first_tensor(named)->name);
    return true;
}

bool compare_files(const struct file_request *request, comparison_visitor *visit, void *context,
                   struct error *error) {
    struct session session = {.request = request, .visit = visit, .context = context};
    session.file_count = request->paths[ROLE_BASELINE] ? ROLE_COUNT : ROLE_BASELINE;
    bool readable = true;
    for (int role = 0; readable && role < session.file_count; role++)
        readable = open_file(&session, role, error);
    readable = readable && options_apply(&session, error) && visit_pairs(&session, error);
    for (int role = 0; role < session.file_count; role++)
        tensor_file_close(&session.files[role]);
    return readable;
}
