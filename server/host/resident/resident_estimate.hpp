// Gives the parts of resident memory between two counts of the pages. The kernel's totals and the
// recorded events are cheap to know at any time, so the last count is carried forward by them. A
// rise that no allocation accounts for is unexplained until the next count.
#pragma once

#include "client/collector/procfs.hpp"
#include "server/host/resident/page_census.hpp"

namespace tidemark::server {

struct ResidentReading {
    protocol::Time time = 0;
    client::procfs::Resident kernel;
    client::LiveFigures live;
    std::uint64_t ringBytes = 0;  // of the memory that the process shares with its collector
    // A copy changes no total. These sums are of what faults may have copied so far.
    std::uint64_t copyFaultBytes = 0;
    std::uint64_t parentsCopyFaultBytes = 0;  // only for a forked process
};

struct ResidentCount {
    ResidentReading reading;
    PageCount pages;
    double copyYield = 1;  // the share of the likely copies that the count has confirmed
};

struct ResidentEstimate {
    protocol::ResidentSample parts;
    std::uint64_t ownBytes = 0;
    // How much has changed since the count, which limits how wrong the parts can be.
    std::uint64_t doubtBytes = 0;
};

// `reading` may also be from before the count.
ResidentEstimate estimateResident(const ResidentCount& count, const ResidentReading& reading);

// The bytes that faults may have copied, less the freed bytes, whose pages may have come and gone.
std::uint64_t likelyCopiesBetween(const ResidentReading& one, const ResidentReading& other);

// Stands in for the first count of a forked process. What it has not faulted in is its parent's.
ResidentCount countAtFork(const client::procfs::Resident& kernel, std::uint64_t faults);

// For the kernel's peak, if it was reached between these two. RSS rises when new blocks are written
// to, so that is taken to be when the most was live.
ResidentReading readingOfSpike(const ResidentReading& before, const ResidentReading& after);

// Counts and estimates have the pages that MADV_FREE has given back among the mappings, which is
// where the page map finds them. They are shown as free memory.
protocol::ResidentSample shownParts(const ResidentEstimate& estimate,
                                    const ResidentReading& reading);

// The part OpaqueHeap is shared out among the heaps of the count.
std::vector<protocol::ResidentPart> namedParts(const protocol::ResidentSample& parts,
                                               std::vector<protocol::ResidentPart> heaps);

// Less free memory than this is an allocator's ordinary working room.
bool hasMuchFree(const protocol::ResidentSample& parts);

// Moves up to `bytes` out of the kinds, from the first on. Returns how many it has moved.
std::uint64_t takeFrom(protocol::ResidentSample& parts,
                       std::initializer_list<protocol::ResidentKind> kinds, std::uint64_t bytes);

}  // namespace tidemark::server
