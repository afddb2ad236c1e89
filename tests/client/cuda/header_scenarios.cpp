// <tidemark/cuda.hpp> and <tidemark/rmm.hpp>. This is also built without TIDEMARK_ENABLE.
#define LIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE
#include <tidemark/cuda.hpp>
#include <tidemark/rmm.hpp>

#include <chrono>
#include <cstdlib>
#include <thread>

#include "scenario.hpp"

[[gnu::visibility("default")]] void spin(char* /*data*/, std::int64_t /*nanoseconds*/) {}

namespace {

constexpr std::size_t kMebibyte = 1 << 20;

void launchSpin(cudaStream_t stream, std::int64_t nanoseconds, unsigned blocks = 1) {
    char* data = nullptr;
    void* arguments[] = {&data, &nanoseconds};
    cudaLaunchKernel(reinterpret_cast<const void*>(spin), blocks, 1, arguments, 0, stream);
}

cudaStream_t newStream() {
    cudaStream_t stream = nullptr;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    return stream;
}

// Hands out one block of the device piece by piece, with the interfaces of both CCCL 3.0 and 3.1.
struct Arena {
    char* next = nullptr;
    char* end = nullptr;

    void* allocate_sync(std::size_t size, std::size_t /*alignment*/) {
        if (size > static_cast<std::size_t>(end - next)) throw std::bad_alloc();
        return std::exchange(next, next + size);
    }
    void* allocate(std::size_t size, std::size_t alignment) {
        return allocate_sync(size, alignment);
    }
    void* allocate(cuda::stream_ref /*stream*/, std::size_t size, std::size_t alignment) {
        return allocate_sync(size, alignment);
    }
    void* allocate_async(std::size_t size, std::size_t alignment, cuda::stream_ref /*stream*/) {
        return allocate_sync(size, alignment);
    }
    template <class... Any>
    void deallocate(Any... /*any*/) {}
    template <class... Any>
    void deallocate_sync(Any... /*any*/) {}
    template <class... Any>
    void deallocate_async(Any... /*any*/) {}
    bool operator==(const Arena& other) const { return end == other.end; }
    bool operator!=(const Arena& other) const { return end != other.end; }
};

}  // namespace

SCENARIO(wrappers) {
    float* weights = nullptr;
    char* scratch = nullptr;
    void* tooMuch = nullptr;
    TIDEMARK_CUDA_MALLOC_LABELED(&weights, 3 * kMebibyte, std::string("weights"));
    cudaSetDevice(1);
    TIDEMARK_CUDA_MALLOC(&scratch, kMebibyte);
    cudaSetDevice(0);
    TIDEMARK_CUDA_FREE(scratch);
    TIDEMARK_CUDA_FREE(nullptr);
    tell("result", TIDEMARK_CUDA_MALLOC(&tooMuch, 20000 * kMebibyte));
    tell("lastError", cudaGetLastError());

    cudaStream_t stream = newStream();
    TIDEMARK_MARK("before");
    for (const int milliseconds : {30, 20}) {
        TIDEMARK_CUDA_KERNEL("timed", stream);
        launchSpin(stream, milliseconds * 1'000'000);
    }
    tell("errorAfterScopes", cudaGetLastError());
    std::this_thread::sleep_for(std::chrono::milliseconds(60));
}

SCENARIO(scopesInTrouble) {
    cudaStream_t stream = newStream();
    cudaStream_t captured = newStream();
    {
        TIDEMARK_CUDA_KERNEL("fails", stream);
        launchSpin(stream, 0, 0);
    }
    tell("launchError", cudaGetLastError());

    cudaGraph_t graph = nullptr;
    cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal);
    { TIDEMARK_CUDA_KERNEL("captured", captured); }
    { TIDEMARK_CUDA_KERNEL("beside a capture", stream); }
    TIDEMARK_CUDA_FLUSH();
    cudaStreamEndCapture(captured, &graph);

    { TIDEMARK_CUDA_KERNEL("lost in a reset", stream); }
    cudaDeviceReset();
    { TIDEMARK_CUDA_KERNEL("after a reset", nullptr); }
    TIDEMARK_CUDA_KERNEL("running at exit", nullptr);
    launchSpin(nullptr, 3'600'000'000'000);
}

SCENARIO(resourceAdaptor) {
    Arena arena;
    cudaSetDevice(1);
    cudaMalloc(&arena.next, 8 * kMebibyte);
    arena.end = arena.next + 8 * kMebibyte;
    tidemark::ResourceAdaptor adaptor("rmm", arena);
    const cuda::stream_ref stream(newStream());
    // Through the type-erased reference that RMM's containers hold.
#if CCCL_VERSION >= 3001000
    cuda::mr::resource_ref<cuda::mr::device_accessible> resource(adaptor);
    const auto take = [&](std::size_t size) { return resource.allocate(stream, size, 256); };
    resource.deallocate(stream, take(kMebibyte), kMebibyte, 256);
    resource.deallocate_sync(resource.allocate_sync(kMebibyte, 256), kMebibyte, 256);
#else
    cuda::mr::async_resource_ref<cuda::mr::device_accessible> resource(adaptor);
    const auto take = [&](std::size_t size) { return resource.allocate_async(size, 256, stream); };
    resource.deallocate_async(take(kMebibyte), kMebibyte, 256, stream);
    resource.deallocate(resource.allocate(kMebibyte, 256), kMebibyte, 256);
#endif
    take(0);
    take(2 * kMebibyte);
    try {
        take(5 * kMebibyte);
    } catch (const std::bad_alloc&) {
        tell("thrown", 1);
    }
}
