#include <string.h>

#include "autodd/testers/local/signature.h"
#include "common/base/alloc.h"
#include "tests/support/check_main.h"

// The input's output, a candidate's, and whether they are the same failure.
static const struct {
    const char *input, *candidate;
    bool same;
} pairs[] = {
    {"a.cu(10): error: expected a \"{\"", "/tmp/x y/a.cu(2): error: expected a \"{\"", true},
    {"a.cu(10): error: expected a \"{\"", "a.cu(10): error: expected a \";\"", false},
    {"a.cu(1): error: identifier \"f\" is undefined", "a.cu(1): error: identifier \"g\" is undefined", false},
    {"a.cu(1): error: class \"ns::Box<int, 3>\" has no member \"x\"",
     "a.cu(1): error: class \"Box\" has no member \"x\"", true},
    {"a.cu:3:9: error: call to 'f(int, char)' is ambiguous", "a.cu:1:1: error: call to 'f()' is ambiguous",
     true},
    {"ptxas /tmp/t_1-6_a.ptx, line 959; error   : Parameter 'r' is bad",
     "ptxas k/a.ptx, line 5; error   : Parameter 'r' is bad", true},
    {"nvlink error   : Entry function '_Z5fusedPf' uses too much (0xe000 bytes)",
     "nvlink error   : Entry function '_Z1av' uses too much (0xc004 bytes)", true},
    {"nvlink error   : '_Z1kv' calls function '_Z1fv' with regcount of 70",
     "nvlink error   : '_Z1kv' calls function '__cuda_sm20_div_s64' with regcount of 30", true},
    {"ptxas fatal   : Unresolved extern function '_Z1fv'",
     "ptxas fatal   : Unresolved extern function '_Z1gv'", false},
    {"p: a.cu:9: int f(int): Assertion `n > 0' failed.", "q: b.cu:2: int main(): Assertion `n > 0' failed.",
     true},
    {"p: a.cu:9: int f(int): Assertion `n > 0' failed.", "p: a.cu:9: int f(int): Assertion `p' failed.",
     false},
    {"========= Invalid __global__ write of size 4 bytes",
     "========= Invalid __global__ write of size 1 bytes", true},
    {"========= Invalid __global__ write of size 4 bytes",
     "========= Invalid __global__ read of size 4 bytes", false},
    {"==12==ERROR: AddressSanitizer: heap-use-after-free on address 0x60 at pc 0x5",
     "==7==ERROR: AddressSanitizer: heap-use-after-free on address 0x1 at pc 0x2", true},
    {" #0 0x7f llvm::sys::PrintStackTrace(int)\n #4 0x7a clang::Sema::F(int) (/l.so+0x1)",
     "5  l.so 0x7b clang::Sema::F(int) + 9", true},
    {" #4 0x7a clang::Sema::F(int)", " #4 0x7a clang::Sema::G(int)\n #5 0x7b clang::Sema::F(int)", false},
    {"a.cc:3:1: internal compiler error: in tsubst, at cp/pt.cc:12",
     "b.cc:1:9: internal compiler error: in tsubst, at cp/pt.cc:12", true},
    // LLVM's and MLIR's tools.
    {" #4 0x7a mlir::linalg::f(mlir::Block&) (/b/mlir-opt+0x1)", " #4 0x7a mlir::scf::g()", false},
    {"1.\tRunning pass 'Function Pass Manager' on module 'a.ll'.\n2.\tRunning pass 'Greedy' on function "
     "'@long'",
     "1.\tRunning pass 'Function Pass Manager' on module 'b.ll'.\n2.\tRunning pass 'Greedy' on function '@f'",
     true},
    {"1.\tRunning pass \"function(gvn)\" on module \"a\"\n2.\tRunning pass \"gvn\" on function \"f\"",
     "1.\tRunning pass \"function(gvn)\" on module \"a\"\n2.\tRunning pass \"verify\" on function \"f\"",
     false},
    {"LLVM ERROR: Cannot select: 0x5d: i64,ch = AtomicLoadNand<(load (s64) on %ir.1)> 0x10:1, a.cc:8:1",
     "LLVM ERROR: Cannot select: t7: i64,ch = AtomicLoadNand<(store (s64) on `ptr null`)> t0", true},
    {"LLVM ERROR: Cannot select: t7: f32 = NVPTXISD::A t0",
     "LLVM ERROR: Cannot select: t7: f32 = NVPTXISD::B t0", false},
    {"LLVM ERROR: Cannot select: intrinsic %llvm.nvvm.a", "LLVM ERROR: Cannot select: intrinsic %llvm.nvvm.b",
     false},
    {"error: a.cu:3:9: in function kernel void (ptr addrspace(1), i32): unsupported dynamic alloca",
     "error: <unknown>:0:0: in function f void (): unsupported dynamic alloca", true},
    {"Instruction does not dominate all uses!\nLLVM ERROR: Broken module found",
     "PHI nodes not grouped at top of basic block!\nLLVM ERROR: Broken module found", false},
    {"*** Bad machine code: Using an undefined register ***\nLLVM ERROR: Found 2 machine code errors.",
     "*** Bad machine code: Too few operands ***\nLLVM ERROR: Found 1 machine code errors.", false},
    {"loc(callsite(\"k.py\":3:1 at \"k.py\":9:2)): error: 'tt.dot' op is bad",
     "a.ttir:2:5: error: 'tt.dot' op is bad", true},
    {"a.mlir:1:1: error: failed to legalize operation 'a.b' that was explicitly marked illegal: %7 = "
     "\"a.b\"(%x)",
     "a.mlir:1:1: error: failed to legalize operation 'a.b' that was explicitly marked illegal: \"a.b\"()",
     true},
    {"a.ttir:1:1: error: Failures have been detected while processing an MLIR pass pipeline\n"
     "a.ttir:1:1: note: Pipeline failed while executing [`Coalesce` on 'builtin.module' operation]",
     "a.ttir:1:1: error: Failures have been detected while processing an MLIR pass pipeline\n"
     "a.ttir:1:1: note: Pipeline failed while executing [`Pipeline` on 'builtin.module' operation]",
     false},
    // A failure keeps its place, but not the names that nvcc makes up.
    {"tmpxft_01-6_a.cudafe1.stub.c:1:28: error: reference to ‘_GLOBAL__N__55d9dfb7_4_a_cu_main’ is ambiguous",
     "a.cudafe1.stub.c:9:2: error: reference to ‘_GLOBAL__N__0c1e77a2_4_a_cu_9f2d01bc_77’ is ambiguous",
     true},
    {"a.cudafe1.stub.c:1:28: error: expected ';'", "a.cu:1:28: error: expected ';'", false},
    {"a.cudafe1.stub.c:1:28: error: expected ';'", "/usr/include/c++/12/new:1:28: error: expected ';'",
     false},
    {"a.cu(3): error: boom", "/opt/cuda/bin/../targets/x86_64-linux/include/cuda_fp16.h(3): error: boom",
     false},
    {"own.h(3): error: boom", "a.cu(3): error: boom", true},
    {"a.cu(3): error: \"_INTERNAL_1f_4_a_cu_main::x\" and __T21 clash",
     "a.cu(3): error: \"_INTERNAL_e0_4_a_cu_k::x\" and __T3 clash", true},
    {"ptxas a.ptx, line 9; error   : Register '%rd12' is bad",
     "ptxas a.ptx, line 9; error   : Register '%rd1' is bad", true},
    // Warnings come and go, but a new error in front means that the code is broken in another way.
    {"a.cu(3): error: boom", "a.cu(1): warning #177-D: unused\na.cu(3): error: boom", true},
    {"a.cu(3): error: boom", "a.cu(1): error: other\na.cu(3): error: boom", false},
    {"Segmentation fault (core dumped)", "a.cu(1): error: other\nSegmentation fault", false},
    {"a.cu(1): error: other\nSegmentation fault (core dumped)", "Segmentation fault", true},
    {"a.cu(1): error: other\nSegmentation fault", "a.cu(1): error: other", false},
    // Quoted source is not a message.
    {"a.cu(3): error: boom", "    puts(\"error: x\");\na.cu(3): error: boom", true},
    {"", "a.cu(1): error: other", false},
    {"", "", true},
};

static struct observation observe(const char *output, int status, bool verbose) {
    struct process_result result = {.end = PROCESS_EXITED, .code = status};
    struct observation observation = {0};
    strbuf_add_str(&result.out, output);
    observation_add(&observation, &result, verbose);
    process_result_release(&result);
    return observation;
}

static bool matches(const struct signature *signature, const char *output, int status) {
    struct observation observation = observe(output, status, true);
    bool same = signature_matches(signature, &observation, false);
    observation_release(&observation);
    return same;
}

static struct signature learn(const char *output, int status) {
    struct signature signature = {0};
    struct observation observation = observe(output, status, true);
    ck_assert(signature_learn(&signature, &observation));
    observation_release(&observation);
    return signature;
}

START_TEST(tells_the_same_failure_from_another) {
    struct signature signature = learn(pairs[_i].input, 2);
    ck_assert(matches(&signature, pairs[_i].input, 2));
    ck_assert(!matches(&signature, pairs[_i].input, 1));
    ck_assert_msg(matches(&signature, pairs[_i].candidate, 2) == pairs[_i].same, "signature: %s",
                  signature.message);
    signature_release(&signature);
}
END_TEST

START_TEST(pins_a_bare_crash_to_its_tool) {
    struct signature signature =
        learn("#$ TOP=/cuda\n#$ gcc -E a.cu\n#$ cudafe++ a.ii\nSegmentation fault\n# --error 0x8b --\n", 139);
    struct strbuf words = {0};
    signature_describe(&signature, &words);
    ck_assert_str_eq(words.data, "cudafe++ died of SIGSEGV: Segmentation fault");
    ck_assert(matches(&signature, "#$ cudafe++ b.ii\nSegmentation fault\n", 139));
    ck_assert(
        !matches(&signature, "#$ cudafe++ b.ii\n#$ \"$CICC_PATH/cicc\" b.ii\nSegmentation fault\n", 139));
    strbuf_release(&words);
    signature_release(&signature);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, tells_the_same_failure_from_another, 0, COUNT_OF(pairs));
    tcase_add_test(tests, pins_a_bare_crash_to_its_tool);
}
