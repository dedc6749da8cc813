# Programs are run as libraries, by processes that keep their CUDA context.
source "$KERF_SOURCE/tests/autodd/helpers.sh"
need nvcc

need_sanitizer() {
    nvidia-smi -L >/dev/null 2>&1 || skip "there is no GPU"
    need compute-sanitizer
}

# The mock's driver knows no compute-sanitizer. In a sanitized build it brings ASan into a program that has none.
on_the_mock() {
    ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0:detect_leaks=0 CUDA_VISIBLE_DEVICES=0 \
        LD_LIBRARY_PATH=$KERF_BIN/../tests/mock "$@"
}

reduce_on_the_mock() {
    on_the_mock reduce_by_residents --run --no-guards "$@"
}

reduce_by_residents() {
    expect_status 0 reduce a.cu --trace --valid-with true "$@"
    expect_stderr 'KEPT .* level 1'
    expect_no_match 'process of its own' "$CAPTURE/stderr"
    expect_no_match 'disagreed|flaky' "$CAPTURE/stderr"
}

test_a_program_starts_afresh_and_may_exit() {
    cat >a.cu <<'SOURCE'
int padding;
// autodd: freeze-start
static int runs;
struct Last { ~Last() { puts("the end"); } } last;
int main() { if (runs++ == 0) exit(3); }
// autodd: end-freeze
SOURCE
    reduce_on_the_mock -- -include stdio.h
    expect_stderr '^Failure: the program exited with status 3: the end$'
    expect_no_match padding a.min.cu
}

test_nvcc_builds_the_host_if_clangs_build_does_otherwise() {
    cat >a.cu <<'SOURCE'
int padding;
// autodd: freeze-start
int main() {
#ifndef __clang__
  return 3;
#endif
}
// autodd: end-freeze
SOURCE
    reduce_on_the_mock
    expect_no_match padding a.min.cu
}

# In a resident, the process is autodd.
test_what_fails_only_in_a_resident_is_not_kept() {
    cat >a.cu <<'SOURCE'
// autodd: freeze-start
int main() { int status = *program_invocation_short_name == 'a' ? 3 : 0;
// autodd: end-freeze
  status = 3;
  status += 0;
// autodd: freeze-start
  return status; }
// autodd: end-freeze
SOURCE
    on_the_mock expect_status 0 reduce a.cu --run --no-guards --trace --valid-with true -- -include errno.h
    expect_stderr 'disagreed .* the check that objected'
    expect_match 'status = 3;' a.min.cu
    expect_no_match 'status \+= 0' a.min.cu
}

test_an_include_that_only_the_host_needs_stays() {
    printf '%s\n' '#include <stdio.h>' 'int padding;' '// autodd: freeze-start' '__global__ void k() {}' \
        'int main() { printf("%d", 1); return 3; }' '// autodd: end-freeze' >a.cu
    reduce_on_the_mock
    expect_match stdio a.min.cu
}

test_ctrl_c_keeps_the_edits_that_were_not_confirmed_yet() {
    { padding 8 && echo 'int main() { sleep(1); return 3; } // autodd: freeze'; } >a.cu
    autodd a.cu -j1 --no-libclang --run --no-guards --trace --valid-with true -- -include unistd.h >log 2>&1 &
    until grep -q 'KEPT .* -> .* level 1' log; do
        kill -0 $! || fail "no edit was kept by a shortcut"
        sleep 0.05
    done
    kill -INT $!
    expect_status 130 wait $!
    [ "$(grep -c 'int pad' a.min.cu)" -lt 8 ] || fail "the result is the input"
}

test_what_a_guard_finds_only_in_a_process_is_no_edits_doing() {
    need_sanitizer
    cat >a.cu <<'SOURCE'
int padding;
// autodd: freeze-start
__global__ void k(volatile int *p, bool reads) { if (reads) *p; }
int main() {
  int *p; cudaMalloc(&p, 4);
  k<<<1, 1>>>(p, strcmp(program_invocation_short_name, "autodd")), cudaDeviceSynchronize();
  return 3;
}
// autodd: end-freeze
SOURCE
    expect_status 0 reduce a.cu --run --trace --valid-with true -- -arch=native -include errno.h
    expect_stderr 'disagreed .*under initcheck'
    expect_no_match padding a.min.cu
}

test_each_run_has_its_own_part_of_the_log() {
    need_sanitizer
    cat >a.cu <<'SOURCE'
// autodd: freeze-start
__global__ void k(int *p) { __shared__ volatile int cell; cell = threadIdx.x; *p = 1; }
int main() { int *p, threads = 1; cudaMalloc(&p, 4);
// autodd: end-freeze
  threads = 64;
  cudaMemset(p, 0, 4);
// autodd: freeze-start
  k<<<1, threads>>>(p), cudaDeviceSynchronize(), cudaDeviceReset();
}
// autodd: end-freeze
SOURCE
    reduce_by_residents --sanitizer racecheck -- -arch=native
    expect_match 'threads = ' <(grep -v cudaMalloc a.min.cu)
    expect_no_match cudaMemset a.min.cu
}

test_a_finding_needs_the_wait_that_reports_it() {
    need_sanitizer
    cat >a.cu <<'SOURCE'
// autodd: freeze-start
__global__ void k(unsigned lanes) { __shared__ volatile int cell; cell = threadIdx.x; __syncwarp(lanes); }
int main() { k<<<1, 33>>>(~1u);
// autodd: end-freeze
  cudaGetLastError();
  cudaDeviceSynchronize();
// autodd: freeze-start
}
// autodd: end-freeze
SOURCE
    for tool in racecheck synccheck; do
        reduce_by_residents --sanitizer $tool --no-guards -- -arch=native
        [ $tool = synccheck ] || expect_match cudaDeviceSynchronize a.min.cu
        expect_no_match cudaGetLastError a.min.cu
    done
}

# The faulting line would read a null pointer or an unset word, and the next write one if the stray read is not 0.
test_the_kept_fault_hides_no_other() {
    need_sanitizer
    cat >a.cu <<'SOURCE'
// autodd: freeze-start
__global__ void k(volatile int *p, volatile int *also, int *out) {
  int stray = p[1]; *also;
  if (stray) *out = 1;
}
int main() { int *p, *also = 0, *out = 0; cudaMalloc(&p, 4);
// autodd: end-freeze
  cudaMemset(p, 0, 4);
  also = p;
  out = p;
// autodd: freeze-start
  k<<<1, 1>>>(p, also, out), cudaDeviceSynchronize();
}
// autodd: end-freeze
SOURCE
    reduce_by_residents --run -- -arch=native
    expect_match cudaMemset a.min.cu
    expect_match 'also = p' a.min.cu
    expect_match 'out = p' a.min.cu
}

test_a_stray_read_that_finds_zero_leads_to_no_null_store() {
    need_sanitizer
    cat >a.cu <<'SOURCE'
// autodd: freeze-start
__global__ void k(volatile int *p, int *out) {
  int length = p[1] - p[0];
  if (!length) *out = 1;
}
int main() { int *p, *out = 0; cudaMalloc(&p, 4), cudaMemset(p, 0, 4);
// autodd: end-freeze
  out = p;
// autodd: freeze-start
  k<<<1, 1>>>(p, out), cudaDeviceSynchronize();
}
// autodd: end-freeze
SOURCE
    reduce_by_residents --run -- -arch=native
    expect_stderr 'under memcheck with zeros for the stray read'
    expect_match 'out = p' a.min.cu
}

test_a_misaligned_load_stays_within_memory_that_is_set() {
    need_sanitizer
    cat >a.cu <<'SOURCE'
// autodd: freeze-start
__global__ void k(char *p) { *(volatile int *)(p + 1); }
int main() { char *block, *p = 0; int offset = 12; cudaMalloc(&block, 16);
// autodd: end-freeze
  cudaMemset(block, 0, 16);
  p = block;
  offset = 0;
// autodd: freeze-start
  k<<<1, 1>>>(p + offset), cudaDeviceSynchronize();
}
// autodd: end-freeze
SOURCE
    reduce_by_residents --run -- -arch=native
    expect_match cudaMemset a.min.cu
    expect_match '^ *offset = ' a.min.cu
    expect_match 'p = block' a.min.cu
}

test_a_second_free_is_named_as_the_programs_own_call() {
    need_sanitizer
    echo 'int main() { void *p; cudaMalloc(&p, 4); cudaFree(p); cudaFree(p); } // autodd: freeze' >a.cu
    expect_status 0 reduce a.cu --sanitizer memcheck --no-guards -- -arch=native
    expect_stderr '^Failure: .*cudaFree'
}

test_a_use_after_free_does_not_become_an_overrun() {
    need_sanitizer
    cat >a.cu <<'SOURCE'
// autodd: freeze-start
__global__ void k(int *p, int *out) { *out = *p; }
int main() {
  int *kept, *freed, *p;
  cudaMalloc(&kept, 512), cudaMalloc(&freed, 512), cudaFree(freed);
  p = kept + 128;
// autodd: end-freeze
  p = freed;
// autodd: freeze-start
  k<<<1, 1>>>(p, kept), cudaDeviceSynchronize();
}
// autodd: end-freeze
SOURCE
    expect_status 0 reduce a.cu --run --trace --valid-with true -- -arch=native
    expect_stderr 'in memory that was freed$'
    expect_stderr 'under memcheck with nothing freed'
    expect_match 'p = freed' a.min.cu
}

test_a_use_after_free_gains_no_second_free() {
    need_sanitizer
    cat >a.cu <<'SOURCE'
// autodd: freeze-start
__global__ void k(int *p, int *out) { *out = *p; }
int main() {
  int *out, *p, *again;
  cudaMalloc(&out, 512), cudaMalloc(&p, 512), cudaFree(p), cudaMalloc(&again, 512);
// autodd: end-freeze
  p = again;
// autodd: freeze-start
  cudaFree(p), k<<<1, 1>>>(p, out), cudaDeviceSynchronize();
}
// autodd: end-freeze
SOURCE
    reduce_by_residents --run -- -arch=native
    expect_match 'p = again' a.min.cu
}

run_tests
