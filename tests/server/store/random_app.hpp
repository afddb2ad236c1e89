#pragma once

#include <functional>
#include <random>

#include "stream_writer.hpp"

namespace tidemark::server::test {

// Allocates at random on the host and two devices. One device has a pool inside a pool inside a
// pool. Bursts, pauses, shared times, reused addresses and forgotten sites all occur. On the host,
// some blocks are sampled, some are continued, and some are from before the history.
class RandomApp {
public:
    explicit RandomApp(unsigned seed);

    // Flushes about every `chunkEvents` events.
    void run(std::size_t events, std::size_t chunkEvents = 60);
    // Four parts, with a checkpoint between each two, and the end.
    void runWhole(std::size_t events = 3000);

    std::uint64_t below(std::uint64_t limit) { return random_() % limit; }
    Viewport anyView();

    StreamWriter writer;
    std::function<void()> afterEachEvent;  // to write more kinds of events

private:
    struct Live {
        std::size_t block = 0;
        std::size_t parent = 0;  // a block, if nested
    };
    struct Room {
        std::size_t parent = 0;
        std::uint64_t address = 0;
        std::uint64_t size = 0;
    };

    void allocate();
    void release();
    void continueFreed(const ModelBlock& freed);
    // The first room in a block of `container`, or one of size 0.
    Room roomIn(std::size_t container) const;

    std::mt19937_64 random_;
    std::vector<Id> threads_;
    std::size_t allocatingSites_ = 0;  // those that continue come after them
    std::vector<Live> live_;
    std::vector<std::uint64_t> lent_;  // by block
    std::vector<std::uint64_t> freedAddresses_;
};

std::vector<Scope> randomAppScopes();
// Of a whole run: joins at the first checkpoint, and later skips to the last.
Chunks withTwoGaps(const Chunks& chunks);

}  // namespace tidemark::server::test
