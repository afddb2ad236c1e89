// What a CaptureBuilder keeps while it writes.
#pragma once

#include "client/stream/blocks_by_address.hpp"
#include "server/model/sum_limit.hpp"
#include "server/source/import/builder/capture_builder.hpp"
#include "server/source/import/builder/capture_sink.hpp"

namespace tidemark::server::importing {

// The dictionary is never swept here, so each thing's index in it is also its id.
inline client::Index indexOf(Id id) { return static_cast<client::Index>(id); }

struct CaptureBuilder::State {
    // The collector's state for a thread is large, so only those inside a zone have their own.
    struct ThreadInZone {
        std::unique_ptr<client::AppThread> thread;
        std::size_t depth = 0;
    };
    struct Freed {
        PoolId pool = 0;
        std::uint32_t weight = 0;
    };

    State(File& output, std::stop_token stopToken);

    client::Pool& pool(PoolId id) { return liveSet.pools().byId(id); }
    client::AppThread& thread(Id id);
    client::BlockEvent eventAt(Id threadId, PoolId poolId, std::uint64_t address, Id stack = 0);
    client::SiteKey keyOf(const protocol::SiteDef& site);
    void checkContinuation(const protocol::Counting& counting, PoolId poolId,
                           std::uint64_t address);

    void countBlock(const protocol::Counting& counting, std::uint64_t size);

    void moveChildrenOut(PoolId parent, std::uint64_t address);

    // Call before adding anything to the stream.
    void makeRoom();
    void checkpointIfDue();
    void flush(Time end);
    void save();
    void countOpenZone();
    std::vector<protocol::Zone> openZones(Time end) const;
    void restore(const Restatement& restatement);

    std::stop_token stop;
    CaptureSink sink;
    client::EventSource source;
    client::StreamWriter stream{{}, {&sink}};
    client::Dictionary dictionary{stream};
    client::BlocksByAddress liveSet{source, stream, dictionary};
    StackTable stacks{dictionary, [this] { makeRoom(); }};

    std::uint64_t threads = 0;
    client::AppThread threadOutsideZones;
    std::map<Id, ThreadInZone> threadsInZones;
    std::vector<std::unique_ptr<client::AppThread>> spareThreads;
    std::vector<protocol::Zone> givenOpenZones;
    std::size_t openZoneCount = 0;
    std::set<PoolId> poolsWithSites;

    BlockSums blockSums;
    Time now = 0;
    Time latest = 0;  // of all events
    std::optional<Freed> justFreed;
    std::uint64_t calls = 0;
    std::uint64_t blocksSinceCheckpoint = 0;
    bool keepsChildrenAlive = false;
    bool inGap = false;
    std::vector<std::string> notices;
    std::map<std::string, std::uint64_t, std::less<>> counts;
};

}  // namespace tidemark::server::importing
