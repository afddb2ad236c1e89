// Asks a running app for its state, for `tidemark report HOST:PORT`.
#pragma once

#include "protocol/handshake.hpp"
#include "server/model/types.hpp"

namespace tidemark::server {

// Its totals, peaks and live blocks as of now, with as much recent detail as it has kept. The app
// is not paused. Throws Error.
CapturePtr readLiveState(const protocol::Endpoint& app);

}  // namespace tidemark::server
