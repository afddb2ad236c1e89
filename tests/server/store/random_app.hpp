#pragma once

#include <random>

#include "stream_writer.hpp"

namespace tidemark::server::test {

// Allocates at random on the host and two devices. One device has a pool inside a pool inside a
// pool. Bursts, pauses, shared times, reused addresses and forgotten sites all occur.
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

private:
    struct Live {
        std::size_t block = 0;
        std::size_t parent = 0;  // a block, if nested
    };

    void allocate();
    void release();

    std::mt19937_64 random_;
    std::vector<Id> threads_;
    std::vector<Live> live_;
    std::vector<std::uint64_t> lent_;  // by block
    std::vector<std::uint64_t> freedAddresses_;
};

std::vector<Scope> randomAppScopes();

}  // namespace tidemark::server::test
