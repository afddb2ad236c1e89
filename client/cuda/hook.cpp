#include "client/cuda/hook.hpp"

#include "client/cuda/driver.hpp"
#include "client/injected/recorder.hpp"

namespace tidemark::client::cuda {

Hook& hook() {
    static auto* const state = new Hook;
    return *state;
}

std::string_view& nextLabel() {
    static constinit thread_local std::string_view label;
    return label;
}

std::uint64_t Call::idOf(CUstream stream) const {
    std::uint32_t id = 0;
    cupti().cuptiGetStreamIdEx(context, stream, perThreadStream ? 1 : 0, &id);
    return id;
}

bool Call::isCaptured(CUstream stream) const {
    if (stream == nullptr) stream = perThreadStream ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    if (!hook().captures.any() || stream == CU_STREAM_LEGACY) return false;
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    driver().cuStreamIsCapturing(stream, &status);
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void Call::recordOutOfMemory(Pool pool, std::uint64_t bytes) const {
    DeviceMemory memory;
    if (!pool.isOnHost() && deviceOf(context) == pool.device)
        memory = memoryOf(context).value_or(memory);
    if (memory.total != 0)
        recorder().tidemark_device_snapshot(pool.device, memory.free, memory.total);
    recorder().tidemark_out_of_memory(textOf(hook().blocks.declare(pool)), bytes, memory.free,
                                      memory.total);
}

}  // namespace tidemark::client::cuda
