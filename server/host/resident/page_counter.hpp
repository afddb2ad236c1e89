// Counts the pages of a running process, when that is worth its cost.
#pragma once

#include "client/collector/collector.hpp"
#include "server/host/resident/resident_moments.hpp"

namespace tidemark::server {

class PageCounter {
public:
    struct Result {
        PageCount pages;
        // If so, the part AllocatorFree is exactly what lies between the recorded blocks.
        bool knowsAllBlocks = false;
        std::vector<Pin> pins;  // only then, and if much is free
    };

    PageCounter(const protocol::Process& process, const client::Region& region,
                client::Collector& collector, bool hasRecorder);

    // How many counts the CPU time that is set aside for them would pay for now.
    double affordableCounts(const ResidentReading& reading) const;
    bool isLastCountAffordable(const ResidentReading& reading) const;
    // `reading` is as of the collector's last read. Throws ScanFailure.
    Result count(const ResidentReading& reading);

private:
    // In nanoseconds, on a usual machine.
    double usualCostOf(const ResidentReading& reading) const;
    Result countPages(const ResidentReading& reading);
    void allowForUnseenBlocks(const client::MallocBlocks& blocks, std::uint64_t sampledBytes,
                              protocol::ResidentSample& parts);

    const protocol::Process& process_;
    const client::Region& region_;
    client::Collector& collector_;
    const bool hasRecorder_;
    const std::string executable_;
    std::optional<bool> isGo_;
    // The least anonymous memory that a forked process has had, which is all that can be its
    // parent's.
    std::uint64_t parentsBytes_ = UINT64_MAX;
    std::size_t areas_ = 0;  // at the last count
    double spentNs_ = 0;
    double costFactor_ = 1;  // of this machine
};

}  // namespace tidemark::server
