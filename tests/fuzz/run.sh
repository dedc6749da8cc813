# For ./dev fuzz [SECONDS [NAME]]. Each corpus grows in build/fuzz/corpus, and an input that fails is saved in
# build/fuzz.
set -euo pipefail
seconds=${1:-20}
cd "$KERF_SOURCE/build/fuzz"

cases=$KERF_SOURCE/testcases
[ -d dump ] || "$KERF_BIN/irdump" "$cases/walkthrough/rope.cu" --all -o dump >/dev/null

add_seeds() {
    case $1 in
    tensor) cp "$cases"/assert_close/*.{npy,npz,pt,safetensors,csv} "$cases"/assert_close/printed.txt "$2" ;;
    listing) find dump -type f -size -200k -exec cat {} + | split -C 3000 -a 4 - "$2/seed-" ;;
    passes)
        # IR is taken only if its brackets match, so it is cut between functions.
        awk -v RS= -v to="$2" '{ print >(to "/ir-" NR) }' "$cases"/autodd/*/*.ll
        cp "$KERF_SOURCE"/tests/autodd/languages/ssa/*.mlir "$2"
        ;&
    *) find "$cases" dump \( -name '*.cu' -o -name '*.ptx' \) -exec cat {} + | split -C 1000 -a 4 - "$2/seed-" ;;
    esac
}

for fuzzer in bin/fuzz_${2:-*}; do
    name=${fuzzer#bin/fuzz_}
    mkdir -p "corpus/$name"
    add_seeds "$name" "corpus/$name"
    if "$fuzzer" -max_total_time="$seconds" -max_len=4096 -timeout=10 -artifact_prefix="$PWD/$name-" \
        "corpus/$name" >"$name.log" 2>&1; then
        echo "$name: $(tail -n 1 "$name.log")"
    else
        tail -n 60 "$name.log"
        exit 1
    fi
done
