// What TIDEMARK_CUDA_MALLOC and TIDEMARK_CUDA_FREE are made of.
#ifndef TIDEMARK_DETAIL_CUDA_MEMORY_HPP
#define TIDEMARK_DETAIL_CUDA_MEMORY_HPP

#include <cuda_runtime.h>
#include <tidemark/backend.h>
#include <tidemark/detail/cupti_hook.hpp>
#include <tidemark/tidemark.hpp>

#include <cstddef>
#include <string>

namespace tidemark::detail {

inline std::string poolOfDevice(int device) {
    std::string pool = "cuda:" + std::to_string(device);
    tidemark_pool(tidemark_text_of(pool), TIDEMARK_POOL_DEVICE, device, {});
    return pool;
}

template <class T>
cudaError_t allocateOnDevice(T** address, std::size_t size, tidemark_text label) {
    int device = 0;
    if (cudaGetDevice(&device) != cudaSuccess) return cudaMalloc(address, size);
    if (CuptiHook::recordsMemory()) {
        CuptiHook::get().setLabel(label);
        const cudaError_t result = cudaMalloc(address, size);
        CuptiHook::get().setLabel({});
        return result;
    }
    const cudaError_t result = cudaMalloc(address, size);
    if (result == cudaSuccess && *address != nullptr) {
        tidemark_alloc_on(tidemark_text_of(poolOfDevice(device)), TIDEMARK_AS_(uint64_t, *address),
                          size, label, tidemark_text_of("device"), 0);
    } else if (std::size_t unused = 0, total = 0; result == cudaErrorMemoryAllocation) {
        cudaMemGetInfo(&unused, &total);
        tidemark_out_of_memory(tidemark_text_of(poolOfDevice(device)), size, unused, total);
    }
    return result;
}

inline cudaError_t freeOnDevice(void* block) {
    cudaPointerAttributes place{};
    if (block != nullptr && cudaPointerGetAttributes(&place, block) == cudaSuccess &&
        place.type == cudaMemoryTypeDevice && !CuptiHook::recordsMemory())
        TIDEMARK_FREE_IN(poolOfDevice(place.device), block);
    return cudaFree(block);
}

}  // namespace tidemark::detail

#endif
