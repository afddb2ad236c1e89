// Addresses for the blocks of files that give none.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace tidemark::server::importing {

// Addresses for the blocks of a file that has none. They lie where no program's memory does, and
// so far apart that a block of usual size overlaps no other.
class MadeUpAddresses {
public:
    std::uint64_t take() {
        if (returned_.empty()) return kFirst + kSpacing * made_++;
        const std::uint64_t address = returned_.back();
        returned_.pop_back();
        return address;
    }

    // Any other address is ignored.
    void giveBack(std::uint64_t address) {
        if (address >= kFirst && (address - kFirst) / kSpacing < made_ && address % kSpacing == 0)
            returned_.push_back(address);
    }

private:
    static constexpr std::uint64_t kFirst = std::uint64_t{1} << 62;
    static constexpr std::uint64_t kSpacing = std::uint64_t{1} << 32;

    std::uint64_t made_ = 0;
    std::vector<std::uint64_t> returned_;
};

// The live blocks that a free cannot tell apart. It ends the newest, as temporaries would have it.
class AlikeBlocks {
public:
    std::uint64_t add(MadeUpAddresses& addresses) { return live_.emplace_back(addresses.take()); }

    std::optional<std::uint64_t> takeNewest(MadeUpAddresses& addresses) {
        if (live_.empty()) return std::nullopt;
        const std::uint64_t address = live_.back();
        live_.pop_back();
        addresses.giveBack(address);
        return address;
    }

    bool empty() const { return live_.empty(); }

private:
    std::vector<std::uint64_t> live_;
};

}  // namespace tidemark::server::importing
