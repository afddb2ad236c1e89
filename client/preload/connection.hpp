// The process's end of rings/rendezvous.hpp. It keeps no descriptor open.
#pragma once

#include "client/rings/family.hpp"
#include "client/rings/region.hpp"

namespace tidemark::client {

// Returns null if the process cannot be recorded. It has then told `tidemark run` why, if it could.
Region* connectToRun();
// For a process that is not to be recorded.
void reportObstacle(Obstacle obstacle);

// Null unless this process, or one that it was forked from, has connected.
Family* runFamily();
// Whether a program that is started with these variables would be recorded by the same run.
bool leadsToThisRun(char* const* environment);

}  // namespace tidemark::client
