// How frames read, and which of a stack's frames matter, the same in the report and in the viewer.
#pragma once

#include <string>
#include <vector>

#include "server/query/overview.hpp"

namespace tidemark::server {

// The function without its parameters and template arguments; else the module and offset.
// For a mark, its label.
std::string shortFunction(const SourceFrame& frame);
// " ×80", to follow the name of a frame that stands for 80, or " up to ×80" if some stacks have
// fewer. It is empty for 1.
std::string repeatsInWords(std::uint32_t repeats, bool vary = false);
// "cache.cpp:42"; else the module's file name.
std::string shortLocation(const SourceFrame& frame);
// What tells the calls of one function apart: the line, or else the offset. Inlining gives one line
// several offsets, and one offset several lines.
std::uint64_t placeOfCall(const SourceFrame& frame);
// Not the standard library, a package, or the script in bin/ that only starts one.
bool isOwnPython(const SourceFrame& frame);
bool isImportMachinery(const SourceFrame& frame);
// An allocator, the standard library, the start of a thread, a stack's mark, or the like.
bool isPlumbing(const SourceFrame& frame);
// How well a frame names a stack, the best first.
enum class HeadlineRank : std::uint8_t {
    OwnPython,
    InstalledPython,
    OtherPython,
    PythonPlumbing,
    Named,
    Nameless,
    Plumbing,
};
HeadlineRank headlineRank(const SourceFrame& frame);
// The frame that best names a stack: the innermost that is not an allocator's or the standard
// library's plumbing. `frames` is not empty.
std::size_t headlineFrame(const std::vector<SourceFrame>& frames);
// The frames that tell a stack's story, from its headline outwards: no plumbing, a frame that calls
// itself only once, and none of the nameless inner frames of a stripped library.
std::vector<SourceFrame> tellingFrames(const std::vector<SourceFrame>& frames);

}  // namespace tidemark::server
