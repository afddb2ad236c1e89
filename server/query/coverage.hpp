// Which times a capture has in detail.
#pragma once

#include "server/model/types.hpp"

namespace tidemark::server {

// Where detail is missing, in order. The last has no end if no checkpoint followed.
const std::vector<TimeRange>& blindSpotsOf(const Capture& capture);
// The last time that anything is known of.
Time horizonOf(const Capture& capture);

}  // namespace tidemark::server
