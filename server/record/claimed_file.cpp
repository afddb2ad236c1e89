#include "server/record/claimed_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <tuple>

#include "client/outputs/capture_probe.hpp"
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

void checkCanClaim(const std::filesystem::path& output) {
    const auto refuse = [&](const std::string& cause) {
        throw Error(fmt::format("cannot write {}: {}; choose another file with -o", output.string(),
                                cause));
    };
    const bool exists = access(output.c_str(), F_OK) == 0;
    if (access((exists ? output : std::filesystem::absolute(output).parent_path()).c_str(), W_OK) !=
        0)
        refuse(std::generic_category().message(errno));
    if (!exists) return;
    if (!std::filesystem::is_regular_file(output)) refuse("it is not a regular file");
    // `-o python3 train.py` is an easy slip.
    if (client::holdsOtherData(output)) refuse("it exists, and is no capture");
    if (std::filesystem::file_size(output) != 0 &&
        access(std::filesystem::canonical(output).parent_path().c_str(), W_OK) != 0)
        refuse("it cannot be kept safe meanwhile, since its folder is not writable");
}

ClaimedFile::ClaimedFile(const std::filesystem::path& path)
    : existed_(::access(path.c_str(), F_OK) == 0), file_(claim(path)) {}

File ClaimedFile::claim(const std::filesystem::path& path) {
    File found = openAndLock(path, DEFFILEMODE);
    target_ = std::filesystem::canonical(path);
    const struct stat status = found.status();
    if (status.st_size == 0) return found;

    if (!earlier_.setAside(target_)) throwSystemError("replace", found.name());
    try {
        return openAndLock(path, status.st_mode & ACCESSPERMS);
    } catch (const Error&) {
        earlier_.putBack();
        throw;
    }
}

void ClaimedFile::moveTo(const std::filesystem::path& aside) const {
    if (::rename(target_.c_str(), aside.c_str()) != 0) throwSystemError("write", aside.string());
    earlier_.putBack();
}

void ClaimedFile::discard() const {
    if (hasEarlier())
        earlier_.putBack();
    else if (existed_)
        std::ignore = ::truncate(target_.c_str(), 0);
    else
        ::unlink(target_.c_str());
}

}  // namespace tidemark::server
