#pragma once

#include "client/rings/record.hpp"
#include "client/stream/pool.hpp"

namespace tidemark::client {

// Records of one ring that lie side by side.
struct RecordRun {
    static constexpr std::ptrdiff_t kMaxLead = 72;
    static constexpr std::array<Record, kMaxLead> kNothing{};

    std::uint32_t ring = 0;
    const Record* next = nullptr;
    const Record* end = nullptr;
    std::uint64_t lastTicks = 0;            // those stamped later must wait for other rings
    const Record* after = kNothing.data();  // those that follow `end`, if they are all written
};

// Starts the three dependent fetches that later events need, each some events ahead of the next, so
// that none is waited for. It is harmless for records of other kinds and pools. The pool must have
// had a block.
[[gnu::always_inline]] inline void prefetchAhead(const RecordRun& run, const Record* record,
                                                 const Pool& pool) {
    constexpr std::ptrdiff_t kBucketLead = 48;
    constexpr std::ptrdiff_t kEntryLead = 24;
    const Record* forRecord = record + RecordRun::kMaxLead;
    const Record* forBucket = record + kBucketLead;
    const Record* forEntry = record + kEntryLead;
    if (forRecord >= run.end) [[unlikely]] {
        forRecord = run.after + (forRecord - run.end);
        if (forBucket >= run.end) forBucket = run.after + (forBucket - run.end);
        if (forEntry >= run.end) forEntry = run.after + (forEntry - run.end);
    }
    __builtin_prefetch(forRecord);
    pool.live.prefetchBucket(forBucket->first);
    pool.live.prefetchEntry(forEntry->first);
}

}  // namespace tidemark::client
