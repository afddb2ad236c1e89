// The pools of a massif file that hold no blocks of the program's own.
#pragma once

#include <string_view>

namespace tidemark::server {

// The allocator's headers and padding, which massif calls the extra heap.
inline constexpr std::string_view kMassifOverheadPool = "malloc overhead";
inline constexpr std::string_view kMassifStacksPool = "stacks";

}  // namespace tidemark::server
