// How frames read, and which of a stack's frames matter, the same in the report and in the viewer.
#pragma once

#include <string>
#include <vector>

#include "server/query/overview.hpp"

namespace tidemark::server {

// The function without its parameters and template arguments; else the module and offset.
std::string shortFunction(const SourceFrame& frame);
// "cache.cpp:42"; else the module's file name.
std::string shortLocation(const SourceFrame& frame);
// Not the standard library, a package, or the script in bin/ that only starts one.
bool isOwnPython(const SourceFrame& frame);
bool isImportMachinery(const SourceFrame& frame);
// An allocator, the standard library, the start of a thread, or the like.
bool isPlumbing(const SourceFrame& frame);
// The frame that best names a stack: the innermost that is not an allocator's or the standard
// library's plumbing. `frames` is not empty.
std::size_t headlineFrame(const std::vector<SourceFrame>& frames);
// The frames that tell a stack's story, from its headline outwards: no plumbing, no recursion, and
// none of the nameless inner frames of a stripped library.
std::vector<SourceFrame> tellingFrames(const std::vector<SourceFrame>& frames);

}  // namespace tidemark::server
