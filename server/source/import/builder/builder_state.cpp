#include "server/source/import/builder/builder_state.hpp"

#include <algorithm>
#include <utility>

#include "client/stream/checkpoint.hpp"
#include "client/stream/nesting.hpp"
#include "server/model/types.hpp"
#include "server/source/import/syntax/fault.hpp"

namespace tidemark::server::importing {
namespace {

constexpr std::uint64_t kCallsPerLook = 16;
constexpr std::size_t kBytesPerSave = std::size_t{1} << 20;
// These keep checkpoints to a small share of the capture.
constexpr std::uint64_t kLeastBlocksPerCheckpoint = std::uint64_t{1} << 19;
constexpr std::uint64_t kBlocksPerRestatedItem = 32;

}  // namespace

CaptureBuilder::State::State(File& output, std::stop_token stopToken)
    : stop(std::move(stopToken)), sink(output) {}

client::AppThread& CaptureBuilder::State::thread(Id id) {
    const auto inZone = threadsInZones.find(id);
    client::AppThread& found =
        inZone != threadsInZones.end() ? *inZone->second.thread : threadOutsideZones;
    found.id = id;
    found.index = indexOf(id);
    return found;
}

client::BlockEvent CaptureBuilder::State::eventAt(Id threadId, PoolId poolId, std::uint64_t address,
                                                  Id stack) {
    makeRoom();
    return {now - now % protocol::kBlockTimeStep, thread(threadId), pool(poolId), address,
            indexOf(stack)};
}

client::SiteKey CaptureBuilder::State::keyOf(const protocol::SiteDef& site) {
    if (site.counting.weight == 0) fail("a weight of 0 stands for no block");
    if (site.counting.continues && site.counting.earlier)
        fail("a block cannot both continue another and be from before the recording");
    return {site.pool,
            indexOf(site.stack),
            indexOf(site.label),
            indexOf(site.owner),
            indexOf(site.zone),
            indexOf(site.container),
            dictionary.traits({indexOf(site.kind), site.stream, site.counting})};
}

void CaptureBuilder::State::checkContinuation(const protocol::Counting& counting, PoolId poolId,
                                              std::uint64_t address) {
    const std::optional<Freed> freed = std::exchange(justFreed, std::nullopt);
    if (!counting.continues) return;
    if (!freed || freed->pool != poolId || freed->weight != counting.weight)
        fail("what is kept must follow the free of a block of its pool and weight");
    if (pool(poolId).live.find(address) != nullptr) fail("what is kept lies on another block");
}

void CaptureBuilder::State::countBlock(const protocol::Counting& counting, std::uint64_t size) {
    // An export of a capture that met such a size has a block of 0 bytes, and an anomaly.
    if (size > protocol::kMaxBlockBytes)
        failAtLimit(fmt::format("a block of {} bytes", size), "256 TiB");
    if (counting.continues)
        blockSums.add(0, liveSet.ledger().growthTo(size));
    else
        blockSums.add(counting.weight, size);
}

void CaptureBuilder::State::moveChildrenOut(PoolId parent, std::uint64_t address) {
    const auto found = pool(parent).containers.find(address);
    if (found == pool(parent).containers.end()) return;
    for (const client::Container::Child& child : found->second.children)
        if (client::nesting::isChild(child, found->second))
            client::nesting::moveOut(*child.pool, *child.pool->live.find(child.address));
}

void CaptureBuilder::State::makeRoom() {
    if (++calls % kCallsPerLook != 0) return;
    if (stop.stop_requested()) throw Cancelled{};
    if (stream.shouldFlush()) flush(now);
    // Before the first block, a gap may still make the start needless.
    if (sink.heldBytes() >= kBytesPerSave && liveSet.total().hasHadBlock()) save();
}

void CaptureBuilder::State::checkpointIfDue() {
    if (++blocksSinceCheckpoint % kLeastBlocksPerCheckpoint != 0 || inGap ||
        blocksSinceCheckpoint < kBlocksPerRestatedItem * (liveSet.size() + dictionary.size()))
        return;
    blocksSinceCheckpoint = 0;
    flush(now);
    client::writeCheckpoint(liveSet, dictionary, stream, now - now % protocol::kBlockTimeStep,
                            openZones(now));
}

void CaptureBuilder::State::flush(Time end) {
    // A curve needs its samples in order, and a file may have them in any.
    protocol::Timeline& timeline = stream.timeline();
    std::ranges::stable_sort(timeline.counters, {}, &protocol::CounterSample::time);
    std::ranges::stable_sort(timeline.reservations, {}, &protocol::Reservation::time);
    stream.flush(end, openZones(end));
    checkSums(stream.tally());
}

void CaptureBuilder::State::save() {
    if (sink.process().stackDepth == 0 && stacks.hasStacks())
        sink.process().stackDepth = protocol::kMaxFrames;
    sink.save();
}

// They must fit in one table.
void CaptureBuilder::State::countOpenZone() {
    if (++openZoneCount > protocol::kMaxRows)
        failAtLimit("it", "{} zones that are open at one time", protocol::kMaxRows);
}

std::vector<protocol::Zone> CaptureBuilder::State::openZones(Time end) const {
    std::vector<protocol::Zone> zones = givenOpenZones;
    for (const auto& [id, inZone] : threadsInZones)
        inZone.thread->listOpenZones(end, dictionary, zones);
    return zones;
}

void CaptureBuilder::State::restore(const Restatement& restatement) {
    liveSet.forgetAllBlocks();
    for (const protocol::LiveBlock& block : restatement.blocks) {
        client::Pool& home = pool(dictionary.siteAt(indexOf(block.site)).pool);
        if (home.live.find(block.address) != nullptr) fail("two live blocks have one address");
        liveSet.restore(home, {block.address, block.id, block.start, block.size,
                               indexOf(block.site), indexOf(block.thread)});
    }
    blockSums = BlockSums(restatement.end);
    BlockSums live;
    for (const protocol::LiveBlock& block : restatement.blocks) live.add(1, block.size);
    liveSet.outline().abandon();
    protocol::SiteState allSites;
    for (const auto& [site, state] : restatement.sites)
        addWithinLimit(allSites,
                       {0, state.allocations, state.allocatedBytes, {}, state.atTotalPeak});
    liveSet.ledger().restoreTotals(restatement.end);
    for (const auto& [site, state] : restatement.sites)
        liveSet.ledger().restoreSite(indexOf(site), state);
    stream.tally().restore(restatement.end);
    checkSums(stream.tally());
    justFreed.reset();
}

}  // namespace tidemark::server::importing
