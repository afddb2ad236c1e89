// Memory from cuMemCreate, which has a handle first and addresses later. It is one block, however
// often it is mapped, and it lasts until its last handle and its last mapping are gone.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "client/cuda/blocks.hpp"

namespace tidemark::client::cuda {

class VirtualMemory {
public:
    using Handle = CUmemGenericAllocationHandle;

    explicit VirtualMemory(Blocks& blocks) : blocks_(blocks) {}

    void create(Handle handle, Block block);
    void retain(std::uint64_t address);
    void release(Handle handle);
    // A handle that was imported is another process's memory, and is passed over.
    void map(Handle handle, std::uint64_t address);
    void unmap(std::uint64_t address, std::uint64_t size);

    // Memory is nearly always mapped as soon as it is made, and released as soon as it is unmapped.
    // This records, at a made-up address, what has been neither for `age` nanoseconds.
    void recordUnmapped(std::int64_t age);

private:
    struct Physical {
        Block block;  // its address is 0 while it is not recorded
        Handle handle = 0;
        unsigned references = 1;
        std::vector<std::uint64_t> mappings;
        std::int64_t unmappedAt = 0;
    };

    void moveTo(Physical& memory, std::uint64_t address);

    Blocks& blocks_;
    std::mutex mutex_;
    std::unordered_map<Handle, std::shared_ptr<Physical>> handles_;
    std::map<std::uint64_t, std::shared_ptr<Physical>> mappings_;
    std::uint64_t nextMadeUp_ = Blocks::kNowhere;
};

}  // namespace tidemark::client::cuda
