// Replays recorded launches and checks their results. Data comes as hexadecimal text, in which a device
// address is FAKE_BASE + buffer * FAKE_STEP + offset.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <vector>

namespace kerf_repro {

typedef unsigned long long word;
typedef std::vector<unsigned char> bytes;

const word FAKE_BASE = 0x7e5a000000000000, FAKE_STEP = 0x10000000000;

struct alignas(64) tensor_descriptor {
    word words[16];
};

static std::vector<char *> buffers;
static std::vector<tensor_descriptor> descriptors;

inline void check(cudaError_t status) {
    if (status != cudaSuccess) {
        fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(status));
        exit(1);
    }
}

inline bytes decode(const char *hex) {
    bytes data(strlen(hex) / 2);
    for (size_t i = 0; i < 2 * data.size(); i++)
        data[i / 2] = data[i / 2] << 4 | (hex[i] <= '9' ? hex[i] - '0' : hex[i] - 'a' + 10);
    return data;
}

inline word relocate(word value) {
    word buffer = (value - FAKE_BASE) / FAKE_STEP;
    return buffer < buffers.size() ? (word)buffers[buffer] + value % FAKE_STEP : value;
}

// What the text does not cover is NaN.
inline void add_buffer(size_t size, const char *hex) {
    bytes data = decode(hex);
    buffers.push_back(nullptr);
    check(cudaMalloc(&buffers.back(), size ? size : 1));
    check(cudaMemset(buffers.back(), 0xff, size));
    check(cudaMemcpy(buffers.back(), data.data(), data.size(), cudaMemcpyHostToDevice));
}

inline void fill(word address, unsigned value, size_t width, size_t count) {
    bytes data(width * count);
    for (size_t i = 0; i < count; i++)
        memcpy(&data[i * width], &value, width);
    check(cudaMemcpy((void *)relocate(address), data.data(), data.size(), cudaMemcpyHostToDevice));
}

inline void add_tensor_map(int type, word address, std::vector<word> sizes, std::vector<word> strides,
                           std::vector<unsigned> box, std::vector<unsigned> steps, int interleave,
                           int swizzle, int promotion, int padding) {
    typedef int encoder(void *, int, unsigned, word, word *, word *, unsigned *, unsigned *, int, int, int,
                        int);
    encoder *encode = (encoder *)dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuTensorMapEncodeTiled");
    descriptors.emplace_back();
    check((cudaError_t)encode(&descriptors.back(), type, sizes.size(), relocate(address), sizes.data(),
                              strides.data(), box.data(), steps.data(), interleave, swizzle, promotion,
                              padding));
}

// Puts real addresses and descriptors in place of the recorded marks.
inline bytes argument(const char *hex) {
    bytes data = decode(hex);
    for (size_t at = 0; at + sizeof(word) <= data.size(); at += sizeof(word)) {
        word &value = *(word *)&data[at], descriptor = value - (FAKE_BASE - FAKE_STEP);
        if (descriptor < descriptors.size()) {
            memcpy(&value, &descriptors[descriptor], sizeof(tensor_descriptor));
            at += sizeof(tensor_descriptor) - sizeof(word);
        } else {
            value = relocate(value);
        }
    }
    return data;
}

inline void launch(const void *kernel, dim3 grid, unsigned threads, unsigned shared_bytes, unsigned cluster,
                   bool overlaps_previous, std::vector<const char *> texts) {
    std::vector<bytes> arguments;
    std::vector<void *> pointers;
    for (const char *text : texts)
        arguments.push_back(argument(text));
    for (bytes &data : arguments)
        pointers.push_back(data.data());
    cudaLaunchAttribute attributes[2] = {};
    cudaLaunchConfig_t config = {grid, dim3(threads), shared_bytes, 0, attributes, 0};
    if (cluster > 1) {
        attributes[config.numAttrs].id = cudaLaunchAttributeClusterDimension;
        attributes[config.numAttrs++].val.clusterDim = {cluster, 1, 1};
    }
    if (overlaps_previous) {
        attributes[config.numAttrs].id = cudaLaunchAttributeProgrammaticStreamSerialization;
        attributes[config.numAttrs++].val.programmaticStreamSerializationAllowed = 1;
    }
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
    check(cudaLaunchKernelExC(&config, kernel, pointers.data()));
}

// Of any IEEE-like format; FP8's largest codes are finite but for one NaN.
inline double widen(unsigned code, int exponent_bits, int mantissa_bits) {
    unsigned top = (1u << exponent_bits) - 1, exponent = code >> mantissa_bits & top;
    unsigned mantissa = code & ((1u << mantissa_bits) - 1);
    double size = ldexp(mantissa + (exponent ? 1u << mantissa_bits : 0),
                        (int)(exponent ? exponent : 1) - (int)(top / 2) - mantissa_bits);
    if (exponent == top && (exponent_bits > 4 || mantissa == 7))
        size = mantissa ? NAN : INFINITY;
    return code >> (exponent_bits + mantissa_bits) ? -size : size;
}

// `rows` holds each row's byte offset as 64 bits, and `values` what is expected there as float32.
inline bool compare(const char *name, size_t buffer, int exponent_bits, int mantissa_bits, size_t dim,
                    double atol, double rtol, const char *rows, const char *values) {
    check(cudaDeviceSynchronize());
    bytes offsets = decode(rows), expected = decode(values), row;
    size_t width = (1 + exponent_bits + mantissa_bits) / 8, count = expected.size() / 4, wrong = 0, nans = 0;
    row.resize(dim * width);
    for (size_t i = 0; i < count; i++) {
        const char *start = buffers[buffer] + ((word *)offsets.data())[i / dim];
        if (i % dim == 0)
            check(cudaMemcpy(row.data(), start, row.size(), cudaMemcpyDeviceToHost));
        unsigned code = 0;
        memcpy(&code, &row[i % dim * width], width);
        double got = widen(code, exponent_bits, mantissa_bits), want = ((float *)expected.data())[i];
        wrong += !(got == want || (std::isfinite(want) && fabs(got - want) <= atol + rtol * fabs(want)));
        nans += got != got;
    }
    if (wrong)
        fprintf(stderr, "wrong result: %zu of %zu values of %s, %zu NaN\n", wrong, count, name, nans);
    return !wrong;
}

} // namespace kerf_repro
