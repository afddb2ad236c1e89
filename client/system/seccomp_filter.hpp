// Works out what a seccomp filter would do with Tidemark's own system calls, before the app
// installs it. The filter is never changed, so the app's sandbox stays as tight as it is written.
#pragma once

#include <linux/filter.h>
#include <array>
#include <optional>
#include <span>

#include "client/system/permits.hpp"

namespace tidemark::client {

struct SystemCall {
    int number;
    std::array<std::optional<std::uint64_t>, 6> arguments;  // those that are always the same
};

// True only if the filter lets the call through, whatever its other arguments are. An error code
// counts as a refusal, and so does a filter that is malformed or too intricate to follow.
bool alwaysAllows(std::span<const sock_filter> filter, const SystemCall& call);

Needs needsForbiddenBy(std::span<const sock_filter> filter);

struct NeededCall {
    Needs by;
    SystemCall call;
};

// The system calls behind each need, but for kWriteFile.
std::span<const NeededCall> neededCalls();

}  // namespace tidemark::client
