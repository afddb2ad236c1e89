#include "server/output/report/stack_lines.hpp"

#include <algorithm>
#include <utility>

#include "server/base/terminal.hpp"
#include "server/query/frame_names.hpp"

namespace tidemark::server {
namespace {

constexpr std::size_t kFileNameWidth = 22;
// These do not count against a stack's lines, so that what led into a recursion still shows.
constexpr std::size_t kMostRecursiveLines = 6;

bool lacksSource(const SourceFrame& frame) { return frame.file.empty(); }

std::string locationOf(SourceFrame frame) {
    // Clipped here, so that a long file name never costs the line number.
    const std::uint32_t line = std::exchange(frame.line, 0);
    const std::string location = clip(printable(shortLocation(frame)), kFileNameWidth);
    return line != 0 ? location + ":" + std::to_string(line) : location;
}

// It has at least one frame.
SharedFrames framesToShow(const RowStacks& row, RecursionShown recursion, std::size_t limit) {
    SharedFrames shared = sharedFramesOf(row, recursion, limit);
    if (shared.frames.empty()) shared.frames.push_back({{.function = "(no stack)"}});
    return shared;
}

}  // namespace

StackLine lineOf(const SourceFrame& frame) { return {shortFunction(frame), locationOf(frame)}; }

std::vector<StackLine> stackLines(const RowStacks& row, std::size_t depth) {
    const auto [frames, mark] =
        framesToShow(row, RecursionShown::ByLine, depth + kMostRecursiveLines);
    std::vector<StackLine> lines;
    std::size_t recursive = 0;
    for (const SharedFrame& shared : frames) {
        if (lines.size() >= depth + recursive) break;
        lines.push_back({shared.name(), locationOf(shared.frame)});
        if (shared.frame.repeats > 1) ++recursive;
    }
    if (!mark.empty()) lines.push_back({mark});
    return lines;
}

bool lacksSourceLines(const Capture& capture, StackIndex stack) {
    const std::vector<SourceFrame> frames = tellingFrames(foldedFramesOf(capture, stack));
    // A frame with no name has a missing or stripped binary, which gets a warning of its own.
    return !frames.empty() && !frames.front().function.empty() &&
           std::ranges::all_of(frames, lacksSource);
}

StackLine stackSummary(const RowStacks& row) {
    const auto [frames, mark] = framesToShow(row, RecursionShown::ByFunction, kShortStack);
    StackLine summary{frames.front().name(), locationOf(frames.front().frame)};
    auto caller = frames.begin() + 1;
    if (caller != frames.end() && lacksSource(frames.front().frame) &&
        !lacksSource(caller->frame) && caller->alternatives.empty()) {
        summary.location = "via " + locationOf(caller++->frame);
    }
    if (caller != frames.end()) summary.caller = "from " + caller->name();
    // The location is the one part that a narrow table never clips.
    if (!mark.empty()) summary.location.append(summary.location.empty() ? "" : " ").append(mark);
    return summary;
}

}  // namespace tidemark::server
