// The driver's live blocks. A free names only an address, and a context takes its blocks with it,
// so the hook has to remember where each belongs.
#pragma once

#include <cuda.h>

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

namespace tidemark::client::cuda {

struct Pool {
    enum class Memory : std::uint8_t { Device, StreamOrdered, Graph, Managed, Pinned, Registered };
    Memory memory = Memory::Device;
    int device = 0;

    static Pool at(const CUmemLocation& location, Memory onDevice);
    bool isOnHost() const { return memory == Memory::Pinned || memory == Memory::Registered; }
    std::string name() const;
    auto operator<=>(const Pool&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
};

struct Block {
    Pool pool;
    std::uint64_t address = 0;
    std::uint64_t size = 0;
    std::string kind;
    std::uint64_t stream = 0;
    CUcontext context = nullptr;  // null if it outlives every context
    std::string label;
};

class Blocks {
public:
    // Addresses from here on are made up, for memory that has none.
    static constexpr std::uint64_t kNowhere = std::uint64_t{1} << 60;

    void add(Block block);
    std::optional<Block> remove(std::uint64_t address);
    void removeAllOf(CUcontext context);
    std::uint64_t bytesIn(Pool pool);

    // Returns the pool's name, once the client knows what it is.
    std::string declare(Pool pool);

    // Rules out most words that are no pointers, without a lock.
    bool mayHold(std::uint64_t word) const {
        return word >= lowest_.load(std::memory_order_relaxed) &&
               word < highest_.load(std::memory_order_relaxed);
    }
    void expect(std::uint64_t address, std::uint64_t size);

private:
    std::mutex mutex_;
    std::unordered_map<std::uint64_t, Block> live_;
    std::map<Pool, std::uint64_t> liveBytes_;
    std::set<Pool> declared_;
    std::atomic<std::uint64_t> lowest_ = kNowhere;
    std::atomic<std::uint64_t> highest_ = 0;
};

}  // namespace tidemark::client::cuda
