#include "client/cuda/virtual_memory.hpp"

#include <utility>

#include "client/injected/recorder.hpp"

namespace tidemark::client::cuda {

void VirtualMemory::moveTo(Physical& memory, std::uint64_t address) {
    if (memory.block.address == address) return;
    if (memory.block.address != 0) blocks_.remove(memory.block.address);
    memory.block.address = address;
    Block recorded = memory.block;
    if (address >= Blocks::kNowhere) recorded.label = "created, but not mapped";
    blocks_.add(std::move(recorded));
}

void VirtualMemory::create(Handle handle, Block block) {
    const std::scoped_lock lock(mutex_);
    handles_[handle] = std::make_shared<Physical>(Physical{
        .block = std::move(block), .handle = handle, .unmappedAt = recorder().tidemark_now()});
}

void VirtualMemory::retain(std::uint64_t address) {
    const std::scoped_lock lock(mutex_);
    const auto after = mappings_.upper_bound(address);
    if (after == mappings_.begin()) return;
    const auto& [start, memory] = *std::prev(after);
    if (address - start >= memory->block.size) return;
    ++memory->references;
    handles_[memory->handle] = memory;
}

void VirtualMemory::release(Handle handle) {
    const std::scoped_lock lock(mutex_);
    const auto found = handles_.find(handle);
    if (found == handles_.end() || --found->second->references != 0) return;
    if (found->second->mappings.empty()) moveTo(*found->second, 0);
    handles_.erase(found);
}

void VirtualMemory::map(Handle handle, std::uint64_t address) {
    const std::scoped_lock lock(mutex_);
    const auto found = handles_.find(handle);
    if (found == handles_.end()) return;
    Physical& memory = *(mappings_[address] = found->second);
    memory.mappings.push_back(address);
    moveTo(memory, memory.mappings.front());
}

void VirtualMemory::unmap(std::uint64_t address, std::uint64_t size) {
    const std::scoped_lock lock(mutex_);
    const auto first = mappings_.lower_bound(address);
    const auto last = mappings_.lower_bound(address + size);
    for (auto mapping = first; mapping != last; ++mapping)
        std::erase(mapping->second->mappings, mapping->first);
    for (auto mapping = first; mapping != last; ++mapping) {
        Physical& memory = *mapping->second;
        memory.unmappedAt = recorder().tidemark_now();
        moveTo(memory, memory.mappings.empty() ? 0 : memory.mappings.front());
    }
    mappings_.erase(first, last);
}

void VirtualMemory::recordUnmapped(std::int64_t age) {
    const std::scoped_lock lock(mutex_);
    const std::int64_t now = recorder().tidemark_now();
    for (auto& [handle, memory] : handles_)
        if (memory->block.address == 0 && now - memory->unmappedAt >= age)
            moveTo(*memory, std::exchange(nextMadeUp_, nextMadeUp_ + memory->block.size));
}

}  // namespace tidemark::client::cuda
