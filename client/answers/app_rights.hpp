// The collector writes files that the app asks for. It must do so as the app would: as the app's
// user, who may have changed since the start, and where the app's path leads.
#pragma once

#include <sys/types.h>
#include <string>

#include "client/collector/procfs.hpp"

namespace tidemark::client {

// The calling thread has these rights while this lives. It is false if they cannot be had.
class ActingAs {
public:
    explicit ActingAs(const procfs::Credentials& app);
    ActingAs(const ActingAs&) = delete;
    ActingAs& operator=(const ActingAs&) = delete;
    ~ActingAs();

    explicit operator bool() const { return isApp_; }

private:
    procfs::Credentials own_;
    bool hasChanged_;
    bool isApp_;
};

// `path` is absolute.
std::string asSeenBy(std::uint32_t pid, const std::string& path);

}  // namespace tidemark::client
