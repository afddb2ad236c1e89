// A slow and plain reader of the stream, which shares no logic with the store or the ledger.
#pragma once

#include <map>
#include <optional>

#include "protocol/records.hpp"

namespace tidemark::testing {

struct Replay {
    using Id = protocol::Id;

    struct Block {
        std::string pool;
        std::string label;
        std::string owner;
        std::string zone;
        Id stack = 0;
        Id thread = 0;
        bool nested = false;
        std::uint64_t address = 0;
        std::uint64_t size = 0;
        protocol::Time start = 0;
        std::string kind;
        std::uint64_t stream = 0;
        protocol::Counting counting;
    };

    // Throws if the stream breaks a rule, or a checkpoint disagrees with the events before it.
    // A stream that begins late, or has holes, continues from its checkpoints.
    // Of a job's file, it reads the last program of the first process unless another is chosen.
    explicit Replay(const std::string& stream, std::optional<protocol::StreamId> chosen = {});

    std::uint64_t anomalyCount(protocol::AnomalyKind kind) const;
    std::uint64_t anomalyCount() const;
    const protocol::PoolDef& pool(const std::string& name) const;
    std::map<std::string, std::uint64_t> liveBytesByLabel() const;
    std::vector<protocol::FrameDef> framesOf(Id stack) const;  // innermost first

    protocol::Process process;
    bool ended = false;
    int checkpoints = 0;
    int gaps = 0;
    std::map<Id, std::string> texts{{0, ""}};
    std::map<Id, protocol::ModuleDef> modules;
    std::map<Id, protocol::FrameDef> frames;
    std::map<Id, protocol::StackDef> stacks{{0, {}}};
    std::map<Id, protocol::PoolDef> pools;
    std::map<Id, protocol::ThreadDef> threads;
    std::map<protocol::BlockId, Block> live;
    std::map<protocol::BlockId, Block> freed;  // the first 100,000
    // Blocks that lie in another are left out of these.
    std::uint64_t allocations = 0;
    std::uint64_t frees = 0;
    std::uint64_t allocatedBytes = 0;
    std::uint64_t liveBytes = 0;
    std::uint64_t peakBytes = 0;
    protocol::Timeline timeline;  // all chunks' rows
    std::vector<protocol::GpuWork> gpuWork;
    std::uint64_t lostEvents = 0;
};

}  // namespace tidemark::testing
