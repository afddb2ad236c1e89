// Errors that say where in an imported file they are.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <stdexcept>

namespace tidemark::server::importing {

// What is wrong with a file. importFile() adds the file's name and the position.
struct Fault : std::runtime_error {
    using std::runtime_error::runtime_error;
};

template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> cause, Arguments&&... arguments) {
    throw Fault(fmt::format(cause, std::forward<Arguments>(arguments)...));
}

// Every message about a limit reads like this one: "it is past the limit of 3 layers of
// compression".
template <class... Arguments>
[[noreturn]] void failAtLimit(std::string_view what, fmt::format_string<Arguments...> limit,
                              Arguments&&... arguments) {
    fail("{} is past the limit of {}", what,
         fmt::format(limit, std::forward<Arguments>(arguments)...));
}

// Where a reader has got to, such as line 7.
struct Position {
    std::string_view unit;  // empty for the file as a whole
    std::uint64_t number = 0;
};

}  // namespace tidemark::server::importing
