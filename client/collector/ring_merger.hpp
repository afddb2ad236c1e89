// Reads all rings as one sequence, in order of time.
#pragma once

#include <algorithm>
#include <vector>

#include "client/collector/record_run.hpp"
#include "client/rings/region.hpp"

namespace tidemark::client {

class RingMerger {
public:
    explicit RingMerger(Region& region)
        : region_(region), sharedPages_(region.sharedPieces * kPiecePages) {}

    // Hands every published record stamped up to `ticks` to `consume(RecordRun&)`, which moves
    // `next` on until a record is too late, or is NextPage or ThreadEnd. After ThreadEnd the ring
    // is another thread's: `endThread(ring, record)` is called for it. `pause()` is called about
    // once for each page's worth of records.
    //
    // `ticks` must have been read before this call. If one event caused another, the first was
    // published before the second was stamped; so if the second is due, the first is seen.
    template <class Consume, class EndThread, class Pause>
    void drain(std::uint64_t ticks, Consume consume, EndThread endThread, Pause pause) {
        findWaitingRings();
        while (!waiting_.empty() && waiting_.front().ticks <= ticks) {
            std::ranges::pop_heap(waiting_, isLater);
            const Waiting first = waiting_.back();
            waiting_.pop_back();
            Position& cursor = cursors_[first.ring];
            const Position pageEnd = (cursor / kPageRecords + 1) * kPageRecords;
            const bool headIsInPage = first.head > cursor && first.head <= pageEnd;
            const Record* const begin = at(cursor);
            RecordRun run{first.ring, begin,
                          begin + ((headIsInPage ? first.head : pageEnd) - cursor),
                          waiting_.empty() ? ticks : std::min(ticks, waiting_.front().ticks)};
            if (!headIsInPage) {
                const Position following = run.end[-1].first % kMaxPages;
                if (following != (first.head - 1) / kPageRecords)
                    run.after = at(following * kPageRecords);
            }
            consume(run);
            recordsSincePause_ += static_cast<std::size_t>(run.next - begin);
            cursor += static_cast<Position>(run.next - begin);

            if (run.next != run.end && run.next->ticks <= run.lastTicks) {
                const Record last = *run.next;
                region_.pages.giveBack(pageEnd / kPageRecords - 1);
                cursor = static_cast<Position>(last.first) * kPageRecords;
                if (last.kind == RecordKind::ThreadEnd) {
                    endThread(first.ring, last);
                    recycle(first.ring);
                }
            }
            if (recordsSincePause_ >= kPageRecords - 1) {
                recordsSincePause_ = 0;
                pause();
            }
            if (cursor != 0 && hasMore(cursor, first.head)) enqueue(first.ring, first.head);
        }
    }

private:
    struct Waiting {
        std::uint64_t ticks;
        std::uint32_t ring;
        Position head;
    };
    static bool isLater(const Waiting& a, const Waiting& b) { return a.ticks > b.ticks; }

    // No head rests at the start of its own page. One that seems to is at the end of the page
    // before, which the ring came to later.
    static bool hasMore(Position cursor, Position head) {
        return cursor != head || cursor % kPageRecords == 0;
    }

    // The collector has all of the shared memory in one mapping.
    const Record* at(Position position) const {
        return reinterpret_cast<const Record*>(&region_ + 1) +
               std::min(position, sharedPages_ * kPageRecords - 1);
    }

    void enqueue(std::uint32_t ring, Position head) {
        waiting_.push_back({at(cursors_[ring])->ticks, ring, head});
        std::ranges::push_heap(waiting_, isLater);
    }

    void findWaitingRings() {
        orderInstructions();
        waiting_.clear();
        cursors_.resize(region_.ringIndexes.everUsed() + 1);
        for (std::uint32_t ring = 1; ring < cursors_.size(); ++ring) {
            const Position head = region_.rings[ring].head.load(std::memory_order_acquire);
            if (head == 0) continue;
            if (cursors_[ring] == 0) cursors_[ring] = region_.rings[ring].start;
            if (hasMore(cursors_[ring], head)) enqueue(ring, head);
        }
    }

    void recycle(std::uint32_t ring) {
        cursors_[ring] = 0;
        region_.rings[ring].head.store(0, std::memory_order_relaxed);
        region_.ringIndexes.giveBack(ring);
    }

    Region& region_;
    const std::uint32_t sharedPages_;
    std::size_t recordsSincePause_ = 0;
    std::vector<Position> cursors_;  // by ring; 0 until it is first read
    std::vector<Waiting> waiting_;   // a heap, earliest first
};

}  // namespace tidemark::client
