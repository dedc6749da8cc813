# Times assert_close on two 1 GiB tensors in each format, and measures its memory.
# Needs a Python with PyTorch and NumPy: python3, or the one named by $KERF_PYTHON.
set -eu
here=$(dirname "$0")
exec "${KERF_PYTHON:-python3}" "$here/tensor_files.py" "${KERF_BIN:-$here/../../build/bin}/assert_close" "$@"
