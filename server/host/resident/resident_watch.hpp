// Follows the resident memory of one process, and writes its parts to the capture. It runs on the
// collector's thread.
#pragma once

#include "client/collector/shared_memory.hpp"
#include "server/host/resident/copy_watch.hpp"

namespace tidemark::server {

class ResidentWatch {
public:
    ResidentWatch(const protocol::Process& process, const client::SharedRegion& region,
                  client::Collector& collector, std::uint64_t limitBytes, bool hasRecorder);

    protocol::ResidentSample sample(const client::procfs::Resident& kernel);
    // For a process that stands still. If it `isExiting`, no later count may come.
    protocol::ResidentSample sampleInPause(const client::procfs::Resident& kernel, bool isExiting);
    // The next sample should come no later than this.
    std::chrono::nanoseconds longestRest() const {
        return std::chrono::nanoseconds(copies_.longestRest());
    }
    // Before finish(). The limit may have changed since the process started.
    void noteOomKill(std::uint64_t limitBytes);
    // Writes the breakdowns as they stand. `peakBytes` is the highest RSS that the kernel gave with
    // the exit status, or 0. It counts if the process has ended without warning.
    void finish(std::uint64_t peakBytes);

    // Both have no parts if the process was never seen.
    protocol::ResidentBreakdown peak() const { return withLimit(moments_.peak()); }
    protocol::ResidentBreakdown last() const { return withLimit(moments_.last()); }
    // It has no parts unless the allocator kept much free memory.
    protocol::ResidentBreakdown mostFree() const;

private:
    ResidentReading read(const client::procfs::Resident& kernel);
    void followParent();
    void take(const ResidentReading& reading, bool isLastChance);
    void addSpikeBefore(const ResidentReading& reading);
    bool isCountDue(const ResidentReading& reading, bool isLastChance) const;
    void count(const ResidentReading& reading);
    double copyYieldOf(const PageCount& pages, const ResidentReading& reading) const;
    void add(const ResidentReading& reading);
    void lookForCopies();
    void writeBreakdowns(bool evenIfAlike);
    protocol::ResidentBreakdown withLimit(protocol::ResidentBreakdown breakdown) const;

    const protocol::Process& process_;
    const client::SharedRegion& region_;
    client::Collector& collector_;
    std::uint64_t limitBytes_;
    bool wasOomKilled_ = false;
    const bool hasRecorder_;  // a statically linked program has none
    PageCounter counter_;
    CopyWatch copies_;
    CopyFaults copyFaults_;
    std::uint64_t copyFaultBytes_ = 0;
    // Of a forked process, until that parent ends.
    std::uint32_t parent_ = 0;
    client::procfs::Activity parentsActivity_;
    std::uint64_t parentsCopyFaultBytes_ = 0;
    ResidentCount count_;
    bool hasCounted_ = false;
    ResidentMoments moments_;
    ResidentReading latest_;
    std::uint64_t mostBlockBytes_ = 0;  // since the count
    std::uint64_t kernelsPeakBytes_ = 0;
    protocol::ResidentSample writtenSample_;
    std::array<protocol::ResidentBreakdown, protocol::kResidentMoments> written_;
};

}  // namespace tidemark::server
