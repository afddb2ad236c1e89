#include "server/query/related_stacks.hpp"

#include "server/base/hash.hpp"
#include "server/query/frame_names.hpp"

namespace tidemark::server {
namespace {

// A recursion that allocates at each level has a stack for each. A shallow one gives few rows, and
// folding every stack to find those would take long in a capture that has a million.
constexpr std::uint16_t kDeepestShallowStack = 64;

std::uint64_t ownPythonLineAmong(const std::vector<SourceFrame>& frames) {
    if (frames.empty() || !isOwnPython(frames[0])) return 0;
    return mixHash(std::hash<std::string>()(frames[0].file), frames[0].line);
}

}  // namespace

RelatedStacks::RelatedStacks(const Capture& capture, const ShareList& shares)
    : pythonLines_(capture, ownPythonLineAmong), pathOf_(capture.catalog, EndMarks::Visited) {
    const Catalog& catalog = capture.catalog;
    std::vector<std::uint16_t> depths(catalog.stacks.size());
    std::uint16_t deepest = 0;
    for (StackIndex stack = 1; stack < depths.size(); ++stack) {
        depths[stack] = depths[catalog.stacks[stack].caller] + 1;
        deepest = std::max(deepest, depths[stack]);
    }
    if (deepest <= kDeepestShallowStack) return;
    for (std::size_t index = 0; index < shares.size(); ++index) {
        const StackIndex stack = catalog.sites[shares[index].site].stack;
        if (depths[stack] <= kDeepestShallowStack || pythonLines_(stack) != 0) continue;
        if (const FoldedPaths::Path path = foldedPathOf(stack); paths_[path].depth < depths[stack])
            deepShapes_.insert(shapes_[path]);
    }
}

std::uint64_t RelatedStacks::keyOf(StackIndex stack) {
    if (const std::uint64_t line = pythonLines_(stack); line != 0 || deepShapes_.empty())
        return line;
    const FoldedPaths::Path path = foldedPathOf(stack);
    return deepShapes_.contains(shapes_[path]) ? shapes_[path] : 0;
}

FoldedPaths::Path RelatedStacks::foldedPathOf(StackIndex stack) {
    const FoldedPaths::Path path =
        pathOf_.of(stack, [this](FoldedPaths::Path outer, AddressIndex address) {
            return paths_.addFolding(outer, address);
        });
    for (auto added = static_cast<FoldedPaths::Path>(shapes_.size()); added < paths_.size();
         ++added)
        shapes_.push_back(mixHash(shapes_[paths_[added].outer], paths_[added].level));
    return path;
}

}  // namespace tidemark::server
