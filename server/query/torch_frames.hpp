// PyTorch's C++ frames. A stack of its allocator has dozens of them, of which one or two say what
// the memory is for: the operator, and in a backward pass the autograd node that called it.
#pragma once

#include <optional>
#include <span>
#include <string>

namespace tidemark::server {

// All of these take names without parameters or template arguments.

bool isInTorch(std::string_view function);
// The stack's recorder, the allocators, the dispatcher, or the making of an empty tensor.
bool isTorchPlumbing(std::string_view function);
// "MmBackward0" or "aten::mm" for the functions that stand for those; else the name as it is.
std::string shortTorchName(std::string function);
// Which of a stack's first functions names it, if PyTorch's own do. They run from the innermost to
// the first that is not PyTorch's, and are empty where they say nothing.
std::optional<std::size_t> torchHeadline(std::span<const std::string> functions);

}  // namespace tidemark::server
