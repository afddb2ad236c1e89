// Follows one allocator through the events of a PyTorch profiler's trace.
#pragma once

#include <unordered_set>

#include "server/source/import/builder/made_up_addresses.hpp"
#include "server/source/import/formats/torch_trace_file.hpp"

namespace tidemark::server::importing {

// One device's memory in a profiler trace. Of what it held before, a trace tells little more than
// the sum, so that goes in a pool of its own: the device's peak is PyTorch's, and the main pool
// has just the blocks that were seen.
class TracePool {
public:
    TracePool(CaptureBuilder& builder, const TraceMemory& first);

    PoolId id() const { return pool_; }

    // All its events are first surveyed, and then replayed.
    void survey(const TraceMemory& event);
    void begin(Id thread);
    void replay(const TraceMemory& event, Id thread, Id stack, Id owner);
    void checkAgainstLastTotal() const;

private:
    void release(const TraceMemory& event, Id thread, Id stack);
    void reportReserved(std::uint64_t total);

    CaptureBuilder& builder_;
    std::string name_;
    protocol::PoolKind kind_;
    std::int32_t device_;
    PoolId pool_;
    PoolId earlierPool_ = 0;

    std::unordered_set<std::uint64_t> mentioned_;
    std::map<std::uint64_t, std::uint64_t> earlierSizes_;  // by address
    std::optional<std::uint64_t> earlierSum_;
    std::uint64_t earlierBytes_ = 0;  // that are still live

    MadeUpAddresses addresses_;
    std::unordered_map<std::int64_t, AlikeBlocks> bySize_;  // for events that have no address
    std::uint64_t reserved_ = 0;
    std::uint64_t netBytes_ = 0;
    std::optional<std::uint64_t> lastTotal_;
};

}  // namespace tidemark::server::importing
