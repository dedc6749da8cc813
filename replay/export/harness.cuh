// The helpers of an exported program, which gets only the paragraphs that it uses. Each defines one name, and
// may use those above it.

typedef unsigned long long word;

inline void check(cudaError_t status) {
    if (status != cudaSuccess) {
        fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(status));
        exit(1);
    }
}

// Keeps away from the other buffers, since compute-sanitizer misses an overrun that lands in one.
inline char *allocate(size_t size, int fill = 0) {
    static char *starts[256], *ends[256];
    static int count;
    char *memory;
    check(cudaMalloc(&memory, size));
    for (int i = 0; i < count && i < 256; i++)
        if (starts[i] < memory + size + 4096 && memory < ends[i] + 4096) {
            char *elsewhere = allocate(size, fill);
            check(cudaFree(memory));
            return elsewhere;
        }
    starts[count % 256] = memory, ends[count % 256] = memory + size, count++;
    check(cudaMemset(memory, fill, size));
    return memory;
}

template <class T> char *global_variable(const T &symbol, size_t size) {
    void *memory;
    check(cudaGetSymbolAddress(&memory, symbol));
    check(cudaMemset(memory, 0, size));
    return (char *)memory;
}

inline cudaLibrary_t load_code(const void *code) {
    cudaLibrary_t library;
    check(cudaLibraryLoadData(&library, code, nullptr, nullptr, 0, nullptr, nullptr, 0));
    return library;
}

inline const void *kernel_in(cudaLibrary_t library, const char *name) {
    cudaKernel_t kernel;
    check(cudaLibraryGetKernel(&kernel, library, name));
    return kernel;
}

inline char *global_in(cudaLibrary_t library, const char *name) {
    void *memory;
    size_t size;
    check(cudaLibraryGetGlobal(&memory, &size, library, name));
    check(cudaMemset(memory, 0, size));
    return (char *)memory;
}

struct bytes {
    unsigned char *data;
    size_t size;
    ~bytes() {
        free(data);
    }
};

inline bytes from_hex(const char *text) {
    size_t size = strlen(text) / 2;
    unsigned char *data = (unsigned char *)calloc(size + 1, 1);
    for (size_t i = 0; i < 2 * size; i++)
        data[i / 2] = data[i / 2] << 4 | (text[i] <= '9' ? text[i] - '0' : text[i] - 'a' + 10);
    return {data, size};
}

static const char *data_path;

inline bytes from_file(long offset, size_t size) {
    FILE *file = fopen(data_path, "rb");
    unsigned char *data = (unsigned char *)malloc(size);
    if (!file || !data || fseek(file, offset, SEEK_SET) || fread(data, 1, size, file) != size) {
        fprintf(stderr, "cannot read %s; give the path of the data as an argument\n", data_path);
        exit(2);
    }
    fclose(file);
    return {data, size};
}

inline void upload(char *to, const bytes &from) {
    check(cudaMemcpy(to, from.data, from.size, cudaMemcpyHostToDevice));
}

template <class T, size_t count> void put(char *to, const T (&values)[count]) {
    check(cudaMemcpy(to, values, sizeof values, cudaMemcpyHostToDevice));
}

struct tensor_map {
    word *to;
    int type, rank;
    char *address;
    word sizes[5], strides[5];
    unsigned box[5], steps[5];
    int interleave, swizzle, promotion, fill;
};

inline void encode(const tensor_map &map) {
    typedef int encoder(void *, int, unsigned, void *, const word *, const word *, const unsigned *,
                        const unsigned *, int, int, int, int);
    encoder *function = (encoder *)dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuTensorMapEncodeTiled");
    alignas(128) word encoded[16];
    check((cudaError_t)function(encoded, map.type, map.rank, map.address, map.sizes, map.strides, map.box,
                                map.steps, map.interleave, map.swizzle, map.promotion, map.fill));
    memcpy(map.to, encoded, sizeof encoded);
}

inline void prefer_shared_memory(const void *kernel, int percent) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout, percent));
}

inline void launch(const void *kernel, dim3 grid, dim3 block, unsigned shared_bytes, void **arguments) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
    check(cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes));
}

inline void launch_with(const void *kernel, dim3 grid, dim3 block, unsigned shared_bytes, void **arguments,
                        dim3 cluster, bool cooperative, bool overlaps_previous) {
    cudaLaunchAttribute attributes[3] = {{cudaLaunchAttributeCooperative},
                                         {cudaLaunchAttributeProgrammaticStreamSerialization},
                                         {cudaLaunchAttributeClusterDimension}};
    attributes[0].val.cooperative = cooperative;
    attributes[1].val.programmaticStreamSerializationAllowed = overlaps_previous;
    attributes[2].val.clusterDim = {cluster.x, cluster.y, cluster.z};
    cudaLaunchConfig_t config = {grid, block, shared_bytes, 0, attributes, cluster.x ? 3u : 2u};
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
    if (cluster.x * cluster.y * cluster.z > 8)
        check(cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
    check(cudaLaunchKernelExC(&config, kernel, arguments));
}

inline bytes download(const char *from, size_t size) {
    unsigned char *data = (unsigned char *)malloc(size);
    check(cudaMemcpy(data, from, size, cudaMemcpyDeviceToHost));
    return {data, size};
}

inline bool same_bytes(const char *name, const char *buffer, const bytes &expected) {
    const bytes &actual = download(buffer, expected.size);
    size_t wrong = 0;
    for (size_t i = 0; i < expected.size; i++)
        wrong += actual.data[i] != expected.data[i];
    if (wrong)
        fprintf(stderr, "wrong result: %zu of %zu bytes of %s\n", wrong, expected.size, name);
    return !wrong;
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
inline bool close_rows(const char *name, const char *buffer, int exponent_bits, int mantissa_bits, size_t dim,
                       double atol, double rtol, const bytes &rows, const bytes &values) {
    size_t width = (1 + exponent_bits + mantissa_bits) / 8, wrong = 0, nans = 0;
    char first[48], last[48]; // a count alone would suit many another bug
    for (size_t row = 0; row < rows.size / sizeof(word); row++) {
        const bytes &actual = download(buffer + ((word *)rows.data)[row], dim * width);
        for (size_t i = 0; i < dim; i++) {
            unsigned code = 0;
            memcpy(&code, actual.data + i * width, width);
            double got = widen(code, exponent_bits, mantissa_bits),
                   want = ((float *)values.data)[row * dim + i];
            if (got == want || (std::isfinite(want) && fabs(got - want) <= atol + rtol * fabs(want)))
                continue;
            snprintf(last, sizeof last, "[%zu] = %.2g", row * dim + i, got);
            if (!wrong++)
                strcpy(first, last);
            nans += got != got;
        }
    }
    if (wrong)
        fprintf(stderr, "wrong result: %zu of %zu values of %s, %zu NaN, from %s to %s\n", wrong,
                values.size / 4, name, nans, first, last);
    return !wrong;
}
