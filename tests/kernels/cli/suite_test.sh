# kerf-attn check, bench and repro, with the emulator in place of a GPU. These test the suite, not the kernels.
. "$KERF_SOURCE/tests/support/lib.sh"

need jq
real=$KERF_BIN/kerf-attn
PATH=$KERF_BIN/../tests/emulator:$PATH
kerf-attn check --case seq=1 >/dev/null || skip "NVRTC is not installed"
small='dim=16 seq=50 causal'

test_the_library_accepts_the_tables_and_right_answers_pass() {
    local large='far|[=,.]([3-9][0-9]{2}|[0-9]{4})|repeat=..|streams|heads=[0-9]{2}'
    expect_status 0 kerf-attn check --exclude "$large" --sample 60 --timeout 300 --json results.json
    expect_equal "$(jq -c '[.passed, .failed, .skipped]' results.json)" "[60,0,0]"
}

# The emulator compiles their text, and the reference has their derivatives by hand.
test_dual_numbers_agree_with_the_reference() {
    expect_status 0 kerf-attn check --case 'dim=16 seq_q=40 seq_k=50 score={sigmoid|gated|holed} mask=documents reach=9 backward'
    expect_stdout '3 passed'
}

test_reports_are_guarded_and_keep_text_as_text() {
    local table=$'./caf\xe9\033.txt'
    echo "$small" >"$table"
    expect_status 2 kerf-attn check "$table" --junit "$table"
    expect_stderr 'is the input ./caf.*\?\.txt'
    expect_status 2 kerf-attn check "$table" --junit out --json ./out
    expect_stderr 'would both write'
    expect_status 0 kerf-attn check "$table" --junit out.xml
    iconv -f utf8 -t utf8 out.xml >/dev/null
    expect_no_match $'\033' out.xml
}

test_every_case_has_a_kernel_on_hopper() {
    expect_status 0 kerf-attn precompile
    expect_no_match . "$CAPTURE/stderr"
    [ "$(kerf-attn check forward features --list | wc -l)" -ge 500 ] || fail "too few forward cases"
}

test_caches_selections_and_gradients_pass_too() {
    expect_status 0 kerf-attn check --timeout 300 \
        --case 'heads=4 kv_heads=2 dim=16 seq_q=2 lens_k=40,0 seq_k=70 {page=4|slots=3} append=2 {rotary=8|kv_dtype=fp8}' \
        --case 'dim=16 seq_q=1 lens_k=90,3 seq_k=200 cache sparse={indices|mask} block_k=16 untidy {graph|streams=3}' \
        --case 'dim=16 lens=9,0,20 backward sinks dropout=0.3 layout={padded|unaligned|packed}' \
        --case 'dim=576 kv_heads=1 seq_q=1 lens_k=9,70 page=64 append=1'
    expect_stdout '^12 passed, 0 failed, 0 skipped'
}

test_a_wrong_mask_fails_saves_its_tensors_and_prints_a_command_that_fails_too() {
    export KERF_EMULATED_BUG=mask
    expect_status 1 kerf-attn check --case "$small" --case 'dim=16 seq=50' --tuning kernel=portable
    expect_stdout '^1 passed, 1 failed'
    expect_stdout 'in batch 0-1; head 0-1; row 0-'
    expect_status 1 eval "$(sed -n 's/^ *rerun: //p' "$CAPTURE/stdout")"
    expect_status 1 assert_close kerf-failures/*/out.actual.npy kerf-failures/*/out.expected.npy --atol 0.05
    expect_stdout '2, 2, 50, 16'
    expect_status 0 assert_close kerf-failures/*/out.baseline.npy kerf-failures/*/out.expected.npy --atol 0.05
}

expect_caught() {
    KERF_EMULATED_BUG=$1 expect_status 1 kerf-attn check --no-save --timeout 300 --case "$2" "${@:4}"
    expect_stdout "$3"
}

test_each_kind_of_misbehaviour_is_caught() {
    expect_caught unwritten_row "$small" 'in batch 1; head 1; row 49; column 0-15'
    expect_caught unwritten_row "$small graph" '16 NaN'
    expect_caught stray_write "$small" 'stray write to byte -2 of out'
    expect_caught changed_input "$small" 'stray write to byte 0 of k'
    expect_caught unsteady "$small repeat=5" 'run 3 of 5 differs'
    expect_caught mask "$small backward" 'dq: [0-9]+ of'
    expect_caught mask "$small" 'out: [0-9]+ of' --in-process
    expect_caught mask 'dim=64 lens=1100x50 causal' 'sample of the rows'
}

test_a_fault_or_a_hang_costs_only_that_kernel() {
    for bug in fault hang; do
        expect_caught $bug 'dim=16 seq={50|60} causal={1|0}' '^2 passed, 1 failed, 0 skipped, 1 not run' --timeout 2
        expect_stdout "^    (fault|hung): "
    done
    expect_caught fault 'dim={16|128} seq=50 causal' 'not run: stopped after too many faults' --max-faults 1
}

test_junit_and_json_hold_every_outcome() {
    KERF_EMULATED_BUG=mask expect_status 1 kerf-attn check --no-save --junit out.xml --json - \
        --case "name=<a&b> $small" --case 'seq=3' --case 'dim=520'
    expect_equal "$(jq -c '[.results[].outcome]' "$CAPTURE/stdout")" '["failed","passed","skipped"]'
    expect_match 'tests="3" failures="1" errors="0" skipped="1"' out.xml
    expect_status 0 kerf-attn check --case seq=3 --junit -
    expect_equal "$(head -c 5 "$CAPTURE/stdout")" '<?xml'
    expect_status 2 kerf-attn check --case seq=3 --junit nowhere/out.xml
    expect_no_match . "$CAPTURE/stdout"
    expect_match 'name=&(lt|#60);a&(amp|#38);b&(gt|#62);' out.xml
}

test_without_a_gpu_everything_is_skipped() {
    CUDA_VISIBLE_DEVICES='' expect_status 77 "$real" check traps --json out.json
    expect_stdout '^0 passed, 0 failed, [0-9]+ skipped: .*GPU'
    expect_equal "$(jq .passed out.json)" 0
}

test_tables_expand_filter_and_name_their_mistakes() {
    printf '\xef\xbb\xbf# a comment\r\nwith dim=64 {causal|}\r\nseq={1|2 {sinks|}}\rwith\nseq=1 dim=64\n' >mine.cases
    expect_status 0 kerf-attn check mine.cases --list
    expect_equal "$(wc -l <"$CAPTURE/stdout")" 6
    expect_equal "$(kerf-attn check mine.cases --list --filter 'mine: .*sinks' --exclude causal)" "dim=64 seq=2 sinks"
    printf 'seq=1\nseq=2 colour=red\n' >bad.cases
    expect_status 2 kerf-attn check bad.cases
    expect_stderr "bad.cases:2: .*unknown key 'colour'"
    while IFS=';' read -r words message; do
        expect_status 2 kerf-attn check --case "$words"
        expect_stderr "$message"
    done <<'END'
seq={1|2;never closed
heads=3 kv_heads=2;does not divide
lens=1,x;is a list such as
batch=3 lens=1,2;lists 2 lengths for a batch of 3
graph repeat=5;takes one of graph
streams=9;up to 8
dtype=int4;one of default, fp16
seq_k=4 cache lens_k=4 append=1;past its bound
END
    expect_status 2 kerf-attn check nowhere
    expect_stderr 'neither a file nor one of the tables'
    expect_status 2 kerf-attn check --filter 'no such case'
}

test_bench_counts_the_work_and_marks_a_wrong_result() {
    expect_status 0 kerf-attn bench --case 'dim=16 seq=50 {causal|} {backward|}' --json - --repeats 2
    expect_equal "$(jq -c '[.results[].timing | .tflops * .median_us * 1e6 | round]' "$CAPTURE/stdout")" \
        "[816000,326400,1600000,640000]"
    KERF_EMULATED_BUG=mask expect_status 1 kerf-attn bench --case "$small"
    expect_stdout ' WRONG '
}

test_tune_tries_each_choice() {
    expect_status 0 kerf-attn bench --tune --verbose --repeats 1 --case 'dim=16 seq=70' --json out.json
    expect_stdout '\[tile_k=64\]'
    expect_stdout '\[scheduler=dynamic\]'
    expect_equal "$(jq '.tuned[0].median_us > 0' out.json)" true
}

test_repro_shrinks_to_what_the_bug_needs() {
    KERF_EMULATED_BUG=mask expect_status 0 kerf-attn repro 'heads=4 kv_heads=2 dim=32 lens=9,100,3 causal sinks alibi' \
        --tuning tile_k=64
    expect_stdout '^repro.cu: .*heads=1 dim=8 .*seq_k=41|^repro.cu: .*heads=1 dim=8 .*lens_k=41'
    expect_no_match 'sinks|alibi|tile_k' "$CAPTURE/stdout"
    expect_stdout 'tuning=kernel=portable$'
    expect_stdout '(seq|lens)_q=3 '
    expect_match 'autodd: freeze-start' repro.cu
    expect_status 1 kerf-attn repro "$small"
    expect_stderr 'the case passes'
}

run_tests
