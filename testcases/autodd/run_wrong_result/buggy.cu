// A fused transformer sub-layer for one tile of rows: layer norm, a matrix product, bias, an activation,
// dropout, a residual, and per-row int8 quantisation. It is right with -G and wrong with -O3.
constexpr int kWarp = 32;
constexpr int kThreads = 128;
constexpr int kTileRows = 16;
constexpr int kTileCols = 32;
constexpr int kTileDepth = 32;
constexpr int kRowsPerThread = kTileRows * kTileCols / kThreads;
constexpr int kBins = 16;

// autodd: freeze-start
struct Layer {
  const float *input, *weight, *bias, *gamma, *beta, *residual;
  float *output, *row_scale, *row_mean;
  signed char *codes;
  unsigned *histogram;
  int rows, cols, depth, activation;
  float keep_probability;
};
// autodd: end-freeze

__device__ float warp_sum(float x) {
  for (int step = kWarp / 2; step > 0; step >>= 1) x += __shfl_xor_sync(0xffffffffu, x, step);
  return x;
}

__device__ float warp_max(float x) {
  for (int step = kWarp / 2; step > 0; step >>= 1) x = fmaxf(x, __shfl_xor_sync(0xffffffffu, x, step));
  return x;
}

__device__ unsigned mix(unsigned x) {
  x = (x ^ (x >> 16)) * 0x7feb352du;
  x = (x ^ (x >> 15)) * 0x846ca68bu;
  return x ^ (x >> 16);
}

__global__ void fused_layer(Layer p) {
  __shared__ float tile_a[kTileRows][kTileDepth + 1];
  __shared__ float tile_b[kTileDepth][kTileCols + 1];
  __shared__ float tile_c[kTileRows][kTileCols + 1];
  __shared__ float mean[kTileRows];
  __shared__ float inverse_deviation[kTileRows];
  __shared__ float peak[kTileRows];
  __shared__ unsigned bins[kBins];

  const int lane = threadIdx.x % kWarp;
  const int warp = threadIdx.x / kWarp;
  const int warps = kThreads / kWarp;
  const int first_row = blockIdx.x * kTileRows;
  __builtin_assume(p.activation < 2);

  if (threadIdx.x < kBins) {
    bins[threadIdx.x] = 0;
  }
  if (threadIdx.x < kTileRows) {
    peak[threadIdx.x] = 1e-8f;
  }

  // The mean of each row, a warp to a row.
  for (int r = warp; r < kTileRows; r += warps) {
    const int row = first_row + r;
    float sum = 0.f;
    if (row < p.rows) {
      for (int k = lane; k < p.depth; k += kWarp) {
        sum += p.input[row * p.depth + k];
      }
    }
    sum = warp_sum(sum);
    if (lane == 0) {
      mean[r] = sum / p.depth;
    }
  }
  __syncthreads();

  // Its variance, in a second pass for accuracy.
  for (int r = warp; r < kTileRows; r += warps) {
    const int row = first_row + r;
    float squares = 0.f;
    if (row < p.rows) {
      for (int k = lane; k < p.depth; k += kWarp) {
        const float centred = p.input[row * p.depth + k] - mean[r];
        squares = fmaf(centred, centred, squares);
      }
    }
    squares = warp_sum(squares);
    if (lane == 0) {
      inverse_deviation[r] = rsqrtf(squares / p.depth + 1e-5f);
      if (row < p.rows) {
        p.row_mean[row] = mean[r];
      }
    }
  }
  __syncthreads();

  for (int first_col = 0; first_col < p.cols; first_col += kTileCols) {
    float acc[kRowsPerThread];
#pragma unroll
    for (int i = 0; i < kRowsPerThread; ++i) {
      acc[i] = 0.f;
    }

    for (int first_k = 0; first_k < p.depth; first_k += kTileDepth) {
      // Normalise while loading.
      for (int i = threadIdx.x; i < kTileRows * kTileDepth; i += kThreads) {
        const int r = i / kTileDepth;
        const int k = first_k + i % kTileDepth;
        float value = 0.f;
        if (first_row + r < p.rows && k < p.depth) {
          value = p.input[(first_row + r) * p.depth + k];
          value = (value - mean[r]) * inverse_deviation[r];
          value = fmaf(value, p.gamma[k], p.beta[k]);
        }
        tile_a[r][i % kTileDepth] = value;
      }
      for (int i = threadIdx.x; i < kTileDepth * kTileCols; i += kThreads) {
        const int k = first_k + i / kTileCols;
        const int col = first_col + i % kTileCols;
        float value = 0.f;
        if (k < p.depth && col < p.cols) {
          value = p.weight[k * p.cols + col];
        }
        tile_b[i / kTileCols][i % kTileCols] = value;
      }
      __syncthreads();

#pragma unroll 8
      for (int k = 0; k < kTileDepth; ++k) {
        const float b = tile_b[k][lane];
#pragma unroll
        for (int i = 0; i < kRowsPerThread; ++i) {
          acc[i] = fmaf(tile_a[warp + i * warps][k], b, acc[i]);
        }
      }
      __syncthreads();
    }

    const int col = first_col + lane;
#pragma unroll
    for (int i = 0; i < kRowsPerThread; ++i) {
      const int r = warp + i * warps;
      const int row = first_row + r;
      const bool inside = row < p.rows && col < p.cols;
      float x = acc[i];
      if (inside) {
        x += p.bias[col];
      }

      switch (p.activation) {
        case 1:
          x = fmaxf(x, 0.f);
          break;
        case 2: {
          const float inner = 0.7978846f * (x + 0.044715f * x * x * x);
          x = 0.5f * x * (1.f + tanhf(inner));
          break;
        }
        case 3:
          x = x / (1.f + __expf(-x));
          break;
        default:
          break;
      }

      // Cap outliers softly, so that one of them does not use up the codes of its row.
      if (fabsf(x) > 4.f) {
        const float excess = fabsf(x) - 4.f;
        const float capped = 4.f + log1pf(excess);
        x = copysignf(capped, x);
      }
      if (isnan(x)) {
        x = 0.f;
      }

      if (p.keep_probability < 1.f) {
        const unsigned bits = mix(row * 0x9e3779b9u + col);
        const float uniform = (bits >> 8) * (1.f / 16777216.f);
        if (uniform < p.keep_probability) {
          x /= p.keep_probability;
        } else {
          x = 0.f;
        }
      }

      if (inside && p.residual != nullptr) {
        x += p.residual[row * p.cols + col];
      }
      tile_c[r][lane] = inside ? x : 0.f;
    }
    __syncthreads();

    // Store the tile, and keep each row's largest magnitude.
    for (int r = warp; r < kTileRows; r += warps) {
      const int row = first_row + r;
      const float x = tile_c[r][lane];
      const float largest = warp_max(fabsf(x));
      if (lane == 0) {
        peak[r] = fmaxf(peak[r], largest);
      }
      if (row < p.rows && col < p.cols) {
        p.output[row * p.cols + col] = x;
      }
    }
    __syncthreads();
  }

  // Quantise each row by its own peak.
  for (int r = warp; r < kTileRows; r += warps) {
    const int row = first_row + r;
    const float scale = peak[r] / (p.activation < 2 ? 127.f : 120.f);
    if (lane == 0 && row < p.rows) {
      p.row_scale[row] = scale;
    }
    if (row >= p.rows) {
      continue;
    }
    for (int col = lane; col < p.cols; col += kWarp) {
      const float x = p.output[row * p.cols + col];
      int code = __float2int_rn(x / scale);
      if (code > 127) {
        code = 127;
      }
      if (code < -127) {
        code = -127;
      }
      p.codes[row * p.cols + col] = static_cast<signed char>(code);
      const int bin = (code + 128) * kBins / 256;
      atomicAdd(&bins[bin], 1u);
    }
  }
  __syncthreads();

  // The histogram tells the next calibration how well the range is used.
  if (threadIdx.x < kBins) {
    const unsigned count = bins[threadIdx.x];
    if (count != 0) {
      atomicAdd(&p.histogram[threadIdx.x], count);
    }
  }
}

// autodd: freeze-start
#include <cstdio>

template <class T> T *make(int count) {
  T *array;
  cudaMallocManaged(&array, count * sizeof(T));
  for (int i = 0; i < count; ++i) array[i] = T((i * 37 % 101) * 0.01f + i / 64 * 0.1f);
  return array;
}

int main() {
  const int rows = 40, cols = 48, depth = 64;
  Layer p = {make<float>(rows * depth), make<float>(depth * cols), make<float>(cols), make<float>(depth),
             make<float>(depth), make<float>(rows * cols), make<float>(rows * cols), make<float>(rows),
             make<float>(rows), make<signed char>(rows * cols), make<unsigned>(16), rows, cols, depth, 2, 0.9f};
  fused_layer<<<3, 128>>>(p);
  const cudaError_t status = cudaDeviceSynchronize();
  if (status != cudaSuccess) return std::printf("CUDA error: %s\n", cudaGetErrorString(status)), 1;
  for (int row = 0; row < rows; ++row) std::printf("%.3f\n", p.row_scale[row]);
}
// autodd: end-freeze
