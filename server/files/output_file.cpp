#include "server/files/output_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <random>

#include "server/error.hpp"

namespace tidemark::server {
namespace {

namespace fs = std::filesystem;

// A link stays, and the file that it leads to is replaced.
fs::path followLinks(const fs::path& path) {
    std::error_code error;
    const fs::path real = fs::canonical(path, error);
    return error ? path : real;
}

fs::path temporaryBeside(const fs::path& target) {
    return target.parent_path() / fmt::format(".tidemark-{:08x}.part", std::random_device{}());
}

// Its writer would go on with a file that has no name.
void checkIsNotBeingWritten(const fs::path& target) {
    const File file(::open(target.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC), target);
    if (file.isOpen() && ::flock(file.descriptor(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        throw Error("cannot write " + file.name() + ": another process is writing it");
}

File createInPlaceOf(const fs::path& target, const fs::path& temporary) {
    std::string name = target.string();
    if (name.empty()) throw Error("the output file needs a name");
    struct stat old {};
    const bool exists = ::stat(target.c_str(), &old) == 0;
    if (!exists && errno != ENOENT) throwSystemError("write", name);
    if (exists && S_ISDIR(old.st_mode)) throw Error("cannot write " + name + ": it is a directory");
    if (exists && !S_ISREG(old.st_mode))
        throw Error("cannot write " + name + ": not a regular file");
    if (exists && ::access(target.c_str(), W_OK) != 0) throwSystemError("write", name);
    checkIsNotBeingWritten(target);

    const mode_t mode = exists ? old.st_mode & ACCESSPERMS : DEFFILEMODE;
    const int descriptor = ::open(temporary.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor < 0) throwSystemError("write", name);
    return {descriptor, std::move(name)};
}

}  // namespace

void checkIsNotInput(const fs::path& target, const File& input) {
    struct stat replaced {};
    const struct stat read = input.status();
    if (::stat(target.c_str(), &replaced) == 0 && replaced.st_dev == read.st_dev &&
        replaced.st_ino == read.st_ino)
        throw Error("cannot write " + target.string() + ": it is the file that is being read");
}

OutputFile::OutputFile(const fs::path& target)
    : target_(followLinks(target)),
      temporary_(temporaryBeside(target_)),
      file_(createInPlaceOf(target, temporary_)) {
    file_.tryLock();
}

OutputFile::~OutputFile() {
    if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void OutputFile::commit() {
    file_.sync();
    checkIsNotBeingWritten(target_);
    if (::rename(temporary_.c_str(), target_.c_str()) != 0) throwSystemError("write", file_.name());
    temporary_.clear();
}

}  // namespace tidemark::server
