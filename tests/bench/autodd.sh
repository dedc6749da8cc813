#!/usr/bin/env bash
# Reduces the cases in testcases/autodd and prints tokens, tests and seconds for each, beside C-Vise where it
# is installed. Then races the specialists on Python, IR and several files. Every result is compiled alone
# with its case's own command. Sizes after reduction leave out frozen code.
#
#   autodd.sh [CASE...]     default: every case
#   autodd.sh race [CASE...]  only the cases that have a bound in seconds: medians, beside their peers
#   autodd.sh scaling       autodd's own time and memory as the input grows tenfold
#   autodd.sh cores [CASE]  two jobs against one for each core (default: cudafe_segv_friend)
#   autodd.sh workers [CASE...]  one worker against $WORKERS (64), on the virtual clock. All cases take 80 minutes a run.
#   autodd.sh repro         a planted bug, through kerf-attn repro and autodd, on a Hopper GPU
#   autodd.sh kills         20 runs killed at random moments, each checked and resumed
#
#   JOBS=N            tests at a time (2)
#   CVISE_SECONDS=N   C-Vise's time for a case (by default what autodd took, and at least 60); 0 leaves it out
#   CUTLASS=DIR       the prefix of the CUTLASS headers, without which their case is skipped
#   PEER_SECONDS=N    the time for each other peer (by default the case's bound); 0 leaves them out
#   RUNS=N            of each kind, for `race`, `cores` and `workers` (3), and `scaling` (5)
#   TEST_SECONDS=N    for `workers`: what every test takes on the clock, in place of its CPU time
#   RECORDS=DIR       for `workers`: where to keep the outcomes of tests, for later runs of the same build
#   OPTIONS=WORDS     for autodd, in place of the case's own; may be empty
#   TIME_LIMIT=N      seconds for each reduction
#   KEEP=DIR          where to leave the results, their JSON and their traces
set -euo pipefail
source_dir=${KERF_SOURCE:-$(cd "$(dirname "$0")/../.." && pwd)}
PATH=${KERF_BIN:-$source_dir/build/bin}:$PATH
cases=$source_dir/testcases/autodd
jobs=${JOBS:-2}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

field() { sed -n "s/^$1: //p" case.txt; }
json_field() { sed -n "s/^ *\"$1\": \([^,]*\),\{0,1\}$/\1/p" "$2" | head -n 1; }
calculate() { awk "BEGIN { printf \"$1\", $2 }"; }
case_command() { field command | sed "s|{}|$1|; s|[\$]CUTLASS|${CUTLASS:-}|"; }

# A reduction that stops at once is a token counter.
count_tokens() {
    rm -f "$work"/counted*
    autodd "$1" -q -o "$work/counted" --json "$work/count.json" --time-limit 0.001 --samples 1 --test true
    json_field tokens_before "$work/count.json"
}

count_free_tokens() {
    sed '/autodd: freeze-start/,/autodd: end-freeze/d' "$1" >unfrozen.cu
    count_tokens unfrozen.cu
}

# fails_alone FILE: in the case's folder, whether FILE fails as case.txt says.
fails_alone() {
    local status=0
    if [[ $(field command) == NVRTC* ]]; then
        rm -f "$work"/checked*
        # shellcheck disable=SC2046
        autodd "$1" -q -o "$work/checked.cu" --time-limit 0.001 --nvrtc --valid-with true \
            --err-regex "$(field expect)" -- $(field command | sed 's/^NVRTC with//')
        return
    fi
    TMPDIR=$work bash -c "$(case_command "$1") $(field run | sed "s|^|\&\& |; s|{}|$1|"); exit" >"$work/alone.log" 2>&1 || status=$?
    # What the shell says of a command that `timeout` stopped varies; the status does not.
    [ "$status" = "$(field exit)" ] && { [ "$status" = 124 ] || grep -qE -- "$(field expect)" "$work/alone.log"; }
}

reduce_case() {
    local options=() command
    read -ra options <<<"$(field files) ${OPTIONS-$(field options)}"
    if [[ $(field command) == NVRTC* ]]; then
        read -ra command <<<"$(field command | sed 's/^NVRTC with//')"
        options+=(--nvrtc)
    else
        read -ra command <<<"$(case_command '{}')"
    fi
    [ "$(field exit)" != 0 ] || options+=(--err-regex "$(field expect)")
    [ -z "${TIME_LIMIT:-}" ] || options+=(--time-limit "$TIME_LIMIT")
    autodd "${input:-buggy.cu}" -j "$jobs" --json result.json --trace "${options[@]}" "$@" -- "${command[@]}" >trace.log 2>&1 ||
        { tail -n 20 trace.log >&2 && return 1; }
}

# keep NAME
keep() {
    [ -n "${KEEP:-}" ] || return 0
    cp buggy.min.cu "$KEEP/$1.cu"
    cp result.json "$KEEP/$1.json"
    cp trace.log "$KEEP/$1.log"
}

# C-Vise's clang passes refuse a .cu file, so it gets the same text as .cpp. Prints "TOKENS TESTS SECONDS".
run_cvise() {
    local start=$SECONDS
    cp buggy.cu buggy.cpp
    field expect >expect
    cat >test.sh <<SCRIPT
#!/bin/bash
echo >>"$PWD/calls"
cp buggy.cpp buggy.cu
[ ! -d "$PWD/include" ] || ln -s "$PWD/include" include
TMPDIR=\$PWD $(case_command buggy.cu) >log 2>&1
[ \$? = $(field exit) ] && grep -qEf "$PWD/expect" log
SCRIPT
    chmod +x test.sh
    : >calls
    TMPDIR=$work timeout -s INT -k 10 "$1" cvise --n "$jobs" --skip-key-off --tidy ./test.sh buggy.cpp >cvise.log 2>&1 || true
    echo "$(count_tokens buggy.cpp) $(wc -l <calls) $((SECONDS - start))"
}

row() { printf '%-26s %7s %6s %5s %6s %8s %5s %6s %-6s  %6s %6s %7s\n' "$@"; }

bench_case() {
    local name=$1 verdict=fails peer=(- - -) seconds cap
    cp -r "$cases/$name" "$work/$name"
    cd "$work/$name"
    if [[ $(field command) == *CUTLASS* && -z ${CUTLASS:-} ]]; then
        printf '%-26s skipped: set CUTLASS to the prefix of its headers\n' "$name"
        return
    fi
    if [ -n "$(field run)" ] && ! nvidia-smi -L >/dev/null 2>&1; then
        printf '%-26s skipped: there is no GPU\n' "$name"
        return
    fi
    reduce_case
    fails_alone buggy.min.cu || { verdict=WRONG && wrong=1; }
    seconds=$(json_field seconds result.json)
    cap=${CVISE_SECONDS:-$(calculate %d "($seconds < 60 ? 60 : $seconds)")}
    if command -v cvise >/dev/null && [ "$cap" != 0 ] && [[ $(field command) != NVRTC* && -z $(field run) ]]; then
        read -ra peer <<<"$(run_cvise "$cap")"
    fi
    row "$name" "$(json_field tokens_before result.json)" "$(count_free_tokens buggy.min.cu)" "$(field bound)" \
        "$(json_field tests result.json)" "$(calculate %.1f "$seconds")" \
        "$(calculate %.1f%% "100 * $(json_field own_cpu_seconds result.json) / $seconds")" \
        "$(calculate %.0f "$(json_field own_peak_mb result.json)")" "$verdict" "${peer[@]}"
    keep "$name"
}

# The order in which tests finish steers the search, and on a quiet machine every run would take the same way,
# lucky or not. So this holds up one of the tests of SHELL's autodd for a moment, a few times.
jostle() {
    local parent child
    for _ in $(seq 8); do
        sleep "$(calculate %.2f "0.5 + $(shuf -i 0-100 -n 1) / 50")"
        parent=$(pgrep -P "$1" -x autodd) || return 0
        child=$(pgrep -P "$parent" | shuf -n 1) || continue
        kill -STOP "$child" 2>/dev/null && sleep 0.1 && kill -CONT "$child" 2>/dev/null || true
    done
}

# time_case CASE JOBS RUN: prints a row, and adds the seconds to a list.
time_case() {
    local jobs=$2 verdict=fails shell=$BASHPID
    cp -r "$cases/$1" "$work/j$2-$3"
    cd "$work/j$2-$3"
    jostle "$shell" &
    reduce_case
    wait $!
    fails_alone buggy.min.cu || { verdict=WRONG && touch "$work/wrong"; }
    json_field seconds result.json >>"$work/seconds-$2"
    printf '%4s %6s %6s %8.1f %s\n' "$2" "$(json_field tokens_after result.json)" "$(json_field tests result.json)" \
        "$(json_field seconds result.json)" $verdict
    keep "$1-j$2-$3"
}

median() { sort -g "$1" | awk '{ v[NR] = $1 } END { printf "%f\n", (v[int((NR + 1) / 2)] + v[int(NR / 2) + 1]) / 2 }'; }

# Runs of two jobs go side by side, on at most half of the cores, so that they do not slow each other.
bench_cores() {
    local name=${1:-cudafe_segv_friend} cores run
    cores=$(nproc)
    [ "$cores" -gt 2 ] || { echo "skipped: there are only $cores cores" && return; }
    printf '%4s %6s %6s %8s %s\n' jobs tokens tests seconds result
    for run in $(seq "${RUNS:-3}"); do
        time_case "$name" "$cores" "$run"
    done
    for run in $(seq "${RUNS:-3}"); do
        time_case "$name" 2 "$run" &
        [ $((run % ((cores + 3) / 4))) != 0 ] || wait
    done
    wait
    [ ! -e "$work/wrong" ] && [ "$(wc -l <"$work/seconds-2")" = "${RUNS:-3}" ] || wrong=1
    calculate "$cores jobs are %.2f times as fast as 2, by the medians\n" \
        "$(median "$work/seconds-2") / $(median "$work/seconds-$cores")"
}

# A chain of templates and functions, of which the test needs one line in the middle.
generate() {
    awk -v n="$1" 'BEGIN {
        for (i = 0; i < n; i++) {
            printf "template <class T> struct Box%d {\n  T value;\n  __device__ T get() const { return value + %d; }\n};\n", i, i
            printf "__device__ int step%d(int x) {\n  Box%d<int> box{x};\n", i, i
            if (i == int(n / 2)) print "  needle(x);"
            printf "  for (int k = 0; k < x; ++k) x += box.get() * k;\n  return %s;\n}\n", i % 8 ? "step" (i - 1) "(x)" : "x"
        }
    }'
}

# The number of tests differs from run to run, and autodd's own time with it, so each figure is a median.
bench_scaling() {
    local size run fields=(tokens_before tokens_after tests own_cpu_seconds own_peak_mb) name medians
    cd "$work"
    printf '%10s %7s %6s %12s %8s\n' tokens after tests "own CPU s" "own MB"
    for size in 150 1500 15000; do
        generate $size >input.cu
        for run in $(seq "${RUNS:-5}"); do
            autodd input.cu -q -j "$jobs" --json result.json --err-msg 'needle(x)' -- grep -F needle {}
            for name in "${fields[@]}"; do json_field "$name" result.json >>"$name-$size"; done
        done
        medians=()
        for name in "${fields[@]}"; do medians+=("$(median "$name-$size")"); done
        printf '%10.0f %7.0f %6.0f %12.3f %8.0f\n' "${medians[@]}"
    done
}

bench_kills() {
    local run delay pid left whole
    cp -r "$cases/ptxas_param_alignment" "$work/killed"
    cd "$work/killed"
    mkdir "$work/tmp"
    reduce_case
    whole=$(json_field seconds result.json)
    RANDOM=1
    for run in $(seq 20); do
        rm -f buggy.min.cu*
        delay=$(calculate %.2f "0.1 + $RANDOM / 32768 * 0.9 * $whole")
        # shellcheck disable=SC2046
        TMPDIR=$work/tmp autodd buggy.cu -q -j "$jobs" -- $(case_command '{}') &
        pid=$!
        sleep "$delay"
        kill -9 $pid 2>/dev/null || true
        wait $pid 2>/dev/null || true
        fails_alone buggy.min.cu || wrong=1
        left=$(count_tokens buggy.min.cu)
        reduce_case --resume
        fails_alone buggy.min.cu || wrong=1
        rmdir "$work/tmp" && mkdir "$work/tmp" || wrong=1
        echo "run $run: killed after $delay s with $left tokens saved; resumed to $(json_field tokens_after result.json)"
    done
    [ $wrong = 1 ] || echo "every saved file failed the same way, and no temporary file was left"
}

# shellcheck source=tests/bench/autodd/race.sh
source "$source_dir/tests/bench/autodd/race.sh"
# shellcheck source=tests/bench/autodd/repro.sh
source "$source_dir/tests/bench/autodd/repro.sh"
# shellcheck source=tests/bench/autodd/workers.sh
source "$source_dir/tests/bench/autodd/workers.sh"

# A case with a bound in seconds is a race.
bench_cases() {
    local name plain=() races=()
    for name in "$@"; do
        name=$(basename "$name")
        if grep -q '^seconds:' "$cases/$name/case.txt"; then races+=("$name"); else plain+=("$name"); fi
    done
    if [ ${#plain[@]} != 0 ]; then
        printf '%-26s %-56s %s\n' "$jobs jobs" autodd "C-Vise, when stopped"
        row case before after bound tests seconds own "own MB" result tokens tests seconds
    fi
    for name in "${plain[@]}"; do
        bench_case "$name"
    done
    [ ${#races[@]} = 0 ] || bench_race "${races[@]}"
}

wrong=0
[ -z "${KEEP:-}" ] || { mkdir -p "$KEEP" && KEEP=$(cd "$KEEP" && pwd); }
case ${1:-} in
scaling) bench_scaling ;;
cores) bench_cores "${@:2}" ;;
workers) bench_workers "${@:2}" ;;
kills) bench_kills ;;
repro) bench_repro ;;
race) bench_race "${@:2}" ;;
*)
    [ $# -gt 0 ] || set -- "$cases"/*/
    bench_cases "$@"
    ;;
esac
exit $wrong
