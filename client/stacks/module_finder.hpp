// Finds the binary of each frame that a thread sends to the collector.
#pragma once

#include <array>

#include "client/stacks/binary_stamps.hpp"
#include "client/stacks/modules.hpp"

namespace tidemark::client {

// Finds the modules of a thread's frames, and remembers them while none can have been replaced.
class ModuleFinder {
public:
    void beginStack() {
        const std::uint64_t loaded = binariesLoaded.load(std::memory_order_acquire);
        if (loaded == 0 || loaded != loaded_) found_ = 0;
        loaded_ = loaded;
    }

    // Empty for code in no binary. Valid until the next call.
    const LoadedModule& find(std::uintptr_t address) {
        for (const LoadedModule& module :
             std::span(modules_).first(std::min(found_, modules_.size())))
            if (address >= module.begin && address < module.end) return module;
        return modules_[found_++ % modules_.size()] = findModule(address).value_or(LoadedModule{});
    }

private:
    std::uint64_t loaded_ = 0;
    std::size_t found_ = 0;
    std::array<LoadedModule, 12> modules_;
};

}  // namespace tidemark::client
