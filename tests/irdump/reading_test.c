// Reading what compilers print, whole or damaged.
#include "common/base/alloc.h"
#include "common/base/rng.h"
#include "common/base/str.h"
#include "common/toolchain/demangle.h"
#include "irdump/analysis/cards.h"
#include "irdump/analysis/flow.h"
#include "irdump/analysis/occupancy.h"
#include "irdump/stages/trace.h"
#include "irdump/text/short_names.h"
#include "tests/support/check_main.h"

// In each, the last instruction comes from lib.h:4, inlined at k.cu:9.
static const struct {
    enum artifact stage;
    const char *text;
} samples[] = {
    {STAGE_PTX,
     ".func f\n(\n)\n;\n.entry k()\r\n{\n.loc 1 9 3\n.loc 2 4 1, function_name $L__x, inlined_at 1 9 3\n"
     "{.reg .pred p; setp.eq.u32 p, 1, 2; ret;} // done\n}\n.file 1 \"k.cu\"\n.file 2 \"/w/x\" "
     "\"../lib.h\"\n"},
    {STAGE_SASS, ".section .text.k,\"ax\"\n//## File \"/w/lib.h\", line 4 inlined at \"k.cu\", line 9\n"
                 "//## File \"k.cu\", line 9\n /*0000*/ @P0 EXIT ;\n /*0010*/ NOP;\n"},
    {STAGE_NVVM,
     "define void @k() !dbg !3 {\n  ret void, !dbg !5\n}\n"
     "!1 = !DIFile(filename: \"k.cu\", directory: \"/w\")\n"
     "!2 = !DIFile(filename: \"/w/l\\69b.h\", directory: \"/elsewhere\")\n"
     "!3 = distinct !DISubprogram(name: \"k\", file: !1, line: 8)\n"
     "!4 = distinct !DISubprogram(name: \"f\", file: !2, line: 3)\n"
     "!5 = !DILocation(line: 4, scope: !4, inlinedAt: !6)\n!6 = !DILocation(line: 9, scope: !3)\n"},
    {STAGE_MIR,
     "# After One:\n# Machine code for function k: IsSSA\nbb.0:\n"
     "16B\t  %1:int32regs =  7, debug-location !5; ./lib.h:4:1 @[ k.cu:9:3 ]\n# End machine code\n"},
    {STAGE_TTIR, "#loc = loc(\"k.cu\":9:1)\nmodule {\n  tt.func public @k(%a: i32 loc(\"a\"(#loc))) {\n"
                 "    tt.return loc(#loc3)\n  } loc(#loc)\n} loc(#loc)\n#loc1 = loc(\"/w/l\\69b.h\":4:2)\n"
                 "#loc2 = loc(fused[#loc1, #loc])\n#loc3 = loc(callsite(\"x\"(#loc2) at #loc))\n"},
    {STAGE_DEVICE, "struct A;\nint f(int);\n# 9 \"k.cu\"\n__launch_bounds__(1) __global__ void k(\nint a){\n"
                   "g(\"}\", '{');\n}\n"},
};

static void parse(struct listing *listing, struct dump *dump, enum artifact stage, const char *text,
                  size_t len) {
    struct strbuf copy = {0};
    strbuf_add(&copy, text, len);
    *dump = (struct dump){0};
    sources_init(&dump->sources, "/nowhere", "/w");
    listing_parse(listing, dump, NULL, stage, &copy, NULL);
}

START_TEST(lines_map_to_their_inline_chain) {
    struct dump dump;
    struct listing listing;
    parse(&listing, &dump, samples[_i].stage, samples[_i].text, strlen(samples[_i].text));
    ck_assert_uint_eq(listing.functions.len, 1);
    ck_assert_str_eq(listing.functions.items[0].name, "k");
    const struct line *line = &vec_last(&listing.lines);
    while (line->kind != LINE_CODE)
        line--;
    const struct origin *place = &listing.origins.items[line->origin];
    if (samples[_i].stage != STAGE_DEVICE) {
        ck_assert_str_eq(sources_file(&dump.sources, place->file)->path, "/w/lib.h");
        ck_assert_int_eq(place->line, 4);
        place = &listing.origins.items[place->caller];
    }
    ck_assert_str_eq(sources_file(&dump.sources, place->file)->path, "/w/k.cu");
    ck_assert_int_eq(place->line, 9);
    listing_release(&listing);
    dump_release(&dump);
}

START_TEST(damaged_text_gives_a_sound_listing) {
    struct rng rng = {3};
    size_t len = strlen(samples[_i].text);
    for (int round = 0; round < 2000; round++) {
        char *text = xstrdup(samples[_i].text);
        for (int hit = 0; hit < round % 6; hit++)
            text[rng_below(&rng, len)] = samples[_i].text[rng_below(&rng, len)];
        struct dump dump;
        struct listing listing;
        parse(&listing, &dump, samples[_i].stage, text, round % 2 ? len : rng_below(&rng, len));
        bool sound = true;
        for (size_t i = 0; i < listing.functions.len; i++)
            sound &= listing.functions.items[i].first <= listing.functions.items[i].end &&
                     listing.functions.items[i].end <= listing.lines.len;
        for (size_t i = 0; i < listing.lines.len; i++)
            sound &= listing.lines.items[i].origin >= NO_ORIGIN &&
                     listing.lines.items[i].origin < (int)listing.origins.len;
        ck_assert_msg(sound, "%s", text);
        listing_release(&listing);
        dump_release(&dump);
        free(text);
    }
}

START_TEST(a_trace_becomes_a_tree) {
    static const char json[] =
        "{\"traceEvents\": [{}, {\"args\":{\"detail\":\"lambda []() [lambda []()::f<'\\\"'>]\"},\"dur\":5,"
        "\"name\":\"Instantiating Template Function\",\"ph\":\"X\",\"ts\":110},"
        "{\"name\":\"process_name\",\"ph\":\"M\",\"args\":{\"name\":\"cicc\"}},"
        "{\"dur\" : 50, \"name\" : \"Front End\", \"ph\" : \"X\", \"ts\" : 100},"
        "{\"dur\":7,\"name\":\"Back End\",\"ph\":\"X\",\"ts\":150}]}";
    struct strbuf table = {0};
    ck_assert_uint_eq(trace_convert(json, sizeof json - 1, &table), 3);
    ck_assert_str_eq(table.data,
                     "0\tp\t0\t50\tFront End\n1\tf\t10\t5\tlambda []()::f<'\"'>\n0\tp\t50\t7\tBack End\n");
    for (size_t len = 0; len < sizeof json - 3; len++)
        ck_assert_uint_lt(trace_convert(json, len, &table), 3);
    strbuf_release(&table);
}

// libstdc++'s demangler gives up past 1,024 characters, which CUTLASS's kernels exceed.
START_TEST(long_names_demangle) {
    struct strbuf name = {0};
    strbuf_add_str(&name, "_Z4gemmI");
    for (int i = 0; i < 600; i++)
        strbuf_addf(&name, "Li%dE", i);
    strbuf_add_str(&name, "Evv");
    char *full = demangled(name.data, NAME_FULL), *brief = demangled(name.data, NAME_BRIEF);
    ck_assert(str_starts_with(full, "void gemm<0, 1, ") && str_ends_with(full, "599>()"));
    ck_assert(str_starts_with(brief, "gemm<0, 1, ") && str_ends_with(brief, "..."));
    free(full);
    free(brief);
    strbuf_release(&name);
}

static char *long_name(int changed, int value) {
    struct strbuf name = {0};
    strbuf_add_str(&name, "_Z4gemmI");
    for (int i = 0; i < 300; i++)
        strbuf_addf(&name, "Li%dE", i == changed ? value : i);
    strbuf_add_str(&name, "Evv");
    return strbuf_detach(&name);
}

START_TEST(cut_names_still_differ) {
    struct strlist mangled = {0}, cut = {0};
    strlist_add(&mangled, "_Z1ki");
    strlist_add(&mangled, "_Z1kf");
    strlist_add_owned(&mangled, long_name(200, 7001));
    strlist_add_owned(&mangled, long_name(200, 7002));
    for (int i = 0; i < (_i ? 300 : 0); i++)
        strlist_add_owned(&mangled, long_name(i, 9999));
    short_names_make(&mangled, 100, &cut);
    ck_assert_str_eq(cut.items[0], "k(int)");
    ck_assert(str_starts_with(cut.items[2], "gemm<0, 1, "));
    ck_assert(_i || (strstr(cut.items[2], "199, 7001, 201") && strstr(cut.items[3], "199, 7002, 201")));
    struct strmap seen = {0};
    for (size_t i = 0; i < cut.len; i++) {
        ck_assert_uint_lt(strlen(cut.items[i]), 160);
        ck_assert_uint_eq(strmap_number(&seen, cut.items[i], strlen(cut.items[i])), i);
    }
    strmap_release(&seen);
    strlist_release(&mangled);
    strlist_release(&cut);
}

static const struct {
    enum artifact stage;
    enum instruction_class class;
    const char *text;
} instructions[] = {
    {STAGE_SASS, CLASS_TENSOR, "HGMMA.64x64x16.F32 R24, gdesc[UR4], R24;"},
    {STAGE_SASS, CLASS_FP16, "HFMA2.MMA R5, -RZ, RZ, 0, 0;"},
    {STAGE_SASS, CLASS_LOCAL, "@!P0 STL [R1], R2;"},
    {STAGE_SASS, CLASS_MOVE, "IMAD.MOV.U32 R5, RZ, RZ, 0x0;"},
    {STAGE_SASS, CLASS_CONVERT, "I2F R0, R1;"},
    {STAGE_PTX, CLASS_SYNC, "wgmma.commit_group.sync.aligned;"},
    {STAGE_PTX, CLASS_SHARED, "@%p1 ld.shared.f64 %fd1, [%r1];"},
    {STAGE_PTX, CLASS_FP64, "fma.rn.f64 %fd1, %fd2, %fd3, %fd4;"},
    {STAGE_PTX, CLASS_INTEGER, "sub.s32 %r1, %r2, %r3;"},
};

START_TEST(instructions_have_classes) {
    ck_assert_int_eq(
        classify_instruction(instructions[_i].stage, &(struct line){.text = instructions[_i].text}),
        instructions[_i].class);
}

static const struct {
    const char *arch;
    int registers, shared_bytes, block_size, blocks;
    const char *limiter;
} launches[] = {
    {"sm_90a", 32, 0, 256, 8, "warps"},
    {"sm_90", 33, 0, 256, 6, "registers"},
    {"sm_90", 168, 0, 384, 1, "registers"},
    {"sm_90", 169, 0, 384, 0, "registers"},
    {"sm_86", 16, 0, 32, 16, "blocks"},
    {"sm_80", 32, 40960, 128, 4, "shared memory"},
    {"sm_80", 32, 40961, 128, 3, "shared memory"},
    {"sm_75", 32, 32768, 64, 2, "shared memory"},
};

START_TEST(occupancy_has_its_limiter) {
    struct kernel kernel = {.registers = launches[_i].registers, .shared_bytes = launches[_i].shared_bytes};
    struct occupancy occupancy;
    ck_assert(occupancy_compute(launches[_i].arch, &kernel, launches[_i].block_size, 0, &occupancy));
    ck_assert_int_eq(occupancy.blocks, launches[_i].blocks);
    ck_assert_str_eq(occupancy.limiter, launches[_i].limiter);
    ck_assert(!occupancy_compute("sm_999", &kernel, 32, 0, &occupancy));
}

#define KERNEL(body) ".entry k()\n{\n" body "}\n"

// Each loop as its depth and its count of instructions.
static const struct {
    const char *ptx, *nest;
} nests[] = {
    // A rare path behind the loop's end belongs to it, and jumping back from there makes no loop.
    {KERNEL("A: @p bra R;\nB: add.s32 a, a, 1; @p bra A; ret;\nR: add.s32 a, a, 2; bra B;\n"), "1:5 "},
    {KERNEL("A: add.s32 a, a, 1;\nB: @p bra B;\nC: @p bra C; @p bra A; ret;\n"), "1:4 2:1 2:1 "},
    // Two ways in.
    {KERNEL("@p bra B;\nA: add.s32 a, a, 1;\nB: @p bra A; ret;\n"), "1:2 "},
    {KERNEL("{ W: @p bra W; }\nadd.s32 a, a, 1;\n{ W: @p bra W; }\nret;\n"), "1:1 1:1 "},
    {KERNEL("A: add.s32 a, a, 1;\nT: .branchtargets\nA,\nE;\nbrx.idx a, T;\nE: ret;\n"), "1:2 "},
    {KERNEL("ret;\nA: bra A;\n"), ""},
};

START_TEST(loops_follow_the_branches) {
    struct dump dump;
    struct listing listing;
    struct flow flow;
    struct strbuf nest = {0};
    parse(&listing, &dump, STAGE_PTX, nests[_i].ptx, strlen(nests[_i].ptx));
    flow_make(&flow, &listing, listing.functions.items);
    for (size_t i = 0; i < flow.loops.len; i++)
        strbuf_addf(&nest, "%d:%d ", flow.loops.items[i].depth, flow.loops.items[i].mix.total);
    ck_assert_str_eq(strbuf_text(&nest), nests[_i].nest);
    strbuf_release(&nest);
    flow_release(&flow);
    listing_release(&listing);
    dump_release(&dump);
}

static const struct {
    const char *card, *arch;
    bool runs;
} fits[] = {
    {"RTX 3080 Ti", "sm_80", true},
    {"NVIDIA A100-SXM4-80GB", "sm_86", false},
    {"A10G", "sm_86", true},
    {"H100", "sm_89", false},
    {"sm_90a", "sm_90a", true},
    {"B200", "compute_90a", false},
    {"10.3", "sm_100a", false},
    {"B300", "compute_100f", true},
    {"RTX 5090", "compute_100f", false},
    {"RTX 6000 Ada", "compute_75", true},
};

START_TEST(a_card_runs_what_is_compatible) {
    ck_assert_int_gt(card_capability(fits[_i].card), 0);
    ck_assert_int_eq(card_runs(card_capability(fits[_i].card), fits[_i].arch), fits[_i].runs);
    ck_assert_int_eq(card_capability("Voodoo 3"), -1);
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, lines_map_to_their_inline_chain, 0, COUNT_OF(samples));
    tcase_add_loop_test(tests, damaged_text_gives_a_sound_listing, 0, COUNT_OF(samples));
    tcase_add_loop_test(tests, loops_follow_the_branches, 0, COUNT_OF(nests));
    tcase_add_loop_test(tests, a_card_runs_what_is_compatible, 0, COUNT_OF(fits));
    tcase_add_test(tests, a_trace_becomes_a_tree);
    tcase_add_test(tests, long_names_demangle);
    tcase_add_loop_test(tests, cut_names_still_differ, 0, 2);
    tcase_add_loop_test(tests, instructions_have_classes, 0, COUNT_OF(instructions));
    tcase_add_loop_test(tests, occupancy_has_its_limiter, 0, COUNT_OF(launches));
}
