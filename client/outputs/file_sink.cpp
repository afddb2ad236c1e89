#include "client/outputs/file_sink.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <system_error>

#include "protocol/tables.hpp"

namespace tidemark::client {

// Without O_NONBLOCK, a pipe that nobody reads would hold the app at its start.
FileSink::FileSink(std::string path)
    : path_(std::move(path)),
      file_(open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666)) {
    // A device or a pipe cannot be truncated, and need not be.
    if (file_ >= 0 && (flock(file_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) &&
        (ftruncate(file_, 0) == 0 || errno == EINVAL) && fcntl(file_, F_SETFL, 0) == 0)
        return;
    const int cause = errno;
    if (file_ >= 0) close(file_);
    throw std::system_error(cause, std::generic_category(), "cannot write " + path_);
}

FileSink::~FileSink() { close(file_); }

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
    return error_ == 0 ? "" : path_ + " is incomplete: " + std::generic_category().message(error_);
}

std::optional<protocol::Process> writerOf(const std::string& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
    protocol::Bytes start(16384);
    const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    const ssize_t bytes = pread(file, start.data(), start.size(), protocol::kPreambleBytes);
    close(file);
    const std::optional<protocol::ChunkHeader> header = protocol::parseChunkHeader(start);
    if (!header || static_cast<ssize_t>(header->chunkBytes()) > bytes) return std::nullopt;
    try {
        start.resize(header->chunkBytes());
        return protocol::decode<protocol::Process>(protocol::unpack(start));
    } catch (const protocol::FormatError&) {
        return std::nullopt;
    }
}

}  // namespace tidemark::client
