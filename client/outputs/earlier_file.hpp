// A file that a new capture replaces. It waits beside it as NAME.old until the new one is whole.
#pragma once

#include <unistd.h>
#include <cstdio>
#include <string>

namespace tidemark::client {

class EarlierFile {
public:
    // `target` is absolute, with links followed. False, with errno set, if it cannot be moved.
    bool setAside(const std::string& target) {
        // One that a killed writer left may be the last whole capture. Further kills leave no more.
        std::string aside = target + ".old";
        if (access(aside.c_str(), F_OK) == 0) aside += ".2";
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
