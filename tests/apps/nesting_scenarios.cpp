// Pools whose blocks lie in one another's.
#include <tidemark/query.hpp>

#include <algorithm>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "scenario.hpp"

namespace {

// Records blocks of many pools, and knows how many bytes they cover. Any two ranges are apart, or
// one lies in the other, and all devices use the same addresses.
class NestingModel {
public:
    explicit NestingModel(std::uint64_t seed) : random_(seed), alignment_(seed % 2 == 0 ? 1 : 8) {}

    void step() {
        if (steps_++ % 150 == 0) addPool();
        const std::size_t recent = std::min<std::size_t>(pools_.size(), 8);
        const std::size_t pool = pools_.size() - 1 - random_() % recent;
        // A burst of one pool's events takes the collector's fast path.
        for (std::uint64_t left = random_() % 8 == 0 ? 20 : 1; left != 0; --left)
            if (random_() % 200 < blocks_.size())
                release(pool);
            else
                allocate(pool);
    }

    std::uint64_t coveredBytes() const {
        std::map<std::pair<int, std::uint64_t>, std::uint64_t> ends;
        for (const Block& block : blocks_) {
            std::uint64_t& end = ends[{pools_[block.pool].space, block.begin}];
            end = std::max(end, block.end);
        }
        std::uint64_t bytes = 0;
        std::pair<int, std::uint64_t> reached{-1, 0};
        for (const auto& [start, end] : ends) {
            if (start < reached) continue;
            bytes += end - start.second;
            reached = {start.first, end};
        }
        return bytes;
    }

    std::uint64_t peakBytes() const { return peakBytes_; }

private:
    static constexpr int kLevels = 5;
    static constexpr std::uint64_t kRegionBytes = 4096;

    struct Pool {
        std::string name;
        int space;  // pools of one space share their addresses
    };
    struct Block {
        std::size_t pool;
        std::uint64_t begin;
        std::uint64_t end;
    };

    void addPool() {
        const int number = static_cast<int>(pools_.size());
        const std::string name = "pool " + std::to_string(number);
        const std::uint64_t kind = random_() % 10;
        if (kind == 0) {
            pools_.push_back({name, 3 + number});
            TIDEMARK_ALLOC_IN(name, 0, 0);  // so it hands out offsets
        } else if (kind <= 3) {
            const int device = kind == 3 ? 1 : 0;
            pools_.push_back({name, 1 + device});
            TIDEMARK_POOL(name, TIDEMARK_POOL_DEVICE, device, nullptr);
        } else {
            pools_.push_back({name, 0});
            TIDEMARK_POOL(name, kind == 4 ? TIDEMARK_POOL_PINNED : TIDEMARK_POOL_HOST, 0, nullptr);
        }
    }

    // A pool mostly keeps to a region of its own.
    void allocate(std::size_t pool) {
        const std::uint64_t region = random_() % 16 == 0 ? pool - random_() % 8 + 8 : pool / 2 + 8;
        std::uint64_t begin = kHeap + region * kRegionBytes;
        std::uint64_t size = kRegionBytes;
        for (std::uint64_t level = random_() % kLevels; level != 0; --level) {
            size = (size / 3 - 1) / alignment_ * alignment_;
            begin += random_() % 3 * size;
        }
        const Block block{pool, begin, begin + size};
        if (std::any_of(blocks_.begin(), blocks_.end(), [&](const Block& other) {
                return other.pool == pool && other.begin < block.end && block.begin < other.end;
            }))
            return;
        TIDEMARK_ALLOC_IN(pools_[pool].name, begin, size);
        blocks_.push_back(block);
        peakBytes_ = std::max(peakBytes_, coveredBytes());
    }

    // What was carved from a block is freed before it. Older blocks in its range stay.
    void release(std::size_t pool) {
        std::size_t chosen = random_() % blocks_.size();
        for (int tries = 0; tries < 8 && blocks_[chosen].pool != pool; ++tries)
            chosen = random_() % blocks_.size();
        const Block outer = blocks_[chosen];
        for (std::size_t at = blocks_.size(); at-- > chosen;) {
            const Block& block = blocks_[at];
            if (pools_[block.pool].space != pools_[outer.pool].space || block.begin < outer.begin ||
                block.end > outer.end)
                continue;
            TIDEMARK_FREE_IN(pools_[block.pool].name, block.begin);
            blocks_.erase(blocks_.begin() + static_cast<std::ptrdiff_t>(at));
        }
    }

    std::mt19937_64 random_;
    std::uint64_t alignment_;  // the collector has an index for aligned blocks
    std::vector<Pool> pools_;
    std::vector<Block> blocks_;  // oldest first
    std::uint64_t steps_ = 0;
    std::uint64_t peakBytes_ = 0;
};

SCENARIO(randomNesting) {
    NestingModel model(number);
    std::uint64_t wrongTotals = 0;
    for (int step = 1; step <= 6000; ++step) {
        model.step();
        if (step % 100 == 0 &&
            tidemark::totals().value_or(tidemark_totals{}).live_bytes != model.coveredBytes())
            ++wrongTotals;
    }
    tell("wrong_totals", wrongTotals);
    tell("live_bytes", model.coveredBytes());
    tell("peak_bytes", model.peakBytes());
}

// Many pools are categories of one heap. At the very end, two blocks lie in those of another pool.
SCENARIO(categories) {
    const auto poolOf = [](std::uint64_t block) { return "pool " + std::to_string(block % 200); };
    for (std::uint64_t block = 0; block < number; ++block)
        TIDEMARK_ALLOC_IN(poolOf(block), kHeap + block * 48, 48);
    TIDEMARK_ALLOC_IN(poolOf(1), kHeap + 1000 * 48, 48);
    TIDEMARK_ALLOC_IN(poolOf(1), kHeap + 2002 * 48 + 8, 16);
}

// Ranges overlap in any way, also within a pool, and blocks are resized and given owners.
SCENARIO(tangledPools) {
    const char* const pools[] = {"a", "b", "c", "d", "child", "pins", "offsets"};
    TIDEMARK_POOL("child", TIDEMARK_POOL_HOST, 0, "a");
    TIDEMARK_POOL("offsets", TIDEMARK_POOL_HOST, 0, "b");
    TIDEMARK_POOL("pins", TIDEMARK_POOL_PINNED, 0, nullptr);
    std::mt19937_64 random(number);
    for (int step = 0; step < 30'000; ++step) {
        const std::size_t chosen = random() % std::size(pools);
        const char* const pool = pools[chosen];
        const std::uint64_t address = (chosen == 6 ? 16 : kHeap) + random() % 24 * 64;
        const std::uint64_t units = random() % 4;
        const std::uint64_t size = units << (5 + random() % 5);
        const std::uint64_t action = random() % 100;
        if (action < 45)
            TIDEMARK_ALLOC_IN(pool, address, size);
        else if (action < 85)
            TIDEMARK_FREE_IN(pool, address);
        else if (action < 92)
            TIDEMARK_RESIZE_IN(pool, address, size + 1, size, address + random() % 2 * 64);
        else if (action < 99)
            TIDEMARK_SET_OWNER(pool, address, pools[random() % 2]);
        else
            TIDEMARK_FREE_ALL(pool);
    }
    for (const char* const pool : pools) TIDEMARK_FREE_ALL(pool);
}

// The pool `mixed` starts with a long run of blocks that lie in nothing.
// The arena's own block for a large request ends with it. The cache's has only been handed on.
SCENARIO(wholeBlocks) {
    TIDEMARK_ALLOC_IN("cache", kHeap, 10);
    TIDEMARK_ALLOC_IN("heap", kHeap + 1000, 1000);
    TIDEMARK_ALLOC_IN("arena", kHeap + 1100, 100);
    TIDEMARK_ALLOC_IN("heap", kHeap + 2000, 2000);
    TIDEMARK_ALLOC_IN("arena", kHeap + 2000, 2000);
    TIDEMARK_ALLOC_IN("heap", kHeap + 4000, 4000);
    TIDEMARK_ALLOC_IN("cache", kHeap + 4000, 4000);
    for (const std::uint64_t block : {1000, 2000, 4000}) TIDEMARK_FREE_IN("heap", kHeap + block);
}

SCENARIO(mixedHomes) {
    TIDEMARK_ALLOC_IN("heap", kHeap + 0x100000, 4096);
    TIDEMARK_ALLOC_IN("pages", kHeap + 0x200000, 8192);
    for (std::uint64_t block = 0; block < 1000; ++block)
        TIDEMARK_ALLOC_IN("mixed", kHeap + block * 16, 10);
    TIDEMARK_ALLOC_LABELED("mixed", kHeap + 0x100010, 100, "in the heap");
    TIDEMARK_ALLOC_LABELED("mixed", kHeap + 0x200000, 200, "in pages");
    TIDEMARK_ALLOC_IN("mixed", kHeap + 0x180000, 30);
}

SCENARIO(twinsInBothOrders) {
    TIDEMARK_ALLOC_IN("hen", kHeap, 1000);
    TIDEMARK_ALLOC_IN("egg", kHeap, 1000);
    TIDEMARK_ALLOC_IN("egg", kHeap + 4096, 50);
    TIDEMARK_ALLOC_IN("hen", kHeap + 4096, 50);
}

// `number` blocks of an arena are there before it is pinned, and one comes after.
SCENARIO(pinnedArena) {
    const std::uint64_t bytes = 16 * (number + 1);
    TIDEMARK_POOL("pins", TIDEMARK_POOL_PINNED, 0, nullptr);
    TIDEMARK_ALLOC_IN("heap", kHeap, bytes);
    for (std::uint64_t block = 0; block < number; ++block)
        TIDEMARK_ALLOC_LABELED("arena", kHeap + 16 * block, 16, "before");
    TIDEMARK_ALLOC_IN("pins", kHeap, bytes);
    TIDEMARK_ALLOC_LABELED("arena", kHeap + 16 * number, 16, "after");
    TIDEMARK_FREE_IN("pins", kHeap);
    tell("blocks_after_unpinning",
         tidemark::totals("arena").value_or(tidemark_totals{}).live_blocks);
    TIDEMARK_ALLOC_IN("pins", kHeap, bytes);
    TIDEMARK_FREE_IN("heap", kHeap);
}

SCENARIO(overhangingBlocks) {
    TIDEMARK_ALLOC_IN("heap", kHeap + 16, 1 << 20);
    TIDEMARK_ALLOC_IN("pages", kHeap, 1 << 20);
    TIDEMARK_ALLOC_IN("heap", kHeap + (4 << 20), 1000);
    TIDEMARK_ALLOC_IN("pages", kHeap + (4 << 20) + 990, 500);
}

// Each pool records a range around that of the one before.
SCENARIO(poolsAroundPools) {
    for (std::uint64_t pool = 0; pool < number; ++pool)
        TIDEMARK_ALLOC_IN(std::to_string(pool), kHeap - pool, 1000 + 2 * pool);
    for (std::uint64_t pool = number; pool-- != 1;)
        TIDEMARK_FREE_IN(std::to_string(pool), kHeap - pool);
}

}  // namespace
