#include "client/cuda/contexts.hpp"

#include <algorithm>
#include <utility>

#include "client/cuda/cupti.hpp"
#include "client/cuda/driver.hpp"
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
}

void Contexts::confirm(CUcontext context) {
    const int device = deviceOf(context);
    {
        const std::scoped_lock lock(mutex_);
        const auto found = std::ranges::find(known_, context, &Known::context);
        if (found == known_.end() || found->ready) return;
        *found = {context, device, true};
    }
    if (const auto memory = memoryOf(context))
        recorder().tidemark_device_snapshot(device, memory->free, memory->total);
}

std::vector<Contexts::Known> Contexts::oneForEachDevice() {
    std::vector<Known> chosen;
    const std::scoped_lock lock(mutex_);
    for (const Known& known : known_)
        if (known.ready && std::ranges::count(chosen, known.device, &Known::device) == 0)
            chosen.push_back(known);
    return chosen;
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
