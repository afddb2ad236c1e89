// The table of a job's processes, as its writer keeps it; see protocol/job.hpp.
#pragma once

#include <map>
#include <set>

#include "protocol/chunk.hpp"
#include "protocol/job.hpp"

namespace tidemark::server {

class JobTable {
public:
    bool isEmpty() const { return rows_.empty(); }
    // A number that no row has. They come round again only after 16 million processes.
    protocol::StreamId takeNumber();

    void set(const protocol::JobProcess& row);
    void setPeak(const protocol::JobPeak& peak, std::vector<protocol::JobShare> shares);
    void addNotice(std::string text);
    // Both return Job chunks. The first returns none if nothing has changed since its last call.
    protocol::Bytes takeChanges();
    protocol::Bytes restate();

    // All but the first process and the ranks. Those that may have leaks come first, and then the
    // largest.
    std::vector<protocol::StreamId> endedByImportance() const;
    bool isDropped(protocol::StreamId id) const;
    void forget(protocol::StreamId id);

private:
    protocol::Bytes pack(protocol::JobChanges changes);

    std::map<protocol::StreamId, protocol::JobProcess> rows_;
    protocol::StreamId nextNumber_ = 0;
    protocol::JobChanges lasting_;  // all that has been set, but for the rows
    protocol::JobChanges changes_;  // likewise
    std::set<protocol::StreamId> changedRows_;
    protocol::ChunkPacker packer_;
};

}  // namespace tidemark::server
