// Addresses and sizes that the CUDA scenarios and their tests agree on.
#pragma once

#include <cstdint>

inline constexpr std::uint64_t kMiB = 1 << 20;

// What the simulated driver or CUPTI takes each time that it keeps host memory for itself.
inline constexpr std::uint64_t kHostStateBytes = kMiB;
// The driver maps pinned memory in whole chunks of this size.
inline constexpr std::uint64_t kPinnedChunkBytes = 2 * kMiB;

constexpr std::uint64_t at(int slot) { return 0x7100'0000'0000 + slot * 1024 * kMiB; }
