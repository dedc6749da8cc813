. "$KERF_SOURCE/tests/support/lib.sh"

# Recorded on an H100: 16 tiles, stolen by three blocks.
log=$KERF_SOURCE/tests/kernels/cli/data/dynamic.log

test_a_real_trace_passes_and_is_drawn() {
    expect_status 0 kerf-attn trace "$log"
    expect_stdout '^launch 1: 16 tiles, each taken exactly once'
    expect_stdout '3 SMs took from'
    expect_stdout 'sm [0-9]+ +#+'
}

test_launches_are_told_apart() {
    need jq
    cat "$log" "$log" | expect_status 0 kerf-attn trace - --json -
    expect_equal "$(jq -c '[.launches[] | [.load[].tiles] | add]' "$CAPTURE/stdout")" "[16,16]"
}

test_a_host_line_inside_a_trace_line_is_passed_over() {
    sed '/linear=9\//s/m_b/m[FA] TMA descriptor cache: 0 hits\n_b/; s/$/\r/' "$log" >mixed.log
    expect_status 0 kerf-attn trace mixed.log
}

test_a_missed_a_repeated_and_a_misplaced_tile_fail() {
    grep -v 'linear=9/' "$log" >missed.log
    expect_status 1 kerf-attn trace missed.log
    expect_stdout 'tile 9 was never taken'
    sed '/linear=9\//p' "$log" >repeated.log
    expect_status 1 kerf-attn trace repeated.log
    expect_stdout 'tile 9 was taken again'
    sed '/linear=9\//s/(.*)/(m_blk=0,h=0,b=0,s=0)/;/linear=10\//s/(.*)/(m_blk=0,h=0,b=0,s=0)/' "$log" >misplaced.log
    expect_status 1 kerf-attn trace misplaced.log
    expect_stdout 'two tiles are both m_blk=0,h=0,b=0,s=0'
}

test_what_is_no_trace_is_an_error() {
    : >empty.log
    expect_status 2 kerf-attn trace empty.log
    expect_stderr 'FA_LOG_LEVEL=3'
    echo '[CLC] map sm=3 cta=0/1 lin' >cut.log
    expect_status 2 kerf-attn trace cut.log
    expect_stderr 'cut.log:1:'
    expect_status 2 kerf-attn trace missing.log
}

test_a_result_replaces_neither_the_log_nor_a_file_behind_stdout() {
    cp "$log" run.log
    expect_status 2 kerf-attn trace run.log --json ./run.log
    expect_stderr 'is the input'
    cmp run.log "$log"
    kerf-attn trace run.log --json /dev/stdout >>run.log
    expect_match '^\[CLC\]' run.log
    expect_match '"fault_count": 0' run.log
}

run_tests
