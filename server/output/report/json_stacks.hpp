// Call stacks in the JSON outputs.
#pragma once

#include "server/base/json_writer.hpp"
#include "server/query/folded_paths.hpp"
#include "server/query/stack_memo.hpp"

namespace tidemark::server {

void writeFrameFields(JsonWriter& json, const SourceFrame& frame);

// A stack lists every frame unless it is very deep, and then its recursion is folded. Otherwise a
// recursion that allocates at each level would give output that grows with the square of its depth.
class JsonStacks {
public:
    explicit JsonStacks(const Capture& capture);

    // Adds the fields `name` and `name`_end to the object that is open.
    void write(JsonWriter& json, std::string_view name, StackIndex stack);

private:
    const Capture& capture_;
    FrameMemo<std::string> texts_;
    FoldedPaths paths_;  // their levels are code addresses
    StackMemo<FoldedPaths::Path> folded_;
    StackEnds endOf_;
};

}  // namespace tidemark::server
