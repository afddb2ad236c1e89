#include "client/outputs/file_sink.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <array>
#include <climits>
#include <cstdlib>
#include <system_error>

#include "client/outputs/capture_probe.hpp"

namespace tidemark::client {
namespace {

// Another writer may have set the file aside between its opening and its locking.
bool isStillAt(int file, const std::string& path) {
    struct stat opened {};
    struct stat named {};
    return fstat(file, &opened) == 0 && stat(path.c_str(), &named) == 0 &&
           named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

// Without O_NONBLOCK, a pipe that nobody reads would hold the app at its start.
int openLocked(const std::string& path, mode_t mode) {
    const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, mode);
    if (file < 0) return file;
    if ((flock(file, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) && isStillAt(file, path))
        return file;
    close(file);
    errno = EWOULDBLOCK;
    return -1;
}

}  // namespace

FileSink::FileSink(std::string path)
    : path_(std::move(path)), file_(openLocked(path_, DEFFILEMODE)) {
    if (file_ >= 0 && holdsOtherData(path_)) {
        close(file_);
        throw std::system_error(EEXIST, std::generic_category(),
                                "not replacing " + path_ + ", which is no capture");
    }
    if (file_ >= 0) setEarlierAside();
    // A device or a pipe cannot be truncated, and need not be.
    if (file_ >= 0 && (ftruncate(file_, 0) == 0 || errno == EINVAL) &&
        fcntl(file_, F_SETFL, 0) == 0)
        return;
    const int cause = errno;
    if (file_ >= 0) close(file_);
    if (cause != EWOULDBLOCK) earlier_.putBack();
    throw std::system_error(cause, std::generic_category(), "cannot write " + path_);
}

// One that cannot be moved, such as a file mounted into a container, is written over.
void FileSink::setEarlierAside() {
    // Not std::filesystem, which would free with our malloc what realpath takes from the app's.
    std::array<char, PATH_MAX> resolved{};
    if (realpath(path_.c_str(), resolved.data()) == nullptr) return;
    const std::string target = resolved.data();
    struct stat opened {};
    if (fstat(file_, &opened) != 0 || !S_ISREG(opened.st_mode) || opened.st_size == 0 ||
        !isStillAt(file_, target) || !earlier_.setAside(target))
        return;
    close(file_);
    file_ = openLocked(target, opened.st_mode & ACCESSPERMS);
}

FileSink::~FileSink() {
    const bool isWhole = close(file_) == 0 && error_ == 0 && std::uncaught_exceptions() == 0;
    if (isWhole) earlier_.remove();
}

void FileSink::write(Part part, protocol::ByteView bytes) {
    if (part == Part::Tick) return;
    while (!bytes.empty() && error_ == 0) {
        if (const ssize_t written = ::write(file_, bytes.data(), bytes.size()); written >= 0)
            bytes = bytes.subspan(static_cast<std::size_t>(written));
        else if (errno != EINTR)
            error_ = errno;
    }
}

std::string FileSink::failure() const {
    if (error_ == 0) return "";
    return path_ + " is incomplete: " + std::generic_category().message(error_) +
           (earlier_.exists() ? "; the earlier file is " + earlier_.path() : "");
}

}  // namespace tidemark::client
