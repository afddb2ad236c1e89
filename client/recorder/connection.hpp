// The app's end of rings/rendezvous.hpp. It keeps no descriptor open, and never calls malloc.
#pragma once

#include <string_view>

#include "client/rings/family.hpp"
#include "client/rings/region.hpp"

namespace tidemark::client {

// The name of the collector's socket. Forked children inherit it.
void setCollectorName(std::string_view name);
std::string_view collectorName();

struct Connection {
    Region* region = nullptr;
    Obstacle obstacle;  // if there is no region. The collector has been told, if it could be.
};

Connection connectToCollector();
// For `tidemark attach`, which has named its socket itself, and so is trusted. `link` is -1, or a
// connection to it, which this closes.
Connection connectAsInvited(int link);
// Unmaps the Family. The next connection is then that of a process with no past.
void forgetConnection();
// For a process that is not to be recorded.
void reportObstacle(Obstacle obstacle);

// The process that connected last: this one, or one that it was forked from; or 0.
pid_t connectedProcess();
// A child of vfork has its parent's memory, and so its region, which it must not end.
bool isChildOfVfork();
// Null unless this process, or one that it was forked from, has connected.
Family* sharedFamily();

}  // namespace tidemark::client
