// Gives each record from the rings its meaning.
#pragma once

#include "client/collector/device_reports.hpp"
#include "client/collector/gpu_reader.hpp"
#include "client/collector/mappings.hpp"
#include "client/collector/plain_run.hpp"
#include "client/collector/procfs.hpp"
#include "client/collector/ring_merger.hpp"
#include "client/collector/sized_pools.hpp"
#include "client/collector/tick_converter.hpp"
#include "client/collector/timeline_reader.hpp"

namespace tidemark::client {

class RecordReader {
public:
    using OnRequest = std::function<void(const Record& request, std::string_view text)>;

    RecordReader(Region& region, const protocol::Process& process, const TickConverter& clock,
                 StreamWriter& stream, Dictionary& dictionary, BlocksByAddress& liveSet,
                 OnRequest onRequest);

    // As RingMerger::drain asks.
    void consume(RecordRun& run);
    void endThread(std::uint32_t ring, const Record& last);

    Mappings& mappings() { return mappings_; }
    Counters& counters() { return timeline_.counters(); }
    std::uint64_t recordsRead() const { return recordsRead_; }

    // Returns a time, from `time` on, that no record so far is after and none to come is before.
    protocol::Time settle(protocol::Time time = 0);
    std::vector<protocol::Zone> openZones() const;
    // Until then, openZones() leaves out fibers that many others were suspended after.
    void listAllOpenZones() { listsAllOpenZones_ = true; }
    void markInUse() const;
    // Threads are often named after they start, and by another thread.
    void refreshThreadNames();

private:
    protocol::Time timeOf(const Record& record) {
        return time_ = std::max(time_, clock_.timeOf(record.ticks));
    }
    protocol::Time blockTimeOf(const Record& record) {
        const protocol::Time time = timeOf(record);
        return time - time % protocol::kBlockTimeStep;
    }
    BlockEvent blockEventOf(AppThread& thread, const Record& record, protocol::Time time);
    void readMemoryEvents(AppThread& thread, RecordRun& run);
    void readOther(AppThread& thread, const Record& record);
    void readDefinition(AppThread& thread, const Record& record);
    void readStack(AppThread& thread, const Record& record);
    void readBlockEvent(AppThread& thread, const Record& record);
    AppThread* findThread(Index index) const;
    Pool& poolOfApp(std::string_view name);
    void readAccess(AppThread& thread, const Record& record);

    Region& region_;
    std::uint32_t pid_;
    bool isUnderRun_;
    const TickConverter& clock_;
    StreamWriter& stream_;
    Dictionary& dictionary_;
    BlocksByAddress& liveSet_;
    OnRequest onRequest_;
    Mappings mappings_{isUnderRun_ ? pid_ : 0, liveSet_, dictionary_, stream_,
                       [this](Index index) { return findThread(index); }};
    PlainRun plainRun_{liveSet_};
    DeviceReports deviceReports_{liveSet_, dictionary_, stream_};
    SizedPools sizedPools_{liveSet_};
    GpuReader gpu_{region_.start.ns, stream_, dictionary_};
    TimelineReader timeline_;
    procfs::BinaryPaths binaryPaths_{pid_};
    std::vector<std::unique_ptr<AppThread>> threads_;  // by ring
    protocol::Time time_ = 0;
    std::uint64_t recordsRead_ = 0;
    bool listsAllOpenZones_ = false;
};

}  // namespace tidemark::client
