# ./dev bench planted_triton [BUG...]: plants each bug of tests/kernels/planted in a Triton kernel, and times kerf-attn
# as it finds, shrinks and explains it from an empty Triton cache. The name "none" runs the suite on the right kernel.
set -uo pipefail
. "$KERF_SOURCE/tests/kernels/planted/planted.sh"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
results=${KERF_RESULTS:-$work}

check() {
    PLANTED_BUG=$1 TRITON_CACHE_DIR=$work/$1 "$KERF_BIN/kerf-attn" check --python "$planted/triton_attention.py" \
        --max-failures 3 --explain 1 --save "$work/failures" ${KERF_JOBS:+--jobs "$KERF_JOBS"} >"$results/$1.log"
}

status=0
bugs=${*:-none $(planted_bugs)}
for bug in $bugs; do
    start=$SECONDS verdict=ok
    check "$bug" 2>"$results/$bug.progress"
    case $?:$bug in
    77:*) cat "$results/$bug.log" && exit 77 ;;
    0:none) ;;
    *) [ "$bug" != none ] && is_explained "$bug" "$results/$bug.log" || verdict=WRONG status=1 ;;
    esac
    printf '%-5s %3d s  %s: %s\n' $verdict $((SECONDS - start)) "$bug" \
        "$(grep -E '^Finding|smallest case|^[0-9]+ passed, 0 failed' "$results/$bug.log" | paste -sd' ' | tr -s ' ')"
done
exit $status
