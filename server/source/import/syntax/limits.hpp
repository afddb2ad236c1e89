// What an importer refuses to go past. docs/reference/limits.md lists these for users.
#pragma once

#include <cstdint>

namespace tidemark::server::importing {

// One line, row, text or JSON record.
inline constexpr std::size_t kMaxRecordBytes = std::size_t{64} << 20;
inline constexpr std::size_t kMaxRecordValues = std::size_t{1} << 23;
inline constexpr std::size_t kMaxCells = 16384;
inline constexpr std::size_t kMaxKeys = 1024;  // of a map that is read
inline constexpr std::size_t kMaxNumeralBytes = 1024;
inline constexpr std::size_t kMaxJsonDepth = 64;
inline constexpr std::size_t kMaxPickleDepth = 1024;
// Longer than any that the collector makes, and short enough for a chunk of them.
inline constexpr std::size_t kMaxImportedText = 16384;
inline constexpr std::size_t kMaxNoticeBytes = 2048;
inline constexpr std::size_t kMaxHolderNameBytes = 4096;
inline constexpr std::size_t kMaxProcessText = std::size_t{1} << 20;
inline constexpr std::uint64_t kMaxFrameNameBytes = std::uint64_t{512} << 20;  // all together
inline constexpr std::size_t kMaxThreadsInZones = 8192;
inline constexpr std::uint64_t kMaxPickleMemory = std::uint64_t{4} << 30;

// How much a small file may be worked up into: a fixed part, and a part for each of its bytes.
struct Allowance {
    std::uint64_t base = 0;
    std::uint64_t perByte = 0;

    constexpr std::uint64_t after(std::uint64_t bytes) const { return base + perByte * bytes; }
};

// Real files pack to between a 5th and a 100th. A gzip bomb packs to a 1,000th.
inline constexpr Allowance kUnpackedBytes{32 << 20, 500};
// Even with its repeats excused: one layer of zstd cannot give more.
inline constexpr Allowance kExcusedBytes{0, 32768};
inline constexpr Allowance kPickleMemory{64 << 20, 12};
// In SQLite's instructions, and the bytes that they give.
inline constexpr Allowance kDatabaseWork{1 << 20, 64};

}  // namespace tidemark::server::importing
