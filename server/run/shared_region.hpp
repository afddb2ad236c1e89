// Memory that this process shares with those that it records.
#pragma once

#include "client/rings/region.hpp"
#include "server/files/file.hpp"

namespace tidemark::server {

class SharedMemory {
public:
    // Zero-filled. Throws an Error that names `process`.
    SharedMemory(std::size_t bytes, const std::string& process);
    SharedMemory(const SharedMemory&) = delete;
    SharedMemory& operator=(const SharedMemory&) = delete;
    ~SharedMemory();

    void* data() const { return data_; }
    std::size_t bytes() const { return bytes_; }

    // See client/rings/rendezvous.hpp.
    void handOver(const File& link) const;
    // Whether a process that was given it still has it, or a forked child of one does.
    bool isInUseElsewhere() const;
    // What it adds to a process's resident shared memory; 0 for a segment, where it is unknown.
    std::uint64_t touchedBytes() const { return file_.status().st_blocks * S_BLKSIZE; }

private:
    std::size_t bytes_;
    File file_;
    int segment_ = -1;
    void* data_ = nullptr;
};

// A process's region, with the pages of its rings.
class SharedRegion : public SharedMemory {
public:
    explicit SharedRegion(const std::string& process);

    client::Region& operator*() const { return *operator->(); }
    client::Region* operator->() const { return static_cast<client::Region*>(data()); }
};

}  // namespace tidemark::server
