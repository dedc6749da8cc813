# Helpers for black-box tests. A script sources this, defines test_* functions and calls run_tests.
# Each function runs under `set -e` in an empty folder, with the built programs first on PATH.
set -u
PATH="$KERF_BIN:$PATH"

fail() {
    echo "FAILED: $*"
    for stream in stdout stderr; do
        [ ! -s "$CAPTURE/$stream" ] || { echo "--- $stream"; tail -n 40 "$CAPTURE/$stream"; }
    done
    exit 1
}

# Ends one test, or the whole script when called outside a test.
skip() {
    echo "skipped: $*"
    exit 77
}

need() {
    command -v "$1" >/dev/null || skip "$1 is not installed"
}

# Sets `python` to an interpreter that has PyTorch.
need_torch() {
    python=${KERF_PYTHON:-python3}
    "$python" -c 'import importlib.util as u; assert u.find_spec("torch")' 2>/dev/null ||
        skip "$python has no PyTorch; set KERF_PYTHON"
}

is_sanitized() { ldd "$KERF_BIN/kerf-attn" | grep -q libasan; }

has_libclang() { irdump --version --verbose | grep -qE '^ *libclang +[0-9]'; }

# Also puts it on PATH: irdump finds one that ./dev fetched by itself.
need_found_tool() {
    local path
    path=$(irdump --version --verbose | grep -oP "^ *$1 +[0-9.]+ +\K/.*") || skip "$1 is not installed"
    PATH=$PATH:$(dirname "$path")
}

need_nvdisasm() { need_found_tool nvdisasm; }

# expect_status STATUS COMMAND...: keeps the output in $CAPTURE/stdout and $CAPTURE/stderr.
expect_status() {
    local want=$1 got=0
    shift
    "$@" >"$CAPTURE/stdout" 2>"$CAPTURE/stderr" || got=$?
    [ "$got" = "$want" ] || fail "exit $got, not $want: $*"
}

expect_match() { grep -qE -- "$1" "$2" || fail "no /$1/ in $2"; }
expect_no_match() { [ -e "$2" ] && ! grep -qE -- "$1" "$2" || fail "/$1/ is in $2, or it is missing"; }
expect_stdout() { expect_match "$1" "$CAPTURE/stdout"; }
expect_stderr() { expect_match "$1" "$CAPTURE/stderr"; }
expect_equal() { [ "$1" = "$2" ] || fail "'$1' is not '$2'"; }

# KERF_TEST=REGEX runs only the functions that match.
run_tests() {
    local name passed=0 failed=0 skipped=0
    tests_root=$(mktemp -d)
    trap 'rm -rf "$tests_root"' EXIT
    for name in $(compgen -A function test_ | grep -E -- "${KERF_TEST:-.}"); do
        CAPTURE=$tests_root/$name.capture
        mkdir "$tests_root/$name" "$CAPTURE"
        (set -e; cd "$tests_root/$name"; "$name")
        case $? in
        0) passed=$((passed + 1)); echo "ok $name" ;;
        77) skipped=$((skipped + 1)); echo "skipped $name" ;;
        *) failed=$((failed + 1)); echo "not ok $name" ;;
        esac
    done
    echo "$passed passed, $failed failed, $skipped skipped"
    [ $failed = 0 ] || exit 1
    [ $passed -gt 0 ] || exit 77
}
