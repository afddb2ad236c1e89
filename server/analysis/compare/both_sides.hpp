// Does the same work for the two captures of a comparison.
#pragma once

#include <array>
#include <future>

#include "server/query/sites.hpp"

namespace tidemark::server {

// Returns work(0) and work(1), which are for `before` and `after`. Large captures take their turns,
// so that the tables of only one are in memory at a time.
template <class Work>
auto forBothSides(const Capture& before, const Capture& after, const Work& work) {
    using Results = std::array<decltype(work(0)), 2>;
    if (!hasManySites(before) && !hasManySites(after)) {
        auto earlier = std::async(std::launch::async, [&] { return work(0); });
        auto later = work(1);
        return Results{earlier.get(), std::move(later)};
    }
    const auto inTurn = [&](std::size_t side) {
        releaseTables(before);
        releaseTables(after);
        auto result = work(side);
        releaseTables(side == 0 ? before : after);
        return result;
    };
    return Results{inTurn(0), inTurn(1)};
}

}  // namespace tidemark::server
