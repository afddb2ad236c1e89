// Decides when one recorded process is scanned for pointers, and puts the results in its capture.
#pragma once

#include "client/collector/collector.hpp"
#include "server/host/run/process_ending.hpp"
#include "server/host/run/scan_control.hpp"
#include "server/source/symbols/symbol_worker.hpp"

namespace tidemark::server {

// For the collector's thread.
class ProcessScans {
public:
    ProcessScans(const protocol::Process& process, client::Region& region,
                 client::Collector& collector, SymbolWorker& symbols, ScanControl& control);
    ~ProcessScans();

    using BeforeScan = std::function<void(bool isExiting)>;

    // Makes the scans that the process or a viewer is waiting for. Call it after each read.
    // `beforeScan` is called while the process waits for one that it has asked for.
    void serve(bool viewerAsks, const BeforeScan& beforeScan);
    // For an attached process that goes on. This scan takes the place of the one at exit.
    void scanBeforeLeaving();

    struct Verdict {
        std::uint64_t lostBytes = 0;  // directly
        // Lost, or not judged by a scan. Nothing if there is no such block.
        std::optional<std::uint64_t> mostLeakedBytes;
    };
    // Tells the collector how the process ended, and gives it the scans of that end.
    Verdict finish(const ProcessEnding& ending);

private:
    class Scheduler;
    std::unique_ptr<Scheduler> scheduler_;
};

}  // namespace tidemark::server
