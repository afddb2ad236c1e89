// Picks about one block in every so many bytes.
//
// Sizes fall in classes by powers of two. A class has a weight w, also a power of two, and exactly
// one of each w consecutive blocks in it is picked, at random. So each has the chance 1/w, which
// makes estimates unbiased; and they scatter far less than with independent draws.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>

namespace tidemark::client {

// All zeros is a sampler that is off.
class Sampler {
public:
    void start(std::uint64_t sampleBytes, std::uint64_t seed) {
        classes_ = std::min<unsigned>(std::bit_width(sampleBytes), kMaxClasses);
        random_ = seed;
    }
    bool isOn() const { return classes_ != 0; }

    // Nothing if the block is left out; else the logarithm of its weight.
    std::optional<unsigned> draw(std::uint64_t size) {
        const unsigned sizeClass = std::bit_width(size);
        if (sizeClass >= classes_) return 0;
        const unsigned logWeight = classes_ - 1 - sizeClass;
        Stratum& stratum = strata_[sizeClass];
        if (stratum.untilPick == 0) [[unlikely]]
            pickNext(stratum, logWeight);
        if (--stratum.untilPick != 0) [[likely]]
            return std::nullopt;
        return logWeight;
    }

private:
    static constexpr unsigned kMaxClasses = 31;

    struct Stratum {
        std::uint32_t untilPick;
        std::uint32_t afterPick;
    };

    void pickNext(Stratum& stratum, unsigned logWeight) {
        random_ += 0x9E3779B97F4A7C15U;
        const std::uint64_t mixed = (random_ ^ random_ >> 31) * 0xD6E8FEB86659FD93U;
        const std::uint32_t last = (1U << logWeight) - 1;
        const auto place = static_cast<std::uint32_t>(mixed >> 32) & last;
        stratum = {stratum.afterPick + place + 1, last - place};
    }

    unsigned classes_;
    std::uint64_t random_;
    std::array<Stratum, kMaxClasses> strata_;
};

}  // namespace tidemark::client
