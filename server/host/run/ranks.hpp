// Tells a job's ranks from the other processes that have a rank's variables: the scripts that start
// it, and the workers that it starts.
#pragma once

#include <map>
#include <vector>

#include "client/outputs/settings.hpp"

namespace tidemark::server {

struct RecordedProcess;

class Ranks {
public:
    // Fills in the rank, and how the capture is named, for a process that has just connected.
    void admit(std::uint32_t pid, bool isProgram, client::Settings& settings);
    // It has ended, or is about to be admitted as another program. If it `leftNoCapture`, its
    // rank's name is free again.
    void release(std::uint32_t pid, bool leftNoCapture);

private:
    bool descendsFromHolder(std::uint32_t pid, const client::Rank& rank) const;

    std::map<std::uint32_t, client::Rank> holders_;  // by pid, while they run
    std::map<std::int32_t, std::uint32_t> namedAfter_;
};

// A script may run several programs as one rank. The one with the highest peak gets the rank's
// file name. Returns those, in order of rank.
std::vector<RecordedProcess> settleRanks(const std::vector<RecordedProcess*>& processes,
                                         const client::Settings& settings);

// The parts of the name of any rank's capture, with a number between each two. Empty unless this
// process itself was started as one of several ranks.
std::vector<std::string> rankPattern(const client::Settings& settings);

}  // namespace tidemark::server
