// The TIDEMARK_* variables.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "protocol/handshake.hpp"

namespace tidemark::client {

struct Settings {
    std::optional<protocol::Endpoint> listen =
        protocol::Endpoint{"127.0.0.1", protocol::kFirstPort};
    bool tryLaterPorts = true;
    std::string token;
    std::string advertDirectory;
    bool waitForViewer = false;
    std::string output;         // a pattern; see outputPath()
    bool besideOutput = false;  // that name is another process's
    std::string folder;         // that a relative output is in, wherever the process has gone since
    std::string rank = "0";
    std::uint32_t stackDepth = 0;
    std::vector<std::string> complaints;  // about values that make no sense, and what holds instead
};

Settings readSettings();
// Settings::stackDepth alone. It does not allocate.
std::uint32_t readStackDepth();

// Fills in %p and %r. Choice 0 is the name that was asked for, 1 has the pid in it, and later ones
// their number too.
std::string outputPath(const Settings& settings, std::uint32_t pid, unsigned choice);

std::uint64_t randomNumber();

}  // namespace tidemark::client
