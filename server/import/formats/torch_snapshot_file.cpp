#include "server/import/formats/torch_snapshot_file.hpp"

#include <algorithm>
#include <array>

#include "server/import/formats/python_frame.hpp"
#include "server/import/syntax/pickle.hpp"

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
constexpr Time kLatestSnapshotTime = Time{1} << 62;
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
    std::vector<Value> itemsOf(const Value& list) {
        std::vector<Value> items = list.items();
        if (items.size() > visitsLeft_) fail("the same lists are used over and over");
        visitsLeft_ -= items.size();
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
        forEach(top["external_annotations"], "annotation", [&](const Value& annotation) {
            const std::string stage = keyword(annotation["stage"].text().substr(0, kMaxStageBytes));
            snapshot_.history.push_back(
                {.action = stage == "start" ? Action::ZoneBegin : Action::ZoneEnd,
                 .time = timeOf(annotation),
                 .range = {.label = builder_.text(annotation["name"].text())}});
        });
    }

    Frame frameOf(const Value& frame) {
        const auto [known, isNew] = frames_.try_emplace(frame.id());
        if (!isNew) return known->second;
        const std::string_view function = frame["name"].text();
        const std::string_view file = frame["filename"].text();
        const auto line = static_cast<std::uint64_t>(std::max<Time>(frame["line"].integerOr(0), 0));
        return known->second =
                   frameOfSource(function, file == "??" ? "" : file, line, builder_.stacks());
    }

    Id stackOf(const Value& list) {
        const auto [known, isNew] = stacks_.try_emplace(list.id());
        if (!isNew) return known->second;
        std::vector<Frame> frames;
        for (const Value& frame : itemsOf(list)) frames.push_back(frameOf(frame));
        return known->second = builder_.stacks().stack(frames);
    }

    // Pointers are written as signed numbers.
    static std::uint64_t pointerOf(const Value& value) {
        return value.kind() == Tree::Kind::Signed ? static_cast<std::uint64_t>(value.integer())
                                                  : value.countOr(0);
    }

    Id labelOf(const Value& item) {
        const Value metadata = item["user_metadata"];
        return metadata.kind() == Tree::Kind::Text ? builder_.text(metadata.text()) : 0;
    }

    void addSegment(const Value& segment, bool onHost) {
        const std::uint64_t number = onHost ? 0 : segment["device"].countOr(0);
        if (number >= protocol::kMaxPools) fail("device {} is out of range", number);
        TorchDevice& device =
            snapshot_.devices[onHost ? protocol::kHost : static_cast<std::int32_t>(number)];
        const Value size = segment["total_size"] ? segment["total_size"] : segment["size"];
        const TorchRange range{segment["address"].count(), size.count(),
                               pointerOf(segment["stream"]), stackOf(segment["frames"])};
        device.segments.push_back(range);
        device.expandable = device.expandable || segment["is_expandable"].flag();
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
        const std::vector<Value> history = itemsOf(block["history"]);
        const Value& source = history.empty() ? block : history.front();
        const std::uint64_t size =
            source["real_size"].countOr(block["requested_size"].countOr(block["size"].count()));
        return {address, size, stream, stackOf(source["frames"]), labelOf(block)};
    }

    Time timeOf(const Value& item) {
        snapshot_.hasTimes = snapshot_.hasTimes && item["time_us"];
        const Time time = item["time_us"] ? item["time_us"].scaled(3) : 0;
        if (time < 0 || time >= kLatestSnapshotTime) fail("'time_us' is out of range");
        return time;
    }

    // The list is in the allocator's order, which its clock does not always keep.
    void addTrace(const Value& trace, std::int32_t device) {
        Time latest = 0;
        forEach(trace, "trace entry", [&](const Value& item) {
            const std::string_view name = item["action"].text();
            const auto action =
                std::ranges::find(kActions, name, &decltype(kActions)::value_type::first);
            if (action == kActions.end())
                return builder_.count(fmt::format("Skipped entries of action {}", excerpt(name)));
            latest = std::max(latest, timeOf(item));
            snapshot_.history.push_back(
                {action->second, device, latest, rangeOf(item, action->second)});
            const bool maps =
                action->second == Action::SegmentMap || action->second == Action::SegmentUnmap;
            snapshot_.devices[device].expandable |= maps;
        });
    }

    TorchRange rangeOf(const Value& entry, Action action) {
        const Id label = labelOf(entry);
        if (action == Action::Mark)
            return {.label = label != 0 ? label : builder_.text(entry["action"].text())};
        return {
            action == Action::OutOfMemory ? entry["device_free"].countOr(0) : entry["addr"].count(),
            entry["size"].count(), pointerOf(entry["stream"]), stackOf(entry["frames"]), label};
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
