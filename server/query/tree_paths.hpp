// Turns shares into paths through a tree.
#pragma once

#include "server/query/shares.hpp"
#include "server/query/tree.hpp"

namespace tidemark::server {

class TreePaths {
public:
    using Level = std::uint32_t;  // an index into `frames`; 0 is the root's

    TreePaths(const Catalog& catalog, const TreeOptions& options, std::vector<SourceFrame>& frames);

    // Adds the levels of `share` to `levels`, the root's child first.
    void append(const Share& share, std::vector<Level>& levels);
    // Depends on its text only.
    std::uint64_t hashOf(Level level) const { return hashes_[level]; }

private:
    struct Frame {
        Level level = 0;
        bool hidden = false;
    };

    // These add the innermost level first.
    void appendStack(StackIndex stack, std::vector<Level>& levels);
    void appendOwner(std::string_view path, std::vector<Level>& levels);

    const std::vector<Frame>& framesAt(AddressIndex address);
    Level named(std::string_view name, const char* otherwise);
    Level levelOf(SourceFrame frame);

    const Catalog& catalog_;
    const TreeOptions& options_;
    std::vector<SourceFrame>& frames_;
    std::vector<std::uint64_t> hashes_;
    std::unordered_map<std::string, Level> levels_;
    std::vector<std::vector<Frame>> byAddress_;
};

}  // namespace tidemark::server
