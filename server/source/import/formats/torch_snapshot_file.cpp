#include "server/source/import/formats/torch_snapshot_file.hpp"

#include <algorithm>
#include <array>

#include "server/source/import/formats/decoration.hpp"
#include "server/source/import/formats/python_frame.hpp"
#include "server/source/import/syntax/pickle.hpp"

namespace tidemark::server::importing {
namespace {

using Action = TorchEntry::Action;

constexpr std::array<std::pair<std::string_view, Action>, 11> kActions{{
    {"alloc", Action::Allocate},
    {"free_requested", Action::FreeRequested},
    {"free", Action::FreeRequested},
    {"free_completed", Action::FreeCompleted},
    {"segment_alloc", Action::SegmentAllocate},
    {"segment_free", Action::SegmentFree},
    {"segment_map", Action::SegmentMap},
    {"segment_unmap", Action::SegmentUnmap},
    {"oom", Action::OutOfMemory},
    {"snapshot", Action::Mark},
    {"annotate", Action::Mark},
}};

constexpr Time kTimeBetweenUntimedEntries = 1000;
constexpr Time kNoEntryTime = -1;
constexpr std::size_t kMaxStageBytes = 16;
constexpr std::uint64_t kSpareVisits = 1'000'000;

class SnapshotLoader {
public:
    SnapshotLoader(Input& input, CaptureBuilder& builder) : input_(input), builder_(builder) {}

    TorchSnapshot load() {
        const Value top(tree_, readPickle(input_, tree_), "the snapshot");
        visitsLeft_ = tree_.bytes() / sizeof(Tree::Id) + kSpareVisits;
        // torch.cuda.memory_snapshot() gives the segments alone.
        const bool isBare = top.kind() == Tree::Kind::List && !top.items().empty() &&
                            top.items().front().kind() == Tree::Kind::Map;
        if (!isBare &&
            (top.kind() != Tree::Kind::Map || !(top["segments"] || top["device_traces"])))
            fail("it is a pickle, but not a PyTorch memory snapshot: it has no 'segments'");
        const Value segments = isBare ? top : top["segments"];
        forEach(segments, "segment", [&](const Value& item) { addSegment(item, false); });
        if (!isBare) addHostAndHistory(top);
        input_.setPosition({});
        snapshot_.hasFinalState = !segments.items().empty();
        order();
        return std::move(snapshot_);
    }

private:
    // A small pickle can hold one list many times over, so the work is bounded by its size.
    void countVisits(std::size_t items) {
        if (items > visitsLeft_)
            fail("the same lists are used over and over, past the limit of {} repeated items",
                 kSpareVisits);
        visitsLeft_ -= items;
    }

    std::vector<Value> itemsOf(const Value& list) {
        std::vector<Value> items = list.items();
        countVisits(items.size());
        return items;
    }

    template <class Visit>
    void forEach(const Value& list, std::string_view unit, Visit visit) {
        for (std::uint64_t number = 0; const Value& item : itemsOf(list)) {
            input_.setPosition({unit, number++});
            visit(item);
        }
    }

    void addHostAndHistory(const Value& top) {
        forEach(top["host_segments"], "host segment",
                [&](const Value& item) { addSegment(item, true); });
        for (std::int32_t device = 0; const Value& trace : itemsOf(top["device_traces"]))
            addTrace(trace, device++);
        addTrace(top["host_traces"], protocol::kHost);
        fillInTimes();
        if (!snapshot_.history.empty() && !snapshot_.hasTimes) {
            return builder_.count("Annotations that were skipped, since the history has no times",
                                  detailsOf(detail(top)["external_annotations"]).size());
        }
        for (const Decoration& annotation : detailsOf(detail(top)["external_annotations"]))
            addAnnotation(annotation);
    }

    Decoration detail(const Value& value) const { return {value, builder_}; }

    std::vector<Decoration> detailsOf(const Decoration& list) {
        std::vector<Decoration> items = list.items();
        countVisits(items.size());
        return items;
    }

    // A long text may be used any number of times, so no more of it is copied than is kept.
    std::string textOf(const Decoration& text) const {
        if (text.value().kind() != Tree::Kind::Text) return text.text();
        return std::string(text.value().text().substr(0, kMaxImportedText + 1));
    }

    void addAnnotation(const Decoration& annotation) {
        const std::optional<Time> time = annotation["time_us"].microseconds();
        const std::string stage = keyword(textOf(annotation["stage"]).substr(0, kMaxStageBytes));
        std::vector<TorchEntry>& history = snapshot_.history;
        if (!time || (stage != "start" && stage != "end") ||
            (!history.empty() && !areOnOneClock(*time, history.front().time)))
            return builder_.count("Annotations with no usable time or stage, which were skipped");
        snapshot_.hasTimes = true;
        const std::string name = textOf(annotation["name"]);
        history.push_back({.action = stage == "start" ? Action::ZoneBegin : Action::ZoneEnd,
                           .time = *time,
                           .range = {.label = builder_.text(name.empty() ? "(no name)" : name)}});
    }

    Frame frameOf(const Decoration& frame) {
        const auto [known, isNew] = frames_.try_emplace(frame.value().id());
        if (!isNew) return known->second;
        if (frame.value().kind() != Tree::Kind::Map)
            return known->second = builder_.stacks().named(textOf(frame));
        const std::string file = textOf(frame["filename"]);
        return known->second = frameOfSource(textOf(frame["name"]), file == "??" ? "" : file,
                                             frame["line"].handle(), builder_.stacks());
    }

    Id stackOf(const Decoration& list) {
        const auto [known, isNew] = stacks_.try_emplace(list.value().id());
        if (!isNew) return known->second;
        std::vector<Frame> frames;
        for (const Decoration& frame : detailsOf(list)) frames.push_back(frameOf(frame));
        return known->second = builder_.stacks().stack(frames);
    }

    Id labelOf(const Value& item) {
        const Value metadata = item["user_metadata"];
        return metadata.kind() == Tree::Kind::Text ? builder_.text(metadata.text()) : 0;
    }

    void addSegment(const Value& segment, bool onHost) {
        const std::uint64_t number = onHost ? 0 : segment["device"].countOr(0);
        if (number >= protocol::kMaxPools)
            failAtLimit(fmt::format("device {}", number), "{} devices", protocol::kMaxPools);
        TorchDevice& device =
            snapshot_.devices[onHost ? protocol::kHost : static_cast<std::int32_t>(number)];
        const Value size = segment["total_size"] ? segment["total_size"] : segment["size"];
        const TorchRange range{segment["address"].count(), size.count(),
                               detail(segment["stream"]).handle(),
                               stackOf(detail(segment["frames"]))};
        device.segments.push_back(range);
        device.expandable = device.expandable || detail(segment["is_expandable"]).flag();
        // A pinned segment may be its own one block.
        if (!segment["blocks"] && segment["allocated"].flag()) device.blocks.push_back(range);
        std::uint64_t address = range.address;
        for (const Value& block : itemsOf(segment["blocks"])) {
            address = block["address"].countOr(address);
            if (block["state"].text() == "active_allocated")
                device.blocks.push_back(blockOf(block, address, range.stream));
            address += block["size"].count();
        }
    }

    TorchRange blockOf(const Value& block, std::uint64_t address, std::uint64_t stream) {
        const std::vector<Decoration> history = detailsOf(detail(block["history"]));
        const Decoration source = history.empty() ? detail(block) : history.front();
        const std::uint64_t size =
            source["real_size"].number(block["requested_size"].countOr(block["size"].count()));
        return {address, size, stream, stackOf(source["frames"]), labelOf(block)};
    }

    void addTrace(const Value& trace, std::int32_t device) {
        forEach(trace, "trace entry", [&](const Value& item) {
            const std::string name = textOf(detail(item["action"]));
            const auto action =
                std::ranges::find(kActions, name, &decltype(kActions)::value_type::first);
            if (action == kActions.end())
                return builder_.count(fmt::format("Skipped entries of action {}", excerpt(name)));
            const Time time = detail(item["time_us"]).microseconds().value_or(kNoEntryTime);
            snapshot_.history.push_back(
                {action->second, device, time, rangeOf(item, action->second)});
            const bool maps =
                action->second == Action::SegmentMap || action->second == Action::SegmentUnmap;
            snapshot_.devices[device].expandable |= maps;
        });
    }

    TorchRange rangeOf(const Value& entry, Action action) {
        const Id label = labelOf(entry);
        if (action == Action::Mark)
            return {.label = label != 0 ? label : builder_.text(entry["action"].text())};
        return {action == Action::OutOfMemory ? detail(entry["device_free"]).number()
                                              : entry["addr"].count(),
                entry["size"].count(), detail(entry["stream"]).handle(),
                stackOf(detail(entry["frames"])), label};
    }

    // Each device's list is in the allocator's order, which its clock does not always keep. An
    // entry with no usable time gets that of the one before it.
    void fillInTimes() {
        std::vector<Time> times;
        for (const TorchEntry& entry : snapshot_.history)
            if (entry.time != kNoEntryTime) times.push_back(entry.time);
        snapshot_.hasTimes = !times.empty();
        if (times.empty()) return;
        std::ranges::sort(times);
        const auto isUsable = [usual = times[times.size() / 2]](Time time) {
            return time != kNoEntryTime && areOnOneClock(time, usual);
        };
        const Time earliest = *std::ranges::find_if(times, isUsable);
        const TorchEntry* previous = nullptr;
        for (TorchEntry& entry : snapshot_.history) {
            const bool follows = previous != nullptr && previous->device == entry.device;
            if (!isUsable(entry.time)) {
                builder_.count("Entries with no usable time, which were given an earlier entry's");
                entry.time = earliest;
            }
            entry.time = std::max(entry.time, follows ? previous->time : earliest);
            previous = &entry;
        }
    }

    void order() {
        std::vector<TorchEntry>& history = snapshot_.history;
        if (snapshot_.hasTimes)
            return void(std::ranges::stable_sort(history, {}, &TorchEntry::time));
        for (Time time = 0; TorchEntry & entry : history)
            entry.time = time += kTimeBetweenUntimedEntries;
    }

    Input& input_;
    CaptureBuilder& builder_;
    Tree tree_;
    std::uint64_t visitsLeft_ = 0;
    std::unordered_map<Tree::Id, Frame> frames_;
    std::unordered_map<Tree::Id, Id> stacks_;
    TorchSnapshot snapshot_;
};

}  // namespace

TorchSnapshot loadTorchSnapshot(Input& input, CaptureBuilder& builder) {
    return SnapshotLoader(input, builder).load();
}

}  // namespace tidemark::server::importing
