#include "server/base/file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "server/base/error.hpp"

namespace tidemark::server {

std::filesystem::path cacheFolder() {
    const char* cache = std::getenv("XDG_CACHE_HOME");
    if (cache != nullptr && cache[0] == '/') return std::filesystem::path(cache) / "tidemark";
    const char* home = std::getenv("HOME");
    if (home != nullptr && home[0] == '/') return std::filesystem::path(home) / ".cache/tidemark";
    return "/var/tmp";
}

void throwSystemError(std::string_view verb, std::string_view name) {
    const int number = errno;
    const std::string cause = std::generic_category().message(number);
    throw SystemError(fmt::format("cannot {} {}: {}", verb, name, cause), number);
}

File File::openToRead(const std::filesystem::path& path) {
    std::string name = path.string();
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0) throwSystemError("open", name);
    if (S_ISDIR(status.st_mode)) throw Error(name + " is a directory, not a capture");
    if (!S_ISREG(status.st_mode)) throw Error(name + " is not a regular file");
    const int descriptor = ::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0 && errno == EACCES && status.st_uid != ::geteuid())
        throw SystemError(
            fmt::format(
                "cannot open {}: Permission denied. It belongs to another user, and captures "
                "are created for their owner alone. The owner can share it with chmod g+r "
                "or chmod a+r",
                name),
            EACCES);
    if (descriptor < 0) throwSystemError("open", name);
    return {descriptor, std::move(name)};
}

File File::makeScratch() {
    const std::filesystem::path folder = cacheFolder();
    std::string name = "the spool in " + folder.string() + " (XDG_CACHE_HOME moves it)";
    std::string path = folder / "spool-XXXXXX";
    std::error_code ignored;
    std::filesystem::create_directories(folder, ignored);
    const int descriptor = ::mkostemp(path.data(), O_CLOEXEC);
    if (descriptor < 0) throwSystemError("create", name);
    ::unlink(path.c_str());
    return {descriptor, std::move(name)};
}

File::File(File&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)), name_(std::move(other.name_)) {}

File::~File() {
    if (isOpen()) ::close(descriptor_);
}

struct stat File::status() const {
    struct stat status {};
    if (::fstat(descriptor_, &status) != 0) throwSystemError("read", name_);
    return status;
}

bool File::tryLock() { return ::flock(descriptor_, LOCK_EX | LOCK_NB) == 0; }

void File::read(std::uint64_t offset, std::span<std::uint8_t> into) const {
    while (!into.empty()) {
        const ssize_t done =
            TEMP_FAILURE_RETRY(::pread(descriptor_, into.data(), into.size(), offset));
        if (done < 0) throwSystemError("read", name_);
        if (done == 0) throw Error(name_ + " has become shorter since it was opened");
        into = into.subspan(done);
        offset += done;
    }
}

protocol::Bytes File::read(std::uint64_t offset, std::size_t bytes) const {
    protocol::Bytes contents(bytes);
    read(offset, contents);
    return contents;
}

void File::write(std::uint64_t offset, protocol::ByteView bytes) {
    while (!bytes.empty()) {
        const ssize_t done =
            TEMP_FAILURE_RETRY(::pwrite(descriptor_, bytes.data(), bytes.size(), offset));
        if (done < 0) throwSystemError("write", name_);
        bytes = bytes.subspan(done);
        offset += done;
    }
}

void File::copyFrom(const File& source, std::uint64_t bytes, const std::stop_token& stop) {
    protocol::Bytes buffer;
    for (std::uint64_t offset = 0; offset < bytes; offset += buffer.size()) {
        if (stop.stop_requested()) throw Cancelled{};
        buffer.resize(std::min<std::uint64_t>(bytes - offset, 1 << 20));
        source.read(offset, buffer);
        write(offset, buffer);
    }
}

void File::sync() {
    if (::fsync(descriptor_) != 0) throwSystemError("write", name_);
}

}  // namespace tidemark::server
