// Finds the apps on this machine that can be viewed.
#pragma once

#include <vector>

#include "protocol/handshake.hpp"

namespace tidemark::server {

// This user's apps that wait for viewers, newest first. Removes the adverts of dead ones.
std::vector<protocol::Advert> runningApps();
// The same for the runs whose first process has ended, and that go on recording the others.
std::vector<protocol::Advert> backgroundRecordings();

}  // namespace tidemark::server
