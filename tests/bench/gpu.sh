# ./dev gpu [STEP...]: everything that needs a GPU. It compiles no host code, so programs built elsewhere will do.
# With KERF_RESULTS=DIR, each step also leaves its log and JSON there.
set -uo pipefail
# The first two are mostly one core compiling, and run beside the untimed ones. Timings then have the machine alone.
background_steps=(python training)
untimed_steps=(check sanitize planted exits)
timed_steps=(latency bench schedulers race cliffs functions)
race_parts=(dense backward decode) # run only when they are named
all_steps=("${background_steps[@]}" "${untimed_steps[@]}" "${timed_steps[@]}")

bench=$KERF_SOURCE/tests/bench
python=${KERF_PYTHON:-python3}
export PATH=$KERF_BIN:$PATH PYTHONPATH=$KERF_SOURCE/kernels/python
# Starting a pool of compilers takes longer than these few compiles do.
export TORCHINDUCTOR_COMPILE_THREADS=1

have() {
    "$@" >/dev/null 2>&1 || { echo "skipped: this fails: $*"; return 77; }
}

with_torch() {
    have "$python" -c 'import importlib.util as u; assert u.find_spec("torch")' && "$python" "$@"
}

# race NAME OPTION...: $KERF_PEERS is a pattern for the contenders.
race() {
    with_torch "$bench/race/race.py" --contenders "${KERF_PEERS:-}" --jobs "$(nproc --ignore=3)" --json "$results/$1.json" \
        "${@:2}" && "$python" "$bench/race/score.py" "$results/$1.json"
}

step_python() {
    have "$python" -c 'import torch; assert torch.cuda.is_available()' &&
        "$python" -m unittest discover --start-directory "$KERF_SOURCE/tests/kernels/python"
}

step_training() { with_torch "$bench/attention_training.py"; }

step_check() {
    local status=0
    kerf-attn check --json "$results/check.json" || status=$?
    echo "On the portable kernel:"
    kerf-attn check forward features cache --exclude 'fp8|dim=576|sparse=indices' --tuning kernel=portable || status=$?
    return $status
}

# sanitize TOOL OPTION...
sanitize() {
    local selection=("${@:2}" --exclude 'far|=[0-9]{4}|x1\.\.1500|repeat=..|seq=700|heads=32')
    kerf-attn precompile "${selection[@]}" >/dev/null &&
        compute-sanitizer --tool "$1" --error-exitcode 1 kerf-attn check "${selection[@]}" --in-process --no-save
}

step_sanitize() {
    have compute-sanitizer --version && sanitize memcheck --sample 300 &&
        sanitize racecheck forward features --sample 16 --tuning kernel=portable
}

step_exits() { with_torch "$bench/attention_exits.py"; }
step_planted() { bash "$bench/planted_bugs.sh"; }

# The first call's compile, from an empty cache, and a warm call through PyTorch. bench has the warm call from C.
step_latency() {
    KERF_CACHE_DIR=$scratch/cache FA_LOG_LEVEL=1 kerf-attn precompile \
        --case 'heads=16 seq=4096 causal {|tuning=kernel=portable|backward}' \
        --case 'heads=32 kv_heads=8 seq_q=1 seq_k=8192 cache' 2>&1 | grep ': compiled in' && with_torch "$bench/attention_host.py"
}

step_bench() { kerf-attn bench --json "$results/bench.json"; }
step_schedulers() {
    kerf-attn bench ragged --filter causal --tuning=scheduler={single,static,dynamic} --json "$results/schedulers.json"
}
step_race() { race race; }
step_cliffs() { with_torch "$bench/race/cliffs.py" --json "$results/cliffs.json"; }
step_functions() { with_torch "$bench/race/functions.py" --json "$results/functions.json"; }
step_dense() { race dense --only ^dense --direction forward; }
step_backward() { race backward --only ^dense --direction backward; }
step_decode() { race decode --only ^contiguous; }

run_step() {
    local start=$SECONDS verdict=FAILED
    echo "== $1"
    "step_$1" 2>&1
    case $? in
    0) verdict=passed ;;
    77) verdict=skipped ;;
    esac
    printf '%-8s %-11s %3d s\n' $verdict "$1" $((SECONDS - start)) >>"$scratch/summary"
}

is_chosen() { [[ " ${chosen[*]} " == *" $1 "* ]]; }

run_chosen() {
    for step; do
        if is_chosen "$step"; then run_step "$step" | tee "$results/$step.log"; fi
    done
}

chosen=("$@")
[ $# != 0 ] || chosen=("${all_steps[@]}")
for step; do
    [[ " ${all_steps[*]} ${race_parts[*]} " == *" $step "* ]] || { echo "unknown step '$step'; there are: ${all_steps[*]} ${race_parts[*]}" >&2; exit 2; }
done
probe=$(kerf-attn check --case seq=1 --no-save)
[ $? != 77 ] || { echo "skipped: ${probe#*skipped: }"; exit 77; }

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
results=${KERF_RESULTS:-$scratch}
mkdir -p "$results" || exit 2

for step in "${background_steps[@]}"; do
    run_chosen "$step" >"$scratch/$step.background" &
done
run_chosen "${untimed_steps[@]}"
wait
cat "$scratch"/*.background
run_chosen "${timed_steps[@]}" "${race_parts[@]}"

echo
cat "$scratch/summary"
! grep -q ^FAILED "$scratch/summary"
