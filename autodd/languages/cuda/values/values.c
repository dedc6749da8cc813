#include "autodd/languages/cuda/values/values.h"

#include <inttypes.h>
#include <math.h>

#include "autodd/languages/cuda/syntax/branches.h"
#include "autodd/languages/sketch.h"
#include "common/base/alloc.h"
#include "common/base/embedded.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/regex.h"
#include "common/base/str.h"

extern const struct embedded_file value_files[];

// These two are as in recorder.inc.
enum value_type {
    TYPE_UNSEEN,
    TYPE_BOOL,
    TYPE_INT,
    TYPE_UNSIGNED,
    TYPE_LONG,
    TYPE_UNSIGNED_LONG,
    TYPE_FLOAT
};

struct slot {
    int64_t value;
    int32_t type, varies;
};

struct values {
    size_t tokens;
    struct number_map by_site; // in `literals`, from 1
    struct strlist literals;
};

// `offset` is the unit's.
static void insert(struct sketch *sketch, const struct unit *unit, uint32_t offset, const char *text) {
    offset -= unit->parts.items[sketch->file].first;
    sketch_replace(sketch, offset, offset, text);
}

static bool is_passed_or_not(const struct site *site) {
    return site->kind == SITE_ENTRY || site->kind == SITE_CASE;
}

static void look_at(struct sketch *sketch, const struct unit *unit, const struct site *site, size_t number) {
    if (site->kind == SITE_SIZE) {
        insert(sketch, unit, unit->at[site->span.first].start,
               sketch_format(sketch, "autodd_pass(%zu, ", number));
        insert(sketch, unit, token_stop(&unit->tokens, site->span.end - 1), ")");
        return;
    }
    if (site->kind >= SITE_CONDITION) {
        struct word counter = token_text(&unit->tokens, unit->nodes[counter_of(unit, site->node)].name);
        insert(sketch, unit, unit->at[site->span.first].start,
               site->kind == SITE_COUNTER ? sketch_format(sketch, "autodd_round(%zu, %.*s, (", number,
                                                          (int)counter.len, counter.text)
                                          : sketch_format(sketch, "autodd_if(%zu, (", number));
        insert(sketch, unit, token_stop(&unit->tokens, site->span.end - 1), ") ? true : false)");
        return;
    }
    struct strbuf text = {0};
    if (is_passed_or_not(site))
        strbuf_add_str(&text, "true");
    else
        unit_render(unit, site->span.first, site->span.end, &text);
    insert(sketch, unit, token_stop(&unit->tokens, site->after),
           sketch_format(sketch, " autodd_see(%zu, %s);", number, text.data));
    strbuf_release(&text);
}

// In a pragma or a macro's definition alike. See recorder.inc for why.
static void keep_loops_rolled(struct sketch *sketch, const struct unit *unit) {
    struct span part = unit->parts.items[sketch->file];
    struct regex *pragma =
        regex_compile("(?:pragma[ \\t]+|_Pragma\\s*\\(\\s*\")unroll(?=[ \\t]*[\"\\r\\n/])", NULL);
    struct regex_span match;
    for (size_t at = part.first; regex_search_from(pragma, unit->text, part.end, at, &match, 1);) {
        at = (size_t)(match.start - unit->text) + match.len;
        insert(sketch, unit, (uint32_t)at, " 1");
    }
    regex_free(pragma);
}

static uint32_t body_of_main(const struct unit *unit) {
    FOR_CHILDREN (n, unit->nodes, 0)
        if (unit->nodes[n].kind == NODE_FUNCTION && unit->nodes[n].body &&
            token_is(&unit->tokens, unit->nodes[n].name, "main"))
            return unit->nodes[n].body;
    return 0;
}

// The recorder is private to the file with main(), so the sites of any others stay unseen.
static struct candidate *recording_copy(const struct unit *unit, const site_vec *sites, const char *path) {
    struct sketch sketch = {.file = unit_file_at(unit, unit->at[body_of_main(unit)].start)};
    uint32_t first_token = token_at_offset(&unit->tokens, unit->parts.items[sketch.file].first);
    insert(&sketch, unit, unit->at[first_token].start, // past any byte order mark
           sketch_format(&sketch, "\n#define AUTODD_SITES %zu\n#define AUTODD_PATH R\"autodd(%s)autodd\"\n%s",
                         sites->len, path, embedded_find(value_files, "recorder.inc")));
    insert(&sketch, unit, token_stop(&unit->tokens, body_of_main(unit)), " autodd_start();");
    // A statement comes before a condition that starts at the same byte.
    for (int of_conditions = 0; of_conditions < 2; of_conditions++)
        for (size_t i = 0; i < sites->len; i++)
            if ((sites->items[i].kind >= SITE_CONDITION) == of_conditions &&
                unit_file_at(unit, unit->at[sites->items[i].span.first].start) == sketch.file)
                look_at(&sketch, unit, &sites->items[i], i);
    keep_loops_rolled(&sketch, unit);
    struct candidate *copy = sketch_apply(&sketch, unit->candidate);
    sketch_release(&sketch);
    return copy;
}

// The shortest that gives these bits.
static char *float_literal(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    for (int digits = 1; isfinite(value); digits++) {
        char *literal = xformat("%#.*gf", digits, (double)value);
        if (strtof(literal, NULL) == value)
            return literal;
        free(literal);
    }
    return NULL;
}

static char *literal_of(const struct slot *slot) {
    if (slot->varies || slot->type <= TYPE_UNSEEN || slot->type > TYPE_FLOAT)
        return NULL;
    if (slot->type == TYPE_FLOAT)
        return float_literal((uint32_t)slot->value);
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
        const struct slot *slot = (const struct slot *)slots.data + i;
        char *literal =
            is_passed_or_not(&sites->items[i]) && !slot->type ? xstrdup("false") : literal_of(slot);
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
    site_vec sites = body_of_main(unit) ? sites_find(unit) : (site_vec){0};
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

enum coverage values_coverage(const struct values *values, const struct unit *unit, uint32_t n) {
    struct site site = entry_site(unit, n);
    const char *ran = values && unit->nodes[n].kind == NODE_FUNCTION && site.after
                          ? values_find(values, site_key(unit, &site))
                          : NULL;
    return !ran ? COVERAGE_UNKNOWN : str_equal(ran, "true") ? COVERAGE_RAN : COVERAGE_NEVER_RAN;
}
