#!/usr/bin/env bash
# irdump on a small kernel, an attention kernel and a CuTe program.
#
#   irdump.sh           the default dump beside nvcc, each view of a full dump, and the page's scrolling
#   irdump.sh stages    all eight stages for sm_90a and sm_100, checked against a plain build
#   irdump.sh page      a first page of the CuTe program
#   irdump.sh LIBRARY   listing a library beside cuobjdump, and showing one kernel of the module that has the most
#
#   CUTLASS=DIR   the prefix of the CUTLASS headers, without which the CuTe program is skipped
#   REPEATS=N     runs of each compile, page or library, of which the median counts (3)
set -euo pipefail
source_dir=${KERF_SOURCE:-$(cd "$(dirname "$0")/../.." && pwd)}
PATH=${KERF_BIN:-$source_dir/build/bin}:$PATH
# shellcheck source=tests/irdump/browser.sh
. "$source_dir/tests/irdump/browser.sh"
# shellcheck source=tests/irdump/instructions.sh
. "$source_dir/tests/irdump/instructions.sh"
[ -x /usr/bin/time ] || { echo "This benchmark needs GNU time, from the package 'time'." >&2 && exit 2; }
[ ! -f "${1:-}" ] || library=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

programs=(small attention)
flags=(-std=c++17)
cp "$source_dir/testcases/irdump/row_sum.cu" small.cu
if [ -n "${CUTLASS:-}" ]; then
    programs+=(cute)
    flags+=(--expt-relaxed-constexpr "-I$CUTLASS/include")
    cp "$source_dir/testcases/autodd/ptxas_wgmma_serialized/buggy.cu" cute.cu
else
    echo "The CuTe program is skipped: set CUTLASS to the prefix of its headers."
fi

emit_attention() { kerf-attn emit --arch "$1" --dtype bf16 --head-dim 128 --causal >attention.cu; }

# measure COMMAND...: prints wall seconds, CPU seconds and peak megabytes.
measure() {
    local start=$EPOCHREALTIME
    /usr/bin/time -o usage -f '%U %S %M' "$@" >/dev/null 2>errors || { cat errors >&2 && return 1; }
    awk -v start="$start" -v end="$EPOCHREALTIME" '{ print end - start, $1 + $2, $3 / 1024 }' usage
}

median() { sort -g | sed -n "$(((${REPEATS:-3} + 1) / 2))p"; }

dump_costs() {
    local program command
    printf '\n%-10s %21s %21s %13s\n' '' 'nvcc -c --keep' irdump ratio
    printf '%-10s %10s %10s %10s %10s %6s %6s\n' program 'wall s' 'CPU s' 'wall s' 'CPU s' wall CPU
    for program in "${programs[@]}"; do
        command=(nvcc "${flags[@]}" '-gencode=arch=compute_90a,code=sm_90a' -c "$program.cu")
        mkdir -p kept
        rm -f nvcc.times irdump.times
        for _ in $(seq "${REPEATS:-3}"); do
            measure "${command[@]}" --keep --keep-dir kept >>nvcc.times
            measure irdump "$program.cu" -- "${command[@]}" >>irdump.times
        done
        echo "$program $(median <nvcc.times) $(median <irdump.times)" |
            awk '{ printf "%-10s %10.2f %10.2f %10.2f %10.2f %6.2f %6.2f\n", $1, $2, $3, $5, $6, $5 / $2, $6 / $3 }'
    done
}

view_costs() {
    local file=${programs[-1]}.cu view
    measure irdump "$file.irdump" --all | awk -v file="$file" '{ printf "\nThe other stages of %s: %.1f s\n", file, $1 }'
    irdump html "$file" >/dev/null
    printf '%-44s %8s %8s %8s\n' 'view (median of 5)' 'wall ms' 'CPU ms' MB
    for view in 'show '{ii,host,templates,device,nvvm,mir,ptx,sass} 'show '{ii,host,templates,device}' --system --color always' \
        'show device --kernel .' 'show sass --line 1-9999' passes stats "diff $file.irdump" html; do
        # shellcheck disable=SC2086 # a view is several words
        for _ in 1 2 3 4 5; do measure irdump $view "$file"; done | sort -g | sed -n 3p |
            awk -v view="$view" '{ printf "%-44s %8.0f %8.0f %8.0f\n", view, $1 * 1000, $2 * 1000, $3 }'
    done
}

page_cost() {
    [ -n "$(find_browser)" ] || { echo "The page is skipped: Chromium is not installed." && return; }
    write_long_ptx >long.ptx
    irdump html long.ptx >/dev/null
    printf '\nJumping through 100,000 lines in the page: '
    run_in_page long.ptx.html "$source_dir/tests/irdump/data/scroll_long_stage.js" |
        jq -r '"\(.milliseconds * 10 | round / 10) ms a screen, at most \(.mostRows) rows in the document"'
}

# report_median LABEL SETUP COMMAND...
report_median() {
    for _ in $(seq "${REPEATS:-3}"); do eval "$2" && measure "${@:3}"; done | median |
        awk -v label="$1" '{ printf "%-36s %6.2f s wall %6.2f s CPU %6.0f MB\n", label, $1, $2, $3 }'
}

first_page() {
    report_median "a first page of ${programs[-1]}.cu" 'rm -rf ./*.irdump' \
        irdump html "${programs[-1]}.cu" -- "${flags[@]}" '-gencode=arch=compute_90a,code=sm_90a' -c
}

library_costs() {
    report_median 'cuobjdump -res-usage' : cuobjdump -res-usage "$library"
    report_median 'irdump list, the first time' 'rm -rf dump' irdump list "$library" -o dump
    report_median 'irdump list, again' : irdump list "$library" -o dump
    local kernel arch
    read -r kernel arch < <(jq -r '[.targets[] | select(.arch | startswith("sm_"))] | max_by(.kernels | length) |
        "\(.kernels[0].name) \(.arch)"' dump/manifest.json)
    report_median 'irdump show sass, one kernel' 'rm -rf dump/stages' irdump show sass "$library" -o dump -k "$kernel" --arch "$arch"
    diff <(cuobjdump -res-usage "$library" | grep -A1 '^ Function' | grep -oP 'Function \K[^:]+|REG.* SHARED:\d+' | paste - - | sort) \
        <(jq -r '.targets[].kernels[] | select(.registers) |
            "\(.name)\tREG:\(.registers) STACK:\(.stack_bytes) SHARED:\(.shared_bytes + .reserved_shared_bytes)"' dump/manifest.json | sort) >differences ||
        true
    echo "$(grep -c '^[<>]' differences) lines of names, registers, stack and shared memory differ from cuobjdump's"
}

# same_as_plain STAGE TEXT_FILE PROGRAM: prints the instructions' count, or fails if they differ.
same_as_plain() {
    irdump show "$1" "$3.cu" --raw | "$1_instructions" >dumped.txt
    "$1_instructions" <"$2" | cmp - dumped.txt >&2
    wc -l <dumped.txt
}

all_stages() {
    local arch program stage ptx sass
    for arch in sm_90a sm_100; do
        emit_attention $arch
        for program in "${programs[@]}"; do
            measure irdump "$program.cu" --all -- "${flags[@]}" -arch=$arch >/dev/null
            printf '%s for %s, lines:' "$program" $arch
            for stage in ii host templates device nvvm mir ptx sass; do
                irdump show $stage "$program.cu" >shown.txt
                printf ' %s %d' $stage "$(wc -l <shown.txt)"
            done
            mkdir -p plain
            measure nvcc "${flags[@]}" -arch=$arch -cubin "$program.cu" --keep --keep-dir plain -o plain.cubin >/dev/null
            nvdisasm -c plain.cubin >plain.sass
            ptx=$(same_as_plain ptx "plain/$program.ptx" "$program")
            sass=$(same_as_plain sass plain.sass "$program")
            printf '\n  as in a plain build: %d lines of PTX, %d of SASS\n' "$ptx" "$sass"
            irdump stats "$program.cu" | sed -n '/^  \[/p'
        done
    done
}

shopt -s inherit_errexit
if [ "${1:-}" = stages ]; then
    all_stages
elif [ "${1:-}" = page ]; then
    emit_attention sm_90a
    first_page
elif [ -n "${library:-}" ]; then
    library_costs
else
    emit_attention sm_90a
    dump_costs
    view_costs
    page_cost
fi
