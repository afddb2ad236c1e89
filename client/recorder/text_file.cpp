#include "client/recorder/text_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <tuple>

#include "client/system/pages.hpp"

namespace tidemark::client {
namespace {

constexpr const char* kDraftName = "/.tidemark-XXXXXX";

struct DraftPaths {
    std::array<char, PATH_MAX> target;
    std::array<char, PATH_MAX + NAME_MAX> draft;
};

int writeAndClose(int file, std::string_view text) {
    if (file < 0) return errno;
    for (ssize_t written = 0; !text.empty() && written >= 0;) {
        written = TEMP_FAILURE_RETRY(write(file, text.data(), text.size()));
        text.remove_prefix(std::max<ssize_t>(written, 0));
    }
    return close(file) == 0 && text.empty() ? 0 : errno;
}

int writeInPlace(const char* path, std::string_view text) {
    return writeAndClose(open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, DEFFILEMODE), text);
}

bool isOpenAs(int descriptor, const struct stat& file) {
    struct stat opened {};
    return fstat(descriptor, &opened) == 0 && opened.st_dev == file.st_dev &&
           opened.st_ino == file.st_ino;
}

int replaceByDraft(const char* path, const struct stat& earlier, std::string_view text,
                   DraftPaths& paths) {
    char* const target = paths.target.data();
    char* const draft = paths.draft.data();
    if (access(path, W_OK) != 0 || realpath(path, target) == nullptr) return errno;
    std::snprintf(draft, paths.draft.size(), "%.*s%s",
                  static_cast<int>(std::strrchr(target, '/') - target), target, kDraftName);
    const int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0) return errno;
    std::ignore = fchown(file, earlier.st_uid, earlier.st_gid);
    fchmod(file, earlier.st_mode & ACCESSPERMS);
    int error = writeAndClose(file, text);
    if (error == 0 && std::rename(draft, target) != 0) error = errno;
    if (error != 0) unlink(draft);
    return error;
}

}  // namespace

int saveText(const char* path, std::string_view text) {
    if (path == nullptr) return EFAULT;
    struct stat earlier {};
    if (stat(path, &earlier) != 0 || !S_ISREG(earlier.st_mode)) return writeInPlace(path, text);
    // As through /dev/stdout, when that goes to the app's log.
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
        if (isOpenAs(stream, earlier))
            return writeAndClose(fcntl(stream, F_DUPFD_CLOEXEC, 0), text);
    // The app would go on to read or write the file that was replaced.
    const std::string_view name = path;
    if (name.starts_with("/dev/fd/") || name.starts_with("/proc/")) return writeInPlace(path, text);

    auto* const paths = static_cast<DraftPaths*>(mapPages(sizeof(DraftPaths), PageUse::Plain));
    if (paths == nullptr) return ENOMEM;
    const int error = replaceByDraft(path, earlier, text, *paths);
    unmapPages(paths, sizeof(DraftPaths));
    // Its folder is closed to us, or it is mounted into a container.
    const bool isFixed = error == EACCES || error == EPERM || error == EROFS || error == EBUSY;
    return isFixed ? writeInPlace(path, text) : error;
}

}  // namespace tidemark::client
