// How a viewer finds an app and is let in.
//
//   viewer:  "TIDEHELO", u32 newest format version that it reads, u32 token bytes, the token
//   app:     "TIDE", u32 Verdict; if Accepted, the stream follows
//
// No byte of a capture leaves the app before the token is checked. From then on a viewer may send
// Requests, a byte each; any other byte ends the connection. A peer that names the frames itself
// says so with a Symbols chunk straight after the Process chunk.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "protocol/protocol.hpp"

namespace tidemark::protocol {

inline constexpr std::uint16_t kFirstPort = 8187;
inline constexpr std::size_t kHelloHeaderBytes = 16;
inline constexpr std::size_t kVerdictBytes = 8;
inline constexpr std::size_t kMaxTokenBytes = 1024;

enum class Verdict : std::uint32_t { Accepted, WrongToken, ViewerTooOld, TooManyViewers };

enum class Request : std::uint8_t {
    // Comes before any other. The app then lets the viewer hang up first, since a byte that reaches
    // a closed socket would destroy the end of the stream.
    MoreMayFollow = '?',
    Checkpoint = 'C',
    // For a stream whose origin is Run. The answer is a HeapScan, which goes to every viewer.
    Scan = 'S',
};

struct HelloHeader {
    std::uint32_t version = 0;
    std::uint32_t tokenBytes = 0;
};

Bytes encodeHello(std::string_view token);
std::optional<HelloHeader> parseHelloHeader(ByteView header);
Bytes encodeVerdict(Verdict verdict);
std::optional<Verdict> parseVerdict(ByteView reply);

// Takes a time that tells nothing about where the two differ.
bool tokensMatch(std::string_view expected, std::string_view offered);

struct Endpoint {
    std::string host;
    std::uint16_t port = 0;

    bool operator==(const Endpoint&) const = default;
};

// "host:port", "[::1]:port" or ":port"; an empty host is 127.0.0.1.
std::optional<Endpoint> parseEndpoint(std::string_view text);
std::string toString(const Endpoint& endpoint);

// A listening app keeps one of these, as a bare table payload, in a file named `*.app` in
// advertDirectory(), and holds an exclusive flock on it. A file that is not locked is stale.
struct Advert {
    std::uint32_t pid = 0;
    std::string name;
    std::string commandLine;
    std::int64_t startUnixNs = 0;
    std::string host;  // numeric, and one that can be connected to from this machine
    std::uint16_t port = 0;
    std::string token;
    std::int32_t rank = -1;  // as in Process
    std::string output;      // the file that the stream is also written to, if any
    StreamId stream = 0;     // its number in that file
    // The pid of the `tidemark` that records it. The processes of one job have the same, and an app
    // that links the client has 0.
    std::uint32_t collector = 0;
    // This is no app, and has no port. It is a recording that goes on in the background.
    bool isBackground = false;
};

// $TIDEMARK_RUNTIME_DIR, or /tmp/tidemark-UID. It must be the user's own, and closed to others.
// It does not follow $XDG_RUNTIME_DIR, which differs between a desktop, SSH and a service.
std::string advertDirectory();

}  // namespace tidemark::protocol
