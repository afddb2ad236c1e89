// Tells a job's ranks from the other processes that have a rank's variables: the scripts that start
// it, and the workers that it starts.
#pragma once

#include <vector>

#include "client/outputs/settings.hpp"

namespace tidemark::server {

// Fills in the rank, and how a capture that is begun for the process is named. `inheritedRank` is
// the one that an ancestor holds.
void findRankOf(std::uint32_t pid, bool isFirst, const client::Rank& inheritedRank,
                client::Settings& settings);

// The parts of the name of any rank's capture, with a number between each two. Empty unless this
// process itself was started as one of several ranks.
std::vector<std::string> rankPattern(const client::Settings& settings);

}  // namespace tidemark::server
