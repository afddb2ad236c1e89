// A file that a new capture replaces. It waits beside it as NAME.old until the new one is whole.
#pragma once

#include <unistd.h>
#include <cstdio>
#include <string>

#include "client/outputs/capture_probe.hpp"

namespace tidemark::client {

class EarlierFile {
public:
    // `target` is absolute, with links followed. False, with errno set, if it cannot be moved.
    bool setAside(const std::string& target) {
        // One that is there may be the user's own, or a killed writer's. However many are killed,
        // three at most are left, and the last whole capture is among them.
        std::string aside = target + ".old";
        if (access(aside.c_str(), F_OK) == 0) aside += ".2";
        if (access(aside.c_str(), F_OK) == 0 && isCutShort(target)) aside = target + ".old.3";
        if (std::rename(target.c_str(), aside.c_str()) != 0) return false;
        target_ = target;
        path_ = aside;
        return true;
    }

    bool exists() const { return !path_.empty(); }
    const std::string& path() const { return path_; }

    // These do nothing unless it exists.
    void remove() const {
        if (exists()) unlink(path_.c_str());
    }
    void putBack() const {
        if (exists()) std::rename(path_.c_str(), target_.c_str());
    }

private:
    std::string target_;
    std::string path_;
};

}  // namespace tidemark::client
