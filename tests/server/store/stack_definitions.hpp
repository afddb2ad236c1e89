// Defines a stack in a test's stream, as nodes of the stack tree.
#pragma once

#include "protocol/records.hpp"

namespace tidemark::test {

// `offsets` are innermost first, and the last may be a mark. `lastId` is the highest id so far. The
// stack shares no id with others, which a reader must join by their frames.
inline protocol::Id defineStack(protocol::Definitions& definitions, protocol::Id& lastId,
                                protocol::Id module, const std::vector<std::uint64_t>& offsets) {
    protocol::Id stack = 0;
    for (auto offset = offsets.rbegin(); offset != offsets.rend(); ++offset) {
        const bool isMark =
            *offset == protocol::kCutStackMark || *offset == protocol::kUnfinishedStackMark;
        definitions.frames.push_back({++lastId, isMark ? 0 : module, *offset});
        definitions.stacks.push_back({lastId, stack, lastId});
        stack = lastId;
    }
    return stack;
}

}  // namespace tidemark::test
