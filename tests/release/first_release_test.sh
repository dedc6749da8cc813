# What was written against release 0.1.0, or stored by it, works with this build. make_data.sh made the data.
. "$KERF_SOURCE/tests/support/lib.sh"

here=$KERF_SOURCE/tests/release
data=$here/data
. "$here/reports.sh"

test_a_program_compiled_against_its_headers_runs() {
    kerf-attn --version --verbose | grep -qE '^ *NVRTC +[0-9]' || skip "NVRTC is not installed"
    local lib=$KERF_BIN/../lib
    expect_status 0 cc -I "$data" "$here/program.c" -L "$lib" -lkerf_attention -lkerf_assert_close -lm
    expect_status 0 readelf -d a.out
    expect_stdout 'libkerf_attention\.so\.0\]'
    expect_stdout 'libkerf_assert_close\.so\.0\]'
    ln -s "$KERF_BIN/../tests/emulator/libkerf_attention.so" libkerf_attention.so.0
    LD_LIBRARY_PATH=$PWD:$lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} expect_status 0 ./a.out
    expect_stdout '^out: verdict 0, 0 of 80'
    expect_stdout '^dv: verdict 0, 0 of 80'
    expect_stdout '^spoilt: verdict 1, 1 of 80, worst in row 3'
}

test_its_fields_constants_and_functions_are_where_they_were() {
    awk -f "$here/layout.awk" "$data"/kerf/{assert_close,attention}.h >layout.c
    expect_status 0 cc -I "$data" layout.c -o old
    expect_status 0 cc -I "$KERF_SOURCE/assert_close/include" -I "$KERF_SOURCE/kernels/include" layout.c -o new
    ./old >old.txt
    expect_match '^kerf_attn_args.cache_leftpad ' old.txt
    expect_status 0 diff old.txt <(./new)
    nm -D --defined-only "$KERF_BIN"/../lib/libkerf_{attention,assert_close}.so >symbols
    for name in $(grep -ohP '_API .*?\K\bkerf_\w+(?=\()' "$data"/kerf/*.h); do expect_match " T $name\$" symbols; done
}

test_its_python_calls_mean_the_same() {
    need_torch
    PYTHONPATH=$KERF_SOURCE/kernels/python expect_status 0 "$python" "$here/signatures.py" "$data/signatures.json"
}

# options.txt has a line for each command, with options such as -j,--jobs= where a value follows.
test_its_options_are_taken() {
    while IFS=: read -r command options; do
        $command --help >help
        for option in $options; do
            local spelled=${option/,/, }
            [[ $spelled == *= ]] && spelled="${spelled%=} [^ ]" || spelled+='(  |$)'
            expect_match "^ +(-., )?$spelled" help
        done
    done <"$data/options.txt"
}

# Prints each value of the old report that the new one lacks or, if `values` is true, has changed.
lost_from_report='
    def leaves: [paths(type != "object" and type != "array") as $p | [$p, getpath($p)]];
    def fields: [leaves[][0] | map(strings)] | unique;
    if $values then ($old[0] | leaves) - leaves else ($old[0] | fields) - fields end | .[]'

expect_report() {
    expect_status 0 "report_$1"
    local values=true
    [[ $1 != fields_of_* ]] || values=false
    expect_equal "$(jq -c --slurpfile old "$data/reports/$1.json" --argjson values $values "$lost_from_report" \
        "$CAPTURE/stdout" 2>&1 | head)" ""
    [ -s "$CAPTURE/stdout" ] || fail "no report of $1"
}

test_its_dumps_give_the_same_reports() {
    need jq
    tar xzf "$data/dumps.tar.gz"
    for report in show_{ptx,sass,nvvm,templates,nvrtc} stats passes diff; do expect_report $report; done
    expect_status 0 irdump html nvcc.irdump -o page.html
    expect_match 'square\(in' page.html
    expect_status 0 irdump list nvrtc.irdump
    expect_stdout 'squares'
}

test_its_other_reports_keep_their_fields() {
    need jq
    need nvcc
    for report in assert_close fields_of_{autodd,traits}; do expect_report $report; done
}

# expect_resumed NAME KEPT ARGUMENT...
expect_resumed() {
    cp "$data/resume/$1".* .
    local earlier
    earlier=$(head -n 1 "$1.min.cu.resume" | jq .seconds)
    expect_status 0 autodd "$1.cu" --resume --no-libclang --json report.json "${@:3}"
    expect_stderr '[Rr]esum'
    expect_equal "$(jq ".finished and .seconds > $earlier" report.json)" true
    expect_match "$2" "$1.min.cu"
    expect_no_match pad_ "$1.min.cu"
}

test_its_unfinished_reductions_go_on() {
    need jq
    need nvcc
    expect_resumed named static_assert --err-msg 'failed: odd' -- g++ -x c++ -D__device__= -fsyntax-only {}
    expect_resumed inferred __shared__ -- -arch=sm_80 -cubin
}

run_tests
