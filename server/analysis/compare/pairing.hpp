// Finds the same places in the code in two captures, of builds whose lines may differ.
#pragma once

#include <array>
#include <unordered_map>

#include "server/model/types.hpp"

namespace tidemark::server {

class CallChains;

class StackPairing {
public:
    // Puts pairs in an order that depends only on their functions and lines.
    using Order = std::pair<std::string, std::vector<std::uint64_t>>;

    // It refers to both captures.
    StackPairing(const Capture& before, const Capture& after, const std::stop_token& stop);
    ~StackPairing();

    // The sites whose stacks are counterparts have the same number. Side 0 is the earlier capture.
    std::uint32_t numberOf(std::size_t side, SiteIndex site) const { return numbers_[side][site]; }
    Order orderOf(std::size_t side, SiteIndex site);

private:
    void joinRelatedPairs(const std::stop_token& stop);

    std::array<std::unique_ptr<CallChains>, 2> chains_;
    std::array<std::vector<std::uint32_t>, 2> numbers_;  // by site
};

using PoolNames = std::unordered_map<PoolId, std::string>;

// Each pool's name without the number of its device, unless the capture needs that to tell pools
// apart.
PoolNames portablePoolNames(const Capture& capture);

}  // namespace tidemark::server
