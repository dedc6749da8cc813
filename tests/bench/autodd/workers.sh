# Part of autodd.sh: what many workers gain, on the virtual clock. Every test is real, and runs by itself.
# shellcheck disable=SC2154 # its variables are autodd.sh's

# simulate CASE WORKERS: prints the seconds, the tokens and the tests.
simulate() {
    local input others command
    cp -r "$cases/$1" "$work/$1-$2"
    cd "$work/$1-$2" || return
    input=$(echo buggy.*)
    read -ra others <<<"$(field files) $(field options)"
    read -ra command <<<"$(case_command "$input")"
    KERF_SIMULATED_JOBS=$2 autodd "$input" "${others[@]}" -q -j 1 --json result.json -- "${command[@]}"
    for input in simulated_seconds tokens_after tests; do json_field "$input" result.json; done | xargs
}

bench_workers() {
    local name one many workers=${WORKERS:-64}
    [ $# -gt 0 ] || set -- llc_addrspace_cast nvlink_shared_overflow cudafe_bogus_syntax
    printf '%-26s %23s %23s\n' "seconds, tokens and tests" "1 worker" "$workers workers"
    for name in "$@"; do
        read -ra one <<<"$(simulate "$name" 1)"
        read -ra many <<<"$(simulate "$name" "$workers")"
        printf '%-26s %9.2f %6d %6d %9.2f %6d %6d\n' "$name" "${one[@]}" "${many[@]}"
        calculate '%f\n' "log(${one[0]} / ${many[0]})" >>"$work/gains"
    done
    awk '{ sum += $1 } END { printf "%.1f times sooner, as a geometric mean\n", exp(sum / NR) }' "$work/gains"
}
