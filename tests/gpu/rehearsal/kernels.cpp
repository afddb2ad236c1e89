// Lets the stand-ins for PyTorch and CuPy launch kernels on the simulated driver, which names a
// kernel after its symbol.
#include <cuda_runtime_api.h>

#include <array>
#include <cstdint>

extern "C" {

[[gnu::visibility("default")]] void bitwise_not_kernel() {}
[[gnu::visibility("default")]] void cupy_add() {}

[[gnu::visibility("default")]] void launch(const void* kernel, void* data) {
    std::int64_t nanoseconds = 1000;
    std::array<void*, 2> arguments{&data, &nanoseconds};
    cudaLaunchKernel(kernel, 1, 1, arguments.data(), 0, nullptr);
}
}
