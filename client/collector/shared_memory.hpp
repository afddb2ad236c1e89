// Memory that a collector shares with the processes that it records.
#pragma once

#include "client/files/descriptor.hpp"
#include "client/rings/region.hpp"

namespace tidemark::client {

class SharedMemory {
public:
    // Zero-filled. Throws std::system_error.
    explicit SharedMemory(std::size_t bytes);
    SharedMemory(const SharedMemory&) = delete;
    SharedMemory& operator=(const SharedMemory&) = delete;
    ~SharedMemory();

    void* data() const { return data_; }
    std::size_t bytes() const { return bytes_; }

    // Sends it over a connected socket; see rings/rendezvous.hpp.
    void handOver(int link) const;
    // Whether a process that was given it still has it, or a forked child of one does. A process
    // lets go of it when it ends, or calls exec.
    bool isInUseElsewhere() const;
    void waitUntilUnused() const;
    // What it adds to a process's resident shared memory; 0 for a segment, where it is unknown.
    std::uint64_t touchedBytes() const;

private:
    void* mapFile();
    void* mapSegment();

    std::size_t bytes_;
    Descriptor file_;
    int segment_ = -1;
    void* data_ = nullptr;
};

// A process's region, with the pages of its rings.
class SharedRegion : public SharedMemory {
public:
    SharedRegion();

    Region& operator*() const { return *operator->(); }
    Region* operator->() const { return static_cast<Region*>(data()); }
};

}  // namespace tidemark::client
