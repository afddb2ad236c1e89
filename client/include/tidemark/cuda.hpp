// Records CUDA memory and kernels by hand, for when another tool holds CUPTI:
//
//     TIDEMARK_CUDA_MALLOC_LABELED(&weights, bytes, "weights");
//     {
//         TIDEMARK_CUDA_KERNEL("update", stream);
//         update<<<blocks, threads, 0, stream>>>(weights);
//     }
//     TIDEMARK_CUDA_FREE(weights);
//
// Where Tidemark has CUPTI they add only the label and a zone, so nothing is counted twice. Without
// TIDEMARK_ENABLE the plain CUDA calls are left.
#ifndef TIDEMARK_CUDA_HPP
#define TIDEMARK_CUDA_HPP

#include <cuda_runtime.h>
#include <tidemark/tidemark.hpp>

// These take the arguments of cudaMalloc and cudaFree, and give their results.
#define TIDEMARK_CUDA_MALLOC(address, size) TIDEMARK_CUDA_MALLOC_LABELED(address, size, "")

#ifndef TIDEMARK_ENABLE

#define TIDEMARK_CUDA_MALLOC_LABELED(address, size, label) \
    (TIDEMARK_MARK(label), cudaMalloc(address, size))
#define TIDEMARK_CUDA_FREE(ptr) cudaFree(ptr)
#define TIDEMARK_CUDA_KERNEL(name, stream) TIDEMARK_KERNEL(0, stream, name, 0, 0)
#define TIDEMARK_CUDA_FLUSH() ((void)0)

#else

#include <tidemark/detail/cuda_kernels.hpp>
#include <tidemark/detail/cuda_memory.hpp>

#define TIDEMARK_CUDA_MALLOC_LABELED(address, size, label) \
    ::tidemark::detail::allocateOnDevice(address, size, tidemark_text_of(label))
#define TIDEMARK_CUDA_FREE(ptr) ::tidemark::detail::freeOnDevice(ptr)

// Times, as one kernel, what the rest of the enclosing scope puts on `stream`. It never waits for
// the stream: the time is read by a later scope, or at exit.
#define TIDEMARK_CUDA_KERNEL(name, stream)                                              \
    const ::tidemark::detail::KernelScope TIDEMARK_JOIN_(tidemarkKernel, __COUNTER__) { \
        tidemark_text_of(name), stream                                                  \
    }
// Records the current device's timed kernels that have finished. At exit that is done for one
// device only, so call it for the others, and before cudaDeviceReset.
#define TIDEMARK_CUDA_FLUSH() ::tidemark::detail::KernelTimer::flush()

#endif

#endif
