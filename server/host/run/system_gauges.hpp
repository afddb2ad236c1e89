// Plots what the kernel counts beside the heap, so that the difference from `top` can be seen.
#pragma once

#include <chrono>
#include <map>
#include <string_view>

#include "server/host/resident/resident_watch.hpp"

namespace tidemark::server {

class SystemGauges {
public:
    using Listener =
        std::function<void(const client::procfs::Resident&, const protocol::ResidentSample&)>;

    SystemGauges(const protocol::Process& process, const client::SharedRegion& region,
                 client::Collector& collector, std::uint64_t limitBytes, bool hasRecorder,
                 Listener onSample);

    // True once for each sample that is due.
    bool takeTurn();
    void sample();
    // As in ResidentWatch.
    void sampleInPause(bool isExiting);
    // It grows with the process's age, so that a short run gets enough samples to show its peak.
    std::chrono::nanoseconds longestRest() const;
    ResidentWatch& resident() { return resident_; }

private:
    void plot(std::string_view counter, std::uint64_t bytes);

    std::uint32_t pid_;
    client::Collector& collector_;
    ResidentWatch resident_;
    Listener onSample_;
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
    std::chrono::steady_clock::time_point due_;
    std::map<std::string_view, std::uint64_t> plotted_;
};

}  // namespace tidemark::server
