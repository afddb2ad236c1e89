// Gives what tellingFrames() does for very many stacks. Each distinct frame is judged once and is
// then known by a number, and a stack's headline follows from its caller's.
#pragma once

#include <unordered_set>

#include "server/query/frame_names.hpp"
#include "server/query/stack_memo.hpp"

namespace tidemark::server {

class TellingFrames {
public:
    // From 1; 0 for none. The frames of one address have adjacent numbers, innermost first.
    using Index = std::uint32_t;
    struct Range {
        Index first = 0;
        Index end = 0;
    };
    struct Headline {
        Index frame = 0;
        StackIndex stack = 0;  // whose innermost address has the frame
    };
    // It is told of each frame as that gets its number.
    using Listener = std::function<void(const SourceFrame&)>;

    explicit TellingFrames(const Capture& capture, Listener onNewFrame = {});

    const Capture& capture() const { return capture_; }
    Range at(AddressIndex address) {
        if (address >= ranges_.size() || ranges_[address].first == 0) addFramesAt(address);
        return ranges_[address];
    }
    SourceFrame describe(Index frame) const;
    bool isPlumbing(Index frame) const { return frames_[frame].isPlumbing; }
    // Whether `caller` says all that `frame` would, and so takes its place.
    bool standsFor(Index caller, Index frame) const {
        const Frame& outer = frames_[caller];
        const Frame& inner = frames_[frame];
        return outer.module == inner.module &&
               (outer.call == inner.call || (inner.isNamelessInLibrary && !outer.hasFile));
    }

    // As headlineFrame(). It has no frame if the stack has none.
    Headline headlineOf(StackIndex stack);
    // Frees what makes headlineOf() quick for very many stacks.
    void forgetHeadlines() { candidates_.forget(); }
    // Visits the telling frames from the innermost outwards, for as long as `visit` returns true.
    template <class Visit>
    void forEach(StackIndex stack, Visit visit) {
        const Headline headline = headlineOf(stack);
        if (headline.frame == 0) return;
        Index latest = headline.frame;
        walkOutFrom(headline, [&](StackIndex /*stack*/, Index frame) {
            // The headline comes first, and stands for itself.
            if (isPlumbing(frame)) return true;
            const Index inner = std::exchange(latest, frame);
            if (standsFor(frame, inner) || visit(inner)) return true;
            latest = 0;
            return false;
        });
        if (latest != 0) visit(latest);
    }

private:
    struct Frame {
        const std::string* module = nullptr;
        const std::string* torchFunction = nullptr;  // null unless it is PyTorch's
        std::uint64_t call = 0;                      // a hash of its function, file and place
        AddressIndex address = 0;
        HeadlineRank rank = HeadlineRank::Plumbing;
        bool isPlumbing = false;
        bool hasFile = false;
        bool isNamelessInLibrary = false;
    };
    struct Candidate {
        Headline best;               // by rank alone
        bool startsInTorch = false;  // PyTorch's frames come before any other that says something
    };

    void addFramesAt(AddressIndex address);
    std::optional<Headline> torchHeadlineOf(StackIndex stack);

    // Calls visit(stack, frame) for `start` and each frame outside it, while that returns true.
    template <class Visit>
    void walkOutFrom(const Headline& start, Visit visit) {
        for (StackIndex stack = start.stack; stack != 0;) {
            const StackNode node = capture_.catalog.stacks[stack];
            if (isEndMark(capture_.catalog, node)) return;
            const Range range = at(node.frame);
            for (Index frame = stack == start.stack ? start.frame : range.first; frame < range.end;
                 ++frame)
                if (!visit(stack, frame)) return;
            stack = node.caller;
        }
    }

    const Capture& capture_;
    Listener onNewFrame_;
    std::vector<Range> ranges_;  // by address
    std::vector<Frame> frames_;
    std::unordered_set<std::string> texts_;
    StackMemo<Candidate> candidates_;
    std::vector<std::string> torchFunctions_;
};

}  // namespace tidemark::server
