// What cheap builds rest on: telling host code from device code, and poisoning PTX.
#include <string.h>

#include "autodd/testers/local/host_view.h"
#include "autodd/testers/local/poison.h"
#include "common/base/alloc.h"
#include "tests/support/check_main.h"

static const struct {
    const char *before, *after;
    bool same;
} views[] = {
    {"__global__ void k() { a(); }", "__global__ void k() {}", true},
    {"__device__ int f() { return 1; } int x;", "int x; // f is gone", true},
    {"struct S { int a; }; __device__ S f() {} __global__ void k() { S s; }", "__global__ void k() {}", true},
    {"struct A { int a; }; using B = A; __global__ void k(B) {}",
     "struct A {}; using B = A; __global__ void k(B) {}", false},
    {"__global__ void k(int) {}", "__global__ void k() {}", false},
    {"__host__ __device__ int f() { return 1; }", "__host__ __device__ int f() { return 2; }", false},
    {"__device__ int a[] = {f(), 2};", "__device__ int a[] = {f()};", false},
    {"void h() { g([=] __device__ () { a; }); }", "void h() { g([=] __device__ () {}); }", false},
    {"__global__ void k() {\n#define N 1\n}", "__global__ void k() {}", false},
};

START_TEST(the_host_sees_no_device_bodies) {
    const char *before = views[_i].before, *after = views[_i].after;
    ck_assert_int_eq(host_view_hash(before, strlen(before)) == host_view_hash(after, strlen(after)),
                     views[_i].same);
}
END_TEST

START_TEST(poison_fills_what_is_unset_and_traps_only_if_asked) {
    struct strbuf ptx = {0}, poisoned = {0};
    strbuf_add_str(&ptx, ".visible .entry k()\n{\n\t.reg .f32 \t%f<3>;\n\t.shared .align 4 .b8 tile[96];\n"
                         "\tld.shared.f32 \t%f1, [tile];\n\tld.global.f32 \t%f2, [%rd1];\n}\n");
    poison_ptx(&ptx, _i ? POISON_TRAP : POISON_FILL, &poisoned);
    ck_assert_ptr_nonnull(strstr(poisoned.data, "mov.b32 %f2, 0x5f5f5f5f;"));
    ck_assert_ptr_nonnull(strstr(poisoned.data, "mov.u32 %unset_n, 96; mov.u64 %unset_base, tile;"));
    ck_assert_int_eq(strstr(poisoned.data, "%f1, 0xdddddddd; @%unset trap;") != NULL, _i);
    ck_assert_ptr_null(strstr(poisoned.data, "%f2, 0xdddddddd"));
    strbuf_release(&poisoned);
    strbuf_release(&ptx);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, the_host_sees_no_device_bodies, 0, COUNT_OF(views));
    tcase_add_loop_test(tests, poison_fills_what_is_unset_and_traps_only_if_asked, 0, 2);
}
