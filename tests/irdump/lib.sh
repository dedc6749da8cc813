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

# Also puts it on PATH: irdump finds one that ./dev fetched by itself.
need_nvdisasm() {
    local path
    path=$(irdump --version --verbose | grep -oP '^ *nvdisasm +[0-9.]+ +\K/.*') || skip "nvdisasm is not installed"
    PATH=$PATH:$(dirname "$path")
}

need_cuda_13() { nvcc --version | grep -qE 'release (1[3-9]|[2-9][0-9])' || skip "before CUDA 13, cicc $1"; }

expect_json() { jq -e "$1" "$CAPTURE/stdout" >/dev/null || fail "not true: $1"; }
expect_no_stdout() { expect_no_match "$1" "$CAPTURE/stdout"; }
