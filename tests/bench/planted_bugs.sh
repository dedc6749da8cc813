# Shows that the suite can fail: plants bugs, one at a time, in a copy of the device source. Needs a GPU.
set -euo pipefail
# shellcheck source=tests/support/plant.sh
source "$KERF_SOURCE/tests/support/plant.sh"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

check() {
    "$KERF_BIN/kerf-attn" check forward --filter 'causal' --exclude 'dim=|dtype=|layout=|lens|=[0-9]{4}|heads=32' \
        --tuning kernel=portable --tuning '' --no-save >"$work/log"
}

# plant NAME FILE OLD NEW
plant() {
    plant_bug "$work/device" "${@:2}"
    if KERF_DEVICE_SOURCE=$work/device check || ! grep -qE '(out|lse): [0-9]+ of [0-9]+ wrong' "$work/log"; then
        echo "MISSED $1: $(tail -n 1 "$work/log")"
        exit 1
    fi
    echo "caught $1: $(tail -n 1 "$work/log" | cut -d' ' -f1-4)"
}

check || { status=$?; cat "$work/log"; exit $status; }
echo "without a bug: $(tail -n 1 "$work/log" | cut -d' ' -f1-4)"
plant "a mask off by one" shared/mask.h 'position + rule->right + 1' 'position + rule->right + 2'
plant "a missed rescale" tile/softmax.cuh 'shift[row] = moved;' 'shift[row] = moved; correction[row] = 1;'
plant "a wrong KV head" forward/work.cuh 'divide(work.first_head, p.group)' 'work.first_head % p.kv_heads'
