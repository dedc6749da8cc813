#include "autodd/launch/sighting.h"

#include <inttypes.h>
#include <stdio.h>

#include "autodd/testers/local/faults.h"
#include "common/base/alloc.h"
#include "common/base/regex.h"
#include "common/base/str.h"

enum { LEAST_SLACK = 1024, NEAR_BYTES = 1 << 16 };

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
    sighting->whereabouts = fault_is_misaligned(fault)                      ? MISALIGNED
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

static void read_log(const char *log, const char *file, struct sightings *sightings) {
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
        sighting.has_block = sighting.is_assertion = true;
        for (int i = 0; i < 3; i++)
            sighting.block[i] = (unsigned)strtoul(found[i + 2].start, NULL, 10);
        sightings->all.len = 0;
    } else if (*fault && !sightings->all.len) {
        snprintf(sighting.kind, sizeof sighting.kind, "%s", fault);
    } else {
        return;
    }
    vec_push(&sightings->all, sighting);
}

// Threads report in any order, and the one that went least far says most.
static void put_lowest_first(struct sightings *sightings) {
    for (struct sighting *first = sightings->all.items, *s = first; s < first + sightings->all.len; s++)
        if (s->instruction == first->instruction && memcmp(s->block, first->block, sizeof s->block) == 0 &&
            s->address < first->address) {
            struct sighting lower = *s;
            *s = *first;
            *first = lower;
        }
}

void sightings_read(const char *log, const char *said, const char *fault, const char *file,
                    struct sightings *sightings) {
    read_log(log, file, sightings);
    put_lowest_first(sightings);
    add_unexplained(fault, said, sightings);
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
