// The logs are in the words of compute-sanitizer 2025.3.
#include "autodd/testers/local/faults.h"

#include "autodd/languages/cuda/cuda.h"
#include "autodd/model/edit.h"
#include "autodd/testers/local/detour.h"
#include "autodd/testers/local/kept_fault.h"
#include "common/base/alloc.h"
#include "common/base/str.h"
#include "tests/support/check_main.h"

#define P "========= "
#define READ_AT(place, address)                                                                              \
    P "Invalid __global__ read of size 4 bytes\n" P "    at " place "\n" P                                   \
      "    by thread (0,0,0) in block (0,0,0)\n" P "    Access to " address "\n"
#define NEAREST(words)                                                                                       \
    "\n" P "    and is " words " the nearest allocation at 0x7f0000000200 of size 1,024 bytes"
#define IN_K "k(int *)+0x80 in a.cu:2"
#define JUST_PAST "0x7f0000000600 is out of bounds" NEAREST("1 bytes after")

static struct faults read_log(const char *log, const char *freed) {
    struct faults faults = {0};
    faults_read(&faults, (struct line){log, strlen(log)}, freed);
    return faults;
}

static const struct {
    const char *log, *freed, *description;
} logs[] = {
    {READ_AT(IN_K, JUST_PAST), NULL, "in k, just past an allocation"},
    {READ_AT(IN_K, "0x7f0000000640 is out of bounds" NEAREST("65 bytes after")), NULL,
     "k, past an allocation"},
    {READ_AT(IN_K, "0x7f00000001fc is out of bounds" NEAREST("4 bytes before")), NULL,
     "just before an allocation"},
    {READ_AT(IN_K, "0x7f5a20800200 is out of bounds" NEAREST("34,120,663,041 bytes after")), NULL,
     "far from any allocation"},
    {READ_AT(IN_K, "0xc is out of bounds" NEAREST("139,874,141,208,564 bytes before")), NULL,
     "through a null pointer"},
    {READ_AT(IN_K, "0x7f0000000202 is misaligned" NEAREST("inside")), NULL, "at a misaligned address"},
    {READ_AT(IN_K, "0x11 is misaligned" NEAREST("140,499,763,593,199 bytes before")), NULL,
     "through a null pointer"},
    {READ_AT(IN_K, "0x7f0000000642 is misaligned" NEAREST("67 bytes after")), NULL,
     "at a misaligned address outside any allocation"},
    {READ_AT(IN_K, "0x7f00000005fe is misaligned" NEAREST("inside")), NULL, "outside any allocation"},
    {READ_AT(IN_K, JUST_PAST), "7f0000000000 80\n7f0000000600 80\n", "in memory that was freed"},
    {READ_AT(IN_K, JUST_PAST), "7f0000000200 800\n", "just past an allocation"}, // allocated anew
    {READ_AT("__ldg(const int *)+0xf0 in sm_32_intrinsics.hpp:112", JUST_PAST) P
     "        Device Frame: void <unnamed>::scan<ns::Op<(int)4>>(T1 *)+0x30 in a.cu:8\n",
     NULL, "bytes in scan, just past an allocation"},
    {P "Invalid __shared__ write of size 4 bytes\n" P "    at " IN_K "\n" P
       "    Access to 0x8100 is out of bounds\n",
     NULL, "Invalid __shared__ write of size 4 bytes in k"},
    {P "Warning: Race reported between Write access at " IN_K "\n" P "    and Read access at " IN_K
       " [128 hazards]\n",
     NULL, "Race between a write and a read"},
    {P "Program hit cudaErrorInvalidValue (error 1) due to \"invalid argument\" on CUDA API call to "
       "cudaFree.\n",
     NULL, "call to cudaFree."},
};

START_TEST(describes_a_fault) {
    char *log = xformat(P "COMPUTE-SANITIZER\n%s" P "\n" P "Target application returned an error\n" P
                          "ERROR SUMMARY: 1 error\n",
                        logs[_i].log);
    struct faults faults = read_log(log, logs[_i].freed);
    ck_assert(faults.list.len == 1 && !faults.trouble);
    char *description = fault_describe(&faults.list.items[0]);
    ck_assert_msg(str_ends_with(description, logs[_i].description), "%s", description);
    free(description);
    faults_release(&faults);
    free(log);
}
END_TEST

START_TEST(tells_the_tools_failures_and_consequences_from_findings) {
    struct faults faults =
        read_log(P "Error: Device not supported. Please refer to the documentation\n", NULL);
    ck_assert(!faults.list.len && strstr(faults.trouble, "not supported"));
    faults_release(&faults);
    faults = read_log(READ_AT(IN_K, JUST_PAST) P "Program hit cudaErrorLaunchFailure (error 719)\n" P
                                                 "Error: process didn't terminate successfully\n",
                      NULL);
    ck_assert(faults.list.len == 1 && !faults.trouble);
    faults_release(&faults);
}
END_TEST

static bool is_kept(struct kept_fault *kept, const char *log, const struct candidate *candidate) {
    struct faults faults = read_log(log, NULL);
    bool found = kept_fault_find(kept, &faults, candidate);
    faults_release(&faults);
    return found;
}

static struct candidate *without_line(const struct candidate *base, const char *line) {
    uint32_t start = (uint32_t)(strstr(base->files.items[0]->text, line) - base->files.items[0]->text);
    struct replacement cut = {.start = start, .end = start + (uint32_t)strlen(line), .text = ""};
    const struct edit *edit = &(struct edit){.key = 1, .replacements = &cut, .count = 1};
    return candidate_apply(base, &edit, 1, NULL);
}

START_TEST(the_statement_may_move_but_not_be_swapped) {
    static const char text[] = "f(p[0]);\ng(p[1]);\nh(p[2]);\n", tidy[] = "\n\n\nb(a[1]);\nc(a[2]);\n";
    struct candidate *input = candidate_of_text(&cuda_language, "/src/a.cu", text, strlen(text));
    struct candidate *moved = without_line(input, "f(p[0]);\n"), *gone = without_line(input, "g(p[1]);\n");
    struct candidate *renamed = candidate_of_text(&cuda_language, "/src/a.cu", tidy, strlen(tidy));
    struct faults faults = read_log(READ_AT(IN_K, JUST_PAST), NULL);
    struct kept_fault *kept = kept_fault_create(&faults, input, "a.cu", NULL);
    ck_assert(is_kept(kept, READ_AT("k(int *)+0x10 in a.cu:1", JUST_PAST), moved));
    ck_assert(!is_kept(kept, READ_AT(IN_K, JUST_PAST), moved) &&
              !is_kept(kept, READ_AT(IN_K, JUST_PAST), gone));
    ck_assert(!is_kept(kept, READ_AT(IN_K, "0x4 is out of bounds"), input));
    ck_assert(!is_kept(kept, READ_AT("other(int *)+0x80 in a.cu:2", JUST_PAST), input));
    ck_assert(is_kept(kept, READ_AT("k()+0x10 in a.cu:4", JUST_PAST), renamed));
    ck_assert(!is_kept(kept, READ_AT("k()+0x10 in a.cu:5", JUST_PAST), renamed));
    kept_fault_free(kept);
    faults_release(&faults);
    candidate_release(renamed);
    candidate_release(gone);
    candidate_release(moved);
    candidate_release(input);
}
END_TEST

START_TEST(a_detour_takes_only_the_lines_accesses_of_that_kind) {
    struct strbuf ptx = {0}, out = {0};
    strbuf_add_str(
        &ptx,
        ".address_size 64\n.loc 1 2 3\nld.param.u64 %rd1, [p];\n@%p1 ld.global.nc.v2.u32 "
        "{%r1, %r2}, [%rd1+8];\n"
        "ld.u32 %r4, [%rd1];\nst.global.u32 [%rd1], %r1;\n.loc 2 2 3\nld.global.u32 %r3, [%rd1];\n.file 1 "
        "\"/src/a.cu\"\n.file 2 \"b.h\"\n");
    struct faults faults = read_log(READ_AT(IN_K, JUST_PAST), NULL);
    ck_assert(detour_can_avoid(&faults.list.items[0]));
    detour_ptx(&ptx, (struct detour){&faults.list.items[0], DETOUR_FALLING}, &out);
    static const char *const parts[] = {
        "autodd_detour[64] = {2, 0,",
        "[p];\n{",
        "add.s64 %detour_from, %rd1, 8;\nsetp.ge.u64 %detour_taken, %detour_from, 16777216;",
        "and.b64 %detour_to, %detour_from, 7;\nsetp.eq.and.u64",
        "@%p1 ld.global.nc.v2.u32 {%r1, %r2}, [%detour_to];\n}",
        "cvta.global.u64 %detour_to, autodd_detour; add.s64 %detour_to, %detour_to, 32;",
        "ld.u32 %r4, [%detour_to];\n}\nst.global.u32 [%rd1], %r1;\n.loc 2 2 3\nld.global.u32 %r3, [%rd1];"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        ck_assert_msg(strstr(out.data, parts[i]), "%s", out.data);
    faults_release(&faults);
    strbuf_release(&out);
    strbuf_release(&ptx);
}
END_TEST

START_TEST(a_misaligned_access_stays_in_its_own_memory) {
    struct strbuf ptx = {0}, out = {0};
    strbuf_add_str(&ptx, ".loc 1 2 3\nld.global.v2.u32 {%r1, %r2}, [%rd1+4];\n.file 1 \"a.cu\"\n");
    struct faults faults = read_log(READ_AT(IN_K, "0x7f0000000202 is misaligned" NEAREST("inside")), NULL);
    detour_ptx(&ptx, (struct detour){&faults.list.items[0], DETOUR_RISING}, &out);
    ck_assert_msg(strstr(out.data, "and.b64 %detour_to, %detour_from, -8;\nselp"), "%s", out.data);
    ck_assert_msg(strstr(out.data, "ld.volatile.global.u8 %detour_byte, [%detour_from+7];"), "%s", out.data);
    faults_release(&faults);
    strbuf_release(&out);
    strbuf_release(&ptx);
}
END_TEST

START_TEST(a_log_is_cut_at_a_whole_line_of_its_mark) {
    static const char rest_of_a_mark[] = P "    and Write access at mark+0x10\n" P "\n";
    struct strbuf log = {0};
    strbuf_addf(&log, "%s" READ_AT(IN_K, JUST_PAST), rest_of_a_mark);
    size_t own = log.len;
    strbuf_add_str(&log, P "Invalid read\n" P "    at mark+0x");
    ck_assert_uint_eq(faults_cut_at_mark(&log, "mark"), 0);
    strbuf_add_str(&log, "10\n");
    size_t used = log.len;
    strbuf_add_str(&log, rest_of_a_mark);
    ck_assert_uint_eq(faults_cut_at_mark(&log, "mark"), used);
    ck_assert_uint_eq(log.len, own);
    strbuf_add_str(&log, P "Invalid read\n" P "    at k(int *)+0x10 in a.c");
    faults_drop_last_report(&log);
    ck_assert_uint_eq(log.len, own);
    strbuf_release(&log);
}
END_TEST

START_TEST(the_first_faulting_kernel_is_the_last) {
    struct faults faults = read_log(READ_AT(IN_K, JUST_PAST) READ_AT(IN_K, JUST_PAST)
                                        READ_AT("later()+0x10", JUST_PAST) READ_AT(IN_K, JUST_PAST),
                                    NULL);
    faults_end_with_first_kernel(&faults);
    ck_assert_uint_eq(faults.list.len, 2);
    faults_release(&faults);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_log_is_cut_at_a_whole_line_of_its_mark);
    tcase_add_test(tests, the_first_faulting_kernel_is_the_last);
    tcase_add_loop_test(tests, describes_a_fault, 0, COUNT_OF(logs));
    tcase_add_test(tests, tells_the_tools_failures_and_consequences_from_findings);
    tcase_add_test(tests, the_statement_may_move_but_not_be_swapped);
    tcase_add_test(tests, a_detour_takes_only_the_lines_accesses_of_that_kind);
    tcase_add_test(tests, a_misaligned_access_stays_in_its_own_memory);
}
