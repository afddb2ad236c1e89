// What the two ends of the Memory codec must agree on. memory_codec.hpp describes the payload.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tidemark::protocol::memory_format {

enum Op : std::uint8_t { Allocate, FreeByDistance, FreeByStride };
inline constexpr unsigned kOpBits = 2;
inline constexpr std::uint64_t kLongPause = 63;

enum Column : std::size_t {
    Ops,
    LongPauses,
    Threads,
    Shapes,
    NewShapes,
    Reuses,
    Addresses,
    DistanceFirstBytes,
    DistanceSecondBytes,
    DistanceLaterBytes,
    Strides,
    ColumnCount
};

// An allocator mostly hands out an address that was freed a short while ago with about the same
// size. Sizes are classed as glibc's malloc rounds them, and folded so that powers of two spread.
inline constexpr std::size_t kSizeClasses = 256;
inline constexpr std::uint32_t kMaxFreesBack = 255;

constexpr std::size_t sizeClassOf(std::uint64_t size) {
    const std::uint64_t granules = (size + 7) / 16;
    return (granules + (granules >> 8) + (granules >> 16)) % kSizeClasses;
}

}  // namespace tidemark::protocol::memory_format
