// How a process gets its region from the collector, which is `tidemark run` or the process that a
// linked client starts. It connects to an abstract Unix socket, which under `tidemark run` the
// variable names, and sends a Hello. Once the collector is ready, two Replies come back: the
// Family, and then an opened Region. A process that cannot use them, or gives up waiting, sends an
// Obstacle.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <array>
#include <string_view>

#include "client/rings/family.hpp"
#include "client/rings/region.hpp"
#include "client/system/errno_guard.hpp"

namespace tidemark::client::rendezvous {

inline constexpr const char* kVariable = "TIDEMARK_RUN_SOCKET";

inline sockaddr_un addressOf(std::string_view name) {
    sockaddr_un address{AF_UNIX};
    for (std::size_t at = 0; at < name.size() && at + 1 < sizeof address.sun_path; ++at)
        address.sun_path[at + 1] = name[at];
    return address;
}

// Returns the socket, or -1 with errno set.
inline int listenOn(std::string_view name) {
    const int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    const sockaddr_un address = addressOf(name);
    if (listener < 0 ||
        (bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
         listen(listener, SOMAXCONN) == 0))
        return listener;
    const ErrnoGuard keepErrno;
    close(listener);
    return -1;
}

struct Hello {
    // After an upgrade, the children of a program that is being recorded load another library,
    // whose rings the collector may not be able to read.
    bool isOfThisBuild() const { return version == Hello().version && bytes == sizeof(Region); }

    std::uint32_t forkedFrom = 0;
    std::uint32_t bytes = sizeof(Region);
    std::array<char, 16> version{TIDEMARK_VERSION};
    std::int64_t pid = 0;      // in its own pid namespace
    Obstacle obstacle;         // if it has one, it waits for no Reply
    std::uint64_t secret = 0;  // the Family's, if the process has inherited that
};

// Valgrind would report padding, in an app that links the client.
static_assert(std::has_unique_object_representations_v<Hello>);

// Sent in place of a Reply for as long as the process is held for a viewer.
inline constexpr char kHoldOn = 0;

// The memory is in the System V segment if one is named, and else in the file.
struct Reply {
    Reply() = default;
    Reply(const Reply&) = delete;
    Reply& operator=(const Reply&) = delete;

    int& descriptor() { return *reinterpret_cast<int*>(CMSG_DATA(CMSG_FIRSTHDR(&message))); }

    struct {
        std::int64_t id = -1;
        std::uint64_t bytes = 0;
    } segment;
    iovec data{&segment, sizeof segment};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    msghdr message{nullptr, 0, &data, 1, control.data(), control.size(), 0};
};

}  // namespace tidemark::client::rendezvous
