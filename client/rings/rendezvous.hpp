// How a preloaded process gets its region from `tidemark run`. It connects to the abstract Unix
// socket that the variable names, and sends the u32 pid that it was forked from, or 0. One byte
// comes back, with the descriptor of an opened Region, once the collector is ready.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>
#include <array>
#include <string_view>

namespace tidemark::client::rendezvous {

inline constexpr const char* kVariable = "TIDEMARK_RUN_SOCKET";

inline sockaddr_un addressOf(std::string_view name) {
    sockaddr_un address{AF_UNIX};
    for (std::size_t at = 0; at < name.size() && at + 1 < sizeof address.sun_path; ++at)
        address.sun_path[at + 1] = name[at];
    return address;
}

// One byte, with room for one descriptor.
struct Reply {
    Reply() = default;
    Reply(const Reply&) = delete;
    Reply& operator=(const Reply&) = delete;

    int& descriptor() { return *reinterpret_cast<int*>(CMSG_DATA(CMSG_FIRSTHDR(&message))); }

    char byte = 0;
    iovec data{&byte, 1};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    msghdr message{nullptr, 0, &data, 1, control.data(), control.size(), 0};
};

}  // namespace tidemark::client::rendezvous
