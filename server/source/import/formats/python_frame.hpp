// Reads a Python frame from the text of another tool's file.
#pragma once

#include "server/source/import/builder/stack_table.hpp"
#include "server/source/import/syntax/words.hpp"

namespace tidemark::server::importing {

// For a file that does not say which of its frames are Python's.
inline Frame frameOfSource(std::string_view function, std::string_view file, std::uint64_t line,
                           StackTable& stacks) {
    const bool isPython =
        file.ends_with(".py") || file.ends_with(".ipynb") || file.starts_with('<');
    return isPython ? stacks.interpreted(function, file, line) : stacks.named(function, file, line);
}

// From "train.py(12): step", as both PyTorch's profiler and msmemscope write it.
inline std::optional<Frame> pythonFrameOf(std::string_view text, StackTable& stacks) {
    const std::size_t close = text.rfind("): ");
    const std::size_t open = text.rfind('(', close);
    if (close == std::string_view::npos || open == std::string_view::npos) return std::nullopt;
    const auto line = digitsValue(text.substr(open + 1, close - open - 1));
    if (!line) return std::nullopt;
    return stacks.interpreted(text.substr(close + 3), text.substr(0, open), *line);
}

}  // namespace tidemark::server::importing
