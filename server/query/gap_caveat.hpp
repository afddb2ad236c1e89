// Why an answer about a set of blocks is partial or impossible: a gap, or what an imported file
// does not tell.
#pragma once

#include "server/query/holders.hpp"

namespace tidemark::server {

// A sentence on why the blocks of `set` cannot be listed, or nothing if they can.
std::string_view whyUnknown(const protocol::Process& process, const BlockSet& set);

// A sentence, if a gap makes an answer about `set` partial or impossible. The sums of sites outlast
// a gap, so an answer that is worked out `blockByBlock` suffers more.
std::string gapCaveatOf(const Capture& capture, const BlockSet& set, bool blockByBlock);

}  // namespace tidemark::server
