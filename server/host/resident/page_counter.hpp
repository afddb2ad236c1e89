// Counts the pages of a running process, when that is worth its cost.
#pragma once

#include "client/collector/collector.hpp"
#include "server/host/resident/resident_moments.hpp"

namespace tidemark::server {

// The copy of a page after a fork has cost the program over ten times this, so it pays for counts.
inline constexpr double kCreditPerCopiedByteNs = 100.0 / ProcessMemory::kPageBytes;

// In nanoseconds. It is 0 once the process is gone.
std::int64_t cpuTimeOf(std::uint32_t pid);

class PageCounter {
public:
    struct Result {
        PageCount pages;
        // If so, the part AllocatorFree is exactly what lies between the recorded blocks.
        bool knowsAllBlocks = false;
        std::vector<Pin> pins;  // only then, and if much is free
    };

    PageCounter(const protocol::Process& process, client::Region& region,
                client::Collector& collector, bool hasRecorder);

    // For a forked process, with the anonymous memory that it has as its recording begins.
    void beginWith(std::uint64_t inheritedBytes) { parentsBytes_ = inheritedBytes; }

    // How many counts the CPU time that is set aside for them would pay for now.
    double affordableCounts(const ResidentReading& reading) const;
    bool isLastCountAffordable(const ResidentReading& reading) const;
    // `reading` is as of the collector's last read. Throws ScanFailure.
    Result count(const ResidentReading& reading);

    // In nanoseconds, on a usual machine. It may be a count of the copies in some `children`.
    double usualCostOf(const ResidentReading& reading, std::size_t children = 0) const;
    // It lists the areas of `memory`. Throws ScanFailure.
    MemoryLayout findLayout(ProcessMemory& memory);
    client::Region& region() const { return region_; }

private:
    Result countPages(const ResidentReading& reading);
    void setEarlierMemoryApart(PageCount& pages);
    void allowForUnseenBlocks(const client::MallocBlocks& blocks, std::uint64_t sampledBytes,
                              protocol::ResidentSample& parts);

    const protocol::Process& process_;
    client::Region& region_;
    client::Collector& collector_;
    const bool hasRecorder_;
    const std::string executable_;
    std::optional<bool> isGo_;
    // The least anonymous memory that a forked process has had, which is all that can be its
    // parent's.
    std::uint64_t parentsBytes_ = UINT64_MAX;
    std::uint64_t earlierBytes_ = 0;  // of an attached process: the most that is still from before
    std::size_t areas_ = 0;           // at the last count
    double spentNs_ = 0;
    double costFactor_ = 1;  // of this machine
};

}  // namespace tidemark::server
