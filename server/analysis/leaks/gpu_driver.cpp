// Only the innermost frame outside the C and C++ runtimes counts. It is known even if the driver
// has no symbols or unwind tables, and it is the program's own in a callback that the driver runs.
#include "server/analysis/leaks/gpu_driver.hpp"

#include "server/analysis/leaks/runtime.hpp"
#include "server/base/words.hpp"

namespace tidemark::server {
namespace {

// Python's wheels put a hash after a library's name, and nvcc links the CUDA runtime statically.
bool isGpuDriver(const SourceFrame& frame) {
    return startsWithAny(fileName(frame.module),
                         {"libcuda.so", "libcudart.so", "libcudart-", "libcupti.so", "libcupti-",
                          "libnvidia-", "libcudadebugger.so", "libnvperf_", "libnvcuvid.so",
                          "libnvoptix.so", "libnvrm_", "libGLX_nvidia.so", "libEGL_nvidia.so"}) ||
           startsWithAny(frame.function, {"libcudart_static_", "__cudart", "cudart::"});
}

}  // namespace

// The program's copy of a template of the standard library may be all that is left of its
// callback, so such a frame is not passed over.
Asker askerAmong(const std::vector<SourceFrame>& frames) {
    if (frames.empty()) return Asker::Program;
    const SourceFrame& function = frames.back();  // the others are inlined in it
    if (isGpuDriver(function)) return Asker::GpuDriver;
    return isInRuntimeLibrary(function) || function.function.starts_with("operator new")
               ? Asker::Caller
               : Asker::Program;
}

GpuDriverSites::GpuDriverSites(const Capture& capture)
    : hostPools_(poolLimitOf(capture)), askerOf_(capture, askerAmong) {
    // Pinned and device blocks have the driver's frames too, but the program asked for those.
    for (PoolId pool = 0; pool < hostPools_.size(); ++pool) {
        const std::string name = nameOfPool(capture, pool);
        hostPools_[pool] = name == "malloc" || protocol::isMappingPool(name);
    }
}

}  // namespace tidemark::server
