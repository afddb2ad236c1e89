// Sends the app's calls of a C library function to another function. Exporting the name would not
// do: it loses to the C library's if the client comes in through another library, or by dlopen.
#pragma once

#include <span>

namespace tidemark::client {

struct CallRedirection {
    const char* name;
    void* replacement;
    void** original;  // is set to what the app would have called
};

// For the binaries that are loaded, and for those that will be. Call it from a constructor, where
// no other thread can be loading one. This library's own calls stay as they are.
void redirectCalls(std::span<const CallRedirection> redirections);

}  // namespace tidemark::client
