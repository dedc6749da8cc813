# Interrupts, kills, full disks, hangs, blow-ups and flaky failures, with scripts for compilers.
source "$KERF_SOURCE/tests/autodd/helpers.sh"

# Sticks, after noting its process, once the file is down to a few lines and while `stall` exists.
write_stalling_test() {
    write_haystack a.cu
    mkdir tmp
    touch stall
    write_script check.sh <<SCRIPT
if [ -e "$PWD/stall" ] && ! grep -q pad a.cu && ! grep -q 'return b' a.cu; then
    echo \$\$ >"$PWD/stuck"
    exec sleep 100
fi
grep -q 'needle *(' a.cu && grep -q '[{]' a.cu
SCRIPT
}

is_gone() { ! grep -qv ') Z ' "/proc/$1/stat" 2>/dev/null; }
is_empty() { [ -z "$(ls "$1")" ]; }

stop_and_resume() {
    local pid status=0
    write_stalling_test
    TMPDIR=$PWD/tmp autodd a.cu -j2 --no-libclang --timeout 100 --test check.sh >log 2>&1 &
    pid=$!
    wait_until test -s stuck
    kill "-$1" $pid
    wait $pid || status=$?
    expect_equal $status "$2"
    wait_until is_gone "$(cat stuck)"
    wait_until is_empty tmp
    expect_match 'needle *\(' a.min.cu
    rm stall
    expect_status 0 reduce a.cu --test check.sh --resume
    expect_stderr '^Resuming from'
    expect_at_most 12
    [ ! -e a.min.cu.resume ] || fail "the state outlived the reduction"
}

test_ctrl_c_loses_nothing() { stop_and_resume INT 130; }
test_kill_9_loses_nothing() { stop_and_resume KILL 137; }

test_a_stopped_run_leaves_nothing_larger_than_the_input() {
    printf '#define TEN(x) x + x + x + x + x + x + x + x + x + x\nint a = TEN(TEN(needle));\n' >a.cu
    # Accepts the input and its expansion, and nothing else.
    write_script check.sh <<SCRIPT
cmp -s a.cu "$PWD/a.cu" || [ "\$(grep -o needle a.cu | wc -l)" = 100 ] || exec sleep 100
SCRIPT
    for options in "" --resume; do
        expect_status 0 reduce a.cu --test check.sh --timeout 100 --time-limit 1 $options
        expect_equal "$(grep -o needle a.min.cu.resume | wc -l)" 100
        expect_equal "$(grep -o needle a.min.cu | wc -l)" 1
        expect_at_most "$(result tokens_before)"
    done
}

test_the_time_limit_keeps_the_best_and_a_state_that_is_checked() {
    write_stalling_test
    expect_status 0 reduce a.cu --test check.sh --timeout 100 --time-limit 1
    expect_stdout 'Stopped at the time limit'
    expect_equal "$(result finished)" false
    cp a.min.cu.resume state
    sed -i '1s/"autodd_state": 1/"autodd_state": 99/' a.min.cu.resume
    expect_status 2 reduce a.cu --test check.sh --resume
    expect_stderr 'format 99 is newer'
    head -c -3 state >a.min.cu.resume
    expect_status 2 reduce a.cu --test check.sh --resume
    expect_stderr 'damaged'
    cp state a.min.cu.resume
    echo 'int more;' >>a.cu
    expect_status 2 reduce a.cu --test check.sh --resume
    expect_stderr 'another input'
}

test_a_full_disk_stops_the_run_and_keeps_the_result() {
    write_haystack a.cu
    write_script cc.sh <<'SCRIPT'
[ ! -s "$1" ] || grep -q pad "$1" || { echo 'cannot write: No space left on device'; exit 1; }
grep -o needle "$1"
SCRIPT
    expect_status 2 reduce a.cu --err-msg needle -- ./cc.sh {}
    expect_stderr 'is full; the best result so far is in a.min.cu'
    expect_match 'needle\(' a.min.cu
}

test_a_file_that_cannot_be_written_is_an_error() {
    padding 200 >a.cu
    echo earlier >a.min.cu
    expect_status 2 bash -c 'ulimit -f 4; autodd a.cu --err-msg pad -- cat {}'
    expect_stderr 'File too large'
    expect_equal "$(cat a.min.cu)" earlier
}

test_a_hang_is_judged_by_cpu_time() {
    printf 'int idle;\nint spin;\n' >a.cu
    write_script cc.sh <<'SCRIPT'
! grep -q 'int spin' "$1" || while :; do :; done
! grep -q idle "$1" || sleep 0.5
SCRIPT
    expect_status 0 reduce a.cu --hang 0.15 -- ./cc.sh {}
    expect_stderr 'still running after 0.15 s of CPU time'
    expect_match 'int spin' a.min.cu
    expect_no_match idle a.min.cu
    echo 'int idle;' >b.cu
    expect_status 1 reduce b.cu --hang 0.15 --samples 1 -- ./cc.sh {}
}

test_a_hang_stays_well_over_its_bound_if_it_starts_so() {
    printf 'int endless;\nint slow;\n' >a.cu
    write_script cc.sh <<'SCRIPT'
grep -q 'int slow' "$1" || exit 0
grep -q 'int endless' "$1" && seconds=1000 || seconds=1.25
exec python3 -c "import time
while time.process_time() < $seconds: pass"
SCRIPT
    printf 'int slow;\nint idle;\n' >b.cu
    expect_status 0 reduce a.cu --hang 1 --samples 1 -- ./cc.sh {}
    expect_match 'int endless' a.min.cu
    expect_status 0 reduce b.cu --hang 1 --samples 1 -- ./cc.sh {}
    expect_no_match idle b.min.cu
}

test_a_blow_up_is_kept() {
    printf 'int lean;\nint hog;\n' >a.cu
    write_script cc.sh <<<'! grep -q "int hog" "$1" || head -c 80000000 /dev/zero | tail | sleep 60'
    expect_status 0 reduce a.cu --memory 40 -- ./cc.sh {}
    expect_stderr 'tail takes more than 40 MB'
    expect_match 'int hog' a.min.cu
    expect_no_match lean a.min.cu
}

# The script's own counter stands in for chance, so that this test cannot be unlucky.
test_a_flaky_failure_does_not_get_rarer() {
    printf 'int other;\nint booster;\nint needle;\n' >a.cu
    write_script check.sh <<SCRIPT
echo >>"$PWD/calls"
mapfile calls <"$PWD/calls"
text=\$(<a.cu)
[[ \$text == *needle* ]] || exit 1
[[ \$text == *booster* ]] && period=2 || period=16
(( \${#calls[@]} % period == 0 ))
SCRIPT
    expect_status 0 reduce a.cu -j1 --test check.sh
    expect_stderr 'flaky \(20 of 40 runs\)'
    expect_match booster a.min.cu
    expect_match needle a.min.cu
    expect_no_match other a.min.cu
}

test_many_jobs_repeat_the_input_during_its_first_run() {
    write_haystack a.cu
    # The first run of each worker ends only once four have begun.
    write_script check.sh <<SCRIPT
echo >>"$PWD/calls"
until [ "\$(wc -l <"$PWD/calls")" -ge 4 ]; do sleep 0.05; done
grep -q needle a.cu
SCRIPT
    expect_status 0 reduce a.cu -j8 --timeout 20 --test check.sh
    expect_at_most 8
    # Only the first worker's runs fail, which the others' repeats give away.
    write_script check.sh <<'SCRIPT'
[[ $PWD =~ /autodd-[^/]*/0(/|$) ]]
SCRIPT
    autodd a.cu -j8 --time-limit 3 --test check.sh 2>&1 | grep -E 'is flaky|not again' >/dev/null
}

test_a_state_of_release_0_1_0_resumes() {
    write_haystack a.cu
    printf %s '{"autodd_state": 1, "identity": "ec8a2fd78d90b17f", "expanded": false, "tests": 21, "seconds": 1.539, "bytes": 34}
int f(int a) {  needle(a + 1);  }
' >a.min.cu.resume
    expect_status 0 reduce a.cu --samples 1 --resume --err-msg needle -- 'sleep 0.05; grep -o needle {}'
    expect_stderr 'Resuming from [0-9]{1,2} tokens'
    expect_at_most 8
}

run_tests
