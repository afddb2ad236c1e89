// Every massif snapshot has the heap's size, but only a detailed one has its call stacks. Between
// two of those, a stack keeps what it has in both, less whatever the heap has shrunk by, since that
// may have been any stack's. The rest of the heap has no stack.
#include <algorithm>
#include <utility>

#include "server/model/massif_pools.hpp"
#include "server/source/import/builder/sums_as_blocks.hpp"
#include "server/source/import/formats/formats.hpp"
#include "server/source/import/formats/massif_file.hpp"
#include "server/source/import/syntax/words.hpp"

namespace tidemark::server::importing {
namespace {

class MassifReplay {
public:
    MassifReplay(MassifFile file, CaptureBuilder& builder)
        : file_(std::move(file)),
          builder_(builder),
          sums_(builder),
          heap_(declare(file_.countsPages ? "pages" : "malloc")),
          extra_(declare(kMassifOverheadPool)),
          threadStacks_(declare(kMassifStacksPool)) {}

    Ending run() {
        const std::vector<MassifSnapshot>& snapshots = file_.snapshots;
        const MassifSnapshot* lastDetailed = nullptr;
        auto next = snapshots.begin();  // the next detailed one
        bool isBetween = false;
        for (auto snapshot = snapshots.begin(); snapshot != snapshots.end(); ++snapshot) {
            if (next <= snapshot) next = std::find_if(snapshot, snapshots.end(), isDetailed);
            const bool hasNext = next != snapshots.end();
            Sums changes;
            // massif takes its snapshot of a peak only when the heap next shrinks, so others of
            // the same heap may come just before it.
            if (hasNext && next->heapBytes == snapshot->heapBytes) {
                if (lastDetailed != &*next || isBetween) assume(*next->stacks, changes);
                lastDetailed = &*next;
                isBetween = false;
            } else if (lastDetailed != nullptr && !std::exchange(isBetween, true)) {
                assume(sharedBy(*lastDetailed->stacks, hasNext ? *next : *lastDetailed), changes);
            }
            // Doubling keeps a heap that shrinks slowly from changing every stack each time.
            if (assumedBytes_ - std::min(assumedBytes_, snapshot->heapBytes) > doubtedBytes_)
                doubt(std::max(assumedBytes_ - snapshot->heapBytes, 2 * doubtedBytes_), changes);
            replay(*snapshot, std::move(changes));
        }
        explain();
        return {file_.isWhole, builder_.now() + protocol::kBlockTimeStep};
    }

private:
    static bool isDetailed(const MassifSnapshot& snapshot) { return snapshot.stacks.has_value(); }

    static MassifStacks sharedBy(const MassifStacks& stacks, const MassifSnapshot& other) {
        MassifStacks shared;
        for (const auto& [stack, bytes] : stacks)
            if (const auto found = other.stacks->find(stack); found != other.stacks->end())
                shared[stack] = std::min(bytes, found->second);
        return shared;
    }

    PoolId declare(std::string_view name) {
        return builder_.declarePool(name, {}, protocol::kHost);
    }

    SumKey keyOf(Id stack) {
        return {heap_, stack, stack == 0 ? builder_.text("below massif's threshold") : 0};
    }

    void assume(MassifStacks stacks, Sums& changes) {
        for (const auto& [stack, bytes] : assumed_) changes[keyOf(stack)] = 0;
        assumed_ = std::move(stacks);
        doubt(0, changes);
        assumedBytes_ = shownBytes_;
    }

    // Shows each stack with that much less than was assumed.
    void doubt(std::uint64_t bytesOfEach, Sums& changes) {
        doubtedBytes_ = bytesOfEach;
        shownBytes_ = 0;
        for (const auto& [stack, bytes] : assumed_)
            shownBytes_ += changes[keyOf(stack)] = bytes - std::min(bytes, bytesOfEach);
    }

    void replay(const MassifSnapshot& snapshot, Sums changes) {
        changes[{heap_, 0, builder_.text("between detailed snapshots")}] =
            snapshot.heapBytes - shownBytes_;
        changes[{extra_}] = snapshot.extraBytes;
        changes[{threadStacks_}] = snapshot.stackBytes;
        sums_.set(snapshot.time, changes);
        if (!snapshot.stacks) return;
        const Id name = builder_.text(fmt::format("snapshot {}", snapshot.number));
        builder_.timeline().marks.push_back({builder_.now(), 0, name});
    }

    // Its example is the mark of the detailed snapshot with the largest heap.
    std::string describeSnapshots() const {
        const std::vector<MassifSnapshot>& snapshots = file_.snapshots;
        const auto detailed = std::ranges::count_if(snapshots, isDetailed);
        const auto example = std::ranges::max_element(snapshots, {}, [](const MassifSnapshot& one) {
            return std::pair(isDetailed(one), one.heapBytes);
        });
        const std::string text =
            snapshots.size() == 1
                ? "massif took only one snapshot."
                : fmt::format("massif took {} snapshots, and nothing between them is known.",
                              snapshots.size());
        if (detailed == 0) return text + " The file has no call stacks.";
        const std::string marks =
            detailed == 1
                ? fmt::format("The call stacks are those at the mark \"snapshot {}\".",
                              example->number)
                : fmt::format("{} of them have call stacks and a mark, such as \"snapshot {}\".",
                              detailed, example->number);
        return fmt::format("{} {}{}", text, marks,
                           detailed == std::ssize(snapshots)
                               ? ""
                               : " For the other snapshots, the bytes of each call stack are "
                                 "estimated from the nearest snapshots that have call stacks.");
    }

    void explain() {
        const std::vector<MassifSnapshot>& snapshots = file_.snapshots;
        if (!file_.isWhole) builder_.notice("The file stops inside a snapshot, which is left out.");
        if (snapshots.empty()) return;
        builder_.notice(describeSnapshots());
        const auto highest = std::ranges::max_element(snapshots, {}, [](const MassifSnapshot& one) {
            return one.heapBytes + one.extraBytes + one.stackBytes;
        });
        const auto next = std::find_if(highest, snapshots.end(), isDetailed);
        if (highest->heapBytes == 0 ||
            (next != snapshots.end() && next->heapBytes == highest->heapBytes))
            return;
        builder_.notice(fmt::format(
            "The highest snapshot, number {}, has no call stacks of its own. Give massif "
            "--detailed-freq=1 to get them.",
            highest->number));
    }

    MassifFile file_;
    CaptureBuilder& builder_;
    SumsAsBlocks sums_;
    PoolId heap_;
    PoolId extra_;
    PoolId threadStacks_;
    MassifStacks assumed_;
    std::uint64_t assumedBytes_ = 0;
    std::uint64_t doubtedBytes_ = 0;
    std::uint64_t shownBytes_ = 0;
};

}  // namespace

bool startsLikeMassif(std::string_view start) {
    return hasLineThatStartsWith(start, "desc:") && hasLineThatStartsWith(start, "cmd:");
}

Ending readMassif(Input& input, CaptureBuilder& builder) {
    return MassifReplay(loadMassifFile(input, builder), builder).run();
}

}  // namespace tidemark::server::importing
