#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace tidemark::client {

// Not memcpy: in an app built with ThreadSanitizer that call is watched while the region's own
// ordering is not, so it would be reported as a race.
inline void copyUnwatched(std::byte* to, std::span<const std::byte> from) {
    using Word [[gnu::aligned(1), gnu::may_alias]] = std::uint64_t;
    std::size_t done = 0;
    for (; done + sizeof(Word) <= from.size(); done += sizeof(Word))
        *reinterpret_cast<volatile Word*>(to + done) = *reinterpret_cast<const Word*>(&from[done]);
    for (; done < from.size(); ++done) *static_cast<volatile std::byte*>(to + done) = from[done];
}

}  // namespace tidemark::client
