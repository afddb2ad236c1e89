#include "protocol/memory_encoder.hpp"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace tidemark::protocol {
namespace {

struct PlainEvent {
    bool isFree;
    Time time;
    BlockId block;
    Id thread;
    Id site;
    std::uint64_t address;
    std::uint64_t size;

    bool operator==(const PlainEvent&) const = default;
};

struct Encoded {
    std::vector<PlainEvent> events;
    std::vector<Bytes> payloads;
};

// Numbers of every length, frees near and far, and addresses that are used again.
Encoded encodeRandomEvents(std::uint64_t seed, int count, unsigned chunkEvents) {
    std::mt19937_64 random(seed);
    const auto anyWidth = [&](unsigned bits) { return random() >> (63 - random() % bits); };
    Encoded encoded;
    MemoryEncoder encoder(1 + anyWidth(50));
    std::vector<PlainEvent> live;
    std::vector<PlainEvent> freed;
    Time time = 0;
    for (int index = 0; index < count; ++index) {
        time += kBlockTimeStep * static_cast<Time>(random() % 4 == 0 ? anyWidth(30) : 0);
        PlainEvent event{false,        time,        0, 1 + random() % 8 / 7, 1 + anyWidth(40),
                         anyWidth(64), anyWidth(48)};
        if (!live.empty() && random() % 5 < 2) {
            const auto at =
                live.end() - 1 - static_cast<std::ptrdiff_t>(anyWidth(20) % live.size());
            event = {true, time, at->block, event.thread, at->site, at->address, at->size};
            live.erase(at);
            freed.push_back(event);
            encoder.release(time, event.thread, event.site, event.address, event.size, event.block);
        } else {
            if (!freed.empty() && random() % 2 == 0) {
                const PlainEvent& earlier = freed[freed.size() - 1 - anyWidth(5) % freed.size()];
                event = {false, time, 0, event.thread, earlier.site, earlier.address, earlier.size};
            }
            event.block =
                encoder.allocate(time, event.thread, event.site, event.address, event.size);
            live.push_back(event);
        }
        encoded.events.push_back(event);
        if (encoder.full() || random() % chunkEvents == 0)
            encoded.payloads.push_back(encoder.finish().bytes);
    }
    encoded.payloads.push_back(encoder.finish().bytes);
    return encoded;
}

std::vector<PlainEvent> decodeAll(const std::vector<Bytes>& payloads) {
    std::vector<PlainEvent> events;
    std::map<BlockId, std::uint64_t> addresses;
    MemoryBatch batch;
    for (const Bytes& payload : payloads) {
        decodeMemory(payload, batch);
        for (MemoryEvent& event : batch.events) {
            if (event.sameAddressAs != MemoryEvent::kNoEvent)
                event.address = batch.events.at(event.sameAddressAs).address;
            else if (event.isFree)
                event.address = addresses[event.block];
            addresses[event.block] = event.address;
            events.push_back({event.isFree, event.time, event.block, batch.threads.at(event.thread),
                              batch.sites.at(event.site), event.address, event.size});
        }
    }
    return events;
}

TEST(MemoryCodec, RandomEventsComeBackWhole) {
    for (const unsigned chunkEvents : {3U, 1000U, 1U << 30}) {
        const Encoded encoded = encodeRandomEvents(chunkEvents, 70'000, chunkEvents);
        EXPECT_TRUE(decodeAll(encoded.payloads) == encoded.events) << chunkEvents;
    }
}

TEST(MemoryCodec, ADamagedPayloadIsRefusedOrStaysWithinItsLimits) {
    const Bytes whole = encodeRandomEvents(1, 200, 1U << 30).payloads.at(0);
    for (std::size_t size = 0; size < whole.size(); ++size)
        EXPECT_THROW(decodeAll({Bytes(whole.begin(), whole.begin() + size)}), FormatError);
    std::mt19937 random(2);
    for (int attempt = 0; attempt < 2000; ++attempt) {
        Bytes damaged = whole;
        damaged[random() % damaged.size()] ^= 1U << random() % 8;
        try {
            for (const PlainEvent& event : decodeAll({damaged})) {
                ASSERT_LE(event.size, kMaxBlockBytes);
                ASSERT_GE(event.time, 0);
            }
        } catch (const FormatError&) {
        }
    }
}

}  // namespace
}  // namespace tidemark::protocol
