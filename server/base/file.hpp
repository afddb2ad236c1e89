// Reading and writing open files, with errors that name the file.
#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <stop_token>

#include "protocol/protocol.hpp"
#include "server/base/error.hpp"

namespace tidemark::server {

struct SystemError : Error {
    SystemError(const std::string& message, int cause) : Error(message), number(cause) {}

    int number;  // as in errno
};

// Throws a SystemError such as "cannot read x.tide: Permission denied", from errno.
[[noreturn]] void throwSystemError(std::string_view verb, std::string_view name);

// For large files of the user's that do not last: /tmp is often in memory.
std::filesystem::path cacheFolder();

// An open file, which any thread may read. Faults throw an Error that names it.
class File {
public:
    // A regular file. It never waits on a pipe.
    static File openToRead(const std::filesystem::path& path);
    // An empty file with no name, in cacheFolder().
    static File makeScratch();

    File(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}
    File(File&& other) noexcept;
    ~File();

    bool isOpen() const { return descriptor_ >= 0; }
    int descriptor() const { return descriptor_; }
    const std::string& name() const { return name_; }
    struct stat status() const;
    // Takes the exclusive lock that the writer of a capture holds, until the file is closed.
    bool tryLock();

    void read(std::uint64_t offset, std::span<std::uint8_t> into) const;
    protocol::Bytes read(std::uint64_t offset, std::size_t bytes) const;
    void write(std::uint64_t offset, protocol::ByteView bytes);
    // Copies the first `bytes` of `source`. Also throws Cancelled.
    void copyFrom(const File& source, std::uint64_t bytes, const std::stop_token& stop);
    void sync();

private:
    int descriptor_;
    std::string name_;
};

}  // namespace tidemark::server
