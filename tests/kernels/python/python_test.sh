# The PyTorch package. $KERF_PYTHON names an interpreter that has PyTorch.
. "$KERF_SOURCE/tests/support/lib.sh"

need_torch
! is_sanitized || skip "Python cannot load a library built with AddressSanitizer"
export PYTHONPATH=$KERF_SOURCE/kernels/python PYTHONDONTWRITEBYTECODE=1

run_unittest() {
    expect_status 0 "$python" -m unittest discover --start-directory "$KERF_SOURCE/tests/kernels/python"
}

test_on_the_emulator() {
    ln -s "$KERF_BIN/../tests/emulator/libkerf_attention.so" "$KERF_BIN/../lib/libkerf_assert_close.so" .
    KERF_EMULATED=1 KERF_LIBRARY_DIR=$PWD run_unittest
}

test_on_the_gpu() {
    "$python" -c 'import torch; exit(not torch.cuda.is_available())' || skip "PyTorch sees no GPU"
    KERF_LIBRARY_DIR=$KERF_BIN/../lib run_unittest
}

run_tests
