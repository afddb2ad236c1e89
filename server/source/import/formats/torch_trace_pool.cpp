#include "server/source/import/formats/torch_trace_pool.hpp"
#include "server/model/sum_limit.hpp"

#include <algorithm>
#include <utility>

namespace tidemark::server::importing {
namespace {

// By c10::DeviceType.
std::string torchPoolName(const TraceMemory& event) {
    switch (event.deviceType) {
        case 0: return "torch:cpu";
        case 1: return fmt::format("torch:cuda:{}", event.device);
        case 6: return fmt::format("torch:hip:{}", event.device);
        case 12: return fmt::format("torch:xpu:{}", event.device);
        case 13: return fmt::format("torch:mps:{}", event.device);
        default: return fmt::format("torch:type{}:{}", event.deviceType, event.device);
    }
}

}  // namespace

TracePool::TracePool(CaptureBuilder& builder, const TraceMemory& first)
    : builder_(builder),
      name_(torchPoolName(first)),
      kind_(first.device == protocol::kHost ? protocol::PoolKind::Host
                                            : protocol::PoolKind::Device),
      device_(first.device),
      pool_(builder.declarePool(name_, kind_, device_)) {}

void TracePool::survey(const TraceMemory& event) {
    if (!earlierSum_) {
        const std::uint64_t after = event.totalAllocated.value_or(0);
        const auto change = static_cast<std::uint64_t>(event.bytes);
        const bool known = event.totalAllocated && (event.bytes < 0 || after >= change);
        earlierSum_ = known ? after - change : 0;
    }
    if (event.address && mentioned_.insert(*event.address).second && event.bytes < 0)
        earlierSizes_[*event.address] = -event.bytes;
}

void TracePool::begin(Id thread) {
    mentioned_ = {};
    for (const auto& [address, size] : earlierSizes_)
        addWithinLimit(earlierBytes_, size, "the sizes of its blocks");
    const std::uint64_t rest = std::max(earlierSum_.value_or(0), earlierBytes_) - earlierBytes_;
    netBytes_ = earlierBytes_ += rest;
    if (earlierBytes_ == 0) return;

    const std::string name = "earlier:" + name_;
    earlierPool_ = builder_.declarePool(name, kind_, device_);
    const protocol::SiteDef site{.pool = earlierPool_,
                                 .label = builder_.text("allocated before the trace"),
                                 .counting = {.earlier = true}};
    for (const auto& [address, size] : earlierSizes_)
        builder_.allocate(thread, site, address, size);
    if (rest != 0) builder_.allocate(thread, site, addresses_.take(), rest);
    builder_.notice(fmt::format(
        "{} held {} bytes before the trace began. They are in the pool '{}', and are left out of "
        "its reserved bytes.",
        name_, earlierBytes_, name));
}

void TracePool::replay(const TraceMemory& event, Id thread, Id stack, Id owner) {
    netBytes_ += static_cast<std::uint64_t>(event.bytes);
    lastTotal_ = event.totalAllocated;
    if (event.bytes < 0) release(event, thread, stack);
    reportReserved(event.totalReserved);
    if (event.bytes <= 0) return;
    if (!event.address) builder_.count("Blocks with no address, which frees end by their size");
    builder_.allocate(thread, {.pool = pool_, .stack = stack, .owner = owner},
                      event.address ? *event.address : bySize_[event.bytes].add(addresses_),
                      event.bytes);
}

void TracePool::release(const TraceMemory& event, Id thread, Id stack) {
    const std::uint64_t address =
        event.address ? *event.address : bySize_[-event.bytes].takeNewest(addresses_).value_or(0);
    const auto earlier = earlierSizes_.extract(address);
    if (earlier) earlierBytes_ -= earlier.mapped();
    builder_.release(thread, earlier ? earlierPool_ : pool_, address, stack);
}

void TracePool::reportReserved(std::uint64_t total) {
    const std::uint64_t reserved = total - std::min(total, earlierBytes_);
    if (std::exchange(reserved_, reserved) != reserved) builder_.reserve(pool_, reserved);
}

void TracePool::checkAgainstLastTotal() const {
    if (!lastTotal_ || *lastTotal_ == netBytes_) return;
    builder_.notice(
        fmt::format("{} ends with a 'Total Allocated' of {} bytes, but its events add up to {}: "
                    "the trace lacks "
                    "some.",
                    name_, *lastTotal_, static_cast<std::int64_t>(netBytes_)));
}

}  // namespace tidemark::server::importing
