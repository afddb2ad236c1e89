// What the pointer scans of all processes of one run share: their progress, Ctrl-C, and the blocks
// that forks pass on.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>
#include <set>
#include <string>

#include "server/host/scan/inherited_blocks.hpp"

namespace tidemark::server {

// Every method may be called from any thread.
class ScanControl {
public:
    using Clock = std::chrono::steady_clock;

    // One scan, for as long as it runs.
    class Ticket {
    public:
        Ticket(ScanControl& control, std::string task);
        Ticket(const Ticket&) = delete;
        ~Ticket();

        // Tells the user now and then, once the scan has taken long. `done` is from 0 to 1.
        void reportProgress(double done);
        bool isSkipped() const { return isSkipped_; }

    private:
        friend ScanControl;

        ScanControl& control_;
        const std::string task_;
        const Clock::time_point start_ = Clock::now();
        Clock::time_point nextReport_;
        std::atomic<bool> isSkipped_ = false;
    };

    ScanControl(bool scansAtExit, std::function<void(const std::string&)> say)
        : scansAtExit_(scansAtExit), say_(std::move(say)) {}

    bool scansAtExit() const { return scansAtExit_; }
    // For Ctrl-C. Returns whether it has skipped a scan. A scan that has only just begun is left
    // alone, since the same Ctrl-C may be what has ended its program.
    bool skipLongScans();
    ForkedHeaps& forkedHeaps() { return forkedHeaps_; }

private:
    const bool scansAtExit_;
    const std::function<void(const std::string&)> say_;
    std::mutex mutex_;
    std::set<Ticket*> running_;
    ForkedHeaps forkedHeaps_;
};

}  // namespace tidemark::server
