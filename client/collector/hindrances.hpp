// Follows the limits that an app runs under. It keeps the rings within them, and says where a limit
// has made Tidemark do without, or where Tidemark's own memory counts against the app.
#pragma once

#include <vector>

#include "client/rings/region.hpp"
#include "protocol/records.hpp"

namespace tidemark::client {

class Hindrances {
public:
    Hindrances(Region& region, pid_t pid) : region_(region), pid_(pid) {}

    // Returns each notice once, with no time.
    std::vector<protocol::Notice> look(bool hasFailedAllocation);

private:
    Region& region_;
    pid_t pid_;
    std::uint64_t addressSpaceLimit_ = 0;  // as last seen; 0 if there was never one
    bool hasToldOfThread_ = false;
    bool hasToldOfShare_ = false;
};

}  // namespace tidemark::client
