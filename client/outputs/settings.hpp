// The TIDEMARK_* variables.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "protocol/handshake.hpp"

namespace tidemark::client {

// A process's place in a job, as its launcher's variables give it.
struct Rank {
    std::int32_t number = -1;
    std::string_view variable;  // that gave it: launchers nest, and each numbers from 0
    bool isAlone = false;       // the job is known to have no other

    bool operator==(const Rank&) const = default;
};

Rank findRank(const std::function<std::string(const std::string& name)>& valueOf);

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
    Rank rank;
    bool holdsRank = true;    // and is not the script that starts it, or a worker
    bool nameByRank = false;  // even if the output has no %r
    std::uint32_t stackDepth = 0;
    std::uint64_t sampleBytes = 0;  // only under `tidemark run`; 0 records every block
    std::uint64_t keepBytes = 0;    // likewise; 0 keeps all of the output
    // Where `tidemark run` saves the stream, for its advert.
    struct {
        std::string file;
        protocol::StreamId stream = 0;
        std::uint32_t collector = 0;
    } place;
    std::vector<std::string> complaints;  // about values that make no sense, and what holds instead
};

struct ListenChoice {
    std::optional<protocol::Endpoint> endpoint;  // numeric
    std::string objection;                       // or why not, in words that follow the address
};

// Any address beyond loopback takes a token that the user has chosen.
ListenChoice chooseListen(const std::string& address, bool hasChosenToken);

Settings readSettings();
// Settings::stackDepth alone. It does not allocate.
std::uint32_t readStackDepth();

// Fills in %p and %r. Choice 0 is the name that was asked for, or the rank's; 1 has the pid in it,
// and later ones their number too.
std::string outputPath(const Settings& settings, std::uint32_t pid, unsigned choice);

std::uint64_t randomNumber();
std::string randomToken();

}  // namespace tidemark::client
