// The dictionary's stacks, as a tree in which each node is one frame and its caller.
//
// Most nodes have one callee or a few, and are found through short lists. That keeps the search
// among nodes that were made at about the same time, where a hash table of millions would miss the
// CPU's cache at every step. Only the further callees of a node that has many are hashed.
#pragma once

#include "client/stream/swept_interner.hpp"

namespace tidemark::client {

// Node 0 is the stack with no frames. Indexes, ids, marks and sweeps are as in a SweptInterner.
class StackTree {
public:
    struct Found {
        Index index;
        bool isNew;
    };

    StackTree();

    Found callee(Index caller, Index frame);

    Index callerOf(Index stack) const { return nodes_[stack].caller; }
    Index frameOf(Index stack) const { return nodes_[stack].frame; }
    protocol::Id id(Index stack) const { return nodes_[stack].id; }
    std::size_t size() const { return size_; }
    std::size_t bytes() const { return size_ * sizeof(Node) + hashed_.size() * sizeof(Index); }

    template <class Visit>
    void forEach(Visit visit) const {
        for (Index stack = 1; stack < nodes_.size(); ++stack)
            if (nodes_[stack].id != 0) visit(stack);
    }
    // In the order of their ids, so each comes after its caller.
    std::vector<Index> oldestFirst() const;

    // Returns whether it was unmarked. The caller of each marked stack must be marked too.
    bool mark(Index stack) {
        if (stack == 0 || marked_[stack]) return false;
        marked_[stack] = true;
        return true;
    }
    void sweep();

private:
    struct Node {
        protocol::Id id = 0;  // 0 while the node is unused
        Index caller = 0;
        Index frame = 0;
        Index firstCallee = 0;
        Index next = 0;  // in its caller's list, or in the list of unused nodes
    };

    // Where the index of that callee is kept, or belongs if it holds 0.
    Index& linkTo(Index caller, Index frame);
    Index& hashedLinkTo(Index caller, Index frame);
    void growHashed();

    protocol::PagedVector<Node> nodes_;
    std::vector<bool> marked_{false};
    std::vector<Index> hashed_;
    std::size_t hashedCount_ = 0;
    Index firstUnused_ = 0;
    std::size_t size_ = 0;
    protocol::Id lastId_ = 0;
};

}  // namespace tidemark::client
