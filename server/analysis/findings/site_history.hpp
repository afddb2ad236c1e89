// What one site held from its own first block on, in a bounded number of samples.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tidemark::server {

// When a reading was taken: its place among the steps, or its time. It is never negative.
using Slot = std::int64_t;

// One reading that differed from the one before, or several that are close together.
struct SiteSample {
    Slot first = 0;
    Slot last = 0;
    std::int64_t floor = 0;
    std::int64_t ceiling = 0;
    std::int64_t bytes = 0;  // at the last
};

class SiteHistory {
public:
    // Slots come in order.
    void add(Slot slot, std::int64_t bytes);

    std::span<const SiteSample> samples() const { return samples_; }

private:
    void append(const SiteSample& sample);

    std::vector<SiteSample> samples_;
    int widthBits_ = 0;  // a sample has the slots that differ only in this many low bits
};

// A realloc is a free and then an allocation, and a reading by time may come between the two. This
// passes readings on to a history, except for such falls.
class BriefFallFilter {
public:
    void add(SiteHistory& history, Slot time, std::int64_t bytes);
    // After the last reading.
    void finish(SiteHistory& history);

private:
    static constexpr Slot kNoFall = -1;

    Slot fallTime_ = kNoFall;  // of the reading that is held back
    std::int64_t fallBytes_ = 0;
    Slot timeInFalls_ = 0;
};

// How many samples come before the site's final fall. All of them if it does not end in a fall.
std::size_t samplesBeforeFall(std::span<const SiteSample> samples);

// The places of the samples that end higher than `start` and than all earlier samples.
std::vector<std::size_t> gainsOf(std::span<const SiteSample> samples, std::int64_t start);

}  // namespace tidemark::server
