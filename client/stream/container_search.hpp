// Finds, by a block's own address, the innermost block of another pool that it lies in, and the
// blocks of other pools that lie in it.
//
// Each pool knows the lowest and highest address that it has used. Most blocks lie outside those of
// all other pools, and need no search. Pools whose blocks lie among one another, as when they are
// categories of one heap, share an index of their outermost blocks. That tells which of them, if
// any, a new block touches. A pool keeps its blocks in order of address only from the first search
// that touches one.
#pragma once

#include "client/stream/disjoint_ranges.hpp"
#include "client/stream/pool_table.hpp"

namespace tidemark::client {

class ContainerSearch {
public:
    struct Found {
        Container* container = nullptr;
        std::vector<Container::Child> enclosed;  // these lie in the new block
    };

    ContainerSearch(EventSource& source, PoolTable& pools) : source_(source), pools_(pools) {}

    // For the pools of the preloaded library's hooks.
    void addSystemPool(Pool& pool);
    // Called with each block that enters a pool.
    void noteBlock(Pool& pool, std::uint64_t address, std::uint64_t size);

    // Then with each that lies in no other block, and with each that leaves.
    void noteOutermost(Pool& pool, const LiveEntry& block);
    void noteLeaving(Pool& pool, const LiveEntry& block);
    const DisjointRanges& index() const { return index_; }

    // ---- Blocks that need no search ----
    // Whether the block is sure to touch no block of another pool. It is then noted too.
    bool claim(Pool& pool, std::uint64_t address, std::uint64_t size);
    // A block that starts in this range and ends before its end needs no claim().
    Interval claimedBy(const Pool& pool) const {
        if (pool.gapVersion != version_) return {};
        return {std::max(pool.gap.begin, pool.bounds.begin),
                std::min(pool.gap.end - 1, pool.bounds.end) + 1};
    }

    // ---- The others ----
    Found placeNew(Pool& pool, std::uint64_t address, std::uint64_t size, bool mayEnclose);
    // For a live block whose container is gone: another one in `parent`, or else anywhere.
    Container* placeIn(Pool& parent, const Container::Child& child);
    Container* placeAnywhere(const Container::Child& child);

    // Each new block pays for a fixed amount of work, so that the time for all stays linear.
    void payForMove() { --moveCredit_; }
    // True once, after a search was first cut short for that, or for the limit on depth.
    bool takeShortfall() { return fellShort_ && !std::exchange(toldShortfall_, true); }

private:
    static constexpr std::int64_t kMostSearchCredit = std::int64_t{1} << 28;
    static constexpr std::int64_t kMostMoveCredit = std::int64_t{1} << 24;

    struct Query;

    static Query queryFor(const Container::Child& child);
    Interval gapAround(const Pool& pool, Interval block);
    bool afford(std::int64_t cost);
    bool allowsDepth(unsigned containers);
    void offerAll(Pool& pool);
    Container* searchPool(Pool& parent, const Query& query);
    Container* placeIn(Pool& parent, const Query& query);
    void addToIndex(Pool& pool);
    void listNeighbors(const Query& query);
    Container* searchAllPools(const Query& query);
    Container* innermostIn(Container& outer, const Query& query);
    // Returns the room that they leave in `outer`, which may be null.
    std::uint64_t listEnclosed(const Query& query, Container* outer,
                               std::vector<Container::Child>& enclosed);

    EventSource& source_;
    PoolTable& pools_;
    std::vector<Pool*> systemPools_;
    DisjointRanges index_;
    std::vector<Pool*> askedDirectly_;
    std::size_t poolsSeen_ = 0;     // later ones are yet to be added to `askedDirectly_`
    std::vector<Pool*> neighbors_;  // that may have a block where the latest search looked
    std::uint64_t version_ = 1;     // changes whenever a pool's gap may have shrunk
    std::int64_t searchCredit_ = kMostSearchCredit;
    std::int64_t moveCredit_ = kMostMoveCredit;
    bool fellShort_ = false;
    bool toldShortfall_ = false;
};

}  // namespace tidemark::client
