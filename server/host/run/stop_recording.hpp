// Ends a recording that goes on in the background, and leaves its processes running.
#pragma once

#include "protocol/handshake.hpp"

namespace tidemark::server {

// `pid` is that of the collector, or of a process that it records. It returns the recording's
// advert, once the capture is closed. Throws Error.
protocol::Advert stopRecording(std::uint32_t pid);

}  // namespace tidemark::server
