// What the text and the JSON report ask of a capture.
#pragma once

#include "server/query/holders.hpp"

namespace tidemark::server {

Holders findLive(const Capture& capture);
Holders findPeakHolders(const Capture& capture, const Scope& scope = {});
// By stack, with the most allocations first.
Holders findBusiestSites(const Capture& capture);

}  // namespace tidemark::server
