# --slurm against a real Slurm.
source "$KERF_SOURCE/tests/autodd/helpers.sh"
source "$KERF_SOURCE/tests/autodd/testers/slurm/cluster.sh"
for program in munged slurmctld slurmd srun setpriv; do need $program; done
trap stop_cluster EXIT
start_cluster || skip "Slurm does not start here: $(tail -n 1 "$cluster/log")"

queue_is_empty() { [ -z "$(squeue --noheader)" ]; }
has_jobs() { [ "$(squeue --noheader --states="$1" | wc -l)" = "$2" ]; }
has_run() { [ -e runs ] && [ "$(wc -l <runs)" -ge "$1" ]; }

expect_nothing_left() {
    wait_until queue_is_empty
    wait_until eval '! compgen -G ".autodd*" >/dev/null'
}

# write_case SECONDS: a text, and a test that notes in `runs` where it ran.
write_case() {
    printf '%s\n' one two needle three four >a.txt
    write_script t.sh <<SCRIPT
echo "\${SLURMD_NODENAME:-login} \${SLURM_JOB_ID:-}" >>"$PWD/runs"
sleep $1
grep -q needle a.txt
SCRIPT
}

expect_needle() { expect_equal "$(cat a.min.txt)" needle; }

# Sets `pid`. With job control, a command in the background takes SIGINT.
start() {
    set -m
    autodd "$@" >"$CAPTURE/stdout" 2>"$CAPTURE/stderr" &
    pid=$!
    set +m
}

expect_end() {
    local status=0
    wait "$pid" 2>/dev/null || status=$?
    expect_equal $status "$1"
}

test_a_compiler_that_only_the_nodes_have() {
    need gcc
    ln -s "$(command -v gcc)" "$cluster/bin/gcc-99"
    printf '#include <stdlib.h>\nint f(div_t d) { return d.missing; }\n' >a.c
    expect_status 0 autodd a.c --no-libclang --valid-with true --standalone --json result.json \
        --slurm -N2 -- gcc-99 -O2 -c {}
    expect_stderr 'Inlined the library headers'
    expect_no_match '# *include|-O2' a.min.c
    expect_match '^// Toolchain: gcc-99 [0-9]' a.min.c
    expect_match '^// Result: a.min.c:.*no member named' a.min.c
    expect_at_most 25
    expect_nothing_left
    expect_equal "$(find "$cluster"/n?.tmp -mindepth 1)" ''
}

test_a_node_that_does_not_show_the_failure_is_left_out() {
    write_case 0.1
    sed -i '$i [ "$SLURMD_NODENAME" != n2 ] || exit 1' t.sh
    sed -i 's/^sleep/[ "$SLURMD_NODENAME" = n2 ] || sleep/' t.sh
    expect_status 0 autodd a.txt --samples 1 --test ./t.sh --slurm '-w n1,n2'
    expect_stderr 'left out: on n2, the test exits with status 1'
    expect_needle
    expect_status 1 autodd a.txt --samples 1 --test ./t.sh --slurm '-w n2'
    expect_stderr 'the test exits with status 1 on the input'
    expect_nothing_left
}

test_bad_options_are_named() {
    write_case 0
    expect_status 2 autodd a.txt --test ./t.sh --slurm '-p nowhere'
    expect_stderr 'Slurm gives no worker: .*invalid partition'
    expect_status 2 autodd a.txt --test ./t.sh --slurm 'main'
    expect_stderr "takes options of srun"
    expect_status 2 autodd a.txt --slurm -N1 -- no-such-compiler {}
    expect_stderr 'cannot run no-such-compiler'
    [ ! -e a.min.txt ] && [ ! -e runs ] || fail "something ran"
    expect_nothing_left
}

test_inside_an_allocation_a_project_takes_no_other_job() {
    need gcc
    echo 'int limit = 1; int main(void) { return 0; }' >a.c
    echo 'int limit = 2; int idle;' >b.c
    echo private >diary.txt
    expect_status 0 salloc --quiet -N2 -n2 -c2 autodd a.c b.c -o out --no-libclang --valid-with true \
        --slurm '' -- gcc b.c {}
    expect_no_match idle out/b.c
    expect_equal "$(ls -A out | LC_ALL=C sort | xargs)" 'REDUCED.txt a.c b.c'
    expect_nothing_left
}

test_jobs_are_asked_for_until_there_are_enough_and_again_when_preempted() {
    write_case 0.3
    seq 20 >>a.txt
    start a.txt --samples 1 --test ./t.sh --slurm -c2 -j4
    wait_until has_jobs running 2
    wait_until has_run 5
    scancel --name=autodd
    expect_end 0
    expect_stderr 'a worker on n. is lost'
    expect_needle
    expect_nothing_left
}

test_no_ending_leaves_a_job_and_each_can_be_resumed() {
    write_case 0.2
    seq 20 >>a.txt
    start a.txt --samples 1 --test ./t.sh --slurm -N2
    wait_until has_run 6
    kill -INT "$pid"
    expect_end 130
    expect_nothing_left

    rm runs
    start a.txt --samples 1 --test ./t.sh --slurm -N2 --resume
    wait_until has_run 3
    kill -KILL "$pid"
    expect_end 137
    expect_nothing_left

    start a.txt --test ./t.sh --slurm --hold --resume
    wait_until has_jobs pending 1
    kill -KILL "$pid"
    expect_end 137
    expect_status 1 autodd a.txt --test ./t.sh --slurm --hold --resume --time-limit 1
    expect_nothing_left

    expect_status 0 autodd a.txt --samples 1 --test ./t.sh --slurm '-N4 -c2' --resume
    expect_stderr '^Resuming from'
    expect_needle
}

# By its name it comes last, as it must: the node stays dead.
test_with_one_of_four_nodes_killed_midway_the_result_still_fails() {
    write_case 2
    start a.txt --samples 1 --test ./t.sh --slurm '-N4 -c2'
    wait_until eval '[ "$(grep -cs ^n1 runs)" -ge 3 ] 2>/dev/null'
    kill_node n1
    wait_until grep -q 'a worker on n1 is lost' "$CAPTURE/stderr"
    scontrol update NodeName=n1 State=DOWN Reason=killed # as Slurm would, minutes later
    expect_end 0
    expect_needle
    expect_equal "$(cut -d' ' -f2 runs | sort -u | wc -l)" 1
    expect_no_match login runs
    expect_nothing_left
}

(run_tests)
