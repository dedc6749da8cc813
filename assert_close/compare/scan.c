#include "assert_close/compare/scan.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/parallel.h"

struct worker {
    struct tally tally;
    struct locator *locator;
};

struct scan {
    struct reader actual, expected;
    const struct rule *rule;
    const struct walk *walk;
    bool locates;
    int64_t elements;
    _Atomic int64_t next;
    struct worker *workers;
    struct sums *sums; // of each chunk, to be added in one order whichever thread took it
};

static void scan_chunk(const struct scan *scan, struct worker *worker, int64_t start, int64_t end) {
    _Alignas(64) char scratch[2][BLOCK * MAX_ELEMENT_SIZE];
    _Alignas(64) uint8_t mismatched[BLOCK];
    struct block block = {.actual_type = scan->actual.tensor->type,
                          .expected_type = scan->expected.tensor->type};
    for (block.position = start; block.position < end; block.position += BLOCK) {
        block.count = end - block.position < BLOCK ? (size_t)(end - block.position) : BLOCK;
        block.actual = reader_fetch(&scan->actual, block.position, block.count, scratch[0]);
        block.expected = reader_fetch(&scan->expected, block.position, block.count, scratch[1]);
        if (!judge_block(scan->rule, &block, &worker->tally, mismatched) || !scan->locates)
            continue;
        if (!worker->locator)
            worker->locator = locator_create(scan->walk);
        locator_add(worker->locator, block.position, mismatched, block.count);
    }
    scan->sums[start / CHUNK] = worker->tally.sums;
    worker->tally.sums = (struct sums){0};
    reader_drop(&scan->actual, start, end - start);
    reader_drop(&scan->expected, start, end - start);
}

static void run_worker(void *context, size_t index) {
    struct scan *scan = context;
    struct worker worker = {0};
    for (int64_t start; (start = atomic_fetch_add(&scan->next, CHUNK)) < scan->elements;)
        scan_chunk(scan, &worker, start, scan->elements - start < CHUNK ? scan->elements : start + CHUNK);
    scan->workers[index] = worker;
}

static int useful_threads(int64_t chunks, int wanted) {
    if (chunks <= 1)
        return 1;
    int threads = wanted > 0 ? wanted : usable_cores();
    return threads < chunks ? threads : (int)chunks;
}

struct tally scan_tensors(const struct tensor *actual, const struct tensor *expected, const struct rule *rule,
                          const struct walk *walk, int threads, struct locator **locator) {
    struct scan scan = {.actual = reader_open(actual, walk),
                        .expected = reader_open(expected, walk),
                        .rule = rule,
                        .walk = walk,
                        .locates = locator != NULL,
                        .elements = shape_elements(&walk->shape)};
    int64_t chunks = (scan.elements + CHUNK - 1) / CHUNK;
    threads = useful_threads(chunks, threads);
    scan.sums = xcalloc((size_t)chunks + 1, sizeof *scan.sums);
    scan.workers = xcalloc((size_t)threads, sizeof *scan.workers);
    parallel_for((size_t)threads, threads, run_worker, &scan);

    struct worker total = {0};
    for (int i = 0; i < threads; i++) {
        struct worker *worker = &scan.workers[i];
        tally_merge(&total.tally, &worker->tally);
        if (total.locator && worker->locator) {
            locator_merge(total.locator, worker->locator);
            free(worker->locator);
        } else if (worker->locator) {
            total.locator = worker->locator;
        }
    }
    for (int64_t chunk = 0; chunk < chunks; chunk++)
        sums_add(&total.tally.sums, scan.sums[chunk]);
    free(scan.sums);
    free(scan.workers);
    if (locator)
        *locator = total.locator;
    return total.tally;
}
