#include "client/cuda/contexts.hpp"

#include <algorithm>
#include <utility>

#include "client/cuda/cupti.hpp"
#include "client/injected/recorder.hpp"

namespace tidemark::client::cuda {

int deviceOf(CUcontext context) {
    std::uint32_t device = 0;
    if (context != nullptr) cupti().cuptiGetDeviceId(context, &device);
    return static_cast<int>(device);
}

void Contexts::add(CUcontext context) {
    const std::scoped_lock lock(mutex_);
    known_.push_back({context});
}

void Contexts::remove(CUcontext context) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(known_, [&](const Known& known) { return known.context == context; });
    std::erase_if(streams_, [&](const auto& stream) { return stream.second == context; });
}

bool Contexts::has(CUcontext context) {
    const std::scoped_lock lock(mutex_);
    return std::ranges::count(known_, context, &Known::context) != 0;
}

void Contexts::confirm(CUcontext context) {
    const int device = deviceOf(context);
    {
        const std::scoped_lock lock(mutex_);
        const auto found = std::ranges::find(known_, context, &Known::context);
        if (found == known_.end() || found->ready) return;
        *found = {context, device, true};
    }
    awaitSnapshot(context);
}

void Contexts::addStream(CUstream stream, CUcontext context) {
    const std::scoped_lock lock(mutex_);
    streams_[stream] = context;
}

void Contexts::removeStream(CUstream stream) {
    const std::scoped_lock lock(mutex_);
    streams_.erase(stream);
}

CUcontext Contexts::contextOf(CUstream stream, CUcontext current) {
    const std::scoped_lock lock(mutex_);
    const auto found = streams_.find(stream);
    return found != streams_.end() ? found->second : current;
}

std::optional<DeviceMemory> Contexts::awaitSnapshot(CUcontext context) {
    const std::optional<DeviceMemory> memory =
        worker_.ask([this, context] { return memoryOf(has(context) ? context : nullptr); });
    if (memory) recorder().tidemark_device_snapshot(deviceOf(context), memory->free, memory->total);
    return memory;
}

std::vector<Contexts::Known> Contexts::oneForEachDevice() {
    std::vector<Known> chosen;
    const std::scoped_lock lock(mutex_);
    for (const Known& known : known_)
        if (known.ready && std::ranges::count(chosen, known.device, &Known::device) == 0)
            chosen.push_back(known);
    return chosen;
}

CUcontext Contexts::oneOn(int device) {
    for (const Known& known : oneForEachDevice())
        if (known.device == device) return known.context;
    return nullptr;
}

bool Contexts::takeSnapshots(bool always) {
    for (const Known& known : oneForEachDevice()) {
        const std::uint64_t ended = changesEnded_;
        const auto memory = memoryOf(known.context);
        if (!always && changesBegun_ != ended) return false;
        if (memory) recorder().tidemark_device_snapshot(known.device, memory->free, memory->total);
    }
    return true;
}

}  // namespace tidemark::client::cuda
