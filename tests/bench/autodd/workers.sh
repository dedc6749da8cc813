# Part of autodd.sh: what many workers gain, on the virtual clock. Every test is real, and runs by itself.
# shellcheck disable=SC2154 # its variables are autodd.sh's

# The seconds of the first run and of the last confirmation, which no number of workers can shorten.
unshared_seconds() {
    awk '/ (KEPT|lost) [0-9]+ tokens, level/ && !first { first = $1 - $7 }
        / KEPT [0-9]+ tokens, level 0,/ { last = $7 }
        END { print first + last }' trace.log
}

# simulate CASE WORKERS RUN: adds to the lists of the case.
simulate() {
    local lists=$work/$1-$2 jobs=1 name input
    cp -r "$cases/$1" "$lists-$3"
    cd "$lists-$3" || return
    input=$(echo buggy.*)
    KERF_SIMULATED_JOBS=$2 KERF_SIMULATED_SECONDS=${TEST_SECONDS:-0} KERF_SIMULATED_RECORDS=${RECORDS:-$work/records}/$1/$3 \
        reduce_case
    for name in simulated_seconds tokens_after tests; do json_field "$name" result.json >>"$lists.$name"; done
    unshared_seconds >>"$lists.unshared"
    [ -z "${KEEP:-}" ] || cp trace.log "$KEEP/$1-$2-$3.log"
    if [ -d buggy.min ]; then cp -r buggy.min/. .; else cp "${input/./.min.}" "$input"; fi
    fails_alone "$input" || { echo "$1: the result of $2 workers is WRONG" && wrong=1; }
}

geometric_mean() { awk -v n="$1" '{ sum += log($n) } END { print exp(sum / NR) }' "$work/ratios"; }

bench_workers() {
    local name run count list lack medians workers=${WORKERS:-64} names=("$@")
    [ $# -gt 0 ] || read -ra names <<<"$(cd "$cases" && grep -L '^run:' -- */case.txt | cut -d / -f 1 | xargs)"
    printf '%-26s %23s %23s %6s %8s\n' "seconds, tokens and tests" "1 worker" "$workers workers" sooner "at best"
    for name in "${names[@]}"; do
        check_needs "$(cd "$cases/$name" && field command)"
        [ -n "${CUTLASS:-}" ] || ! grep -q '^command:.*CUTLASS' "$cases/$name/case.txt" || lack="CUTLASS=DIR"
        [ -z "$lack" ] || { printf '%-26s skipped: it needs %s\n' "$name" "$lack" && continue; }
        medians=()
        for count in 1 "$workers"; do
            for run in $(seq "${RUNS:-3}"); do simulate "$name" "$count" "$run"; done
            for list in simulated_seconds tokens_after tests; do medians+=("$(median "$work/$name-$count.$list")"); done
        done
        calculate '%f %f %f\n' "${medians[0]} / ${medians[3]}, ${medians[0]} / $(median "$work/$name-$workers.unshared"), \
            ${medians[4]} / ${medians[1]}" >>"$work/ratios"
        # shellcheck disable=SC2046
        printf '%-26s %9.2f %6.0f %6.0f %9.2f %6.0f %6.0f %6.1f %8.1f\n' "$name" "${medians[@]}" \
            $(tail -n 1 "$work/ratios" | cut -d ' ' -f 1,2)
    done
    printf 'As geometric means: %.1f times sooner, of %.1f at best, with %.2f times the tokens\n' \
        "$(geometric_mean 1)" "$(geometric_mean 2)" "$(geometric_mean 3)"
}
