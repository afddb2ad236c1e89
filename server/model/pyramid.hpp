// Summaries of a list at every scale, so that a view of it takes time by its pixels.
#pragma once

#include <vector>

#include "server/model/shared_log.hpp"

namespace tidemark::server {

// Leaves in order of arrival, under levels of summaries. `Node::absorb` adds a later node to a
// summary. Copies behave as those of SharedLog.
template <class Node>
class Pyramid {
public:
    bool empty() const { return levels_.empty(); }
    const Node& lastLeaf() const { return levels_.front().back(); }

    void push(Node node) {
        for (std::size_t level = 0;; ++level) {
            if (level == levels_.size()) levels_.emplace_back();
            SharedLog<Node>& nodes = levels_[level];
            nodes.push(std::move(node));
            if (nodes.size() % kFanOut != 0) return;
            node = nodes[nodes.size() - kFanOut];
            for (std::size_t index = nodes.size() - kFanOut + 1; index < nodes.size(); ++index)
                node.absorb(nodes[index]);
        }
    }

    // Nodes that cover every leaf once, in order: none is `tooCoarse` unless it is a leaf.
    template <class Predicate>
    std::vector<const Node*> cut(const Predicate& tooCoarse) const {
        std::vector<const Node*> nodes;
        for (std::size_t level = levels_.size(); level-- > 0;) {
            const std::size_t size = levels_[level].size();
            collect(level, size - size % kFanOut, size, tooCoarse, nodes);
        }
        return nodes;
    }

    void transfer(Archive& archive) { archive(levels_); }

private:
    static constexpr std::size_t kFanOut = 8;

    template <class Predicate>
    void collect(std::size_t level, std::size_t first, std::size_t last, const Predicate& tooCoarse,
                 std::vector<const Node*>& nodes) const {
        for (std::size_t index = first; index < last; ++index) {
            const Node& node = levels_[level][index];
            if (level > 0 && tooCoarse(node))
                collect(level - 1, index * kFanOut, (index + 1) * kFanOut, tooCoarse, nodes);
            else
                nodes.push_back(&node);
        }
    }

    std::vector<SharedLog<Node>> levels_;
};

}  // namespace tidemark::server
