// One allocation, from its start to its end.
#pragma once

#include "server/model/types.hpp"

namespace tidemark::server {

struct Block {
    static constexpr Time kAlive = std::numeric_limits<Time>::max();

    BlockId id = 0;
    SiteIndex site = 0;
    ThreadIndex thread = 0;  // 0 if not known
    std::uint64_t size = 0;  // of all the blocks that it stands for: see SiteInfo::counting
    std::optional<std::uint64_t> address;
    Time start = 0;
    Time end = kAlive;
    // False: the true time lies further out than the one given. findBlock() tells it, unless it
    // falls in a gap.
    bool startKnown = true;
    bool endKnown = true;
};

}  // namespace tidemark::server
