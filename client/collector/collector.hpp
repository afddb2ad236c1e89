// Turns a region's rings into a stream: order, pair, encode. It decides when to flush, to forget
// and to write a checkpoint. It shares nothing with the app but the region.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "client/rings/region.hpp"
#include "client/stream/sink.hpp"
#include "protocol/heap_scan.hpp"
#include "protocol/tally.hpp"

namespace tidemark::client {

struct HeapState;
struct LiveFigures;
struct LiveSite;
struct MallocBlocks;
struct MappedBlock;
struct ProgramMapping;

class Collector {
public:
    Collector(Region& region, const protocol::Process& process, std::vector<Sink*> sinks);
    ~Collector();

    // Reads the rings until `stop` is set and Region::wakeCollector() is called. It sleeps while
    // there is little to read, but for no longer than `afterEachRead` returns.
    void runUntil(
        const std::atomic<bool>& stop,
        const std::function<std::chrono::nanoseconds()>& afterEachRead = [] {
            return std::chrono::nanoseconds::max();
        });
    // Adds a sample to a counter, as of the last read.
    void plot(std::string_view counter, double value);
    // Adds a line for whoever reads the capture.
    void notice(std::string text, protocol::NoticeKind kind);
    std::uint64_t mappedFileBytes() const;
    // What the program has mapped with no file behind it, and does not use.
    std::uint64_t reservedBytes() const;
    const protocol::Totals& total() const;
    std::uint64_t hostPeakBytes() const;
    // What is live in the pools that no scan judges: the program's own, and those of devices.
    std::uint64_t bytesInOwnPools();
    std::uint64_t lostEvents() const;
    const protocol::Tally& tally() const;
    // Reads all that the app has recorded.
    void catchUp();
    // The same, and finds all pages that its mappings have in use.
    void lookAtAllPages();
    // Both, for a pointer scan, while the app stands still.
    HeapState heapState();
    // As of the last read.
    MallocBlocks mallocBlocks();
    std::vector<ProgramMapping> mappings();
    std::vector<MappedBlock> mappedBlocks();
    LiveFigures takeLiveFigures();
    // How many blocks each of a site's stands for.
    std::uint32_t weightOf(std::uint32_t site) const;
    // As in HeapState::sites.
    std::shared_ptr<const std::vector<LiveSite>> keepSites(std::span<const std::uint32_t> sites);
    // The time now, on the stream's clock.
    protocol::Time now();
    void write(const protocol::HeapScan& scan);
    void write(const protocol::ResidentSample& sample);
    // It goes out with the next flush, and again after each checkpoint until another replaces it.
    // `sites` has those of its pins or copies.
    void write(protocol::ResidentBreakdown breakdown,
               std::shared_ptr<const std::vector<LiveSite>> sites);
    // It is written by finish(), after the last checkpoint.
    void writeAtEnd(protocol::HeapScan scan);
    // For an app that has ended: the work that follows does not make its capture longer.
    void stopClock();
    // For an app that goes on: its capture ends with the last read, and it waits for no other.
    void stopReading();
    // Reads what is left, and flushes. If the app `ended` in good order, marks the stream as whole.
    void finish(bool ended);
    // The last call, after finish(true). Returns a checkpoint that has only the sites of live
    // blocks, the scan at exit, and End. These tell the leaks at a fraction of the cost of reading
    // the capture. It returns nothing if they would not spare much.
    protocol::Bytes restateEnding();

private:
    class Pipeline;
    std::unique_ptr<Pipeline> pipeline_;
};

}  // namespace tidemark::client
