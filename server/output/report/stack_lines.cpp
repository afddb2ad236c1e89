#include "server/output/report/stack_lines.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "server/base/terminal.hpp"
#include "server/query/frame_names.hpp"

namespace tidemark::server {
namespace {

constexpr std::size_t kFileNameWidth = 22;
// These do not count against a stack's lines, so that what led into a recursion still shows.
constexpr std::size_t kMostRecursiveLines = 6;

bool lacksSource(const SourceFrame& frame) { return frame.file.empty(); }

// The headline, and then the callers that the user can look up, if there are any.
std::vector<SourceFrame> framesToShow(const Capture& capture, StackIndex stack) {
    std::vector<SourceFrame> frames = tellingFrames(foldedFramesOf(capture, stack));
    if (frames.empty()) return {{.function = "(no stack)"}};
    if (isOwnPython(frames.front())) std::erase_if(frames, std::not_fn(isOwnPython));
    if (!std::all_of(frames.begin() + 1, frames.end(), lacksSource)) {
        frames.erase(std::remove_if(frames.begin() + 1, frames.end(), lacksSource), frames.end());
    }
    // A cycle that was too long to fold may be short enough without its plumbing.
    return foldRecursion(frames);
}

}  // namespace

StackLine lineOf(SourceFrame frame) {
    // Clipped here, so that a long file name never costs the line number.
    const std::uint32_t line = std::exchange(frame.line, 0);
    std::string location = clip(printable(shortLocation(frame)), kFileNameWidth);
    if (line != 0) location += ":" + std::to_string(line);
    return {shortFunction(frame) + repeatsInWords(frame.repeats), location};
}

std::vector<StackLine> stackLines(const Capture& capture, StackIndex stack, std::size_t depth) {
    std::vector<StackLine> lines;
    std::size_t recursive = 0;
    for (const SourceFrame& frame : framesToShow(capture, stack)) {
        if (lines.size() >= depth + std::min(recursive, kMostRecursiveLines)) break;
        lines.push_back(lineOf(frame));
        if (frame.repeats > 1) ++recursive;
    }
    if (const StackEnd end = stackEndOf(capture, stack); end != StackEnd::Whole)
        lines.push_back({std::string(stackEndLabel(end))});
    return lines;
}

bool lacksSourceLines(const Capture& capture, StackIndex stack) {
    const std::vector<SourceFrame> frames = tellingFrames(foldedFramesOf(capture, stack));
    // A frame with no name has a missing or stripped binary, which gets a warning of its own.
    return !frames.empty() && !frames.front().function.empty() &&
           std::ranges::all_of(frames, lacksSource);
}

StackLine stackSummary(const Capture& capture, StackIndex stack) {
    std::vector<SourceFrame> frames = framesToShow(capture, stack);
    joinRecursionToFirst(frames);
    StackLine summary = lineOf(frames.front());
    auto caller = frames.begin() + 1;
    if (caller != frames.end() && lacksSource(frames.front()) && !lacksSource(*caller)) {
        summary.location = "via " + lineOf(*caller++).location;
    }
    if (caller != frames.end()) summary.caller = "from " + lineOf(*caller).function;
    // The location is the one part that a narrow table never clips.
    if (const StackEnd end = stackEndOf(capture, stack); end != StackEnd::Whole)
        summary.location.append(summary.location.empty() ? "" : " ").append(stackEndLabel(end));
    return summary;
}

}  // namespace tidemark::server
