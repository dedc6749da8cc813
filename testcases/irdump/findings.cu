// One kernel for each finding of `irdump stats`, and two that look alike but are fine. Compile for sm_90a.
extern "C" __device__ int printf(const char *, ...);

extern "C" __global__ void __launch_bounds__(1024, 2) spills(float *p, int n) {
    float kept[48];
#pragma unroll
    for (int i = 0; i < 48; i++)
        kept[i] = p[i * n + threadIdx.x];
#pragma unroll 1
    for (int round = 0; round < n; round++)
#pragma unroll
        for (int i = 0; i < 48; i++)
            kept[i] = kept[i] * kept[(i + 7) % 48] + p[round];
#pragma unroll
    for (int i = 0; i < 48; i++)
        p[i * n + threadIdx.x] = kept[i];
}

extern "C" __global__ void indexes(float *p, int n) {
    float table[32];
    for (int i = 0; i < n; i++)
        table[i] = p[i];
    p[0] = table[n / 2];
}

__device__ __noinline__ float tenth(float x) {
    return x * 0.1;
}

extern "C" __global__ void widens(float *p) {
    p[0] = tenth(p[0]);
}

extern "C" __global__ void prints(float *p) {
    printf("%f\n", p[0]);
}

extern "C" __global__ void serializes(float *p, unsigned long long a, unsigned long long b, int n) {
    float d[4] = {};
    asm volatile("wgmma.fence.sync.aligned;");
    for (int i = 0; i < n; i++) {
        asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0,%1,%2,%3}, %4, %5, 1, 1, 1, 0, 0;"
                     : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                     : "l"(a), "l"(b));
        d[0] += p[i];
    }
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;");
    p[threadIdx.x] = d[0] + d[1] + d[2] + d[3];
}

extern "C" __global__ void means_double(float *p) {
    p[0] = static_cast<double>(p[0]) * 0.1;
}

extern "C" __global__ void clean(float *p) {
    p[threadIdx.x] *= 0.1f;
}
