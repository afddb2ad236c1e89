// A CUDA program that is recorded in both ways. CUPTI sees all of it, the plain calls too. The
// macros of <tidemark/cuda.hpp> add labels and zones, and they still record their blocks and
// kernels when CUPTI is held by another tool, or is turned off with TIDEMARK_CUDA=0.
#include <tidemark/cuda.hpp>

#include <cstdio>
#include <cstdlib>

namespace {

constexpr int kCount = 16 << 20;
constexpr std::size_t kBytes = kCount * sizeof(float);
constexpr int kThreads = 256;

__global__ void addScaled(float* sum, const float* values, float factor) {
    const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    sum[index] += factor * values[index];
}

void check(cudaError_t result) {
    if (result == cudaSuccess) return;
    std::fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(result));
    std::exit(1);
}

void addBatch(float* sum, const float* staging, cudaStream_t stream) {
    float* batch = nullptr;
    check(cudaMallocAsync(&batch, kBytes, stream));
    check(cudaMemcpyAsync(batch, staging, kBytes, cudaMemcpyHostToDevice, stream));
    {
        TIDEMARK_CUDA_KERNEL("add batch", stream);
        addScaled<<<kCount / kThreads, kThreads, 0, stream>>>(sum, batch, 0.5F);
    }
    check(cudaGetLastError());
    check(cudaFreeAsync(batch, stream));
}

}  // namespace

int main(int argc, char** argv) {
    const int steps = argc > 1 ? std::atoi(argv[1]) : 100;
    float* sum = nullptr;
    float* staging = nullptr;
    cudaStream_t stream = nullptr;
    check(TIDEMARK_CUDA_MALLOC_LABELED(&sum, kBytes, "sum"));
    check(cudaMallocHost(&staging, kBytes));
    check(cudaStreamCreate(&stream));
    for (int index = 0; index < kCount; ++index) staging[index] = 2;

    check(cudaMemsetAsync(sum, 0, kBytes, stream));
    for (int step = 0; step < steps; ++step) {
        addBatch(sum, staging, stream);
        check(cudaStreamSynchronize(stream));
        TIDEMARK_STEP();
    }
    check(cudaMemcpy(staging, sum, kBytes, cudaMemcpyDeviceToHost));
    std::printf("Each sum is %g after %d steps.\n", staging[0], steps);

    check(cudaStreamDestroy(stream));
    check(cudaFreeHost(staging));
    check(TIDEMARK_CUDA_FREE(sum));
}
