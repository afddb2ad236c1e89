// A fiber's zones do not nest with those of the thread that runs it. So they are written on a
// track: a thread of the stream that has zones and metrics, but no blocks.
#pragma once

#include <cstdint>

namespace tidemark::protocol {

// Tracks have made-up system ids, above any that Linux gives out.
inline constexpr std::uint64_t kFirstFiberTrackId = 10'000'001;

inline bool isFiberTrack(std::uint64_t systemId) {
    return systemId >= kFirstFiberTrackId && systemId < 2 * kFirstFiberTrackId;
}

}  // namespace tidemark::protocol
