# For ./dev demo: shrinks the first bundled crash that this machine's compiler has.
set -euo pipefail
mkdir -p build/demo
cd build/demo

for name in cicc_ice_bitcast ptxas_param_alignment nvlink_shared_overflow; do
    folder=$KERF_SOURCE/testcases/autodd/$name
    read -ra command < <(sed -n 's/^command: //p' "$folder/case.txt")
    cp "$folder/buggy.cu" buggy.cu
    rm -f buggy.min.cu
    output=$("${command[@]/'{}'/buggy.cu}" 2>&1) || true
    grep -qE "$(sed -n 's/^expect: //p' "$folder/case.txt")" <<<"$output" || continue

    printf '\nThese %d lines make the compiler fail:\n\n$ %s\n%s\n' "$(wc -l <buggy.cu)" \
        "${command[*]/'{}'/buggy.cu}" "$output"
    printf '\n$ autodd buggy.cu -- %s\n' "${command[*]}"
    "$KERF_BIN/autodd" buggy.cu -- "${command[@]}"
    printf 'That file, in build/demo, starts with the command and the versions for a bug report.\n'
    exit
done
printf 'dev: error: this nvcc has none of the bundled bugs. Its last words were:\n%s\n' "$output" >&2
exit 1
