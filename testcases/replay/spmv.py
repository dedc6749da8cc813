"""A CuPy RawKernel, a sparse product, that is given a bad column at step 11."""
import cupy as cp
src = r'''
__device__ float weight(int k, float decay) { float w = 1.f; for (int i = 0; i < k % 4; i++) w *= decay; return w; }
extern "C" __global__ void spmv(const int *starts, const int *cols, const float *vals, const float *x, float *y, int n, float decay) {
    __shared__ float partial[128];
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0.f;
    if (row < n) {
        for (int k = starts[row]; k < starts[row + 1]; k++) {
            float v = vals[k] * weight(k, decay);
            sum += v * x[cols[k]];
        }
    }
    partial[threadIdx.x] = sum;
    __syncthreads();
    if (row < n) y[row] = partial[threadIdx.x] + 0.5f * partial[(threadIdx.x + 1) % 128];
}
'''
k = cp.RawKernel(src, 'spmv')
n = 4096
starts = cp.arange(0, 4 * n + 1, 4, dtype=cp.int32); cols = (cp.arange(4 * n, dtype=cp.int32) * 7) % n
vals = cp.ones(4 * n, dtype=cp.float32); x = cp.ones(n, dtype=cp.float32); y = cp.zeros(n, dtype=cp.float32)
for step in range(20):
    if step == 11: cols[9001] = 1 << 30
    k((n // 128,), (128,), (starts, cols, vals, x, y, cp.int32(n), cp.float32(0.9)))
print(float(y.sum()))
