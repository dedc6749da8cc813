# Gives each of the five programs on PATH one real job, in the working folder. It reads nothing from the checkout,
# so it also tries a .deb or a tarball on another machine.
set -euxo pipefail

cat >kernel.cu <<'END'
__device__ float twice(float x) { return 2 * x; }
__global__ void scale(float *out) {
    __shared__ float tile[80000];
    tile[threadIdx.x] = twice(out[threadIdx.x]);
    __syncthreads();
    out[threadIdx.x] = tile[threadIdx.x ^ 1];
}
END
autodd kernel.cu -- -arch=sm_80 -cubin
grep -q __shared__ kernel.min.cu
[ "$(grep -c twice kernel.min.cu)" = 0 ]

sed -i 's/80000/256/' kernel.cu
irdump kernel.cu -o dump -- -arch=sm_80
irdump show ptx dump >ptx.txt
grep -q 'st\.shared' ptx.txt

printf abcd >actual.bin
printf abce >expected.bin
assert_close actual.bin expected.bin --dtype uint8 --atol 1
assert_close actual.bin expected.bin --dtype uint8 >report.txt || [ $? = 1 ]
grep -q '1 of 4' report.txt

kerf-attn emit --arch sm_80 --dtype bf16 --head-dim 128 --causal >attention.cu
grep -q __global__ attention.cu

kerf-replay record -- sh -c 'test -f "$CUDA_INJECTION64_PATH"' 2>record.txt
grep -q 'never started CUDA' record.txt
