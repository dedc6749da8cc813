// What the mock's kernels would be. Their cubin gives the recorder names, globals and PTX.
__constant__ float gain;

struct Job {
    float **tables;
    const int *ids;
};

extern "C" __global__ void gather(Job job, float *out) {
    out[blockIdx.x] += gain * job.tables[0][job.ids[blockIdx.x]];
}

extern "C" __global__ void noisy(float *out) {
    out[blockIdx.x] = 1 + clock() * 1e-9f;
}
