// How an app that links the client starts and ends in step with its collector process.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace tidemark::client {

struct LinkedChannel {
    // Whole lines for the app's standard error, which the collector does not keep open.
    using Messages = std::array<char, 8192>;

    std::atomic<std::uint32_t> waitsForViewer;  // the app sleeps on this
    std::atomic<bool> hasCalledExit;
    std::atomic<bool> isEnding;  // the collector then finishes the capture, and closes the region
    Messages atStart;
    Messages atEnd;
};

}  // namespace tidemark::client
