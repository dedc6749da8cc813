#include "autodd/languages/cuda/values/values.h"

#include <inttypes.h>

#include "common/base/alloc.h"
#include "common/base/embedded.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"

extern const struct embedded_file value_files[];

// These two are as in recorder.inc.
enum value_type { TYPE_UNSEEN, TYPE_BOOL, TYPE_INT, TYPE_UNSIGNED, TYPE_LONG, TYPE_UNSIGNED_LONG };

struct slot {
    int64_t value;
    int32_t type, varies;
};

struct values {
    size_t tokens;
    struct number_map by_site; // in `literals`, from 1
    struct strlist literals;
};

struct insertion {
    uint32_t offset, order;
    char *text;
};

typedef VEC(struct insertion) insertion_vec;

static void insert(insertion_vec *insertions, uint32_t offset, char *text) {
    vec_push(insertions, (struct insertion){offset, (uint32_t)insertions->len, text});
}

static int compare_insertions(const void *left, const void *right) {
    const struct insertion *a = left, *b = right;
    return a->offset != b->offset ? (a->offset < b->offset ? -1 : 1) : a->order < b->order ? -1 : 1;
}

static void look_at(const struct unit *unit, const struct site *site, size_t number,
                    insertion_vec *insertions) {
    if (site->kind == SITE_CONDITION) {
        insert(insertions, unit->at[site->span.first].start, xformat("autodd_if(%zu, (", number));
        insert(insertions, token_stop(&unit->tokens, site->span.end - 1), xstrdup(") ? true : false)"));
        return;
    }
    struct strbuf text = {0};
    unit_render(unit, site->span.first, site->span.end, &text);
    insert(insertions, token_stop(&unit->tokens, site->after),
           xformat(" autodd_see(%zu, %s);", number, text.data));
    strbuf_release(&text);
}

static uint32_t body_of_main(const struct unit *unit) {
    FOR_CHILDREN (n, unit->nodes, 0)
        if (unit->nodes[n].kind == NODE_FUNCTION && unit->nodes[n].body &&
            token_is(&unit->tokens, unit->nodes[n].name, "main"))
            return unit->nodes[n].body;
    return 0;
}

static struct candidate *recording_copy(const struct unit *unit, const site_vec *sites, const char *path) {
    insertion_vec insertions = {0};
    insert(&insertions, token_stop(&unit->tokens, body_of_main(unit)), xstrdup(" autodd_start();"));
    for (size_t i = 0; i < sites->len; i++)
        look_at(unit, &sites->items[i], i, &insertions);
    vec_sort(&insertions, compare_insertions);
    struct strbuf text = {0};
    strbuf_addf(&text, "#define AUTODD_SITES %zu\n#define AUTODD_PATH R\"autodd(%s)autodd\"\n%s", sites->len,
                path, embedded_find(value_files, "recorder.inc"));
    uint32_t taken = unit->at[1].start; // past any byte order mark
    for (size_t i = 0; i < insertions.len; i++) {
        strbuf_add(&text, unit->text + taken, insertions.items[i].offset - taken);
        strbuf_add_str(&text, insertions.items[i].text);
        taken = insertions.items[i].offset;
        free(insertions.items[i].text);
    }
    strbuf_add(&text, unit->text + taken, unit->len - taken);
    const struct source *file = unit->candidate->files.items[0];
    struct candidate *copy = candidate_of_text(file->language, file->name, text.data, text.len);
    strbuf_release(&text);
    vec_release(&insertions);
    return copy;
}

static char *literal_of(const struct slot *slot) {
    if (slot->varies || slot->type <= TYPE_UNSEEN || slot->type > TYPE_UNSIGNED_LONG)
        return NULL;
    if (slot->type == TYPE_BOOL)
        return xstrdup(slot->value ? "true" : "false");
    if (slot->type == TYPE_INT || slot->type == TYPE_LONG)
        return xformat("%" PRId64 "%s", slot->value, slot->type == TYPE_LONG ? "l" : "");
    // A larger one is an address, which is another in each run.
    return slot->value >> 32
               ? NULL
               : xformat("%" PRId64 "%s", slot->value, slot->type == TYPE_UNSIGNED ? "u" : "ul");
}

static void read_slots(struct values *values, const struct unit *unit, const site_vec *sites,
                       const char *path) {
    struct strbuf slots = {0};
    for (size_t i = 0, count = file_read(path, &slots, NULL) && slots.len == sites->len * sizeof(struct slot)
                                   ? sites->len
                                   : 0;
         i < count; i++) {
        char *literal = literal_of((const struct slot *)slots.data + i);
        if (!literal)
            continue;
        strlist_add_owned(&values->literals, literal);
        number_map_put(&values->by_site, site_key(unit, &sites->items[i]), (uint32_t)values->literals.len);
    }
    strbuf_release(&slots);
}

struct values *values_collect(const struct candidate *files, const struct trial *trial) {
    struct values *values = xcalloc(1, sizeof *values);
    values->tokens = files->tokens;
    struct unit *unit = unit_parse((struct candidate *)files, NULL);
    site_vec sites = files->files.len == 1 && body_of_main(unit) ? sites_find(unit) : (site_vec){0};
    char *dir = sites.len ? dir_make_temp_in(trial->shared_dir, "autodd-values", NULL) : NULL;
    if (dir) {
        process_remove_at_exit(dir);
        char *path = path_join(dir, "values");
        struct candidate *copy = recording_copy(unit, &sites, path);
        trial->run(trial->context, copy);
        read_slots(values, unit, &sites, path);
        dir_remove_tree(dir);
        candidate_release(copy);
        free(path);
    }
    free(dir);
    vec_release(&sites);
    unit_free(unit);
    return values;
}

void values_free(struct values *values) {
    if (!values)
        return;
    number_map_release(&values->by_site);
    strlist_release(&values->literals);
    free(values);
}

size_t values_tokens(const struct values *values) {
    return values->tokens;
}

const char *values_find(const struct values *values, uint64_t site_key) {
    uint32_t number = number_map_get(&values->by_site, site_key);
    return number ? values->literals.items[number - 1] : NULL;
}
