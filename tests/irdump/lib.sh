# What irdump's black-box tests share.
# shellcheck source=tests/support/lib.sh
. "$KERF_SOURCE/tests/support/lib.sh"

cases=$KERF_SOURCE/testcases/irdump
need nvcc
need jq

# NVRTC compiles in a tenth of nvcc's time, so tests of the views use it.
quick_dump() {
    local file=$1
    shift
    irdump "$file" --nvrtc --arch sm_90a "$@" >/dev/null 2>"$CAPTURE/stderr" || fail "no dump of $file"
}

cuda_release=$(nvcc --version | grep -oP 'release \K[0-9.]+')
cuda_is_at_least() { printf '%s\n' "$1" "$cuda_release" | sort -CV; }
need_template_arguments() { cuda_is_at_least 13.0 || skip "CUDA $cuda_release may not trace the arguments of templates"; }

expect_json() { jq -e "$1" "$CAPTURE/stdout" >/dev/null || fail "not true: $1"; }
expect_no_stdout() { expect_no_match "$1" "$CAPTURE/stdout"; }
