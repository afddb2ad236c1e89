// Reads the app's memory, and mixes words into hashes.
#pragma once

#include <cstdint>

namespace tidemark::client {

// The address must be readable, and need not be aligned. Sanitizers must not see the read: a
// stack holds their red zones, and slots that no C++ object owns.
template <class T>
[[gnu::no_sanitize_address, gnu::no_sanitize_thread]] inline T peek(std::uintptr_t address) {
    struct [[gnu::packed, gnu::may_alias]] Unaligned {
        T value;
    };
    return reinterpret_cast<const Unaligned*>(address)->value;
}

inline constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

// SplitMix64's finaliser: one to one, and each bit in flips about half of the bits out.
constexpr std::uint64_t scramble(std::uint64_t word) {
    word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
    word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
    return word ^ (word >> 31);
}

// Summed over a sequence, these hash it. Unlike the links of a chain, none waits for another.
constexpr std::uint64_t hashTerm(std::uint64_t word, std::uint64_t position) {
    return scramble(word + position * kGoldenRatio);
}

}  // namespace tidemark::client
