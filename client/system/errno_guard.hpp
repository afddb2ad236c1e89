#pragma once

#include <cerrno>

namespace tidemark::client {

// The app may be about to read the errno that its allocator set.
class ErrnoGuard {
public:
    ErrnoGuard() = default;
    ErrnoGuard(const ErrnoGuard&) = delete;
    ErrnoGuard& operator=(const ErrnoGuard&) = delete;
    ~ErrnoGuard() { errno = saved_; }

private:
    int saved_ = errno;
};

}  // namespace tidemark::client
