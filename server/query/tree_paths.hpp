// Turns shares into paths through a tree, with recursion folded.
#pragma once

#include "server/query/folded_paths.hpp"
#include "server/query/shares.hpp"
#include "server/query/stack_memo.hpp"
#include "server/query/tree.hpp"

namespace tidemark::server {

class TreePaths {
public:
    using Level = std::uint32_t;  // an index into `frames`; 0 is the root's
    using Path = FoldedPaths::Path;

    TreePaths(const Capture& capture, const TreeOptions& options, std::vector<SourceFrame>& frames);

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
    Frame frameOf(const SourceFrame& frame);
    Level levelOf(SourceFrame frame);

    const Catalog& catalog_;
    const TreeOptions& options_;
    std::vector<SourceFrame>& frames_;
    FoldedPaths paths_;
    StackMemo<Path, 1> withoutHidden_;
    StackMemo<Path, 1> withHidden_;
    std::vector<std::uint64_t> hashes_;
    std::unordered_map<std::string, Level> levels_;
    FrameMemo<Frame> framesAt_;
};

}  // namespace tidemark::server
