# From a failing attention case to a small program: kerf-attn repro with a planted bug, then autodd.
# shellcheck source=tests/support/plant.sh
source "$source_dir/tests/support/plant.sh"

bench_repro() {
    local flags=(-std=c++17 -arch=compute_90a -code=sm_90a) line start=$SECONDS
    nvidia-smi -L >/dev/null 2>&1 || { echo "skipped: there is no GPU" && return; }
    cd "$work" || return
    plant_bug device shared/mask.h 'position + rule->right + 1' 'position + rule->right + 2'
    KERF_DEVICE_SOURCE=$work/device kerf-attn repro 'heads=2 dim=64 seq=200 causal' -j "$jobs" -o buggy.cu
    nvcc "${flags[@]}" buggy.cu -o before
    line=$({ ./before 2>&1 || true; } | sed -n 1p)
    echo "after $((SECONDS - start)) s, $(count_free_tokens buggy.cu) tokens outside frozen code give: $line"
    autodd buggy.cu --run --err-msg "$line" -j "$jobs" --time-limit $((${TIME_LIMIT:-480} - SECONDS + start)) \
        --json result.json --trace -- "${flags[@]}" >trace.log 2>&1
    keep repro
    echo "after $((SECONDS - start)) s and $(json_field tests result.json) tests, $(count_free_tokens buggy.min.cu) do; the mask is now:"
    grep -B2 0xff800000 buggy.min.cu
    nvcc "${flags[@]}" -w buggy.min.cu -o after
    grep -qF "$line" <(./after 2>&1) || { echo WRONG && return 1; }
}
