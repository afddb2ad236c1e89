#include "server/query/shared_frames.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "server/base/format.hpp"
#include "server/query/folded_paths.hpp"
#include "server/query/telling_frames.hpp"

namespace tidemark::server {
namespace {

// The frames that stacks show, as folded paths. A row can have 100,000 stacks, so frames are known
// by numbers, and a stack's path follows from its caller's.
class ShownPaths {
public:
    using Path = FoldedPaths::Path;
    using Level = TellingFrames::Index;  // the first of the frames that read the same

    struct Frame {
        Level level = 0;
        Level function = 0;  // the first frame that has this short name, file and module
        bool isOwnPython = false;
        bool hasSource = false;
    };

    // The leader decides which callers are shown.
    ShownPaths(const Capture& capture, StackIndex leader)
        : catalog_(capture.catalog),
          telling_(capture, [this](const SourceFrame& frame) { addFrame(frame); }),
          frames_(1),
          ofCallers_(capture.catalog) {
        bool isHeadline = true;
        telling_.forEach(leader, [&](Level frame) {
            if (std::exchange(isHeadline, false)) {
                if (frames_[frame].isOwnPython) required_ = &Frame::isOwnPython;
            } else if (frames_[frame].hasSource) {
                required_ = &Frame::hasSource;
            }
            return required_ == nullptr;
        });
    }

    Path of(StackIndex stack) {
        const auto [headline, callee] = telling_.headlineOf(stack);
        if (headline == 0) return 0;
        const StackNode node = catalog_.stacks[callee];
        const Path outer = ofCallers_.of(node.caller, [this](Path path, AddressIndex address) {
            return withCallers(path, telling_.at(address));
        });
        return with(withCallers(outer, {headline + 1, telling_.at(node.frame).end}), headline);
    }

    const FoldedPaths::Step& step(Path path) const { return paths_[path]; }
    const Frame& frame(Level level) const { return frames_[level]; }
    std::size_t levels() const { return frames_.size(); }
    SourceFrame describe(Level level) const { return telling_.describe(level); }

private:
    void addFrame(const SourceFrame& frame) {
        const auto next = static_cast<Level>(frames_.size());
        const bool hasSource = !frame.file.empty();
        const std::string function = shortFunction(frame) + '\n' + frame.file + '\n' + frame.module;
        const Level first = functions_.try_emplace(function, next).first->second;
        const Level level = levels_.try_emplace({first, placeOfCall(frame)}, next).first->second;
        frames_.push_back({level, first, isOwnPython(frame), hasSource});
    }

    Path with(Path outer, Level frame) {
        const Level level = frames_[frame].level;
        const Level caller = paths_[outer].level;
        if (outer != 0 && caller != level && telling_.standsFor(caller, frame)) return outer;
        return paths_.addFolding(outer, level);
    }

    Path withCallers(Path path, TellingFrames::Range callers) {
        for (Level frame = callers.end; frame-- > callers.first;)
            if (!telling_.isPlumbing(frame) && (required_ == nullptr || frames_[frame].*required_))
                path = with(path, frame);
        return path;
    }

    const Catalog& catalog_;
    TellingFrames telling_;
    std::vector<Frame> frames_;  // as `telling_` numbers them
    std::unordered_map<std::string, Level> functions_;
    std::map<std::pair<Level, std::uint64_t>, Level> levels_;  // by function, and line or offset
    bool Frame::*required_ = nullptr;                          // of a caller that is shown
    FoldedPaths paths_;
    StackMemo<Path> ofCallers_;
};

// Finds what some paths have in common, from their inner ends.
class PathMerger {
public:
    using Level = ShownPaths::Level;
    using Path = ShownPaths::Path;

    PathMerger(const ShownPaths& shown, std::size_t limit)
        : shown_(shown), limit_(limit), isRecursive_(shown.levels()) {}

    // A function is recursive if a path has one of its lines twice. Two methods of one name, such
    // as `forward`, are no recursion.
    void findRecursion(const std::vector<Path>& paths) {
        std::vector<std::size_t> lastSeenIn(shown_.levels(), paths.size());
        for (std::size_t index = 0; index < paths.size(); ++index)
            for (Path path = paths[index]; path != 0; path = shown_.step(path).outer) {
                const FoldedPaths::Step& step = shown_.step(path);
                if (std::exchange(lastSeenIn[step.level], index) == index || step.repeats > 1)
                    isRecursive_[functionOf(step.level)] = true;
            }
    }

    // The leader comes first.
    void add(Path path) {
        const bool isLeader = std::exchange(isEmpty_, false);
        for (std::size_t index = 0; index < (isLeader ? limit_ : places_.size()); ++index) {
            if (path == 0) {
                if (!isLeader) partAt(index).endsHere = true;
                return;
            }
            const auto [level, repeats] = takeInnermost(path);
            if (isLeader) places_.push_back({level, repeats, repeats});
            Place& place = places_[index];
            place.fewest = std::min(place.fewest, repeats);
            place.most = std::max(place.most, repeats);
            if (level != place.level) place.others.insert(level);
            if (functionOf(level) != functionOf(place.level)) {
                partAt(index);
                return;
            }
        }
    }

    std::vector<SharedFrame> frames() const {
        std::vector<SharedFrame> all;
        all.reserve(places_.size());
        for (const Place& place : places_) all.push_back(describe(place));
        return all;
    }

private:
    // What the paths have at one distance from their inner ends.
    struct Place {
        Level level = 0;  // the leader's
        std::uint32_t fewest = 1;
        std::uint32_t most = 1;
        std::set<Level> others;
        bool endsHere = false;  // some path has no frame here
    };

    Level functionOf(Level level) const { return shown_.frame(level).function; }

    Place& partAt(std::size_t index) {
        places_.resize(index + 1);
        return places_.back();
    }

    // The innermost level of `path`, and how many frames it stands for. In a recursion that is each
    // call of its function, and the rest of the recursion is taken off too.
    std::pair<Level, std::uint32_t> takeInnermost(Path& path) const {
        const FoldedPaths::Step& first = shown_.step(path);
        const Level function = functionOf(first.level);
        std::uint32_t repeats = first.repeats;
        path = first.outer;
        if (!isRecursive_[function]) return {first.level, repeats};
        for (Path outer = path; outer != 0; outer = shown_.step(outer).outer) {
            if (functionOf(shown_.step(outer).level) != function) continue;
            repeats += shown_.step(outer).repeats;
            path = shown_.step(outer).outer;
        }
        while (path != 0 && isRecursive_[functionOf(shown_.step(path).level)])
            path = shown_.step(path).outer;
        return {first.level, repeats};
    }

    SharedFrame describe(const Place& place) const {
        SharedFrame shared{shown_.describe(place.level), place.fewest != place.most};
        SourceFrame& frame = shared.frame;
        const std::string name = shortFunction(frame);
        std::set<std::string> otherNames;
        for (const Level level : place.others) {
            const SourceFrame other = shown_.describe(level);
            otherNames.insert(shortFunction(other));
            if (other.file != frame.file) frame.file.clear();
            if (other.line != frame.line || frame.file.empty()) frame.line = 0;
            if (other.module != frame.module && !frame.function.empty()) frame.module.clear();
        }
        otherNames.erase(name);
        if (place.endsHere) {
            frame.file.clear();
            frame.line = 0;
            shared.alternatives = " or elsewhere";
        } else if (!otherNames.empty()) {
            shared.alternatives =
                " or " + (otherNames.size() == 1 ? *otherNames.begin()
                                                 : formatCount(otherNames.size(), "other"));
        }
        frame.repeats = shared.alternatives.empty() ? place.most : 1;
        return shared;
    }

    const ShownPaths& shown_;
    std::size_t limit_;
    std::vector<bool> isRecursive_;  // by function
    std::vector<Place> places_;
    bool isEmpty_ = true;
};

// Drops repeated stacks, and keeps the first one first.
void keepDistinct(std::vector<StackIndex>& stacks) {
    const StackIndex first = stacks.front();
    stacks.erase(std::remove(stacks.begin() + 1, stacks.end(), first), stacks.end());
    if (!std::is_sorted(stacks.begin() + 1, stacks.end()))
        std::sort(stacks.begin() + 1, stacks.end());
    stacks.erase(std::unique(stacks.begin() + 1, stacks.end()), stacks.end());
}

// A row shows nothing of what a line of the user's Python called, and one `import` can have most of
// a capture's stacks. So each stack gives way to its part from that line outwards. A comprehension
// or lambda gives way to the function whose line it is on.
void startAtOwnPython(const Capture& capture, std::vector<StackIndex>& stacks) {
    const Catalog& catalog = capture.catalog;
    AddressMemo<SourceFrame> firstFrameAt(
        capture, [](const std::vector<SourceFrame>& frames) { return frames.front(); });
    AddressMemo<bool> isOwnLine(capture, [](const std::vector<SourceFrame>& frames) {
        return isOwnPython(frames.front());
    });
    const auto isOwn = [&](AddressIndex address) {
        return catalog.addresses[address].module == 0 && isOwnLine(address);
    };
    StackMemo<StackIndex> ownParts(catalog);
    const auto ownPartOf = [&](StackIndex stack) {
        return ownParts.of(stack, std::not_fn(isOwn),
                           [&](StackIndex outer, StackIndex callee, AddressIndex address) {
                               return isOwn(address) ? callee : outer;
                           });
    };
    for (StackIndex& stack : stacks)
        if (const StackIndex part = ownPartOf(stack); part != 0) stack = part;
    keepDistinct(stacks);
    if (stacks.size() == 1) return;
    for (StackIndex& stack : stacks) {
        while (stack != 0 && isOwn(catalog.stacks[stack].frame)) {
            const SourceFrame inner = firstFrameAt(catalog.stacks[stack].frame);
            const StackIndex caller = ownPartOf(catalog.stacks[stack].caller);
            if (caller == 0 || !inner.function.ends_with('>')) break;
            const SourceFrame& outer = firstFrameAt(catalog.stacks[caller].frame);
            if (outer.line != inner.line || outer.file != inner.file) break;
            stack = caller;
        }
    }
    keepDistinct(stacks);
}

std::string markOf(const Capture& capture, const std::vector<StackIndex>& stacks) {
    StackEnds endOf(capture);
    std::set<StackEnd> ends;
    for (const StackIndex stack : stacks) ends.insert(endOf(stack));
    if (ends.size() == 1) return std::string(stackEndLabel(*ends.begin()));
    ends.erase(StackEnd::Whole);
    return "[some stacks " +
           std::string(ends.size() == 1 ? stackEndName(*ends.begin()) : "cut or unfinished") + "]";
}

void widenCounts(std::vector<SharedFrame>& frames, const std::vector<SharedFrame>& earlier) {
    for (std::size_t index = 0; index < std::min(frames.size(), earlier.size()); ++index) {
        SharedFrame& shared = frames[index];
        const SharedFrame& other = earlier[index];
        if (!shared.alternatives.empty() ||
            shortFunction(shared.frame) != shortFunction(other.frame))
            return;
        if (other.repeatsVary || other.frame.repeats != shared.frame.repeats)
            shared.repeatsVary = true;
        shared.frame.repeats = std::max(shared.frame.repeats, other.frame.repeats);
    }
}

}  // namespace

std::vector<StackIndex> RowStacks::distinct() const {
    std::vector<StackIndex> stacks{leader};
    const StackIndex leaderClass = canonicalStack(capture, leader);
    bool hasLeader = false;
    for (const SiteIndex site : sites) {
        const StackIndex stack = canonicalStack(capture, capture.catalog.sites[site].stack);
        if (stack == leaderClass)
            hasLeader = true;
        else
            stacks.push_back(stack);
    }
    if (!hasLeader) return {leader};
    keepDistinct(stacks);
    return stacks;
}

std::string SharedFrame::name() const {
    return shortFunction(frame) + repeatsInWords(frame.repeats, repeatsVary) + alternatives;
}

SharedFrames sharedFramesOf(const RowStacks& row, RecursionShown recursion, std::size_t limit) {
    if (row.leader >= row.capture.catalog.stacks.size()) return {};
    std::vector<StackIndex> stacks = row.distinct();
    if (stacks.size() > 1) startAtOwnPython(row.capture, stacks);
    ShownPaths shown(row.capture, stacks.front());
    std::vector<ShownPaths::Path> paths;
    paths.reserve(stacks.size());
    for (const StackIndex stack : stacks) paths.push_back(shown.of(stack));

    PathMerger merger(shown, limit);
    if (recursion == RecursionShown::ByFunction || stacks.size() > 1) merger.findRecursion(paths);
    for (const ShownPaths::Path path : paths) merger.add(path);
    SharedFrames shared{merger.frames(), markOf(row.capture, stacks)};
    const bool hasCounts = std::ranges::any_of(
        shared.frames, [](const SharedFrame& one) { return one.frame.repeats > 1; });
    if (hasCounts && row.earlier != nullptr)
        widenCounts(shared.frames, sharedFramesOf(*row.earlier, recursion, limit).frames);
    return shared;
}

}  // namespace tidemark::server
