# Puts the mock driver, its program and its compute-sanitizer in place, and builds the mock's kernels as $kernels.
. "$KERF_SOURCE/tests/support/lib.sh"
need nvcc

mock=$KERF_BIN/../tests/mock
export PATH=$mock:$KERF_SOURCE/tests/replay/mock:$PATH
export LD_LIBRARY_PATH=$mock${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} KERF_CUPTI=$mock/libcuda.so.1

kernels=$mock/kernels.cubin
if [ ! "$kernels" -nt "$KERF_SOURCE/tests/replay/mock/kernels.cu" ]; then
    nvcc -arch=sm_90 -lineinfo -cubin "$KERF_SOURCE/tests/replay/mock/kernels.cu" -o "$kernels.$$"
    mv "$kernels.$$" "$kernels"
fi

# record STATUS MODE [OPTION...]
record() { expect_status "$1" kerf-replay record "${@:3}" -- kerf-mock-program "$kernels" "$2"; }
