# Files that PyTorch and NumPy save, in every type and layout, get PyTorch's verdicts.
. "$KERF_SOURCE/tests/support/lib.sh"

need_torch

test_saved_files() {
    expect_status 0 "$python" -B "$KERF_SOURCE/tests/assert_close/saved_files.py"
    cat "$CAPTURE/stdout"
}

run_tests
