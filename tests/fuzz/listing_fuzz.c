// irdump's parsers of PTX and of the other stages take any text, since a dump may come from anyone.
#include "irdump/analysis/pressure.h"
#include "tests/fuzz/fuzz.h"

static void check_listing(const struct listing *listing) {
    for (size_t i = 0; i < listing->functions.len; i++) {
        const struct function *function = &listing->functions.items[i];
        REQUIRE(function->first <= function->end && function->end <= listing->lines.len);
        struct flow flow;
        struct pressure pressure;
        flow_make(&flow, listing, function);
        pressure_find(&pressure, &flow);
        pressure_release(&pressure);
        flow_release(&flow);
    }
    for (size_t i = 0; i < listing->lines.len; i++) {
        const struct line *line = &listing->lines.items[i];
        size_t len;
        line_opcode(line, &len);
        REQUIRE(line->origin < (int)listing->origins.len);
        listing_place(listing, line->origin);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const enum artifact stages[] = {STAGE_II,  STAGE_DEVICE, STAGE_NVVM, STAGE_MIR,
                                           STAGE_PTX, STAGE_SASS,   STAGE_TTIR};
    for (size_t i = 0; i < sizeof stages / sizeof *stages; i++) {
        struct dump dump = {0};
        sources_init(&dump.sources, "/nonexistent", "/nonexistent");
        sources_find(&dump.sources, "kernel.cu");
        struct strbuf text = {0};
        strbuf_add(&text, data, size);
        struct listing listing;
        listing_parse(&listing, &dump, NULL, stages[i], &text, NULL);
        check_listing(&listing);
        listing_release(&listing);
        sources_release(&dump.sources);
    }
    return 0;
}
