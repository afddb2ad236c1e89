#include "client/stream/stack_tree.hpp"

#include "client/stacks/peek.hpp"

namespace tidemark::client {
namespace {

constexpr std::size_t kMostListedCallees = 6;
constexpr std::size_t kFewestHashedPlaces = 64;

}  // namespace

StackTree::StackTree() : hashed_(kFewestHashedPlaces) { nodes_.growTo(1); }

StackTree::Found StackTree::callee(Index caller, Index frame) {
    Index& link = linkTo(caller, frame);
    if (link != 0) return {link, false};
    if (firstUnused_ == 0) {
        nodes_.growTo(nodes_.size() + 1);
        marked_.push_back(false);
        firstUnused_ = static_cast<Index>(nodes_.size() - 1);
    }
    link = std::exchange(firstUnused_, nodes_[firstUnused_].next);
    nodes_[link] = {++lastId_, caller, frame};
    ++size_;
    return {link, true};
}

Index& StackTree::linkTo(Index caller, Index frame) {
    Index* link = &nodes_[caller].firstCallee;
    for (std::size_t listed = 0; listed < kMostListedCallees; ++listed) {
        if (*link == 0 || nodes_[*link].frame == frame) return *link;
        link = &nodes_[*link].next;
    }
    if (hashedCount_ * 2 >= hashed_.size()) growHashed();
    link = &hashedLinkTo(caller, frame);
    hashedCount_ += *link == 0 ? 1 : 0;
    return *link;
}

Index& StackTree::hashedLinkTo(Index caller, Index frame) {
    for (std::size_t at = scramble(std::uint64_t{caller} << 32 | frame);; ++at) {
        Index& link = hashed_[at & (hashed_.size() - 1)];
        if (link == 0 || (nodes_[link].caller == caller && nodes_[link].frame == frame))
            return link;
    }
}

void StackTree::growHashed() {
    for (const Index stack : std::exchange(hashed_, std::vector<Index>(hashed_.size() * 2)))
        if (stack != 0) hashedLinkTo(callerOf(stack), frameOf(stack)) = stack;
}

std::vector<Index> StackTree::oldestFirst() const {
    std::vector<Index> stacks;
    stacks.reserve(size_);
    forEach([&](Index stack) { stacks.push_back(stack); });
    // Each sweep begins a run of rising ids, and merging suits such runs.
    std::ranges::stable_sort(stacks, {}, [this](Index stack) { return id(stack); });
    return stacks;
}

void StackTree::sweep() {
    std::ranges::fill(hashed_, 0);
    hashedCount_ = size_ = 0;
    firstUnused_ = nodes_[0].firstCallee = 0;
    // Backwards, so that new nodes are made in the order of their places.
    for (auto stack = static_cast<Index>(nodes_.size() - 1); stack != 0; --stack) {
        Node& node = nodes_[stack];
        node.firstCallee = node.next = 0;
        if (!marked_[stack]) node = {.next = std::exchange(firstUnused_, stack)};
    }
    forEach([this](Index stack) {
        linkTo(callerOf(stack), frameOf(stack)) = stack;
        ++size_;
    });
    marked_.assign(marked_.size(), false);
}

}  // namespace tidemark::client
