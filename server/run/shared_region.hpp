// A process's rings, in memory that it shares with this one.
#pragma once

#include "client/rings/region.hpp"
#include "server/files/file.hpp"

namespace tidemark::server {

class SharedRegion {
public:
    // Zero-filled. Throws an Error that names `process`.
    explicit SharedRegion(const std::string& process);
    SharedRegion(const SharedRegion&) = delete;
    SharedRegion& operator=(const SharedRegion&) = delete;
    ~SharedRegion();

    client::Region& operator*() const { return *region_; }
    client::Region* operator->() const { return region_; }

    // See client/rings/rendezvous.hpp.
    void handOver(const File& link) const;
    // What it adds to the process's resident shared memory; 0 for a segment, where it is unknown.
    std::uint64_t touchedBytes() const { return file_.status().st_blocks * S_BLKSIZE; }

private:
    File file_;
    int segment_ = -1;
    client::Region* region_ = nullptr;
};

}  // namespace tidemark::server
