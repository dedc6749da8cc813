# A result shows the input's failure and no other, and says so.
source "$KERF_SOURCE/tests/autodd/helpers.sh"

# A stand-in for compute-sanitizer, whose log the program writes itself: memcheck's on descriptor 3, and any
# tool's on 4.
write_sanitizer() {
    mkdir bin
    write_script bin/compute-sanitizer <<'SCRIPT'
while [[ $1 == -* ]]; do
    case $1 in --log-file) log=$2 ;; --tool) tool=$2 ;; esac
    shift 2
done
echo "========= COMPUTE-SANITIZER" >"$log"
[ -z "$TROUBLE" ] || { echo "========= Error: $TROUBLE" >>"$log" && exit 99; }
[ "$tool" = memcheck ] && own=$log || own=/dev/null
TOOL=$tool "$@" 3>>"$own" 4>>"$log"
SCRIPT
    PATH=$PWD/bin:$PATH
    cat >tool.h <<'SOURCE'
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static bool under_initcheck() { return getenv("TOOL") && *getenv("TOOL") == 'i'; }
static void read_unset(int size) {
    dprintf(4, "========= Uninitialized __global__ memory read of size %d bytes\n=========     at k()+0x10\n", size);
}
static void load(long address, int line = __builtin_LINE()) {
    dprintf(3, "========= Invalid __global__ read of size 4 bytes\n=========     at k()+0x10 in a.cu:%d\n"
               "=========     Access to %#lx is out of bounds\n"
               "=========     and is 1 bytes after the nearest allocation at 0x7f0000000000 of size 4 bytes\n",
            line, address ? 0x7f0000000004 : 4);
}
SOURCE
}

checked() { reduce a.cu --sanitizer memcheck --valid-with true "$@" -- g++ -x c++ -include tool.h {}; }

test_a_fault_keeps_its_address_and_its_statement() {
    write_sanitizer
    printf 'int main() {\n  long p = 8;\n  load(p);\n  load(1);\n}\n' >a.cu
    expect_status 0 checked --no-guards --report bug.md
    expect_stderr '^Failure: memcheck finds: Invalid __global__ read of size 4 bytes in k, just past an allocation$'
    expect_equal "$(grep -c 'load(' a.min.cu)" 1
    local line
    line=$(grep -n 'load(.*// autodd: fails here$' a.min.cu | cut -d: -f1)
    expect_match '^// Input:  a.cu:3: Invalid .* 1 bytes after' a.min.cu
    expect_match "^// Result: a.min.cu:$line: Invalid" a.min.cu
    expect_match "^Result: a.min.cu:$line: Invalid" bug.md
    expect_no_match 'load\(0\)' a.min.cu
}

test_no_other_fault_comes_in_and_those_met_are_saved() {
    write_sanitizer
    cat >a.cu <<'SOURCE'
int main() {
  long q = 0; // autodd: freeze
  q = 1;
  load(1); // autodd: freeze
  if (!q) load(0); // autodd: freeze
}
SOURCE
    expect_status 0 checked
    expect_match 'q = 1' a.min.cu
    expect_stdout '^Also met: a.min.others/.*null pointer'
    expect_match '^// Failure: .*through a null pointer' a.min.others/*.cu
}

test_the_tools_own_failure_is_no_finding() {
    write_sanitizer
    echo 'int main() { return 3; }' >a.cu
    TROUBLE='Device not supported' expect_status 2 checked
    expect_stderr 'compute-sanitizer cannot run the program: Error: Device not supported'
    TROUBLE='Device not supported' CUDA_VISIBLE_DEVICES=0 expect_status 0 reduce a.cu --run --valid-with true -- g++ -x c++ {}
    expect_stderr '^Failure: the program exited with status 3$'
}

test_a_program_that_floods_the_log_is_stopped_and_keeps_its_fault() {
    write_sanitizer
    echo 'int main() { for (int i = 0; i < 100; i++) load(1); pause(); } // autodd: freeze' >a.cu
    expect_status 0 checked --no-guards --timeout 600 --time-limit 30
    expect_stderr '^Failure: .*just past an allocation$'
}

# Only the input's first seconds are seen at the start. The rest is seen once that guard has objected.
test_a_slow_guard_learns_the_inputs_late_findings_when_it_must() {
    write_sanitizer
    cat >a.cu <<'SOURCE'
// autodd: freeze-start
enum { SLOW = 9 };
int main() {
  unsigned nap = 0, size = 8;
// autodd: end-freeze
  nap = SLOW;
  size = 4;
// autodd: freeze-start
  load(1);
  if (under_initcheck()) sleep(nap), read_unset(size);
}
// autodd: end-freeze
SOURCE
    expect_status 0 checked
    expect_stderr 'initcheck is slow on the input'
    expect_no_match 'nap = SLOW' a.min.cu
    expect_match 'size = 4' a.min.cu
}

test_a_run_resumes_from_its_own_text_and_keeps_the_inputs_words() {
    write_sanitizer
    printf 'int main() {\n  int pad = 0;\n  load(1);\n}\n' >a.cu
    expect_status 0 checked --no-guards --time-limit 0.001
    { head -n 1 a.min.cu.resume | sed 's/"bytes": [0-9]*/"bytes": 24/' && echo 'int main() { load(1); }'; } >state
    mv state a.min.cu.resume
    expect_status 0 checked --no-guards --resume
    expect_stderr '^Resuming from 11 tokens'
    expect_match '^// Input:  a.cu:3: ' a.min.cu
}

test_a_host_program_gains_no_undefined_behaviour() {
    cat >a.cu <<'SOURCE'
int main() {
  int *p = new int[2]; // autodd: freeze
  int i = 2; // autodd: freeze
  i = 1;
  p[i] = 0; // autodd: freeze
  return 3; // autodd: freeze
}
SOURCE
    expect_status 0 reduce a.cu --run --valid-with true -- g++ -x c++ {}
    expect_match 'i = 1' a.min.cu
}

# gcc says nothing of a missing return in C, and as C++ this is no valid input.
test_a_c_program_gains_no_missing_return() {
    need clang++
    cat >a.c <<'SOURCE'
int new(int n) {
  if (n) return 1; // autodd: freeze
  return 2;
}
int main(void) { return new(1) + 2; } // autodd: freeze
SOURCE
    expect_status 0 reduce a.c --run -- gcc {}
    expect_stderr 'clang accepts the input'
    expect_equal "$(grep -v '^//' a.min.c | grep -c return)" 3
}

test_a_kept_warning_gains_no_flaw() {
    cat >a.cu <<'SOURCE'
int f(int n) {
  int sum = n;
  for (int i = 0; i < n; i++) { int unused; sum += i; }
  return sum;
}
SOURCE
    write_script cc <<<'g++ -x c++ -fsyntax-only -Wall "$1" 2>&1 && grep -q "int f.*(" "$1" && grep -q "for (\|for(" "$1" && echo kept'
    expect_status 0 reduce a.cu --err-regex '^kept$' --valid-with true -- ./cc {}
    expect_match return a.min.cu
    expect_match '\+\+' a.min.cu
    expect_no_match 'uninitialized|no return' <(g++ -x c++ -c -o /dev/null -Wall a.min.cu 2>&1)
}

test_the_quoted_lines_name_no_sandbox() {
    echo 'int a, b = c;' >a.cu
    write_script cc <<<'grep -q "= c" "$1" || exit 0; echo "$PWD/a.ptx, line 1; error: no c"; exit 1'
    expect_status 0 reduce a.cu --valid-with true -- ./cc {}
    expect_match '^// Result: a.ptx, line 1; error: no c$' a.min.cu
}

test_another_crash_is_saved() {
    printf 'int first;\nint second;\n' >a.cu
    write_script cc <<<'grep -q second "$1" || exit 0; grep -q first "$1" && echo "internal error: one" || echo "internal error: two"; exit 4'
    expect_status 0 reduce a.cu -- ./cc {}
    expect_match '^// Failure: .*internal error: two' a.min.others/*.cu
    expect_status 4 sh -c "$(sed -n 's|^// Command: ||p' a.min.others/*.cu)"
    expect_stdout two
}

test_a_result_cut_off_by_the_time_limit_is_laid_out() {
    printf 'int   pad ;\n\n\n\nint   needle  ( int x )  { return  x ; }\n' >a.cu
    write_script check.sh <<<'grep -q "return *x" a.cu || exec sleep 100'
    expect_status 0 reduce a.cu --test check.sh --timeout 100 --time-limit 1.5 -j8
    expect_stdout 'Stopped at the time limit'
    expect_no_match '[a-z]   |  \(' <(grep -v '^//' a.min.cu)
}

run_tests
