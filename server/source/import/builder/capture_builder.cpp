#include "server/source/import/builder/capture_builder.hpp"

#include <algorithm>

#include "client/stream/accesses.hpp"
#include "client/stream/checkpoint.hpp"
#include "server/model/checks.hpp"
#include "server/source/import/builder/builder_state.hpp"
#include "server/source/import/syntax/fault.hpp"
#include "server/source/import/syntax/limits.hpp"

namespace tidemark::server::importing {
namespace {

constexpr std::size_t kMaxCountedKinds = 32;
constexpr std::size_t kDamageBytes = 64;

}  // namespace

CaptureBuilder::CaptureBuilder(File& output, std::stop_token stop)
    : state_(std::make_unique<State>(output, std::move(stop))) {}

CaptureBuilder::~CaptureBuilder() = default;

protocol::Process& CaptureBuilder::process() { return state_->sink.process(); }

void CaptureBuilder::setCommand(std::string_view commandLine) {
    process().commandLine = commandLine;
    process().name = std::filesystem::path(commandLine.substr(0, commandLine.find(' '))).filename();
}

Id CaptureBuilder::text(std::string_view text) {
    if (text.empty()) return 0;
    if (text.size() > kMaxImportedText) count("Texts that were cut to the limit of 16 KiB");
    state_->makeRoom();
    return state_->dictionary.text(text.substr(0, kMaxImportedText));
}

StackTable& CaptureBuilder::stacks() { return state_->stacks; }

Id CaptureBuilder::addThread(std::uint64_t systemId, std::string_view name) {
    state_->makeRoom();
    const Id thread = state_->dictionary.thread(++state_->threads, systemId);
    renameThread(thread, name);
    return thread;
}

void CaptureBuilder::renameThread(Id thread, std::string_view name) {
    state_->makeRoom();
    state_->dictionary.renameThread(indexOf(thread), name.substr(0, client::kMaxTextBytes), true);
}

PoolId CaptureBuilder::pool(std::string_view name) {
    state_->makeRoom();
    return state_->liveSet.pools().named(name.substr(0, client::kMaxTextBytes)).definition.id;
}

PoolId CaptureBuilder::declarePool(std::string_view name, protocol::PoolKind kind,
                                   std::int32_t device, std::string_view parent) {
    const PoolId id = pool(name);
    if (state_->poolsWithSites.contains(id)) fail("a pool is declared after its first site");
    state_->liveSet.declare(state_->eventAt(0, id, 0), kind, device,
                            parent.substr(0, client::kMaxTextBytes));
    state_->pool(id).standsAlone = true;
    return id;
}

void CaptureBuilder::nestByAddress(PoolId pool) { state_->pool(pool).standsAlone = false; }

Id CaptureBuilder::defineSite(const protocol::SiteDef& site) {
    state_->makeRoom();
    state_->poolsWithSites.insert(site.pool);
    state_->pool(site.pool).standsAlone = true;
    return state_->liveSet.siteOf(state_->keyOf(site));
}

Time CaptureBuilder::checkedTime(Time time, Time duration) {
    if (duration < 0) fail("a duration is negative");
    if (time < -kMaxTime || time > kMaxTime || duration > kMaxTime || time + duration > kMaxTime)
        failAtLimit("a time", "36 years from the start");
    state_->latest = std::max(state_->latest, time + duration);
    return time;
}

void CaptureBuilder::advanceTo(Time time) {
    if (checkedTime(time) < state_->now - state_->now % protocol::kBlockTimeStep)
        count("Events that are timed before the one ahead of them, and were given its time");
    state_->now = std::max(state_->now, time);
}

Time CaptureBuilder::now() const { return state_->now; }

BlockId CaptureBuilder::allocate(Id thread, const protocol::SiteDef& site, std::uint64_t address,
                                 std::uint64_t size) {
    const client::BlockEvent event = state_->eventAt(thread, site.pool, address, site.stack);
    client::SiteKey key = state_->keyOf(site);
    if (key.zone == 0) key.zone = event.thread.zone();
    state_->checkContinuation(site.counting, site.pool, address);
    state_->countBlock(site.counting, size);
    state_->liveSet.place(event, size, key);
    state_->checkpointIfDue();
    return blockAt(site.pool, address);
}

BlockId CaptureBuilder::allocateAtSite(Id thread, Id site, std::uint64_t address,
                                       std::uint64_t size) {
    const client::SiteKey& key = state_->dictionary.siteAt(indexOf(site));
    const protocol::Counting counting = state_->dictionary.traitsAt(key.traits).counting;
    state_->checkContinuation(counting, key.pool, address);
    state_->countBlock(counting, size);
    const BlockId block = state_->liveSet.allocateAt(
        state_->eventAt(thread, key.pool, address, key.stack), size, indexOf(site));
    state_->checkpointIfDue();
    return block;
}

void CaptureBuilder::release(Id thread, PoolId pool, std::uint64_t address, Id stack, Id label) {
    state_->justFreed.reset();
    if (const client::LiveEntry* const block = state_->pool(pool).live.find(address)) {
        const client::Index traits = state_->dictionary.siteAt(block->site).traits;
        state_->justFreed = {pool, state_->dictionary.traitsAt(traits).counting.weight};
    }
    if (state_->keepsChildrenAlive) state_->moveChildrenOut(pool, address);
    state_->liveSet.release(state_->eventAt(thread, pool, address, stack), indexOf(label));
}

void CaptureBuilder::keepChildrenAlive() { state_->keepsChildrenAlive = true; }

BlockId CaptureBuilder::blockAt(PoolId pool, std::uint64_t address) const {
    const client::LiveEntry* const block = state_->pool(pool).live.find(address);
    return block != nullptr ? block->id : 0;
}

bool CaptureBuilder::isStillLive(PoolId pool, std::uint64_t address, BlockId block) const {
    const client::LiveEntry* const live = state_->pool(pool).live.find(address);
    return live != nullptr && state_->pool(pool).firstBlockOf(*live).id == block;
}

void CaptureBuilder::access(protocol::Access access, bool findBlock) {
    const BlockId made = state_->stream.blocks().nextBlock() - 1;
    std::vector<protocol::Access>& accesses = timeline().accesses;
    if (findBlock)
        client::writeAccess(state_->liveSet, state_->pool(access.pool), access, state_->stream);
    else
        accesses.push_back(access);
    // Counted this way, it takes in the events of gaps.
    accesses.back().position = 2 * made - state_->liveSet.size();
}

void CaptureBuilder::reserve(PoolId pool, std::uint64_t bytes, std::optional<Time> time) {
    client::Pool& reserver = state_->pool(pool);
    reserver.tellsItsReserve = true;
    reserver.reservedBytes = bytes;
    timeline().reservations.push_back(
        {time.value_or(now() - now() % protocol::kBlockTimeStep), pool, bytes});
}

void CaptureBuilder::failAllocation(protocol::OutOfMemory failure) {
    failure.time = now();
    if (failure.liveBytes == 0 && failure.reservedBytes == 0) {
        failure.liveBytes = state_->liveSet.ledger().pool(failure.pool).liveBytes();
        failure.reservedBytes = state_->pool(failure.pool).reservedBytes;
    }
    timeline().failures.push_back(failure);
}

void CaptureBuilder::snapshot(protocol::DeviceSnapshot snapshot) {
    snapshot.time = now();
    for (const protocol::Totals& place : state_->liveSet.ledger().places())
        if (place.key == snapshot.device) snapshot.recordedBytes = place.liveBytes();
    timeline().snapshots.push_back(snapshot);
}

void CaptureBuilder::beginZone(Id thread, Id name) {
    state_->countOpenZone();
    State::ThreadInZone& inZone = state_->threadsInZones[thread];
    if (state_->threadsInZones.size() > kMaxThreadsInZones)
        failAtLimit("it", "{} threads that are inside zones at one time", kMaxThreadsInZones);
    if (inZone.depth++ == 0) {
        if (state_->spareThreads.empty())
            state_->spareThreads.push_back(std::make_unique<client::AppThread>());
        inZone.thread = std::move(state_->spareThreads.back());
        state_->spareThreads.pop_back();
    }
    if (!state_->thread(thread).beginZone(indexOf(name), now(), false))
        count("Zones that were skipped, past the limit of 4096 open on one thread");
}

void CaptureBuilder::endZone(Id thread) {
    State::ThreadInZone& inZone = state_->threadsInZones.at(thread);
    inZone.thread->endZone(now(), state_->dictionary, timeline());
    --state_->openZoneCount;
    if (--inZone.depth != 0) return;
    state_->spareThreads.push_back(std::move(inZone.thread));
    state_->threadsInZones.erase(thread);
}

Id CaptureBuilder::innermostZone(Id thread) const { return state_->thread(thread).zone(); }

protocol::Timeline& CaptureBuilder::timeline() {
    state_->makeRoom();
    return state_->stream.timeline();
}

protocol::Gpu& CaptureBuilder::gpu() {
    state_->makeRoom();
    return state_->stream.gpu();
}

void CaptureBuilder::addOpenZone(const protocol::Zone& zone) {
    state_->countOpenZone();
    state_->givenOpenZones.push_back(zone);
}

void CaptureBuilder::notice(std::string text) {
    text.resize(std::min(text.size(), kMaxNoticeBytes));
    if (std::ranges::find(state_->notices, text) != state_->notices.end()) return;
    timeline().notices.push_back({0, text});
    state_->notices.push_back(std::move(text));
}

void CaptureBuilder::count(std::string_view what, std::uint64_t times) {
    if (times == 0) return;
    auto& counts = state_->counts;
    if (counts.size() >= kMaxCountedKinds && !counts.contains(what)) what = "Other skipped events";
    const auto known = counts.find(what);
    (known != counts.end() ? known->second : counts[std::string(what)]) += times;
}

void CaptureBuilder::addScan(const protocol::HeapScan& scan) {
    state_->flush(now());
    state_->stream.write(scan);
    state_->makeRoom();
}

void CaptureBuilder::addBreakdown(const protocol::ResidentBreakdown& breakdown) {
    state_->flush(now());
    state_->stream.write(breakdown);
    state_->makeRoom();
}

// Readers find the gap as they found it in the exported capture: unreadable bytes, a hole in the
// chunks' numbers, or both.
void CaptureBuilder::leaveGap(const GapInFile& gap) {
    const BlockId next = state_->stream.blocks().nextBlock();
    const std::optional<Restatement>& restatement = gap.restatement;
    if (restatement && (restatement->start.nextBlock < next || restatement->start.time < now()))
        fail("a checkpoint's time or 'next_block' is less than those of the events before it");
    state_->flush(std::max(gap.time, now()));
    if (gap.sinceStart && gap.eventsMissing && next == 1) state_->sink.forgetStart();
    if (gap.damaged) state_->sink.write(client::Sink::Part::Events, protocol::Bytes(kDamageBytes));
    if (!gap.eventsMissing) return;
    state_->stream.leaveGap(restatement ? restatement->start.nextBlock : next);
    state_->inGap = !restatement;
    if (!restatement) return;
    state_->restore(*restatement);
    state_->now = restatement->start.time;
    client::writeCheckpoint(state_->liveSet, state_->dictionary, state_->stream, now(),
                            restatement->end.openZones, restatement->end.outline);
}

std::vector<std::string> CaptureBuilder::finish(bool ended, std::optional<Time> end) {
    count("Stacks that were cut at the limit of 16,384 frames", stacks().shortenedStacks());
    for (const auto& [what, times] : state_->counts) notice(fmt::format("{}: {}.", what, times));
    const Time last = std::max(end ? checkedTime(*end) : state_->latest, now());
    state_->flush(last);
    if (ended) state_->stream.end(last);
    if (state_->inGap) state_->stream.tick(last);
    for (const protocol::Bytes& chunk : stacks().takeSymbolChunks())
        state_->sink.write(client::Sink::Part::Events, chunk);
    state_->save();
    return std::move(state_->notices);
}

}  // namespace tidemark::server::importing
