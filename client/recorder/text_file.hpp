// Saves a text on one of the app's threads, and so without the heap.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace tidemark::client {

inline bool writeAndClose(int file, std::string_view text) {
    if (file < 0) return false;
    for (ssize_t written = 0; !text.empty() && written >= 0;) {
        written = TEMP_FAILURE_RETRY(write(file, text.data(), text.size()));
        text.remove_prefix(std::max<ssize_t>(written, 0));
    }
    return close(file) == 0 && text.empty();
}

// False, with errno set, if it fails. An earlier file is replaced only by a whole new one.
inline bool saveText(const char* path, std::string_view text) {
    const std::string_view name = path != nullptr ? path : "";
    // Such as /dev/stdout, whose file the app has open and goes on writing.
    const bool namesDescriptor =
        name.starts_with("/dev/std") || name.starts_with("/dev/fd/") || name.starts_with("/proc/");
    struct stat earlier {};
    if (name.empty() || namesDescriptor || stat(path, &earlier) != 0 || !S_ISREG(earlier.st_mode))
        return writeAndClose(open(name.data(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666),
                             text);

    std::array<char, PATH_MAX> target{};
    std::array<char, PATH_MAX + sizeof ".XXXXXX"> draft{};
    if (access(path, W_OK) != 0 || realpath(path, target.data()) == nullptr) return false;
    std::snprintf(draft.data(), draft.size(), "%s.XXXXXX", target.data());
    const int file = mkostemp(draft.data(), O_CLOEXEC);
    if (file < 0) return false;
    fchmod(file, earlier.st_mode & ACCESSPERMS);
    if (writeAndClose(file, text) && std::rename(draft.data(), target.data()) == 0) return true;
    const int cause = errno;
    unlink(draft.data());
    errno = cause;
    return false;
}

}  // namespace tidemark::client
