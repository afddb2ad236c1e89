#include "server/report/stack_lines.hpp"

#include <algorithm>
#include <utility>

#include "server/text/format.hpp"
#include "server/text/terminal.hpp"

namespace tidemark::server {
namespace {

constexpr std::size_t kFileNameWidth = 30;

StackLine lineOf(SourceFrame frame) {
    // Clipped here, so that a long file name never costs the line number.
    const std::uint32_t line = std::exchange(frame.line, 0);
    std::string location = clip(printable(shortLocation(frame)), kFileNameWidth);
    if (line != 0) location += ":" + std::to_string(line);
    return {shortFunction(frame), location};
}

}  // namespace

std::vector<StackLine> stackLines(const Capture& capture, StackIndex stack, std::size_t depth) {
    const std::vector<SourceFrame> frames = tellingFrames(framesOf(capture, stack));
    if (frames.empty()) return {{"(no stack)"}};
    std::vector<StackLine> lines;
    const auto end = frames.begin() + std::min(depth, frames.size());
    std::transform(frames.begin(), end, std::back_inserter(lines), lineOf);

    const auto source = std::ranges::find_if(frames, [](const auto& f) { return !f.file.empty(); });
    if (source != frames.end() && source >= end) {
        StackLine caller = lineOf(*source);
        lines.back() = {lines.back().function + " from " + caller.function, caller.location};
    }
    return lines;
}

}  // namespace tidemark::server
