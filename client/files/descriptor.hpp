// A file descriptor that is closed with its owner. It needs neither a heap nor the C++ runtime.
#pragma once

#include <sys/stat.h>
#include <unistd.h>
#include <cerrno>
#include <cstddef>
#include <utility>

namespace tidemark::client {

inline bool isSameFile(const struct stat& one, const struct stat& other) {
    return one.st_ino != 0 && one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

// All zeros if the descriptor is not open.
inline struct stat statusOf(int descriptor) {
    struct stat status {};
    fstat(descriptor, &status);
    return status;
}

// Returns 0 or an errno.
inline int writeAll(int descriptor, const void* data, std::size_t bytes) {
    for (std::size_t done = 0; done < bytes;) {
        const ssize_t written = TEMP_FAILURE_RETRY(
            ::write(descriptor, static_cast<const char*>(data) + done, bytes - done));
        if (written < 0) return errno;
        done += static_cast<std::size_t>(written);
    }
    return 0;
}

class Descriptor {
public:
    Descriptor() = default;
    explicit Descriptor(int number) : number_(number) {}
    Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    ~Descriptor() {
        const int before = errno;
        close();
        errno = before;
    }

    explicit operator bool() const { return number_ >= 0; }
    int get() const { return number_; }
    int release() { return std::exchange(number_, -1); }
    // Returns 0 or an errno: a network file system may tell of a full disk only here.
    int close() { return number_ < 0 || ::close(release()) == 0 ? 0 : errno; }

private:
    int number_ = -1;
};

}  // namespace tidemark::client
