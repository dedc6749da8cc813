# ./dev bench replay [reduce|step|again|search|large...]: from programs to small repros, how faithful replays are, and
# what recording costs. It needs a GPU, and PyTorch, Triton and CuPy in $KERF_PYTHON. $KERF_RESULTS keeps the repros.
set -euo pipefail
export PATH=$KERF_BIN:$PATH PYTHONPATH=$KERF_SOURCE/kernels/python KERF_LIBRARY_DIR=$KERF_BIN/../lib
program=("${KERF_PYTHON:-python3}" "$KERF_SOURCE/tests/bench/replay_step.py")
jobs=${JOBS:-$(nproc)}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

record_step() {
    [ -d launches ] || kerf-replay record --launch 1- -- "${program[@]}" once
}

# Replays the bundles that stdin names, each in a fresh process. Counts the verdicts, and shows the unusual ones.
replay_all() {
    xargs -P "$jobs" -n 1 sh -c 'kerf-replay run "$0" --runs 2 >"$$.out" 2>&1 || true'
    { grep -L 'byte for byte' ./*.out || true; } | xargs -r cat
    cat ./*.out | grep -oP '(matches|does not match) the recording[a-z ]*|error:' | sort | uniq -c
    echo "$(grep -l relocated ./*.out | wc -l) had buffers relocated"
    rm ./*.out
}

# reduce NAME PROGRAM...
reduce() {
    autodd -j 3 -o "$1.cu" -- "${@:2}" >"$1.log" 2>&1 || tail "$1.log"
    grep -h "^$1.cu: \|^// Input:\|^// Result:" "$1.log" "$1.cu"
    [ -z "${KERF_RESULTS:-}" ] || cp "$1.cu" "$1.log" "$KERF_RESULTS"
}

part_reduce() {
    local cases=$KERF_SOURCE/testcases/replay mode
    nvcc "$cases/plain.cu" -o plain
    nvcc -arch=native "$cases/plain.cu" -o without_ptx
    for mode in fault small graph; do reduce "train_$mode" "${program[0]}" "$cases/train.py" $mode & done
    reduce spmv "${program[0]}" "$cases/spmv.py" &
    reduce plain ./plain fault
    reduce without_ptx ./without_ptx fault
    wait
}

part_step() {
    record_step
    printf '%s\n' launches/* | replay_all
}

part_again() {
    record_step
    for _ in {1..100}; do echo launches/000004.kerf; done | replay_all
}

part_search() {
    "${program[@]}" time
    kerf-replay record --fences never -- "${program[@]}" time
}

part_large() {
    "${program[@]}" large
    kerf-replay record --kernel neg -- "${program[@]}" large
    kerf-replay run launch.kerf --runs 1
}

[ $# != 0 ] || set -- reduce step again search large
for part; do
    echo "== $part"
    "part_$part"
done
