// How a recorded process ended, and what its capture says about that.
#pragma once

#include <optional>

#include "client/rings/scan_channel.hpp"
#include "protocol/records.hpp"
#include "server/host/run/oom_watch.hpp"

namespace tidemark::server {

struct ProcessEnding {
    bool goesOn = false;            // unrecorded
    bool wasLeft = false;           // by `tidemark attach`
    bool wasReplaced = false;       // by another program, through exec
    std::optional<int> waitStatus;  // if it is known
    std::optional<OomKill> oomKill;
};

// For a process that a signal ended, or probably did. The notice has no time.
std::optional<protocol::Notice> noticeOfDeath(const std::string& program,
                                              const ProcessEnding& ending,
                                              const client::ScanChannel& channel);

// For a process that has no scan at its end; as in protocol::ScanInfo::failure.
std::string whyNotScanned(const ProcessEnding& ending, const client::ScanChannel& channel);

}  // namespace tidemark::server
