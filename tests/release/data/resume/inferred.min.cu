// Reduced by autodd 0.1.0
// Command: nvcc -arch=sm_80 -cubin inferred.min.cu
// Toolchain: nvcc 13.0.88, host gcc 12.2.0
// Failure: ptxas exited with status 255: ptxas error: Entry function 'NAME' uses too much shared data (N bytes, N max)
__global__ void k(float *p) { __shared__ float big[80000]; big[*(int *)p] = 1; *p = big[1]; }
