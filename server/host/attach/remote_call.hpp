// Has a thread of another process call a function, and then go on where it was.
//
// The thread's state is saved on its own stack, and a single change of its registers sends it to a
// short routine that makes the call and restores that state. The thread needs no tracer for any of
// this, so it comes to no harm if this process is killed at any point.
#pragma once

#include <chrono>

#include "server/host/attach/target.hpp"

namespace tidemark::server {

struct RemoteCall {
    // Stand for addresses in `arguments`: that of the copy of `payload`, and that of a word whose
    // value comes back in RemoteResult::output.
    static constexpr std::uint64_t kPayload = ~std::uint64_t{1};
    static constexpr std::uint64_t kOutput = ~std::uint64_t{2};

    enum class Kind : std::uint8_t {
        SignalSafe,  // any thread will do
        Allocates,
        Loads,  // it runs under the loader's lock. The output is what dlerror returns after it.
    };

    Kind kind = Kind::SignalSafe;
    std::uint64_t function = 0;
    std::array<std::uint64_t, 4> arguments{};
    protocol::ByteView payload;
    std::chrono::milliseconds patience{10'000};  // for finding a thread
};

struct RemoteResult {
    std::uint64_t value = 0;
    std::uint64_t output = 0;
    int error = 0;  // errno
};

// Waits for a thread that can make the call, and for the result. Throws Error or ScanFailure, with
// words that can follow "cannot attach to the process: ".
RemoteResult callInTarget(Target& target, const RemoteCall& call);

}  // namespace tidemark::server
