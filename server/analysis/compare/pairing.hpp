// Finds the same places in the code in two captures, of builds whose lines may differ.
#pragma once

#include <unordered_map>

#include "server/model/types.hpp"

namespace tidemark::server {

// By stack: a number that its counterpart in the other capture has too.
using StackNumbers = std::unordered_map<StackIndex, std::size_t>;

// It covers the canonical stacks that allocated anything.
std::array<StackNumbers, 2> pairStacks(const Capture& before, const Capture& after,
                                       const std::stop_token& stop);

using PoolNames = std::unordered_map<PoolId, std::string>;

// Each pool's name without the number of its device, unless the capture needs that to tell pools
// apart.
PoolNames portablePoolNames(const Capture& capture);

}  // namespace tidemark::server
