// Tells the code that lies at an address now from code that lay there before a dlclose.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "client/stacks/elf_image.hpp"

namespace tidemark::client {

// Whoever can tell adds to this before the loader maps a binary. While it is 0, nobody can.
extern constinit std::atomic<std::uint64_t> binariesLoaded;

// One for each thread. It asks the loader about each binary on the stack once per capture, unless
// it knows that none has been loaded since.
class BinaryStamps {
public:
    void beginCapture() {
        const std::uint64_t loaded = binariesLoaded.load(std::memory_order_acquire);
        if (loaded != 0 && loaded == loadedAtLastCapture_) return;
        loadedAtLastCapture_ = loaded;
        ++capture_;
        latest_ = {};
    }

    // A hash of the binary at `address` and of its place; 0 if it can never be unloaded.
    std::uint64_t at(std::uintptr_t address) {
        return latest_.contains(address) ? latestStamp_ : lookUp(address);
    }

private:
    struct Binary {
        AddressRange mapping;
        std::uint64_t stamp = 0;
        std::uint64_t checkedIn = 0;   // a capture's number
        std::uintptr_t buildIdAt = 0;  // 0 unless on the first page, which any successor maps too
        std::uint64_t buildIdStart = 0;
    };

    std::uint64_t lookUp(std::uintptr_t address);
    bool isCurrent(const Binary& binary, std::uintptr_t address) const;
    static Binary identify(const ElfImage& image, const Binary& predecessor);

    AddressRange latest_;
    std::uint64_t latestStamp_ = 0;
    std::uint64_t capture_ = 0;
    std::uint64_t loadedAtLastCapture_ = 0;
    std::size_t added_ = 0;
    std::array<Binary, 24> binaries_;
};

}  // namespace tidemark::client
