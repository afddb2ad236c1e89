// How frames of interpreted code travel in a ring.
//
// A thread fills its source slots in turn with DefineSource records. A frame in its stacks then has
// kSourceModule for a module, and the record's identity for an offset.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace tidemark::client {

inline constexpr std::size_t kSourceSlots = 4096;
inline constexpr std::uint64_t kSourceModule = ~std::uint64_t{0};
// The most frames in one DefineStack record. Their source slots must stay as they are until then.
inline constexpr std::size_t kFramesPerRecord = 64;
// With this identity, the payload is a note on why such frames are missing.
inline constexpr std::uint64_t kStackNoteIdentity = 0;

// Threads' serials count from 1.
constexpr std::uint64_t sourceIdentity(std::uint64_t threadSerial, std::size_t slot) {
    return threadSerial * kSourceSlots + slot;
}

// Sent only as far as it is filled.
struct SourcePayload {
    std::uint32_t line;
    std::uint32_t functionBytes;
    std::array<char, 2048> names;  // the function, then the file
};

}  // namespace tidemark::client
