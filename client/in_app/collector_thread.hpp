// Runs the collector inside the app, kept out of the app's way: it takes none of the app's signals,
// and has a table of file descriptors of its own.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "client/outputs/settings.hpp"
#include "client/rings/region.hpp"
#include "protocol/records.hpp"

namespace tidemark::client {

class CollectorThread {
public:
    // Returns once the outputs are open and, if the settings ask for it, a viewer has joined.
    CollectorThread(Region& region, Settings settings, std::uint32_t forkedFrom);

    // Ends the capture. May be called more than once, and from any thread.
    void stop();

    // How many of the process's threads are Tidemark's.
    std::size_t ownThreads() const { return endpoint_ ? 2 : 1; }

private:
    void run();
    void collect();
    template <class Change>
    void announce(Change change);
    void printMessages();

    Region& region_;
    const Settings settings_;
    const std::uint32_t forkedFrom_;
    std::atomic<bool> stopping_ = false;

    std::mutex mutex_;
    std::condition_variable changed_;
    bool started_ = false;
    bool viewerJoined_ = false;
    bool finished_ = false;
    std::optional<protocol::Endpoint> endpoint_;
    std::vector<std::string> messages_;  // printed by the app's threads, which have its stderr

    std::thread thread_;
};

}  // namespace tidemark::client
