// Follows the resident memory of one process, and writes its parts to the capture. It runs on the
// collector's thread.
#pragma once

#include "client/collector/shared_memory.hpp"
#include "server/host/resident/page_counter.hpp"

namespace tidemark::server {

class ResidentWatch {
public:
    ResidentWatch(const protocol::Process& process, const client::SharedRegion& region,
                  client::Collector& collector, std::uint64_t limitBytes, bool hasRecorder);

    protocol::ResidentSample sample(const client::procfs::Resident& kernel);
    // For a process that stands still. If it `isExiting`, no later count may come.
    void sampleInPause(bool isExiting);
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
    void take(const ResidentReading& reading, bool isLastChance);
    void addSpikeBefore(const ResidentReading& reading);
    bool isCountDue(const ResidentReading& reading, bool isLastChance) const;
    void count(const ResidentReading& reading);
    void add(const ResidentReading& reading);
    void writeBreakdowns(bool evenIfAlike);
    protocol::ResidentBreakdown withLimit(protocol::ResidentBreakdown breakdown) const;

    const protocol::Process& process_;
    const client::SharedRegion& region_;
    client::Collector& collector_;
    std::uint64_t limitBytes_;
    bool wasOomKilled_ = false;
    const bool hasRecorder_;  // a statically linked program has none
    PageCounter counter_;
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
