# Times assert_close beside torch.testing.assert_close on two 1 GB tensors.
# Needs a Python with PyTorch and NumPy: python3, or the one named by $KERF_PYTHON.
set -eu
here=$(dirname "$0")
exec "${KERF_PYTHON:-python3}" "$here/assert_close.py" "${KERF_BIN:-$here/../../build/bin}/assert_close" "$@"
