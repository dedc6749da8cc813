// irdump diff for CI: which kernels got more registers, more spills or lower occupancy. Either side may be a
// saved report.
#include "common/base/alloc.h"
#include "common/base/json_file.h"
#include "common/base/path.h"
#include "irdump/analysis/occupancy.h"
#include "irdump/views/scope.h"

struct entry {
    struct kernel kernel;
    const char *arch, *file;
    const struct entry *partner;
};

struct side {
    VEC(struct entry) entries;
    json_t *saved;
};

// As the other side picks its own, so that no kernel is gone merely because that has left it out.
static bool is_picked(const struct scope *other, const struct entry *entry) {
    const struct options *options = other->options;
    return arch_is_among(other->dumps.len ? other->dumps.items[0] : NULL, entry->arch,
                         &options->request.archs) &&
           name_matches(options->filter.kernel, entry->kernel.name);
}

static bool read_saved(struct side *side, const struct scope *scope, const struct scope *other,
                       struct error *error) {
    if (!(side->saved = json_read_file(scope->name, error)))
        return false;
    const json_t *kernels = json_object_get(side->saved, "kernels");
    json_int_t format = json_integer_value(json_object_get(side->saved, "format"));
    if (format > REPORT_FORMAT)
        return error_set(error, "%s has format version %lld, but this irdump reads up to %d: upgrade Kerf",
                         scope->name, (long long)format, REPORT_FORMAT);
    bool ok = json_is_array(kernels);
    for (size_t i = 0; ok && i < json_array_size(kernels); i++) {
        const json_t *object = json_array_get(kernels, i);
        const char *file = json_string_value(json_object_get(object, "file"));
        struct entry entry = {.arch = json_string_value(json_object_get(object, "arch")),
                              .file = file ? file : ""};
        ok = !kernel_from_json(object, &entry.kernel) && entry.arch;
        if (ok && entry.kernel.registers >= 0 && is_picked(other, &entry))
            vec_push(&side->entries, entry);
    }
    return ok || error_set(error, "%s is not what `irdump list --json` or `irdump stats --json` writes",
                           scope->name);
}

static bool read_side(struct side *side, const struct scope *scope, const struct scope *other,
                      struct error *error) {
    if (!scope->dumps.len)
        return read_saved(side, scope, other, error);
    for (const struct view *view = scope->views.items; view < scope->views.items + scope->views.len; view++)
        for (size_t i = 0; i < view->target->kernels.len; i++) {
            const struct kernel *kernel = &view->target->kernels.items[i];
            if (!kernel->skipped && kernel->registers >= 0)
                vec_push(&side->entries,
                         (struct entry){*kernel, view->target->arch, view->dump->request.source, NULL});
        }
    return true;
}

// Less and less exact ways to say that two kernels are the same one. Names are demangled, since those in an
// anonymous namespace hold a hash of their file's path.
enum match { BY_FILE_AND_SIGNATURE, BY_SIGNATURE, BY_NAME, MATCH_COUNT };

static char *match_key(const struct entry *entry, enum match match) {
    char *name = demangled(entry->kernel.name, match == BY_NAME ? NAME_PLAIN : NAME_FULL);
    char *key = xformat("%s %s/%s", entry->arch,
                        match == BY_FILE_AND_SIGNATURE ? path_basename(entry->file) : "", name);
    free(name);
    return key;
}

// Kernels with one key are paired in their order.
static void pair_entries(struct side *a, struct side *b, enum match match) {
    struct strmap first = {0};
    int *next = xcalloc(a->entries.len + 1, sizeof *next);
    for (size_t i = a->entries.len; i-- > 0;) {
        if (a->entries.items[i].partner)
            continue;
        char *key = match_key(&a->entries.items[i], match);
        int *head = strmap_at(&first, key, strlen(key));
        next[i] = *head;
        *head = (int)i;
        free(key);
    }
    for (size_t i = 0; i < b->entries.len; i++) {
        if (b->entries.items[i].partner)
            continue;
        char *key = match_key(&b->entries.items[i], match);
        int *head = strmap_at(&first, key, strlen(key));
        if (*head >= 0) {
            b->entries.items[i].partner = &a->entries.items[*head];
            a->entries.items[*head].partner = &b->entries.items[i];
            *head = next[*head];
        }
        free(key);
    }
    free(next);
    strmap_release(&first);
}

static int warps_of(const struct options *options, const struct entry *entry) {
    struct launch_shape shape = launch_shape_of(options, &entry->kernel);
    struct occupancy occupancy;
    return occupancy_compute(entry->arch, &entry->kernel, shape.threads, shape.dynamic_shared_bytes,
                             &occupancy)
               ? occupancy.warps
               : -1;
}

struct figure {
    const char *name;
    int before, after;
    int bad_sign; // of the change that fails the check; 0 for none
};

// Returns the report of a kernel that changed, or NULL. A new one is held to having no spills.
static json_t *report_entry(const struct scope *scope, const struct entry *now, int *worse) {
    const struct kernel none = kernel_named(""), *before = now->partner ? &now->partner->kernel : &none;
    const struct figure figures[] = {
        {"registers", before->registers, now->kernel.registers, 1},
        {"spill_store_bytes", now->partner ? before->spill_store_bytes : 0, now->kernel.spill_store_bytes, 1},
        {"spill_load_bytes", now->partner ? before->spill_load_bytes : 0, now->kernel.spill_load_bytes, 1},
        {"occupancy_warps", now->partner ? warps_of(scope->options, now->partner) : -1,
         warps_of(scope->options, now), -1},
        {"shared_bytes", before->shared_bytes, now->kernel.shared_bytes, 0},
        // Where an old toolkit does not mark spills, they still take stack.
        {"stack_bytes", before->stack_bytes, now->kernel.stack_bytes,
         now->kernel.spill_store_bytes < 0 || before->spill_store_bytes < 0},
    };
    json_t *changes = json_object(), *regressions = json_array();
    for (const struct figure *figure = figures; figure < figures + COUNT_OF(figures); figure++)
        if (figure->before >= 0 && figure->after >= 0 && figure->before != figure->after)
            json_object_set_new(changes, figure->name, json_pack("[ii]", figure->before, figure->after));
    bool is_shown = json_object_size(changes) || !now->partner;
    if (is_shown) {
        print_name(scope->printer, STYLE_HEADING, now->kernel.name, NAME_BRIEF);
        print(scope->printer, STYLE_PLAIN, " (%s, %s)%s\n", now->arch, path_basename(now->file),
              now->partner ? "" : " is new");
    }
    for (const struct figure *figure = figures; figure < figures + COUNT_OF(figures); figure++) {
        if (!json_object_get(changes, figure->name))
            continue;
        bool is_bad = (figure->after > figure->before ? 1 : -1) == figure->bad_sign;
        print(scope->printer, STYLE_PLAIN, "  %-20s %7d -> %-7d", figure->name, figure->before,
              figure->after);
        print(scope->printer, STYLE_BAD, "%s\n", is_bad ? " worse" : "");
        if (is_bad)
            json_array_append_new(regressions, json_string(figure->name));
    }
    *worse += json_array_size(regressions) > 0;
    json_t *report =
        json_pack("{so so so so so so}", "a", cli_json_string(now->partner ? before->name : NULL), "b",
                  cli_json_string(now->kernel.name), "arch", cli_json_string(now->arch), "file",
                  cli_json_string(now->file), "changes", changes, "regressions", regressions);
    if (is_shown)
        return report;
    json_decref(report);
    return NULL;
}

static int report(const struct scope *scope, const struct side *a, const struct side *b, json_t *result) {
    json_t *kernels = json_array();
    int worse = 0, paired = 0;
    for (const struct entry *entry = b->entries.items; entry < b->entries.items + b->entries.len; entry++) {
        json_t *kernel = report_entry(scope, entry, &worse);
        if (kernel)
            json_array_append_new(kernels, kernel);
        paired += entry->partner != NULL;
    }
    for (const struct entry *entry = a->entries.items; entry < a->entries.items + a->entries.len; entry++) {
        if (entry->partner)
            continue;
        print_name(scope->printer, STYLE_HEADING, entry->kernel.name, NAME_BRIEF);
        print(scope->printer, STYLE_PLAIN, " (%s) is gone\n", entry->arch);
        json_array_append_new(kernels,
                              json_pack("{so sn so so s{} s[]}", "a", cli_json_string(entry->kernel.name),
                                        "b", "arch", cli_json_string(entry->arch), "file",
                                        cli_json_string(entry->file), "changes", "regressions"));
    }
    print(scope->printer, worse ? STYLE_BAD : STYLE_GOOD, "%s%d of %zu kernels got worse\n",
          json_array_size(kernels) ? "\n" : "", worse, b->entries.len);
    json_object_set_new(result, "kernels", kernels);
    json_object_set_new(result, "compared", json_integer(paired));
    json_object_set_new(result, "worse", json_integer(worse));
    printer_flush(scope->printer);
    // A check must not pass because there was nothing to check.
    return paired ? worse ? EXIT_NEGATIVE : 0
                  : cli_error("the two have no kernel of one architecture in common");
}

int view_regressions(const struct scope *a, const struct scope *b) {
    struct side sides[2] = {0};
    struct error error;
    json_t *result = json_object();
    bool ok = read_side(&sides[0], a, b, &error) && read_side(&sides[1], b, a, &error);
    for (enum match match = 0; ok && match < MATCH_COUNT; match++)
        pair_entries(&sides[0], &sides[1], match);
    int status = ok ? report(b, &sides[0], &sides[1], result) : cli_error("%s", error.message);
    for (int i = 0; i < 2; i++) {
        vec_release(&sides[i].entries);
        json_decref(sides[i].saved);
    }
    return scope_finish(b, result, a->is_incomplete || b->is_incomplete ? CLI_EXIT_ERROR : status);
}
