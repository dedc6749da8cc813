# kerf_attention.assert_close, with each library's arrays. $KERF_PYTHON names the interpreter.
. "$KERF_SOURCE/tests/support/lib.sh"

need_torch
! is_sanitized || skip "Python cannot load a library built with AddressSanitizer"
export PYTHONPATH=$KERF_SOURCE/kernels/python PYTHONDONTWRITEBYTECODE=1 KERF_LIBRARY_DIR=$KERF_BIN/../lib

need_module() {
    "$python" -c "import importlib.util as u; assert u.find_spec('$1')" 2>/dev/null || skip "$python has no $1"
}

# check_arrays MODULE TYPE...: that module's arrays against NumPy's, in each type and as views.
check_arrays() {
    need_module numpy
    need_module "${1%.*}"
    expect_status 0 "$python" - "$@" <<'END'
import importlib, sys, unittest
import numpy
from kerf_attention import assert_close

library, raises = importlib.import_module(sys.argv[1]), unittest.TestCase().assertRaisesRegex
right = (numpy.arange(24) % 3).reshape(2, 3, 4)
wrong = right.copy()
right[1, 2, 1], wrong[1, 2, 1] = 1, 0
for name in sys.argv[2:]:
    array, spoilt = (library.asarray(values).astype(name) for values in (right, wrong))
    assert_close(array, right.astype(bool) if name == "bool" else right)
    assert_close(array.T[::-1, 1:], library.array(array.T[::-1, 1:]), check_dtype=True)
    assert_close(array[0, 0, 1], numpy.float32(1))
    with raises(AssertionError, r"(?s)1 of 24 .*at \[1, 2, 1\]: actual 0(\+0j)?, expected 1"):
        assert_close(spoilt, library.asarray(right).astype(name))
assert "torch" not in sys.modules
END
}

test_numpy_arrays() { check_arrays numpy float64 float32 float16 int64 uint8 bool complex64 '>f4'; }
test_cupy_arrays() { check_arrays cupy float32 float16; }
test_jax_arrays() { check_arrays jax.numpy float32 bfloat16 float8_e4m3fn int32; }

test_the_operators_come_with_pytorch_in_any_order() {
    local imports
    for imports in 'import kerf_attention, importlib.util as u; u.find_spec("torch"); import torch' \
        'import torch, kerf_attention' 'import kerf_attention.flash, torch'; do
        expect_status 0 "$python" -c "$imports; assert torch.ops.kerf.attend"
    done
}

test_the_other_names_bring_pytorch_and_the_operators() {
    need_module numpy
    expect_status 0 "$python" - <<'END'
import sys, unittest
import numpy
import kerf_attention as kerf

records = numpy.array([(1, 2.5), (3, 4.5)], "u1,f4")
kerf.assert_close(records["f1"], numpy.array([2.5, 4.5]))
for unfit in ([1.0], numpy.array(["a"]), records):
    unittest.TestCase().assertRaisesRegex(TypeError, "actual", kerf.assert_close, unfit, records["f1"])
assert "flash_attn_func" in dir(kerf) and not hasattr(kerf, "flash_attn") and "torch" not in sys.modules

from kerf_attention import *

torch = sys.modules["torch"]
assert kerf.flash.flash_attn_func is flash_attn_func and torch.ops.kerf.attend
assert_close(torch.tensor([2.5, 4.5], dtype=torch.bfloat16, requires_grad=True), records["f1"])
END
}

run_tests
