#include "server/query/related_stacks.hpp"

#include "server/base/hash.hpp"
#include "server/query/frame_names.hpp"

namespace tidemark::server {

std::uint64_t ownPythonLineAmong(const std::vector<SourceFrame>& frames) {
    if (frames.empty() || !isOwnPython(frames[0])) return 0;
    return mixHash(std::hash<std::string>()(frames[0].file), frames[0].line);
}

RelatedStacks::RelatedStacks(const Capture& capture, const ShareList& shares)
    : pythonLines_(capture, ownPythonLineAmong), recursions_(capture) {
    for (std::size_t index = 0; index < shares.size(); ++index) {
        const StackIndex stack = capture.catalog.sites[shares[index].site].stack;
        if (recursions_.isDeep(stack) && pythonLines_(stack) == 0) recursions_.searchIn(stack);
    }
}

std::uint64_t RelatedStacks::keyOf(StackIndex stack) {
    const std::uint64_t line = pythonLines_(stack);
    return line != 0 ? line : recursions_.keyOf(stack);
}

}  // namespace tidemark::server
