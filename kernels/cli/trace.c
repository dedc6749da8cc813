// kerf-attn trace: checks and draws the scheduler traces of FA_LOG_LEVEL=3.
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/cli.h"
#include "common/base/file.h"
#include "common/base/safe_text.h"
#include "common/base/str.h"
#include "kernels/cli/commands.h"
#include "kernels/cli/options.h"

enum { MAX_SMS = 1024, MAX_CLUSTER = 16, MAX_TILES = 1 << 22, FORMAT_VERSION = 1, SHOWN_FAULTS = 8 };

struct place {
    int m_block, head, batch, split, rank;
};

struct event {
    bool first_of_block, valid;
    int sm, cluster, tile, tiles;
    struct place place;
};

struct traced_launch {
    int tiles, cluster;
    unsigned char *takes,
        *started; // by tile and rank: how often it was taken, and whether a block began there
    VEC(struct place) places;
    int load[MAX_SMS];
    bool used[MAX_SMS];
    size_t fault_count;
    struct strlist faults; // the first few
};

static bool parse_event(const char *line, struct event *e) {
    char kind[8], close;
    int valid;
    struct place *at = &e->place;
    // NOLINTNEXTLINE(cert-err34-c): the numbers' ranges are checked below
    int fields =
        sscanf(line, "[CLC] %7s sm=%9d cta=%9d/%9d linear=%10d/%9d (m_blk=%9d,h=%9d,b=%9d,s=%9d%c valid=%1d",
               kind, &e->sm, &at->rank, &e->cluster, &e->tile, &e->tiles, &at->m_block, &at->head, &at->batch,
               &at->split, &close, &valid);
    if (fields != 12 || !(str_equal(kind, "map") || str_equal(kind, "pull") || str_equal(kind, "query")))
        return false;
    e->first_of_block = str_equal(kind, "map");
    e->valid = valid && !str_equal(kind, "query");
    return e->sm >= 0 && e->sm < MAX_SMS && at->rank >= 0 && at->rank < e->cluster &&
           e->cluster <= MAX_CLUSTER && e->tiles >= 0 && e->tiles <= MAX_TILES;
}

static void add_fault(struct traced_launch *launch, char *text) {
    if (launch->fault_count++ < SHOWN_FAULTS)
        strlist_add_owned(&launch->faults, text);
    else
        free(text);
}

static bool is_tile(const struct event *e) {
    return e->tile >= 0 && e->tile < e->tiles;
}

static size_t slot_of(const struct event *e) {
    return (size_t)e->tile * e->cluster + e->place.rank;
}

// A log does not mark its launches, but no two blocks of one launch start at the same tile.
static bool starts_launch(const struct traced_launch *launch, const struct event *e) {
    return e->tiles != launch->tiles || e->cluster != launch->cluster ||
           (e->first_of_block && is_tile(e) && launch->started[slot_of(e)]);
}

static struct traced_launch *new_launch(const struct event *e) {
    struct traced_launch *launch = xcalloc(1, sizeof *launch);
    launch->tiles = e->tiles;
    launch->cluster = e->cluster;
    launch->takes = xcalloc((size_t)e->tiles + 1, e->cluster);
    launch->started = xcalloc((size_t)e->tiles + 1, e->cluster);
    return launch;
}

static void add_event(struct traced_launch *launch, const struct event *e) {
    launch->used[e->sm] = true;
    if (e->valid && !is_tile(e))
        add_fault(launch, xformat("tile %d was taken, but there are only %d", e->tile, e->tiles));
    if (!is_tile(e))
        return;
    launch->started[slot_of(e)] |= e->first_of_block;
    if (!e->valid)
        return;
    launch->load[e->sm]++;
    if (launch->takes[slot_of(e)])
        add_fault(launch, xformat("tile %d was taken again, on SM %d", e->tile, e->sm));
    else
        vec_push(&launch->places, e->place);
    launch->takes[slot_of(e)] = 1;
}

static int compare_places(const void *a, const void *b) {
    return memcmp(a, b, sizeof(struct place));
}

static void find_gaps(struct traced_launch *launch) {
    for (int i = 0; i < launch->tiles * launch->cluster; i++)
        if (!launch->takes[i])
            add_fault(launch, xformat(launch->cluster > 1 ? "tile %d was never taken by rank %d"
                                                          : "tile %d was never taken",
                                      i / launch->cluster, i % launch->cluster));
    vec_sort(&launch->places, compare_places);
    for (size_t i = 1; i < launch->places.len; i++) {
        const struct place *at = &launch->places.items[i];
        if (compare_places(at, at - 1) == 0)
            add_fault(launch, xformat("two tiles are both m_blk=%d,h=%d,b=%d,s=%d", at->m_block, at->head,
                                      at->batch, at->split));
    }
}

static void draw_load(const struct traced_launch *launch) {
    enum { COLUMNS = 3, BAR = 12 };
    int most = 1, least = MAX_TILES, count = 0;
    for (int sm = 0; sm < MAX_SMS; sm++) {
        most = launch->load[sm] > most ? launch->load[sm] : most;
        least = launch->used[sm] && launch->load[sm] < least ? launch->load[sm] : least;
    }
    for (int sm = 0; sm < MAX_SMS; sm++) {
        if (!launch->used[sm])
            continue;
        int length = (launch->load[sm] * BAR + most - 1) / most;
        printf("  sm %-3d %-*.*s %4d%s", sm, BAR, length, "############", launch->load[sm],
               ++count % COLUMNS ? "" : "\n");
    }
    printf("%s  %d SMs took from %d to %d tiles each\n", count % COLUMNS ? "\n" : "", count, least, most);
}

static void print_launch(const struct traced_launch *launch, size_t number) {
    printf("launch %zu: %d tiles, %s\n", number, launch->tiles,
           launch->fault_count ? "NOT each taken once" : "each taken exactly once");
    for (size_t i = 0; i < launch->faults.len; i++)
        safe_printf(stdout, "  %s\n", launch->faults.items[i]);
    if (launch->fault_count > launch->faults.len)
        printf("  and %zu more; note that the driver drops prints when its buffer is full\n",
               launch->fault_count - launch->faults.len);
    draw_load(launch);
}

static json_t *launch_json(const struct traced_launch *launch) {
    json_t *faults = json_array(), *load = json_array();
    for (size_t i = 0; i < launch->faults.len; i++)
        json_array_append_new(faults, json_string(launch->faults.items[i]));
    for (int sm = 0; sm < MAX_SMS; sm++)
        if (launch->used[sm])
            json_array_append_new(load, json_pack("{si si}", "sm", sm, "tiles", launch->load[sm]));
    return json_pack("{si si sI so so}", "tiles", launch->tiles, "cluster", launch->cluster, "fault_count",
                     (json_int_t)launch->fault_count, "faults", faults, "load", load);
}

struct trace {
    struct traced_launch *current;
    json_t *launches;
    bool quiet, faulty;
};

static void end_launch(struct trace *trace) {
    struct traced_launch *launch = trace->current;
    if (!launch)
        return;
    find_gaps(launch);
    json_array_append_new(trace->launches, launch_json(launch));
    if (!trace->quiet)
        print_launch(launch, json_array_size(trace->launches));
    trace->faulty |= launch->fault_count > 0;
    free(launch->takes);
    free(launch->started);
    vec_release(&launch->places);
    strlist_release(&launch->faults);
    free(launch);
    trace->current = NULL;
}

static bool read_trace(const char *path, struct strbuf *log, struct trace *trace, struct error *error) {
    char *line = log->data;
    for (size_t number = 1; line && line < log->data + log->len; number++) {
        char *end = memchr(line, '\n', log->data + log->len - line);
        if (end)
            *end = '\0';
        // The host's lines are not buffered, and so can land inside one of the device's. Join its halves.
        const char *intruder = strstr(line, "[FA] ");
        if (end && intruder && intruder > line) {
            line = memmove(end + 1 - (intruder - line), line, intruder - line);
            continue;
        }
        const char *start = strstr(line, "[CLC] ");
        struct event event;
        if (start && !parse_event(start, &event))
            return error_set(error, "%s:%zu: this is not a whole trace line: %.120s", path, number, start);
        if (start && (!trace->current || starts_launch(trace->current, &event))) {
            end_launch(trace);
            trace->current = new_launch(&event);
        }
        if (start)
            add_event(trace->current, &event);
        line = end ? end + 1 : NULL;
    }
    return trace->current || error_set(error, "%s has no [CLC] lines; run with FA_LOG_LEVEL=3", path);
}

int command_trace(struct options *options) {
    if (options->operand_count != 1)
        return cli_usage_error("trace takes one LOG");
    const char *path = str_equal(options->operands[0], "-") ? "/dev/stdin" : options->operands[0];
    struct trace trace = {.launches = json_array(), .quiet = options->suite.quiet};
    json_t *root = json_pack("{si so}", "format", FORMAT_VERSION, "launches", trace.launches);
    struct strbuf log = {0};
    struct error error;
    bool ok = file_read_text(path, &log, &error) && read_trace(path, &log, &trace, &error);
    trace.quiet |= !ok;
    end_launch(&trace);
    ok = ok && (!options->json || cli_write_json(options->json, root, &error));
    json_decref(root);
    strbuf_release(&log);
    return ok ? trace.faulty : cli_error("%s", error.message);
}
