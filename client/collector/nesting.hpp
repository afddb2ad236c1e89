// Which pool lies in which, and which block in which, so that each byte is counted once.
#pragma once

#include <deque>

#include "client/collector/pool.hpp"

namespace tidemark::client::nesting {

// No process has memory this low, so such an address is an offset.
inline constexpr std::uint64_t kLowestAddress = 65536;

bool isAncestorOrSelf(const Pool& candidate, const Pool& pool);

// Called with a pool's first block. Unless it has a parent, gives it the innermost pool that has
// a live block around this one, and that pool's kind and device if it was not declared.
void settleParent(Pool& pool, std::deque<Pool>& pools, std::uint64_t address, std::uint64_t size);

// Called with each new block of a pool that is a parent.
void offer(Pool& parent, const LiveEntry& block);

// The parent's block that a new block lies in, if any; it may reach on into adjacent ones. Offsets
// go to the first one with room.
Container* findContainer(Pool& pool, std::uint64_t address, std::uint64_t size);

// Returns the size of the containers that the pool had not been in before.
std::uint64_t moveIn(Pool& pool, Container& container, const LiveEntry& block);
void moveOut(Pool& pool, const LiveEntry& block);
bool isTenant(const Container::Tenant& tenant, const Container& container);

void rememberOrphan(Pool& pool, std::uint64_t address);
// Returns whether there was one.
bool forgetOrphan(Pool& pool, std::uint64_t address);

}  // namespace tidemark::client::nesting
