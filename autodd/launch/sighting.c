#include "autodd/launch/sighting.h"

#include <inttypes.h>
#include <jansson.h>
#include <unistd.h>

#include "autodd/testers/local/faults.h"
#include "common/base/alloc.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/regex.h"
#include "common/base/str.h"
#include "replay/run/replay.h"

enum { LEAST_SLACK = 1024, NEAR_BYTES = 1 << 16, MOST_OUTPUT = 1 << 20 };

#define COPY(to, span) snprintf(to, sizeof(to), "%.*s", (int)(span).len, (span).start)

static bool find(const char *pattern, struct regex_span text, struct regex_span *groups, size_t count) {
    struct regex *regex = regex_compile(pattern, NULL);
    bool found = regex_search(regex, text.start, text.len, groups, count);
    regex_free(regex);
    return found;
}

static void read_address(const struct fault *fault, struct sighting *sighting) {
    const struct access *access = &fault->access;
    sighting->address = access->address;
    sighting->whereabouts = fault->address == ADDRESS_MISALIGNED            ? MISALIGNED
                            : access->address < NULL_BYTES                  ? NEAR_NULL
                            : access->side && access->distance < NEAR_BYTES ? NEAR_ALLOCATION
                                                                            : FAR_AWAY;
    if (sighting->whereabouts != NEAR_ALLOCATION)
        return;
    char *side = access->side == 'i' ? xstrdup("inside")
                                     : xformat("%" PRIu64 " bytes %s", access->distance,
                                               access->side == 'a' ? "after" : "before");
    snprintf(sighting->where, sizeof sighting->where, "%s an allocation of %" PRIu64 " bytes", side,
             access->nearest_size);
    free(side);
}

static struct sighting sighting_of(const struct fault *fault, const char *file) {
    struct sighting sighting = {.instruction = fault->instruction, .has_block = fault->has_block};
    const struct frame *innermost = &fault->frames.items[0];
    snprintf(sighting.kind, sizeof sighting.kind, "%s", fault->what);
    memcpy(sighting.block, fault->block, sizeof sighting.block);
    if (innermost->line)
        snprintf(sighting.place, sizeof sighting.place, "%.240s:%d", innermost->file, innermost->line);
    for (size_t i = 0; file && i < fault->frames.len && !sighting.line; i++)
        sighting.line =
            str_equal(fault->frames.items[i].file, file) ? (unsigned)fault->frames.items[i].line : 0;
    if (fault->detail)
        read_address(fault, &sighting);
    return sighting;
}

void sightings_read(const char *log, const char *file, struct sightings *sightings) {
    struct faults faults = {0};
    faults_read(&faults, (struct line){log, strlen(log)}, NULL);
    for (size_t i = 0; i < faults.list.len; i++)
        if (faults.list.items[i].frames.len)
            vec_push(&sightings->all, sighting_of(&faults.list.items[i], file));
    faults_release(&faults);
}

// An assertion is told by the program, and not by memcheck.
static void add_unexplained(const char *fault, const char *output, struct sightings *sightings) {
    struct regex_span found[6], text = {output, strlen(output)};
    struct sighting sighting = {0};
    if (find("^(.*:\\d+): .*block: \\[(\\d+),(\\d+),(\\d+)\\].*(Assertion .* failed)", text, found, 6)) {
        COPY(sighting.place, found[1]);
        COPY(sighting.kind, found[5]);
        sighting.has_block = true;
        for (int i = 0; i < 3; i++)
            sighting.block[i] = (unsigned)strtoul(found[i + 2].start, NULL, 10);
        sightings->all.len = 0;
    } else if (fault && !sightings->all.len) {
        snprintf(sighting.kind, sizeof sighting.kind, "%s", fault);
    } else {
        return;
    }
    vec_push(&sightings->all, sighting);
}

static bool observe(const struct observer *observer, const char *const *words, const char *path,
                    const char *file, struct sightings *sightings, struct process_result *result,
                    struct error *error) {
    char *log_path = file_draft_name(path);
    char *dir = path_dirname(path); // where an exported program finds its data
    const char *const sanitizer[] = {
        observer->sanitizer,      SANITIZER_PADDING,        "--log-file", log_path, "--print-limit=256",
        "--report-api-errors=no", "--show-backtrace=device"};
    struct strlist argv = {0};
    struct strbuf log = {0};
    for (size_t i = 0; observer->sanitizer[0] && i < COUNT_OF(sanitizer); i++)
        strlist_add(&argv, sanitizer[i]);
    while (*words)
        strlist_add(&argv, *words++);
    *sightings = (struct sightings){0};
    bool ran = process_run(
        &(struct process_spec){
            .argv = argv.items, .dir = dir, .timeout = observer->timeout, .output_limit = MOST_OUTPUT},
        result, error);
    sightings->seconds = result->seconds;
    file_read(log_path, &log, NULL);
    unlink(log_path);
    sightings_read(strbuf_text(&log), file, sightings);
    if (ran && result->end != PROCESS_EXITED) {
        struct strbuf end = {0};
        process_describe_end(result, &end);
        ran = error_set(error, "the replay %s", end.data);
        strbuf_release(&end);
    }
    strbuf_release(&log);
    strlist_release(&argv);
    free(dir);
    free(log_path);
    return ran;
}

bool observe_bundle(const struct observer *observer, const char *path, const char *file,
                    struct sightings *sightings, struct error *error) {
    char *json_path = file_draft_name(path);
    const char *const words[] = {observer->replay, "run", path, "--runs=1", "--json", json_path, NULL};
    struct process_result result;
    bool ran = observe(observer, words, path, file, sightings, &result, error);
    json_t *json = json_load_file(json_path, 0, NULL), *addresses = json_object_get(json, "addresses");
    if (ran && !json)
        ran =
            error_set(error, "%.*s", (int)strcspn(strbuf_text(&result.err), "\n"), strbuf_text(&result.err));
    for (size_t i = 0; i < json_array_size(addresses) && i < MOST_ANCHORS; i++)
        sightings->anchors[sightings->anchor_count++] =
            strtoull(json_string_value(json_array_get(addresses, i)), NULL, 16);
    add_unexplained(json_string_value(json_object_get(json, "fault")), strbuf_text(&result.err), sightings);
    json_decref(json);
    unlink(json_path);
    free(json_path);
    process_result_release(&result);
    return ran;
}

bool observe_program(const struct observer *observer, const char *path, struct sightings *sightings,
                     struct error *error) {
    struct process_result result;
    struct regex_span found[2];
    bool ran = observe(observer, (const char *[]){path, NULL}, path, NULL, sightings, &result, error);
    const char *output = strbuf_text(&result.err);
    bool faulted = find("^CUDA error: (.*)", (struct regex_span){output, result.err.len}, found, 2);
    char *fault = faulted ? xmemdup(found[1].start, found[1].len) : NULL;
    add_unexplained(fault, output, sightings);
    free(fault);
    process_result_release(&result);
    return ran;
}

void sighting_describe(const struct sighting *sighting, struct strbuf *out) {
    strbuf_add_str(out, sighting->kind);
    if (sighting->place[0])
        strbuf_addf(out, " at %s", sighting->place);
    if (sighting->has_block)
        strbuf_addf(out, " in block (%u, %u, %u)", sighting->block[0], sighting->block[1],
                    sighting->block[2]);
    if (sighting->whereabouts == MISALIGNED)
        strbuf_add_str(out, ", misaligned");
    else if (sighting->whereabouts == NEAR_NULL)
        strbuf_addf(out, ", at address %#" PRIx64, sighting->address);
    else if (sighting->whereabouts == FAR_AWAY)
        strbuf_add_str(out, ", far from any allocation");
    else if (sighting->where[0])
        strbuf_addf(out, ", %s", sighting->where);
}

static uint64_t apart(uint64_t a, uint64_t b) {
    return a - b < b - a ? a - b : b - a;
}

// Buffers lie elsewhere in each run, and it is not known from which the address was computed.
static uint64_t distance(const struct target *target, const struct sightings *run, uint64_t address) {
    uint64_t least = apart(address, target->sighting.address);
    for (size_t i = 0; i < run->anchor_count && i < target->anchor_count; i++) {
        uint64_t here = apart(address - run->anchors[i], target->sighting.address - target->anchors[i]);
        least = here < least ? here : least;
    }
    return least;
}

bool sighting_is_alike(const struct sighting *a, const struct sighting *b) {
    return str_equal(a->kind, b->kind) && a->whereabouts == b->whereabouts;
}

void target_choose(struct target *target, const struct sightings *runs, size_t count) {
    const struct sighting *chosen = runs[0].all.items;
    *target =
        (struct target){.sighting = *chosen, .anchor_count = runs[0].anchor_count, .slack = LEAST_SLACK};
    memcpy(target->anchors, runs[0].anchors, sizeof target->anchors);
    for (const struct sightings *run = runs; run < runs + count; run++)
        for (size_t i = 0; i < run->all.len; i++) {
            const struct sighting *other = &run->all.items[i];
            uint64_t gap = distance(target, run, other->address);
            if (sighting_is_alike(other, chosen) && other->instruction == chosen->instruction &&
                memcmp(other->block, chosen->block, sizeof chosen->block) == 0 && gap > target->slack)
                target->slack = gap;
        }
}

bool target_fits(const struct target *target, const struct sightings *run, const struct sighting *sighting) {
    return sighting_is_alike(sighting, &target->sighting) &&
           distance(target, run, sighting->address) <= target->slack;
}
