#include "client/cuda/hook.hpp"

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

CUgraphNode& nodeOfThisCall() {
    static constinit thread_local CUgraphNode node = nullptr;
    return node;
}

CUstream Call::named(CUstream stream) const {
    if (stream != nullptr) return stream;
    return perThreadStream ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

std::uint64_t Call::idOf(CUstream stream) const {
    std::uint32_t id = 0;
    cupti().cuptiGetStreamIdEx(hook().contexts.contextOf(stream, context), stream,
                               perThreadStream ? 1 : 0, &id);
    return id;
}

int Call::deviceOfStream(CUstream stream) const {
    return deviceOf(hook().contexts.contextOf(stream, context));
}

CUgraph Call::capturingGraph(CUstream stream) const {
    return hook().captures.graphOf(named(stream));
}

// This waits for the figures, because a caching allocator answers by freeing memory at once.
void Call::recordOutOfMemory(Pool pool, std::uint64_t bytes) const {
    DeviceMemory memory;
    if (!pool.isOnHost()) {
        const bool isCurrent = context != nullptr && deviceOf(context) == pool.device;
        CUcontext onDevice = isCurrent ? context : hook().contexts.oneOn(pool.device);
        hook().reserves.refreshSoon();
        memory = hook().contexts.awaitSnapshot(onDevice).value_or(memory);
    }
    recorder().tidemark_out_of_memory(textOf(hook().blocks.declare(pool)), bytes, memory.free,
                                      memory.total);
}

}  // namespace tidemark::client::cuda
