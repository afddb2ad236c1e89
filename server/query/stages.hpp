// Walks over a capture's stages.
#pragma once

#include <functional>

#include "server/index/block_tracker.hpp"
#include "server/model/capture.hpp"

namespace tidemark::server {

// From `first` up to, but without, `last`.
struct StageRange {
    std::size_t first = 0;
    std::size_t last = 0;
};

// The number of stages that are over by `time`.
std::size_t stagesUpTo(const Capture& capture, Time time);
StageRange stagesIn(const Capture& capture, const TimeRange& range);
std::uint64_t costOf(const Capture& capture, const StageRange& stages);

// A leap has no events.
using StageVisitor = std::function<void(std::size_t stage, std::span<const MemoryEvent> events)>;
void visitStages(const Capture& capture, const StageRange& stages, const std::stop_token& stop,
                 const StageVisitor& visit);
// The same, but it passes the cache by, and decodes the next chunks meanwhile.
void scanStages(const Capture& capture, const StageRange& stages, const std::stop_token& stop,
                const StageVisitor& visit);

std::span<const MemoryEvent> eventsUpTo(std::span<const MemoryEvent> events, Time time);

// The latest that follows at most `stages` stages.
const CheckpointRef& checkpointBefore(const Capture& capture, std::size_t stages);
// `leap` is a stage.
TimeRange gapBefore(const Capture& capture, std::size_t leap);

// The index of the latest of the holdings samples that follows at most `stages` stages.
std::size_t sampleBefore(const Capture& capture, std::size_t stages);
// By site, after every event up to `time`.
std::vector<protocol::Holding> holdingsAt(const Capture& capture, Time time,
                                          const std::stop_token& stop);

bool isBlindAt(const Capture& capture, Time time);
bool isBlindIn(const Capture& capture, const TimeRange& range);
// By site: whether it is one of `sites`.
std::vector<bool> maskOf(const Capture& capture, const std::vector<SiteIndex>& sites);

}  // namespace tidemark::server
