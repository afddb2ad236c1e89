#include "server/record/claimed_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <tuple>

#include "server/error.hpp"

namespace tidemark::server {
namespace {

File openAndLock(const std::filesystem::path& path, mode_t mode) {
    File file(::open(path.c_str(), O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, mode), path);
    if (!file.isOpen()) throwSystemError("write", file.name());
    const struct stat opened = file.status();
    if (!S_ISREG(opened.st_mode))
        throw Error("cannot write " + file.name() + ": not a regular file");
    struct stat named {};
    if ((!file.tryLock() && errno == EWOULDBLOCK) || ::stat(path.c_str(), &named) != 0 ||
        named.st_ino != opened.st_ino)
        throw std::system_error(std::make_error_code(std::errc::operation_would_block));
    return file;
}

}  // namespace

ClaimedFile::ClaimedFile(const std::filesystem::path& path)
    : existed_(::access(path.c_str(), F_OK) == 0), file_(claim(path)) {}

File ClaimedFile::claim(const std::filesystem::path& path) {
    File found = openAndLock(path, DEFFILEMODE);
    target_ = std::filesystem::canonical(path);
    const struct stat status = found.status();
    if (status.st_size == 0) return found;

    // One that a killed writer left may be the last whole capture. Further kills leave no more.
    earlier_ = target_.string() + ".old";
    if (::access(earlier_.c_str(), F_OK) == 0) earlier_ += ".2";
    if (::rename(target_.c_str(), earlier_.c_str()) != 0) throwSystemError("replace", found.name());
    try {
        return openAndLock(path, status.st_mode & ACCESSPERMS);
    } catch (const Error&) {
        ::rename(earlier_.c_str(), target_.c_str());
        throw;
    }
}

void ClaimedFile::keep() const {
    if (hasEarlier()) ::unlink(earlier_.c_str());
}

void ClaimedFile::moveTo(const std::filesystem::path& aside) const {
    if (::rename(target_.c_str(), aside.c_str()) != 0) throwSystemError("write", aside.string());
    if (hasEarlier()) ::rename(earlier_.c_str(), target_.c_str());
}

void ClaimedFile::discard() const {
    if (hasEarlier())
        ::rename(earlier_.c_str(), target_.c_str());
    else if (existed_)
        std::ignore = ::truncate(target_.c_str(), 0);
    else
        ::unlink(target_.c_str());
}

}  // namespace tidemark::server
