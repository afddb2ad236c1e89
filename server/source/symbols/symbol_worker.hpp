// The one thread that reads binaries, for any number of streams.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "server/source/symbols/binary_cache.hpp"

namespace tidemark::server {

class SymbolWorker {
public:
    // It must not throw. The token tells when the worker is being destroyed.
    using Task = std::function<void(const std::stop_token&)>;

    // Tasks run in order. Those that wait when the worker is destroyed never run.
    void post(Task task);
    // Waits for all that were posted.
    void finish();
    // For tasks alone to use.
    BinaryCache& binaries() { return binaries_; }

private:
    void work(const std::stop_token& stop);

    BinaryCache binaries_;
    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::deque<Task> waiting_;
    std::size_t unfinished_ = 0;
    std::jthread thread_;
};

}  // namespace tidemark::server
