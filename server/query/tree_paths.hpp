// Turns shares into paths through a tree, with recursion folded.
#pragma once

#include "server/query/folded_paths.hpp"
#include "server/query/shares.hpp"
#include "server/query/tree.hpp"
#include "server/query/values_by_stack.hpp"

namespace tidemark::server {

class TreePaths {
public:
    using Level = std::uint32_t;  // an index into `frames`; 0 is the root's
    using Path = FoldedPaths::Path;

    TreePaths(const Catalog& catalog, const TreeOptions& options, std::vector<SourceFrame>& frames);

    // It has at least one level.
    Path pathOf(const Share& share);
    const FoldedPaths& paths() const { return paths_; }
    // A level that is no frame. `otherwise` stands for an empty name.
    Level named(std::string_view name, const char* otherwise = "");
    // Depends on its text only.
    std::uint64_t hashOf(Level level) const { return hashes_[level]; }

private:
    struct Frame {
        Level level = 0;
        bool hidden = false;
    };

    Path pathOfStack(StackIndex stack);
    Path pathOfOwner(std::string_view owner);
    const std::vector<Frame>& framesAt(AddressIndex address);
    Level levelOf(SourceFrame frame);

    const Catalog& catalog_;
    const TreeOptions& options_;
    std::vector<SourceFrame>& frames_;
    FoldedPaths paths_;
    ValuesByStack<Path> withoutHidden_;
    ValuesByStack<Path> withHidden_;
    std::vector<std::uint64_t> hashes_;
    std::unordered_map<std::string, Level> levels_;
    std::vector<std::vector<Frame>> byAddress_;  // outermost first
};

}  // namespace tidemark::server
