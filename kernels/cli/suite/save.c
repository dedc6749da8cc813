#include "kernels/cli/suite/save.h"

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "kernels/cli/suite/judge.h"
#include "kernels/reference/operands.h"

// [batch, heads, rows, dim] where the rows make up such a box, else [rows, dim].
struct table_shape {
    int64_t sizes[4];
    int count;
};

static struct table_shape shape_of(const row_vec *rows, size_t dim, bool sampled) {
    struct table_shape flat = {{(int64_t)rows->len, (int64_t)dim}, 2};
    if (sampled || !rows->len)
        return flat;
    struct ref_row last = vec_last(rows);
    int64_t heads = last.head + 1, length = last.row + 1;
    for (size_t i = 0; i < rows->len; i++) {
        struct ref_row at = rows->items[i];
        if (at.row >= length || (at.batch * heads + at.head) * length + at.row != (int64_t)i)
            return flat;
    }
    return (struct table_shape){{last.batch + 1, heads, length, (int64_t)dim}, 4};
}

static bool save(const char *dir, const char *name, const char *suffix, double *values,
                 struct table_shape shape, struct error *error) {
    char *path = xformat("%s/%s%s.npy", dir, name, suffix);
    DLTensor tensor = float64_tensor(values, shape.sizes, shape.count);
    bool ok = !values || kerf_write_npy(path, &tensor, error->message, sizeof error->message);
    free(path);
    return ok;
}

static bool save_input(const char *dir, const char *name, const struct workload *work, bool keys, size_t dim,
                       void (*load)(const struct ref_input *, struct ref_row, double *),
                       struct error *error) {
    row_vec rows = workload_all_rows(work, keys);
    double *values = xcalloc(rows.len * dim + 1, sizeof *values);
    for (size_t i = 0; i < rows.len; i++)
        load(&work->input, rows.items[i], values + i * dim);
    bool ok = save(dir, name, "", values, shape_of(&rows, dim, false), error);
    free(values);
    vec_release(&rows);
    return ok;
}

bool save_tensors(const char *dir, const struct workload *work, const struct expected *expected,
                  const struct observed *observed, struct error *error) {
    bool ok = dir_make_all(dir, error);
    for (size_t i = 0; ok && i < expected->count; i++) {
        const struct expectation *result = &expected->results[i];
        struct table_shape shape = shape_of(&result->rows, result->dim, work->sampled);
        ok = save(dir, result->name, ".actual", observed->values[i], shape, error) &&
             save(dir, result->name, ".expected", result->exact, shape, error) &&
             save(dir, result->name, ".baseline", result->naive, shape, error);
    }
    if (!ok || work->sampled)
        return ok;
    size_t dim = work->input.problem.head_dim, dim_v = work->input.problem.head_dim_v;
    return save_input(dir, "q", work, false, dim, load_query, error) &&
           save_input(dir, "k", work, true, dim, load_key, error) &&
           save_input(dir, "v", work, true, dim_v, load_value, error) &&
           (!work->words->backward || save_input(dir, "dout", work, false, dim_v, load_out_gradient, error));
}
