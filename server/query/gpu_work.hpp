// Kernels, copies and memsets in full, and how they and other uses relate to blocks.
#pragma once

#include "server/query/blocks.hpp"

namespace tidemark::server {

struct GpuWorkInfo {
    protocol::GpuWorkKind kind = protocol::GpuWorkKind::Kernel;
    std::int32_t device = 0;
    std::uint64_t stream = 0;
    std::string name;
    TimeRange range;
    std::uint64_t bytes = 0;  // copied or set
    std::uint64_t correlation = 0;
    protocol::Extent grid;
    protocol::Extent block;
    Time launchTime = 0;
    ThreadIndex launchThread = 0;  // 0 if the launch was not seen
    StackIndex launchStack = 0;
    std::string launchZone;
};

// The work behind a Span of a stream's track. If none has just that range, the first that overlaps
// it.
std::optional<GpuWorkInfo> findGpuWork(const Capture& capture, std::size_t track,
                                       const TimeRange& span, const std::stop_token& stop = {});

struct TouchedBlock {
    Block block;
    protocol::AccessKind kind = protocol::AccessKind::Use;
};

// The blocks that it touches or may touch: each once for each kind of access, oldest first.
std::vector<TouchedBlock> blocksTouchedBy(const Capture& capture, const GpuWorkInfo& work,
                                          const std::stop_token& stop = {});

struct BlockAccess {
    Time time = 0;
    ThreadIndex thread = 0;
    std::uint64_t address = 0;
    protocol::AccessKind kind = protocol::AccessKind::Use;
    std::uint64_t correlation = 0;  // of GPU work; 0 for a use on the host
};

struct BlockUses {
    std::vector<BlockAccess> accesses;  // the first ones, by time
    std::uint64_t accessCount = 0;      // listed or not
    Time lastAccess = 0;                // if there is any
    std::vector<GpuWorkInfo> work;      // that made the listed accesses, by start
    std::string freeLabel;
};

// Neither list grows past `limit`.
BlockUses usesOf(const Capture& capture, const Block& block, std::size_t limit,
                 const std::stop_token& stop = {});

}  // namespace tidemark::server
