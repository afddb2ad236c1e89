// How the app asks the collector, in whichever process that is. One thread at a time writes a
// Request record and waits. Since it travels in the ring, all that the thread recorded before it
// has been read by then.
//
//   first    the request's serial number, then its RequestKind in the low byte
//   second   a number
//   text     a name or a path. A pool goes here too, so that asking about one does not create it
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace tidemark::client {

enum class RequestKind : std::uint8_t {
    More,  // of the last reply, from the offset `second` on
    Totals,
    Pools,
    LiveBlocks,
    FreedBlocks,
    Events,
    Zones,
    Metrics,
    Counter,
    Counters,
    Summary,
    TimelineCsv,
    ZonesCsv,
    SetWindow,
    Reset,
    StartCapture,
    StopCapture,
    Flush,
    LookAtPages,  // of mappings, before those in the packed span `second` go
};

// An address range in one word, widened to whole units of 2 MiB.
inline constexpr unsigned kSpanUnitBits = 21;
inline std::uint64_t packSpan(std::uint64_t start, std::uint64_t end) {
    return start >> kSpanUnitBits << 32 | (((end - 1) >> kSpanUnitBits) + 1);
}
inline std::uint64_t startOfSpan(std::uint64_t span) { return span >> 32 << kSpanUnitBits; }
inline std::uint64_t endOfSpan(std::uint64_t span) { return (span & UINT32_MAX) << kSpanUnitBits; }

// A reply is rows of one of the structs in <tidemark/query.h>, then the texts that they name. A
// row's pointers come first in it, and are sent as offsets into the reply.
struct ReplyShape {
    std::int32_t error;  // as in errno
    std::uint32_t pointersPerRow;
    std::uint64_t rowBytes;
    std::uint64_t rows;
    std::uint64_t bytes;
};

struct RequestChannel {
    static constexpr std::size_t kPartBytes = std::size_t{256} << 10;

    std::atomic<std::uint32_t> taken;
    std::uint32_t lastAsked;
    std::atomic<std::uint32_t> lastAnswered;
    ReplyShape shape;
    std::array<std::byte, kPartBytes> part;
};

}  // namespace tidemark::client
