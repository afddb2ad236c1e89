// A snapshot is a final state, and a history that may have begun late. What was alive before the
// history is worked out from both: it is freed or left at the end, without having been allocated.
#include <algorithm>
#include <unordered_set>

#include "server/model/sum_limit.hpp"
#include "server/source/import/formats/formats.hpp"
#include "server/source/import/formats/torch_snapshot_file.hpp"

namespace tidemark::server::importing {
namespace {

using EntryAction = TorchEntry::Action;

// So that the earlier blocks have an instant to themselves.
constexpr Time kLeadIn = 1000;

// The blocks or the segments of one device.
class RangePool {
public:
    RangePool(CaptureBuilder& builder, Id thread, PoolId pool)
        : builder_(builder), thread_(thread), pool_(pool) {}

    PoolId id() const { return pool_; }

    // The history is first surveyed, and then replayed.
    void surveyAllocation(const TorchRange& range) { mentioned_.insert(range.address); }
    void surveyFree(const TorchRange& range) {
        if (mentioned_.insert(range.address).second)
            earlier_.push_back({range.address, range.size, range.stream});
    }

    void addEarlier(const std::vector<TorchRange>& final, std::string_view what) {
        for (const TorchRange& range : final)
            if (!mentioned_.contains(range.address)) earlier_.push_back(range);
        for (const TorchRange& range : earlier_) allocate(range, true);
        builder_.count(what, earlier_.size());
    }

    void allocate(const TorchRange& range, bool earlier = false) {
        builder_.allocate(thread_,
                          {.pool = pool_,
                           .stack = range.stack,
                           .label = range.label,
                           .stream = range.stream,
                           .counting = {.earlier = earlier}},
                          range.address, range.size);
    }
    void release(const TorchRange& range) {
        builder_.release(thread_, pool_, range.address, range.stack);
    }
    bool holds(const TorchRange& range) const {
        return builder_.blockAt(pool_, range.address) != 0;
    }

    void releaseAllBut(const std::vector<TorchRange>& final) {
        std::set<std::uint64_t> gone(mentioned_.begin(), mentioned_.end());
        for (const TorchRange& range : final) gone.erase(range.address);
        for (const std::uint64_t address : gone) {
            if (!holds({address})) continue;
            release({address});
            builder_.count("Frees that the history lacks, added at its end to match the snapshot");
        }
    }
    void allocateMissing(const std::vector<TorchRange>& final) {
        for (const TorchRange& range : final) {
            if (holds(range)) continue;
            allocate(range);
            builder_.count(
                "Allocations that the history lacks, added at its end to match the snapshot");
        }
    }

private:
    CaptureBuilder& builder_;
    Id thread_;
    PoolId pool_;
    std::unordered_set<std::uint64_t> mentioned_;
    std::vector<TorchRange> earlier_;
};

// An expandable segment grows and shrinks under its blocks, so it is no block of a parent pool.
// Such a device has only its reserved bytes.
class DeviceReplay {
public:
    DeviceReplay(CaptureBuilder& builder, Id thread, std::int32_t number, const TorchDevice& device,
                 EntryAction freeAction)
        : builder_(builder), thread_(thread), final_(device), freeAction_(freeAction) {
        const bool onHost = number == protocol::kHost;
        const auto kind = onHost ? protocol::PoolKind::Pinned : protocol::PoolKind::Device;
        const std::string name = onHost ? "cuda:pinned" : fmt::format("cuda:{}", number);
        if (!device.expandable)
            segments_.emplace(builder, thread, builder.declarePool(name, kind, number));
        blocks_.emplace(builder, thread,
                        builder.declarePool("torch:" + name, kind, number, segments_ ? name : ""));
        for (const TorchRange& segment : device.segments) reserved_ += counted(segment.size);
    }

    // Also takes the reserved bytes back to what they were at the start.
    void survey(const TorchEntry& entry) {
        const TorchRange& range = entry.range;
        if (reservedChange(entry) != 0) counted(range.size);
        reserved_ -= reservedChange(entry);
        if (entry.action == EntryAction::Allocate) blocks_->surveyAllocation(range);
        if (entry.action == freeAction_) blocks_->surveyFree(range);
        if (!segments_) return;
        if (entry.action == EntryAction::SegmentAllocate) segments_->surveyAllocation(range);
        if (entry.action == EntryAction::SegmentFree) segments_->surveyFree(range);
    }

    void begin() {
        reserved_ = reservedOrZero();
        builder_.reserve(blocks_->id(), reserved_);
        if (segments_)
            segments_->addEarlier(final_.segments, "Segments from before the history began");
        else
            builder_.notice("Expandable segments are shown only as reserved bytes.");
        blocks_->addEarlier(final_.blocks,
                            "Blocks from before the history began, which are live but count as no "
                            "allocations");
    }

    void replay(const TorchEntry& entry) {
        const TorchRange& range = entry.range;
        if (const std::int64_t change = reservedChange(entry); change != 0) {
            reserved_ += change;
            builder_.reserve(blocks_->id(), reservedOrZero());
        }
        if (entry.action == freeAction_) return blocks_->release(range);
        if (entry.action == EntryAction::Allocate) return blocks_->allocate(range);
        if (entry.action == EntryAction::SegmentAllocate && segments_) segments_->allocate(range);
        if (entry.action == EntryAction::SegmentFree && segments_) segments_->release(range);
        if (entry.action != EntryAction::OutOfMemory) return;
        builder_.failAllocation({.thread = thread_,
                                 .pool = blocks_->id(),
                                 .stack = range.stack,
                                 .bytes = range.size,
                                 .deviceFreeBytes = range.address});
    }

    void matchFinalState() {
        blocks_->releaseAllBut(final_.blocks);
        if (segments_) segments_->releaseAllBut(final_.segments);
        if (segments_) segments_->allocateMissing(final_.segments);
        blocks_->allocateMissing(final_.blocks);
    }

private:
    // While all the segments' sizes fit in one sum, the reserved bytes cannot overflow.
    std::uint64_t counted(std::uint64_t segmentBytes) {
        addWithinLimit(allSegmentBytes_, segmentBytes, "the sizes of its segments");
        return segmentBytes;
    }

    std::uint64_t reservedOrZero() const {
        return std::max<std::int64_t>(static_cast<std::int64_t>(reserved_), 0);
    }

    static std::int64_t reservedChange(const TorchEntry& entry) {
        const auto size = static_cast<std::int64_t>(std::min(entry.range.size, kMaxSum));
        switch (entry.action) {
            case EntryAction::SegmentAllocate:
            case EntryAction::SegmentMap: return size;
            case EntryAction::SegmentFree:
            case EntryAction::SegmentUnmap: return -size;
            default: return 0;
        }
    }

    CaptureBuilder& builder_;
    Id thread_;
    const TorchDevice& final_;
    EntryAction freeAction_;
    std::optional<RangePool> segments_;
    std::optional<RangePool> blocks_;
    std::uint64_t allSegmentBytes_ = 0;
    std::uint64_t reserved_ = 0;  // wraps if a history gives back more than it took
};

bool isOfAllocator(const TorchEntry& entry) { return entry.action < EntryAction::Mark; }

// A recording can leave out either half of a free.
EntryAction actionThatFrees(const std::vector<TorchEntry>& history, CaptureBuilder& builder) {
    const auto has = [&](EntryAction action) {
        return std::ranges::find(history, action, &TorchEntry::action) != history.end();
    };
    if (has(EntryAction::FreeRequested) || !has(EntryAction::FreeCompleted))
        return EntryAction::FreeRequested;
    builder.notice("The history has no free_requested, so blocks end at free_completed.");
    return EntryAction::FreeCompleted;
}

void replayAnnotation(const TorchEntry& entry, Id thread, CaptureBuilder& builder) {
    if (entry.action == EntryAction::ZoneBegin) return builder.beginZone(thread, entry.range.label);
    if (entry.action == EntryAction::Mark)
        return builder.timeline().marks.push_back({builder.now(), thread, entry.range.label});
    if (builder.innermostZone(thread) == 0)
        return builder.count("Annotations that began before the history, and were skipped");
    builder.endZone(thread);
}

}  // namespace

Ending readTorchSnapshot(Input& input, CaptureBuilder& builder) {
    builder.process().origin = protocol::Origin::ImportedWindow;
    const TorchSnapshot snapshot = loadTorchSnapshot(input, builder);
    const std::vector<TorchEntry>& history = snapshot.history;
    const Time origin = history.empty() ? 0 : history.front().time - kLeadIn;
    builder.process().startUnixNs = snapshot.hasTimes ? origin : 0;
    if (history.empty()) builder.notice("The snapshot has no history, only its final state.");
    if (!snapshot.hasTimes && !history.empty())
        builder.notice("The snapshot has no times, so its entries are put a microsecond apart.");

    const Id thread = builder.addThread(0, "all threads");
    const EntryAction freeAction = actionThatFrees(history, builder);
    std::map<std::int32_t, DeviceReplay> devices;
    for (const auto& [number, device] : snapshot.devices)
        devices.try_emplace(number, builder, thread, number, device, freeAction);
    for (const TorchEntry& entry : history)
        if (isOfAllocator(entry)) devices.at(entry.device).survey(entry);
    for (auto& [number, device] : devices) device.begin();
    for (const TorchEntry& entry : history) {
        builder.advanceTo(entry.time - origin);
        if (isOfAllocator(entry))
            devices.at(entry.device).replay(entry);
        else
            replayAnnotation(entry, thread, builder);
    }
    if (snapshot.hasFinalState)
        for (auto& [number, device] : devices) device.matchFinalState();
    return {.time = builder.now() + kLeadIn};
}

}  // namespace tidemark::server::importing
