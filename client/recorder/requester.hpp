// The app's end of the request channel; see rings/requests.hpp.
#pragma once

#include <string_view>

#include "client/rings/requests.hpp"

namespace tidemark::client {

struct Request {
    RequestKind kind;
    std::string_view text;
    std::uint64_t number = 0;
};

struct Reply {
    int error = 0;
    std::size_t rows = 0;
    std::size_t bytes = 0;
    const void* data = nullptr;  // for releaseReply(); null if there are no bytes
};

// Neither changes errno, or calls an allocator.
Reply ask(const Request& request);
void releaseReply(const void* data);

}  // namespace tidemark::client
