// The two ways in which reading or answering ends early.
#pragma once

#include <stdexcept>

namespace tidemark::server {

// A fault that the user can act on. The message is one line that names the cause.
struct Error : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// Thrown soon after a stop is requested.
struct Cancelled {};

}  // namespace tidemark::server
