#pragma once

#include "server/query/holders.hpp"

namespace tidemark::server {

// A sentence, if a gap makes an answer about `set` partial or impossible. The sums of sites outlast
// a gap, so an answer that is worked out `blockByBlock` suffers more.
std::string gapCaveatOf(const Capture& capture, const BlockSet& set, bool blockByBlock);

}  // namespace tidemark::server
