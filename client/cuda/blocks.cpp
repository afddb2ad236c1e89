#include "client/cuda/blocks.hpp"

#include "client/injected/recorder.hpp"

namespace tidemark::client::cuda {
namespace {

void recordFree(const Block& block) {
    recorder().tidemark_free_in(textOf(block.pool.name()), block.address);
}

}  // namespace

Pool Pool::at(const CUmemLocation& location, Memory onDevice) {
    if (location.type == CU_MEM_LOCATION_TYPE_DEVICE) return {onDevice, location.id};
    return {Memory::Pinned};
}

std::string Pool::name() const {
    std::string place = "cuda:" + std::to_string(device);
    switch (memory) {
        case Memory::Device: break;
        case Memory::StreamOrdered: return place + ":async";
        case Memory::Graph: return place + ":graph";
        case Memory::Managed: return place + ":managed";
        case Memory::Pinned: return "cuda:pinned";
        case Memory::Registered: return "cuda:registered";
    }
    return place;
}

std::string Blocks::declare(Pool pool) {
    if (pool.isOnHost()) pool.device = 0;
    std::string name = pool.name();
    const tidemark_pool_kind kind = pool.isOnHost()                        ? TIDEMARK_POOL_PINNED
                                    : pool.memory == Pool::Memory::Managed ? TIDEMARK_POOL_MANAGED
                                                                           : TIDEMARK_POOL_DEVICE;
    const std::scoped_lock lock(mutex_);
    if (declared_.insert(pool).second)
        recorder().tidemark_pool(textOf(name), kind, pool.device, {});
    return name;
}

void Blocks::expect(std::uint64_t address, std::uint64_t size) {
    if (address >= kNowhere) return;
    const std::scoped_lock lock(mutex_);
    if (address < lowest_) lowest_ = address;
    if (address + size > highest_) highest_ = address + size;
}

void Blocks::add(Block block) {
    // The driver grants an empty request with a null pointer.
    if (block.address == 0) return;
    const std::string pool = declare(block.pool);
    expect(block.address, block.size);
    recorder().tidemark_alloc_on(textOf(pool), block.address, block.size, textOf(block.label),
                                 textOf(block.kind), block.stream);
    const std::scoped_lock lock(mutex_);
    Block& entry = live_[block.address];
    liveBytes_[entry.pool] -= entry.size;  // of a block whose free was not seen, if any
    liveBytes_[block.pool] += block.size;
    entry = std::move(block);
}

std::optional<Block> Blocks::remove(std::uint64_t address) {
    std::unique_lock lock(mutex_);
    auto found = live_.extract(address);
    if (found.empty()) return {};
    liveBytes_[found.mapped().pool] -= found.mapped().size;
    lock.unlock();
    recordFree(found.mapped());
    return std::move(found.mapped());
}

void Blocks::removeAllOf(CUcontext context) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(live_, [&](const auto& entry) {
        const Block& block = entry.second;
        if (block.context != context) return false;
        liveBytes_[block.pool] -= block.size;
        recordFree(block);
        return true;
    });
}

std::uint64_t Blocks::bytesIn(Pool pool) {
    const std::scoped_lock lock(mutex_);
    return liveBytes_[pool];
}

}  // namespace tidemark::client::cuda
