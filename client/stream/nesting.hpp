// Keeps track of which block lies in which, so that each byte is counted once.
// container_search.hpp finds that out.
#pragma once

#include "client/stream/pool.hpp"

namespace tidemark::client::nesting {

// No process has memory this low, so such an address is an offset.
inline constexpr std::uint64_t kLowestAddress = 65536;
// Nor here. Ids, and blocks that have only a size, get their addresses from this range.
inline constexpr Interval kMadeUpAddresses{std::uint64_t{1} << 60, std::uint64_t{0xF} << 60};
// The most blocks that may lie around one another. It bounds the collector's recursion.
inline constexpr unsigned kMaxDepth = 64;

bool isAncestorOrSelf(const Pool& candidate, const Pool& pool);

// ---- Which blocks are containers ----
Container& makeContainer(Pool& pool, const LiveEntry& block);
// Called with each new block of a pool that offers all.
void offer(Pool& pool, const LiveEntry& block);
void offerAllBlocks(Pool& pool);
// Takes it out of its pool, if there is one. Its children still refer to it.
ContainerNode takeContainer(Pool& pool, std::uint64_t address);

// ---- Which container a block lies in ----
Container* containerOf(const Pool& pool, std::uint64_t address);
// How many containers a child of this one lies in; 0 if one of those is gone.
unsigned depthInside(const Container& container);
// The end of the adjacent containers from `first` on, up to the one that reaches `end`.
std::uint64_t reachFrom(const Container& first, std::uint64_t end);
// How much of a block counts against the room in its container.
std::uint64_t bytesIn(const Container& container, std::uint64_t address, std::uint64_t size);

// Returns by how much the pool's reserved bytes grow.
std::uint64_t moveIn(Pool& pool, Container& container, const LiveEntry& block, bool wasOutermost);
void moveOut(Pool& pool, const LiveEntry& block);
// Tells the containers around this one how many levels of blocks lie in it.
void passHeightOn(const Container& container);

bool isChild(const Container::Child& child, const Container& container);
// Each of them once, by address.
const std::vector<Container::Child>& liveChildrenOf(Container& container);
// Whether a block only pins memory that another block owns, as one of cudaHostRegister does.
bool onlyPins(const Container& container);
// Whether the child stays live when its container is freed.
bool outlives(const Container::Child& child, const Container& container);

void rememberOrphan(Pool& pool, std::uint64_t address);
// Returns whether there was one.
bool forgetOrphan(Pool& pool, std::uint64_t address);

}  // namespace tidemark::client::nesting
