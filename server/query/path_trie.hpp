// Paths of numbered levels, joined into a tree where they start alike.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

namespace tidemark::server {

class PathTrie {
public:
    using Index = std::uint32_t;  // 0 is the root; a parent's is lower than its children's

    struct Node {
        Index parent = 0;
        std::uint32_t level = 0;
        Index firstChild = 0;
        Index nextSibling = 0;
    };

    // It is made if it is new.
    Index childOf(Index parent, std::uint32_t level) {
        const auto next = static_cast<Index>(nodes_.size());
        const Index first = nodes_[parent].firstChild;
        if (first == 0) {
            nodes_.push_back({parent, level});
            return nodes_[parent].firstChild = next;
        }
        if (nodes_[first].level == level) return first;
        const auto [child, isNew] = others_.try_emplace(std::uint64_t{parent} << 32 | level, next);
        if (isNew) {
            nodes_.push_back({parent, level, 0, nodes_[first].nextSibling});
            nodes_[first].nextSibling = next;
        }
        return child->second;
    }

    const Node& operator[](Index index) const { return nodes_[index]; }
    Index size() const { return static_cast<Index>(nodes_.size()); }

private:
    std::vector<Node> nodes_{Node{}};
    // Most nodes have one child, so only the others are hashed.
    std::unordered_map<std::uint64_t, Index> others_;
};

}  // namespace tidemark::server
