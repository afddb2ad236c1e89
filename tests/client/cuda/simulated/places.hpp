// Addresses that the CUDA scenarios and their tests agree on.
#pragma once

#include <cstdint>

inline constexpr std::uint64_t kMiB = 1 << 20;

constexpr std::uint64_t at(int slot) { return 0x7100'0000'0000 + slot * 1024 * kMiB; }
