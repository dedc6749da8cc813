# Part of autodd.sh: autodd against the specialists, on the cases that have a bound in seconds.
# shellcheck disable=SC2154 # its variables are autodd.sh's

python_packages=(triton==3.8.0 tilelang==0.1.16)
# Shrink Ray's own list also has a language model's libraries, which are left out like the model.
shrinkray_package=shrinkray==26.9.13.0
shrinkray_needs=(click chardet trio textual textual-plotext humanize libcst exceptiongroup binaryornot black tree-sitter
    'tree-sitter-language-pack>=1.12.2,<2') # 2 lacks a function that it calls
tools=$source_dir/.deps/race

# make_environment NAME PYTHON PIP_ARGUMENT...
make_environment() {
    [ "${KERF_INSTALL:-}" != never ] || return 1
    echo "==> Fetching ${*:3} into $tools/$1" >&2
    "$2" -m venv "$tools/$1" && "$tools/$1/bin/pip" install --quiet --disable-pip-version-check "${@:3}" >&2
}

has_kernel_languages() {
    python -c 'import sys, importlib.metadata as m
sys.exit(any(m.version(name) != version for name, version in (p.split("==") for p in sys.argv[1:])))' \
        "${python_packages[@]}" 2>/dev/null
}

# The failures are those of exact versions. Takes the `python` on PATH if it has them.
need_kernel_languages() {
    has_kernel_languages || PATH=$tools/kernels/bin:$PATH
    has_kernel_languages || { make_environment kernels python3 "${python_packages[@]}" && hash -r && has_kernel_languages; }
}

need_shrinkray() {
    local python
    command -v shrinkray >/dev/null || PATH=$PATH:$tools/shrinkray/bin
    ! command -v shrinkray >/dev/null || return 0
    for python in python3 python3.12 python3.13 "$HOME"/.pyenv/versions/3.1[2-9]*/bin/python; do
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null || continue
        make_environment shrinkray "$python" --only-binary :all: "${shrinkray_needs[@]}" &&
            make_environment shrinkray "$python" --no-deps "$shrinkray_package"
        return
    done
    return 1
}

need_llvm() (
    cd "$source_dir" && source scripts/packages.sh && need_packages llvm-reduce-19:llvm-19
)

# What the case or the peer lacks, in $lack.
check_needs() {
    lack=
    case $1 in
    python* | tilelang) need_kernel_languages || lack="a python with ${python_packages[*]}" ;;
    llc* | llvm_reduce) need_llvm && command -v llvm-reduce-19 >/dev/null || lack="LLVM 19" ;;
    shrinkray) need_shrinkray || lack="Python 3.12 or later" ;;
    esac
}

# A peer's test: whether the file that it is given fails as case.txt says.
write_test() {
    field expect >expect
    cat >test.sh <<SCRIPT
#!/bin/bash
folder=\$(mktemp -d) && trap 'rm -rf "\$folder"' EXIT
cp "\$1" "\$folder/$input" && cd "\$folder" || exit 1
$(case_command "$input") >log 2>&1
[ \$? = $(field exit) ] && grep -qEf "$PWD/expect" log
SCRIPT
    chmod +x test.sh
}

# Each run_ function reduces $input into the folder `result`, within $1 seconds.
run_autodd() {
    local others command
    read -ra others <<<"$(field files)"
    read -ra command <<<"$(case_command "$input")"
    autodd "$input" "${others[@]}" -o "result$([ ${#others[@]} != 0 ] || echo "/$input")" -j "$jobs" --trace \
        --time-limit "$1" -- "${command[@]}"
}

run_tilelang() {
    cp "$input" result
    timeout -k 5 "$1" python -m tilelang.autodd "$input" --err-msg "$(field expect | tr -d "\\\\")" \
        -o "result/$input" -j "$jobs" || [ $? -ge 124 ]
}

# A file with no extension keeps it from downloading a grammar. It knows Python by the text.
run_shrinkray() {
    write_test
    cp "$input" program
    timeout -s INT -k 5 "$1" shrinkray --no-llm --ui basic --no-history --assume-deterministic --input-type arg \
        --parallelism "$jobs" ./test.sh program || [ $? -ge 124 ] || return
    cp program "result/$input"
}

run_llvm_reduce() {
    write_test
    timeout -k 5 "$1" llvm-reduce-19 --test "$PWD/test.sh" -j "$jobs" -o "result/$input" "$input" || [ $? -ge 124 ]
}

# Each file is counted away from the others, or its headers would count twice.
count_all() {
    local file total=0
    for file in "$input" $(field files); do
        cp "$file" "$work/lone.${file##*.}"
        total=$((total + $(count_tokens "$work/lone.${file##*.}")))
    done
    echo "$total"
}

race_row() { printf '%-26s %-12s %7s %7s %8s  %s\n' "$@"; }

# race_once CASE REDUCER SECONDS RUN: adds the tokens and the seconds to the reducer's lists.
race_once() {
    local lists=$work/$1-$2 start
    cp -r "$cases/$1" "$lists-$4"
    cd "$lists-$4" || return
    mkdir result tmp
    # Every run starts with empty caches, and leaves the user's alone.
    local -x TMPDIR=$PWD/tmp TRITON_CACHE_DIR=$PWD/tmp/triton TILELANG_CACHE_DIR=$PWD/tmp/tilelang
    start=$EPOCHREALTIME
    "run_$2" "$3" >log 2>&1 || { tail -n 20 log >&2 && touch "$lists.failed"; }
    calculate '%f\n' "$EPOCHREALTIME - $start" >>"$lists.seconds"
    [ -z "${KEEP:-}" ] || { cp -rT result "$KEEP/$1-$2-$4" && cp log "$KEEP/$1-$2-$4.log"; }
    cp -r result/. .
    count_all >>"$lists.tokens"
    fails_alone "$input" || touch "$lists.wrong"
}

# race CASE REDUCER SECONDS: prints a row. A peer's says how autodd compares.
race() {
    local lists=$work/$1-$2 ours=$work/$1-autodd run tokens seconds remark
    for run in $(seq "${RUNS:-3}"); do
        race_once "$@" "$run"
    done
    tokens=$(median "$lists.tokens")
    seconds=$(median "$lists.seconds")
    if [ "$2" = autodd ]; then
        remark="bounds: $(field bound) tokens, $(field seconds) s"
        [ "$(calculate %d "($tokens <= $(field bound) && $seconds <= $(field seconds))")" = 1 ] || remark+=", MISSED"
        [ ! -e "$lists.wrong" ] && [ ! -e "$lists.failed" ] || wrong=1
    else
        remark="autodd has $(calculate %.2f "$(median "$ours.tokens") / $tokens") of its size"
        remark+=" in $(calculate %.2f "$(median "$ours.seconds") / $seconds") of its time"
        [ "$(calculate %d "($seconds < $3)")" = 1 ] || remark+="; it was stopped"
    fi
    [ ! -e "$lists.failed" ] || remark="it FAILED to run"
    [ ! -e "$lists.wrong" ] || remark+="; a result is WRONG"
    race_row "$1" "${2/_/-}" "$before" "$(calculate %.0f "$tokens")" "$(calculate %.1f "$seconds")" "$remark"
}

race_case() {
    local input before peer lack
    cd "$cases/$1" || return
    input=$(echo buggy.*)
    check_needs "$(field command)"
    [ -z "$lack" ] || { race_row "$1" - - - - "skipped: it needs $lack" && return; }
    before=$(count_all)
    race "$1" autodd "${TIME_LIMIT:-$((2 * $(field seconds)))}"
    for peer in $([ "${PEER_SECONDS:-}" = 0 ] || field peers); do
        check_needs "$peer"
        [ -z "$lack" ] || { race_row "$1" "$peer" - - - "skipped: it needs $lack" && continue; }
        race "$1" "$peer" "${PEER_SECONDS:-$(field seconds)}"
    done
}

bench_race() {
    local name
    # shellcheck disable=SC2046
    [ $# -gt 0 ] || set -- $(cd "$cases" && grep -l '^seconds:' -- */case.txt | cut -d / -f 1)
    race_row "medians of ${RUNS:-3}, $jobs jobs" reducer before after seconds ""
    for name in "$@"; do
        race_case "$name"
    done
}
