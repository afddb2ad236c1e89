// Picks about one block in every so many bytes.
//
// Sizes fall in classes. A class has a weight w, a power of two, and exactly one of each w
// consecutive blocks in it is picked, at random. So each has the chance 1/w, which makes estimates
// unbiased; and they scatter far less than with independent draws. Small sizes have narrow classes,
// since a site that has a class to itself is counted to within one weight.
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
        sampleBits_ = std::min<unsigned>(std::bit_width(sampleBytes), kMaxSampleBits);
        random_ = seed;
    }
    bool isOn() const { return sampleBits_ != 0; }

    // The usual case of draw(). If this returns false, nothing has changed.
    bool skips(std::uint64_t size) {
        std::uint32_t& untilPick = classes_[classOf(size)].untilPick;
        const std::uint32_t left = untilPick;
        if (left <= 1) return false;
        untilPick = left - 1;
        return true;
    }

    // Nothing if the block is left out; else the logarithm of its weight.
    std::optional<unsigned> draw(std::uint64_t size) {
        const unsigned sizeBits = std::bit_width(size | (kNarrowStep - 1));
        if (sizeBits >= sampleBits_) return 0;
        const unsigned logWeight = sampleBits_ - 1 - sizeBits;
        SizeClass& sizeClass = classes_[classOf(size)];
        if (sizeClass.untilPick == 0) pickNext(sizeClass, logWeight);
        if (--sizeClass.untilPick != 0) return std::nullopt;
        return logWeight;
    }

private:
    static constexpr unsigned kMaxSampleBits = 31;
    static constexpr std::uint64_t kNarrowStep = 8;
    static constexpr std::uint64_t kNarrowClasses = 128;  // then one for each power of two

    struct SizeClass {
        std::uint32_t untilPick;
        std::uint32_t afterPick;
    };

    static std::size_t classOf(std::uint64_t size) {
        if (size < kNarrowClasses * kNarrowStep) [[likely]]
            return size / kNarrowStep;
        return kNarrowClasses + std::bit_width(size);
    }

    void pickNext(SizeClass& sizeClass, unsigned logWeight) {
        random_ += 0x9E3779B97F4A7C15U;
        const std::uint64_t mixed = (random_ ^ random_ >> 31) * 0xD6E8FEB86659FD93U;
        const std::uint32_t last = (1U << logWeight) - 1;
        const auto place = static_cast<std::uint32_t>(mixed >> 32) & last;
        sizeClass = {sizeClass.afterPick + place + 1, last - place};
    }

    unsigned sampleBits_;
    std::uint64_t random_;
    std::array<SizeClass, kNarrowClasses + 65> classes_;
};

}  // namespace tidemark::client
