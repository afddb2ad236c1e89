// Follows the children that a process has forked and that have not called exec, and finds the
// moment at which they held the most copies of its pages. The children need no recorder. Their page
// faults tell when a count of the pages may be worth its cost.
#pragma once

#include "server/host/resident/copy_census.hpp"
#include "server/host/resident/copy_faults.hpp"
#include "server/host/resident/page_counter.hpp"

namespace tidemark::server {

class CopyWatch {
public:
    // A smaller parent is a shell or the like, whose many children must cost little.
    static constexpr std::uint64_t kLeastParentBytes = std::uint64_t{4} << 20;

    struct Copies {
        std::uint64_t bytes = 0;
        std::uint32_t children = 0;
        // A child ended before it was counted again, and its faults tell the rest.
        bool isEstimate = false;
        std::vector<protocol::CopiedSite> sites;  // most copied first
        // The collector keeps those defined while this lives.
        std::shared_ptr<const client::LiveSites> keptSites;
    };

    CopyWatch(const protocol::Process& process, client::Collector& collector, PageCounter& counter)
        : process_(process), collector_(collector), counter_(counter) {}

    // Returns the copies if they are more than ever before.
    std::optional<Copies> look(const ResidentReading& reading);
    // How soon the next look should come, for a young child may not live long.
    protocol::Time longestRest() const { return longestRest_; }

private:
    struct Child : ForkedChild {
        std::int64_t startTicks = 0;  // a process id can be used again
        std::int64_t cpuNs = 0;
        CopyFaults copyFaults;
        CopyCensus::ChildsCopies counted;
        std::uint64_t suspectBytes = 0;  // what its faults may have copied since the count
    };

    void findChildrenOf(std::uint32_t pid, protocol::Time forkTime, const ResidentReading& reading);
    // Returns the bytes that faults may have copied since the last call.
    std::uint64_t followChildren(const ResidentReading& reading);
    std::uint64_t suspectBytes() const;
    std::uint64_t sumOf(std::uint64_t CopyCensus::ChildsCopies::*bytes) const;
    void carryCountForward();
    bool isCountDue(const ResidentReading& reading, std::uint64_t newSuspectBytes) const;
    // Throws ScanFailure.
    void count(const ResidentReading& reading);
    void propose(const Copies& copies);

    const protocol::Process& process_;
    client::Collector& collector_;
    PageCounter& counter_;

    std::vector<Child> children_;  // and their own forked children
    protocol::Time listedAt_ = -1;
    protocol::Time nextLookAt_ = 0;
    protocol::Time longestRest_ = INT64_MAX;
    std::uint64_t parentsLastBytes_ = 0;
    std::uint64_t parentsCopyFaultBytes_ = 0;  // as of the last look
    std::uint64_t parentsSuspectBytes_ = 0;    // since the count

    Copies counted_;    // empty once one of its children has gone
    double yield_ = 0;  // the share of the suspect bytes that the count found to be copies
    std::uint64_t mostBytes_ = 0;
    std::optional<Copies> news_;
    double lastCountNs_ = 0;
    double creditNs_ = 0;  // earned by the children, less what counts have taken
};

}  // namespace tidemark::server
