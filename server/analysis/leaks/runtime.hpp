// Tells from a stack whether the C or C++ runtime, or a garbage collector, keeps its blocks.
#pragma once

#include <string_view>

#include "server/query/overview.hpp"

namespace tidemark::server {

// The purpose of blocks that a stripped C library made deep inside a call that has no name.
inline constexpr std::string_view kLibraryState = "the C library's state";
// tcmalloc allocates two objects as it starts, and drops one of them.
inline constexpr std::string_view kAllocatorState = "the allocator's state";

// Whether it lies in a shared library of the C or C++ runtime.
bool isInRuntimeLibrary(const SourceFrame& frame);
// Whether it is the runtimes' code. Nothing past the first frame that is not matters below.
bool isRuntime(const SourceFrame& frame);

// What the C or C++ runtime keeps this stack's blocks for until exit, such as "stdio buffers".
// Empty if they are the program's to free, or if that cannot be told.
std::string_view runtimePurpose(const std::vector<SourceFrame>& frames);

// Whose heap a mapping is, if this frame made it for a runtime with a garbage collector: "the JVM's
// heap". Else empty.
std::string_view managedHeapOf(const SourceFrame& frame);

// The same for a mapping with this owner, which `tidemark run` gives to the memory of an allocator
// that it cannot hook.
std::string_view unhookedHeapOf(std::string_view owner);

// Where the program called a function of a stripped C library that left no name on the stack, as
// setenv and fopen do by ending in a jump. Null if it did not.
const SourceFrame* namelessLibraryCall(const std::vector<SourceFrame>& frames);

}  // namespace tidemark::server
