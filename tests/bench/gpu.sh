# ./dev gpu [STEP...]: everything that needs a GPU. It compiles no host code, so programs built elsewhere will do.
set -uo pipefail
all_steps=(check sanitize planted python bench peers training)
bench=$KERF_SOURCE/tests/bench
python=${KERF_PYTHON:-python3}
export PATH=$KERF_BIN:$PATH PYTHONPATH=$KERF_SOURCE/kernels/python KERF_LIBRARY_DIR=$KERF_BIN/../lib
# Starting a pool of compilers takes longer than these few compiles do.
export TORCHINDUCTOR_COMPILE_THREADS=1

have() {
    "$@" >/dev/null 2>&1 || { echo "skipped: this fails: $*"; return 77; }
}

have_torch() { have "$python" -c 'import torch; assert torch.cuda.is_available()'; }

step_check() {
    kerf-attn check && kerf-attn check forward features cache --exclude fp8 --exclude dim=576 --tuning kernel=portable
}

step_sanitize() {
    local small=(--exclude 'far|=[0-9]{4}|x1\.\.1500|repeat=..|seq=700|heads=32' --in-process --no-save)
    have compute-sanitizer --version || return
    compute-sanitizer --tool memcheck --error-exitcode 1 kerf-attn check "${small[@]}" --sample 150 &&
        compute-sanitizer --tool racecheck --error-exitcode 1 kerf-attn check forward features "${small[@]}" \
            --sample 20 --tuning kernel=portable
}

step_planted() { bash "$bench/planted_bugs.sh"; }
step_python() { have_torch && "$python" -m unittest discover --start-directory "$KERF_SOURCE/tests/kernels/python"; }
step_bench() { kerf-attn bench; }
step_peers() { have_torch && "$python" "$bench/attention_peers.py"; }
step_training() { have_torch && "$python" "$bench/attention_training.py"; }

[ $# != 0 ] || set -- "${all_steps[@]}"
for step; do
    [ "$(type -t "step_$step")" = function ] || { echo "unknown step '$step'; there are: ${all_steps[*]}" >&2; exit 2; }
done
probe=$(kerf-attn check --case seq=1 --no-save)
[ $? != 77 ] || { echo "skipped: ${probe#*skipped: }"; exit 77; }

status=0 summary=
for step; do
    echo "== $step"
    "step_$step"
    case $? in
    0) summary+="passed   $step"$'\n' ;;
    77) summary+="skipped  $step"$'\n' ;;
    *) summary+="FAILED   $step"$'\n' status=1 ;;
    esac
done
printf '\n%s' "$summary"
exit $status
