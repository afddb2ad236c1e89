#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace tidemark::client {

// Lets a free of a block that was not sampled go unrecorded. The app's threads add addresses, and
// the collector removes them, since only it knows that a free was of a sampled block.
class SampleFilter {
public:
    bool mayHold(std::uint64_t address) const {
        return counts_[indexOf(address)].load(std::memory_order_relaxed) != 0;
    }
    void add(std::uint64_t address) { change(address, 1); }
    void remove(std::uint64_t address) { change(address, -1); }

private:
    static constexpr unsigned kIndexBits = 16;
    static constexpr std::uint8_t kStuck = 255;  // the true count is no longer known

    static std::size_t indexOf(std::uint64_t address) {
        return address * 0x9E3779B97F4A7C15U >> (64 - kIndexBits);
    }
    void change(std::uint64_t address, int by) {
        std::atomic<std::uint8_t>& count = counts_[indexOf(address)];
        for (std::uint8_t seen = count.load(); seen != kStuck;)
            if (count.compare_exchange_weak(seen, static_cast<std::uint8_t>(seen + by))) return;
    }

    std::array<std::atomic<std::uint8_t>, std::size_t{1} << kIndexBits> counts_;
};

}  // namespace tidemark::client
