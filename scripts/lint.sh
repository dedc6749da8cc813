# Part of ./dev: lint and format. The tools' versions are fixed, since each release judges differently.
llvm_version=14.0.6
lint_wheels=(ruff==0.14.0 mypy==1.18.2)

need_lint_tools() {
    local tool wheels=("${lint_wheels[@]}")
    need_packages shellcheck:shellcheck
    for tool in clang-format clang-tidy; do
        [[ $($tool --version 2>/dev/null) == *"version $llvm_version"* ]] || wheels+=("$tool==$llvm_version")
    done
    need_wheels lint "${wheels[@]}"
    export PATH=$deps/lint/bin:$PATH PYTHONPATH=$deps/lint${PYTHONPATH:+:$PYTHONPATH}
}

# Sets `sources` to the given files, or to all of the project's. Test cases are data, and stay as they are.
list_sources() {
    sources=("$@")
    [ $# = 0 ] || return 0
    mapfile -t sources < <(find dev .ci ./* \( -path ./build -o -path ./testcases -o -name data \) -prune -o \
        -type f -printf '%p\n' | sed 's|^\./||' | sort -u)
}

# on_sources REGEX COMMAND...: runs the command on the sources whose names match.
on_sources() {
    printf '%s\n' "${sources[@]}" | { grep -E "$1" || true; } | xargs -r -d '\n' "${@:2}"
}

# lint_step NAME REGEX COMMAND...
lint_step() {
    say "$1"
    on_sources "${@:2}" || failed_steps+=("$1")
}

c_family='\.(c|h|inc|cu|cuh)$'

dev_lint() {
    local failed_steps=()
    need_build_tools
    need_lint_tools
    configure build default
    cmake --build build --target build.ninja >/dev/null # takes in new files
    list_sources "$@"
    lint_step "include layering" "$c_family" awk -f scripts/layering.awk
    lint_step clang-format "$c_family" clang-format --dry-run --Werror
    lint_step shellcheck '\.sh$|^dev$|^\.ci/run$' shellcheck --severity=warning
    lint_step ruff '\.py$' ruff check --quiet
    lint_step "ruff format" '\.py$' ruff format --quiet --check
    lint_step mypy '^(kernels|replay|autodd|launcher)/.*\.py$' python3 -m mypy
    lint_step clang-tidy '\.c$' -n 4 -P "$(nproc)" bash scripts/tidy.sh
    on_sources '^kernels/device/.*\.cu$' bash -c 'cmake --build build --target kerf-attn >/dev/null'
    lint_step "clang-tidy on the kernels" '^kernels/device/.*\.cu$' -n 1 -P "$(nproc)" bash scripts/tidy_device.sh
    if [ ${#failed_steps[@]} != 0 ]; then
        say "Failed: ${failed_steps[*]}"
        return 1
    fi
    say "Lint passed"
}

dev_format() {
    need_lint_tools
    list_sources "$@"
    on_sources "$c_family" clang-format -i
    on_sources '\.py$' ruff format --quiet
}
