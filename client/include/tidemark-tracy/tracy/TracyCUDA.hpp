// Tracy's macros for CUDA, which record nothing. Tidemark sees CUDA calls by itself.
#ifndef TIDEMARK_TRACY_CUDA_HPP
#define TIDEMARK_TRACY_CUDA_HPP

#include "Tracy.hpp"

#define TracyCUDAContextDestroy(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyCUDAContextName(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyCUDAStartProfiling(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyCUDAStopProfiling(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyCUDACollect(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyCUDAContext() ::tracy::noCudaContext()

namespace tracy {
class CUDACtx;
inline CUDACtx* noCudaContext() { return nullptr; }
}  // namespace tracy

#endif
