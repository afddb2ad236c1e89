// How much room the allocators take for a block.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace tidemark::server {

// jemalloc's, of which there are four for each doubling. Those of tcmalloc and mimalloc are alike.
inline std::uint64_t sizeClassOf(std::uint64_t size) {
    const std::uint64_t step = size <= 8 ? 8 : std::max<std::uint64_t>(16, std::bit_ceil(size) / 8);
    return (size + step - 1) / step * step;
}

// A chunk of glibc's begins with a header, before its block.
inline constexpr std::uint64_t kGlibcHeaderBytes = 8;
inline std::uint64_t glibcChunkOf(std::uint64_t size) {
    return std::max<std::uint64_t>(32, (size + kGlibcHeaderBytes + 15) / 16 * 16);
}

}  // namespace tidemark::server
