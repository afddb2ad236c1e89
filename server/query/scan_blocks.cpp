#include "server/query/columns.hpp"
#include "server/query/replay.hpp"
#include "server/query/scan.hpp"

namespace tidemark::server {
namespace {

using EventKind = BlockEvent::Kind;

// Gathers events into batches that stay in the cache, and never parts a Cut from its Continue.
class Batcher {
public:
    explicit Batcher(const BlockVisitor& visit) : visit_(visit), events_(kBatch + 1) {}

    void add(const BlockEvent& event) {
        if (event.kind == EventKind::Continue) [[unlikely]]
            return addContinue(event);
        if (size_ >= kBatch) [[unlikely]]
            flush();
        events_[size_++] = event;
    }

    void flush() {
        if (size_ != 0) visit_(std::span(events_).first(std::exchange(size_, 0)));
    }

private:
    static constexpr std::size_t kBatch = 512;

    void addContinue(BlockEvent event) {
        if (size_ != 0 && events_[size_ - 1].kind == EventKind::Free) {
            events_[size_ - 1].kind = EventKind::Cut;
            events_[size_ - 1].temporary = false;
        } else {
            // Its Cut came before the range.
            event.kind = EventKind::Present;
            flush();
        }
        events_[size_++] = event;
    }

    const BlockVisitor& visit_;
    std::vector<BlockEvent> events_;
    std::size_t size_ = 0;
};

class BlockScanner {
public:
    BlockScanner(const Capture& capture, std::size_t stages, const TimeRange& range,
                 const BlockVisitor& visit, const std::stop_token& stop)
        : range_(range), replay_(capture, stages, stop), out_(visit) {
        const Time time = std::max(range.begin, capture.memory.after(stages).end);
        present_.reserve(replay_.live().count);
        replay_.live().forEach(
            [&](const Block& block) { present_.push_back(replay_.presence(block, time)); });
    }

    void take(std::size_t stage, std::span<const MemoryEvent> events) {
        if (events.empty()) return leap(stage);
        const bool startsEarly = events.front().time < range_.begin;
        events = eventsUpTo(events, range_.end);
        if (startsEarly && !begun_) return enter(events);
        begin();
        replay_.play(events, [this](const BlockEvent& event, const Block&) { out_.add(event); });
    }

    void finish() {
        begin();
        out_.flush();
    }

private:
    void begin() {
        begun_ = true;
        std::ranges::sort(present_, {}, &BlockEvent::block);
        for (const BlockEvent& event : std::exchange(present_, {})) out_.add(event);
    }

    // The events before the range only change what is present.
    void enter(std::span<const MemoryEvent> events) {
        std::vector<BlockId> gone;
        std::vector<BlockEvent> inRange;
        replay_.play(events, [&](BlockEvent event, const Block&) {
            if (event.time >= range_.begin) return inRange.push_back(event);
            if (!event.adds()) return gone.push_back(event.block);
            event.kind = EventKind::Present;
            event.time = range_.begin;
            present_.push_back(event);
        });
        std::ranges::sort(gone);
        std::erase_if(present_, [&](const BlockEvent& event) {
            return std::ranges::binary_search(gone, event.block);
        });
        begin();
        for (const BlockEvent& event : inRange) out_.add(event);
    }

    void leap(std::size_t stage) {
        begin();
        std::vector<BlockEvent> changes;
        replay_.leap(stage,
                     [&](const BlockEvent& event, const Block&) { changes.push_back(event); });
        // Those that vanish are older than those that appear.
        std::ranges::sort(changes, {}, &BlockEvent::block);
        for (const BlockEvent& event : changes) out_.add(event);
    }

    TimeRange range_;
    Replay replay_;
    Batcher out_;
    std::vector<BlockEvent> present_;
    bool begun_ = false;
};

}  // namespace

void scanBlocks(const Capture& capture, const TimeRange& range, const BlockVisitor& visit,
                const std::stop_token& stop) {
    throwIfStopped(stop);
    if (range.end < range.begin || (capture.cutOff() && range.begin > capture.horizon())) return;
    StageRange stages = stagesIn(capture, range);
    // Nothing is known of a range's start in a gap, so the scan begins where that ends.
    if (stages.first < capture.memory.stages.size() &&
        capture.memory.stages[stages.first].isLeap() &&
        gapBefore(capture, stages.first).begin < range.begin && ++stages.first > stages.last)
        return;

    BlockScanner scanner(capture, stages.first, range, visit, stop);
    visitStages(capture, stages, stop, [&](std::size_t stage, std::span<const MemoryEvent> events) {
        scanner.take(stage, events);
    });
    scanner.finish();
}

}  // namespace tidemark::server
