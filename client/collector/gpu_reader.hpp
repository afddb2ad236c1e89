// Joins GPU work, which is reported late and from any thread, to the call that launched it.
#pragma once

#include <deque>

#include "client/stream/app_thread.hpp"

namespace tidemark::client {

class GpuReader {
public:
    GpuReader(std::int64_t startNs, StreamWriter& stream, Dictionary& dictionary)
        : startNs_(startNs), stream_(stream), dictionary_(dictionary) {}

    void readLaunch(AppThread& thread, const Record& record, protocol::Time time);
    void readWork(AppThread& thread, const Record& record);
    void markInUse() const;

private:
    static constexpr std::size_t kMaxLaunches = 65536;

    struct Launch {
        protocol::Time time;
        Index thread;
        Index stack;
        Index zone;
    };

    std::int64_t startNs_;
    StreamWriter& stream_;
    Dictionary& dictionary_;
    // Not dropped once used: a graph's launch has many pieces of work.
    std::unordered_map<std::uint64_t, Launch> launches_;
    std::deque<std::uint64_t> oldestFirst_;
};

}  // namespace tidemark::client
