# Real failures of real compilers.
source "$KERF_SOURCE/tests/autodd/helpers.sh"
need nvcc

# The bundled failures are bugs of one release; the others are errors in every release.
need_cuda_13_0() { nvcc --version | grep -q 'release 13\.0' || skip "this failure is one of nvcc 13.0"; }

write_shared_overflow() {
    cat >a.cu <<'SOURCE'
__device__ int twice(int x) { return 2 * x; }
__global__ void fine(int *p) { *p = twice(*p); }
__global__ void big(int *p) { __shared__ volatile int s[80000]; s[0] = 1; }
SOURCE
}

test_a_crash_shrinks_to_a_report() {
    need_cuda_13_0
    cp "$KERF_SOURCE/testcases/autodd/cicc_ice_bitcast/buggy.cu" .
    expect_status 0 autodd buggy.cu -j2 --json result.json -- -std=c++20 --expt-relaxed-constexpr -arch=sm_90 -cubin -DUNUSED
    expect_stderr '^Failure: cicc exited with status 2: .*aggregate type'
    if has_libclang; then expect_at_most 80; else expect_at_most 150; fi
    [ $(($(result real_tests) * 3)) -lt "$(result tests)" ] || fail "most tests ran the whole command"
    expect_match '^// Toolchain: nvcc 13\.0' buggy.min.cu
    expect_no_match UNUSED buggy.min.cu
    expect_status 2 sh -c "$(sed -n 's|^// Command: ||p' buggy.min.cu)"
    expect_stderr 'unexpected expression with aggregate type'
}

test_a_ptxas_failure_goes_on_in_ptx() {
    mkdir 'odd "$dir'
    cd 'odd "$dir'
    write_shared_overflow
    expect_status 0 reduce a.cu --to-ptx --keep-flags -- -arch=sm_80 -cubin
    expect_stderr '^Failure: ptxas .*too much shared data'
    expect_no_match twice a.min.cu
    expect_no_match 'ld\.param' a.min.ptx
    expect_status 255 ptxas -arch=sm_80 a.min.ptx
    expect_stderr 'too much shared data'
    expect_status 0 reduce a.min.ptx
    expect_equal "$(grep -c '^// Command: ptxas' a.min.min.ptx)" 1
}

test_a_shortcut_that_disagrees_is_rolled_back() {
    # Replayed steps never pass through this nvcc, which fails only while `guard` is there.
    mkdir bin
    write_script bin/nvcc <<SCRIPT
[[ "\$*" == *--dryrun* || "\$*" == *--version* ]] || grep -q guard a.cu || exit 0
exec $(command -v nvcc) "\$@"
SCRIPT
    printf 'int guard;\nint other;\nstatic_assert(0, "boom");\n' >a.cu
    expect_status 0 reduce a.cu --valid-with true --keep-flags -- bin/nvcc -ptx {}
    expect_stderr 'a shortcut disagreed .*\(the failure is gone\)'
    expect_match guard a.min.cu
    expect_no_match other a.min.cu
}

test_many_jobs_start_before_a_shortcut_is_chosen() {
    { echo '#include <utility>' && padding 4 && echo 'int g(int a) { return std::move(a); }'; } >a.cu
    echo 'static_assert(0, "boom");' >>a.cu
    expect_status 0 reduce a.cu -j8 --valid-with true --keep-flags -- -ptx
    expect_at_most 7
    expect_equal "$(result rollbacks)" 0
    # Here no shortcut shows the failure, so the first edits are tested again with the real command.
    mkdir bin
    write_script bin/nvcc <<SCRIPT
[[ "\$*" == *--dryrun* || "\$*" == *--version* ]] && exec $(command -v nvcc) "\$@"
! grep needle b.cu
SCRIPT
    write_haystack b.cu
    expect_status 0 reduce b.cu -j8 --err-msg needle --valid-with true --keep-flags -- bin/nvcc -ptx {}
    expect_at_most 8
}

test_ptxas_is_spared_the_ptx_that_it_has_seen() {
    # A toolkit of links, whose ptxas notes what it is given.
    local home tool
    home=$(nvcc --dryrun -E -x cu /dev/null 2>&1 | sed -n 's/^#\$ TOP=//p')
    mkdir -p toolkit/bin
    for tool in "$home"/* "$home"/bin/*; do [ "$tool" = "$home/bin" ] || ln -s "$tool" "toolkit${tool#"$home"}"; done
    rm toolkit/bin/{nvcc,ptxas}
    cp "$home/bin/nvcc" toolkit/bin
    write_script toolkit/bin/ptxas <<SCRIPT
for word; do [[ \$word != .*.ptx ]] || cksum <"\$word" >>$PWD/seen; done
exec $home/bin/ptxas "\$@"
SCRIPT
    write_shared_overflow
    padding 4 >>a.cu
    expect_status 0 reduce a.cu -j1 --valid-with true --keep-flags -- "$PWD/toolkit/bin/nvcc" -arch=sm_80 -cubin {}
    expect_no_match 'pad|twice' a.min.cu
    [ "$(wc -l <seen)" -gt 1 ] || fail "no replayed step ran that ptxas"
    expect_equal "$(sort seen | uniq -d)" ""
}

test_a_simulation_repeats_from_its_records() {
    export KERF_SIMULATED_JOBS=8 KERF_SIMULATED_SECONDS=1 KERF_SIMULATED_RECORDS=$PWD/records
    { padding 2 && echo 'static_assert(0, "boom");'; } >a.cu
    expect_status 0 reduce a.cu --valid-with true --keep-flags -- -ptx
    local seconds records
    seconds=$(result simulated_seconds)
    records=$(stat -c '%n %y' records/*)
    expect_status 0 reduce a.cu --valid-with true --keep-flags -- -ptx
    expect_at_most 7
    expect_equal "$(result simulated_seconds)" "$seconds"
    expect_equal "$(stat -c '%n %y' records/*)" "$records"
}

test_replayed_steps_keep_the_users_tunables() {
    write_script cc <<SCRIPT
echo "\$GLIBC_TUNABLES" >>$PWD/tunables
exec gcc "\$@"
SCRIPT
    printf 'int other;\nstatic_assert(0, "boom");\n' >a.cu
    GLIBC_TUNABLES=glibc.malloc.hugetlb=0 expect_status 0 reduce a.cu --valid-with true --keep-flags -- -ptx -ccbin "$PWD/cc"
    expect_match '^glibc.malloc.hugetlb=1:glibc.malloc.hugetlb=0$' tunables
    expect_match '^glibc.malloc.hugetlb=0$' tunables
}

test_rejected_code_stays_code_that_clang_accepts() {
    compgen -c clang++- | grep -qE -- '-(1[6-9]|2[0-9])$' || skip "clang 16 or later is not installed"
    # clang takes a constexpr function for host and device, and nvcc does not.
    printf 'constexpr int one() { return 1; }\n__global__ void k() { one(); }\n' >a.cu
    expect_status 0 reduce a.cu --keep-flags -- -ptx
    expect_stderr 'stays code that clang accepts'
    expect_match '^constexpr' a.min.cu
    printf 'int a;\nint f() { return a; }\n' >b.cu
    expect_status 0 reduce b.cu --valid-with clang --err-msg 'return a' -- cat {}
    expect_match 'int a' b.min.cu
    echo 'int f() { return a; }' >c.cu
    expect_status 1 reduce c.cu --valid-with clang --err-msg 'return a' -- cat {}
    expect_stderr "undeclared identifier 'a'"
}

test_a_crash_keeps_code_that_clang_accepts() {
    compgen -c clang++- | grep -qE -- '-(1[6-9]|2[0-9])$' || skip "clang 16 or later is not installed"
    printf 'int a;\nint pad;\nint *needle = &a;\n' >a.cu
    write_script cc <<<'# Stands in for g++.
! grep -q "needle = &a" "$1" || kill -SEGV $$'
    expect_status 0 reduce a.cu -- ./cc {}
    expect_match 'int a;' a.min.cu
    expect_no_match pad a.min.cu
}

test_clang_is_heard_late_after_a_front_end_has_passed_the_code() {
    compgen -c clang++- | grep -qE -- '-(1[6-9]|2[0-9])$' || skip "clang 16 or later is not installed"
    # nvcc only warns of a narrowing, which this is without the const.
    cat >a.cu <<'SOURCE'
const int n = 1;
// autodd: freeze-start
char narrow{n};
__global__ void k(char *p) { volatile __shared__ char s[99999]; *p = s[*p]; }
// autodd: end-freeze
SOURCE
    expect_status 0 reduce a.cu --keep-flags -- -cubin
    expect_stderr 'a shortcut disagreed .*narrow.*the check that objected'
    expect_match '^const' a.min.cu
}

test_a_precompiled_include_does_not_stand_in_for_a_removed_one() {
    compgen -c clang++- | grep -qE -- '-(1[6-9]|2[0-9])$' || skip "clang 16 or later is not installed"
    printf '// A comment.\n#include <cfenv>\n#include <csetjmp>\nint pad;\njmp_buf needle;\n' >a.cu
    expect_status 0 reduce a.cu --valid-with clang --err-msg 'jmp_buf needle' -- cat {}
    expect_match '^#include <csetjmp>' a.min.cu
    expect_no_match 'cfenv|pad' a.min.cu
    expect_equal "$(result rollbacks)" 0
}

test_a_late_include_does_not_stand_in_for_an_early_one() {
    compgen -c clang++- | grep -qE -- '-(1[6-9]|2[0-9])$' || skip "clang 16 or later is not installed"
    { padding 6 && printf '#include <csetjmp>\njmp_buf needle;\n#include <setjmp.h>\n'; } >a.cu
    expect_status 0 reduce a.cu --valid-with clang --err-regex '(?s)jmp_buf needle.*setjmp.h' -- cat {}
    expect_match '^#include <csetjmp>' a.min.cu
    expect_no_match 'pad' a.min.cu
    expect_no_match 'the real command decides' "$CAPTURE/stderr"
}

test_nvrtc_in_both_backends() {
    cp "$KERF_SOURCE/testcases/autodd/nvrtc_only_host_function/buggy.cu" .
    autodd --version --verbose | grep -qi 'nvrtc.*[0-9]\.[0-9]' || skip "NVRTC is not installed"
    expect_status 0 reduce buggy.cu --nvrtc --valid-with true -- -arch=sm_80
    expect_stderr '^Failure: NVRTC .*host functions are not allowed'
    expect_at_most 15
    expect_status 0 reduce buggy.min.cu --nvrtc --valid-with true --backend subproc
    expect_stderr '^Failure: NVRTC .*host functions are not allowed'
}

test_a_preprocessed_file_is_a_valid_input() {
    printf '#include <stdint.h>\nint other;\nstatic_assert(sizeof(uint8_t) == 2, "boom");\n' >a.cu
    nvcc -E a.cu -o a.ii
    expect_status 0 reduce a.ii --valid-with true -- -ptx
    expect_at_most 15
    expect_match 'static assertion failed with "boom"' <(nvcc -ptx a.min.cu 2>&1)
}

test_cheap_builds_carry_new_device_code_and_take_turns() {
    # With no GPU, a program can still look for its kernel's PTX in itself. It notes a run beside its own.
    cat >a.cu <<SOURCE
// autodd: freeze-start
__global__ void k() {
// autodd: end-freeze
    asm("pmevent 3;");
    asm("pmevent 7;");
// autodd: freeze-start
}
#include <cstdio>
#include <cstdlib>
int main() {
    system("flock -w 0.03 $PWD/busy sleep 0.1 || touch $PWD/overlap; [ -z \"\$AUTODD_TURN\" ] || touch $PWD/gated");
    printf("%d\\n", system("grep -qa 'pmevent [7]' /proc/\$PPID/exe") ? 0 : SIGN);
}
// autodd: end-freeze
SOURCE
    CUDA_VISIBLE_DEVICES=4 expect_status 0 reduce a.cu -j3 --differs-from '-USIGN -DSIGN=2' -- -DSIGN=1 -Xfatbin=-compress=false
    expect_match 'pmevent 7' a.min.cu
    expect_no_match 'pmevent 3' a.min.cu
    expect_equal "$(result rollbacks)" 0
    [ -e gated ] || fail "no program had a gate"
    [ ! -e overlap ] || fail "two runs shared the GPU"
    expect_no_match 'check for unset memory' "$CAPTURE/stderr"
}

run_tests
