// A hash of several numbers, for keys that must be the same in every run.
#pragma once

#include <cstdint>

namespace tidemark::server {

// Adds `value` to a running hash. Every bit of both affects every bit of the result.
inline std::uint64_t mixHash(std::uint64_t hash, std::uint64_t value) {
    constexpr std::uint64_t kOdd = 0x9E3779B97F4A7C15;
    hash = (hash + 1) * kOdd;
    hash = (hash ^ (hash >> 32) ^ value) * kOdd;
    hash = (hash ^ (hash >> 29)) * kOdd;
    return hash ^ (hash >> 32);
}

}  // namespace tidemark::server
