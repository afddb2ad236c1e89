// Tells block by block what the pointer scans say: whether a block is lost, and else what holds it.
#pragma once

#include <deque>
#include <map>

#include "server/query/holders.hpp"
#include "server/query/pointer_scans.hpp"
#include "server/query/telling_frames.hpp"

namespace tidemark::server {

// Finds the holders of blocks in one scan. It is quickest when neighbours are asked for in turn.
class RunCursor {
public:
    // `scan` may be null.
    explicit RunCursor(ScanPtr scan) : scan_(std::move(scan)) {}

    // For a block of a scanned site that had not been freed by the time of the scan. 0 if the scan
    // does not have it.
    HolderNumber holderOf(BlockId block);
    // The same, but 0 unless the block is lost.
    HolderNumber lostHolderOf(BlockId block);

private:
    ScanPtr scan_;
    std::size_t run_ = 0;
};

// A Standing, and what tells apart the lost blocks that share it.
struct SharedStanding : Standing {
    std::uint64_t key = 0;       // the same for equal Standings; 0 for blocks that no scan judges
    HolderNumber lostUnder = 0;  // their holder, if they are lost
    SiteIndex lostThrough = 0;  // of the lost blocks that lead to them, if they are lost indirectly
};

// Makes the standings of one scan's holders as they are asked for. They last as long as it does.
class HolderStandings {
public:
    HolderStandings(const Capture& capture, ScanPtr scan);

    // Holder 0 is that of reachable blocks with no known holder.
    const SharedStanding& of(HolderNumber holder);

private:
    const SharedStanding& heldBy(HolderNumber namer);

    TellingFrames names_;
    ScanPtr scan_;
    std::vector<HolderNumber> namers_;  // by holder: the one whose name its blocks are held by
    std::vector<const SharedStanding*> known_;  // by holder
    std::deque<SharedStanding> lost_;
    std::map<std::string, SharedStanding> held_;
};

class Standings {
public:
    // For blocks that are live at the end. The scan at exit judges them, and their holders are
    // those from before tear-down.
    explicit Standings(const Capture& capture);
    // For any blocks, as holderScanOf() found them. `scanned` has the ids of the blocks that were
    // live then, sorted.
    Standings(const Capture& capture, std::vector<BlockId> scanned);

    // Whether blocks of one site may stand differently.
    bool splitsSites() const { return isJudged_; }
    const SharedStanding& of(BlockId block, SiteIndex site);

private:
    Standings(const Capture& capture, const ScanPtr& judge, const ScanPtr& namer);

    bool isJudged_;
    bool isWindow_;
    std::vector<bool> scannedSites_;
    std::optional<std::vector<BlockId>> scannedBlocks_;
    RunCursor judgeRuns_;
    RunCursor namerRuns_;
    HolderStandings judged_;
    HolderStandings named_;
    SharedStanding unjudged_;
};

}  // namespace tidemark::server
