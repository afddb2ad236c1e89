#include "server/source/import/formats/memscope_reserve.hpp"

#include <algorithm>
#include <utility>

#include "server/model/sum_limit.hpp"

namespace tidemark::server::importing {
namespace {

// A dump that lacks its frees would otherwise seem to have ever more of them.
constexpr std::size_t kMostAllocatorsOfAPool = 4;

}  // namespace

std::optional<std::uint64_t> MemscopeReserve::follow(const MemscopeRow& row) {
    allocatorOf(row) = {*row.reserved, row.used.value_or(0)};
    std::uint64_t sum = 0;
    std::uint64_t mostUsed = 0;
    for (const Allocator& allocator : allocators_) {
        addWithinLimit(sum, allocator.total, "the reserved bytes of its allocators");
        mostUsed = std::max(mostUsed, allocator.used);
    }
    // Old releases give the size of one segment as `total`, which can be less than is in use.
    sum = std::max(sum, mostUsed);
    return std::exchange(sum_, sum) != sum ? sum_ : std::nullopt;
}

MemscopeReserve::Allocator& MemscopeReserve::allocatorOf(const MemscopeRow& row) {
    if (allocators_.empty()) return allocators_.emplace_back();
    if (!row.used) return allocators_.front();
    const bool allocates = row.kind == MemscopeRow::Kind::Allocate;
    const std::uint64_t usedBefore = allocates ? *row.used - row.size : *row.used + row.size;
    const bool isFirstBlock = allocates && usedBefore == 0;
    const bool totalHoldsUsed = *row.reserved >= *row.used;

    // From the surest sign to the least sure.
    enum Fit { Both, SameTotal, GoesOn, Possible, Impossible };
    const auto fitOf = [&](const Allocator& allocator) {
        const bool sameTotal = allocator.total == *row.reserved;
        const bool goesOn = allocator.used == usedBefore;
        const Fit fit = sameTotal && goesOn                                ? Both
                        : sameTotal && !isFirstBlock                       ? SameTotal
                        : goesOn && totalHoldsUsed                         ? GoesOn
                        : !isFirstBlock && *row.reserved >= allocator.used ? Possible
                                                                           : Impossible;
        return std::pair(
            fit, std::max(allocator.used, usedBefore) - std::min(allocator.used, usedBefore));
    };
    Allocator& best = *std::ranges::min_element(allocators_, {}, fitOf);
    const bool isNew =
        fitOf(best).first == Impossible && allocators_.size() < kMostAllocatorsOfAPool;
    return isNew ? allocators_.emplace_back() : best;
}

}  // namespace tidemark::server::importing
