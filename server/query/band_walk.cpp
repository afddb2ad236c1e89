#include "server/query/band_walk.hpp"

#include "server/query/blocks_by_address.hpp"
#include "server/query/columns.hpp"
#include "server/query/scan.hpp"
#include "server/query/stages.hpp"

namespace tidemark::server {
namespace {

constexpr std::uint64_t kExactWalkBudget = 2'000'000;
// With very many sites, samples lie so far apart that a longer walk is worth the wait.
constexpr std::size_t kFewSamples = 24;
constexpr std::uint64_t kLongWalkBudget = 16'000'000;
constexpr Time kCells = 2048;

// Where a block's bytes go, and where they come from if it lies in another block.
struct BandTransfer {
    BandIndex to = 0;
    BandIndex from = 0;
};

class BandBytes {
public:
    BandBytes(std::size_t bands, BandWatcher& watcher) : bytes_(bands + 1), watcher_(watcher) {}

    void clear() { std::ranges::fill(bytes_, 0); }
    // Wraps around, since a damaged capture may hold any sizes.
    void add(BandTransfer transfer, std::uint64_t bytes) {
        bytes_[transfer.to] = static_cast<std::int64_t>(bytes_[transfer.to] + bytes);
        bytes_[transfer.from] = static_cast<std::int64_t>(bytes_[transfer.from] - bytes);
    }
    void show(Time time) { watcher_.allChanged(time, bytes_); }
    void change(Time time, BandTransfer transfer, std::uint64_t size, bool adds) {
        if (transfer.to == transfer.from) return;
        add(transfer, adds ? size : -size);
        watcher_.twoChanged(time, bytes_, transfer.to, transfer.from);
    }

private:
    std::vector<std::int64_t> bytes_;
    BandWatcher& watcher_;
};

Time justBefore(const Capture& capture, const TimeRange& range) {
    return std::max(range.begin - 1, capture.memory.stages[0].begin);
}

// For bands that are made of whole sites.
class SiteWalk {
public:
    SiteWalk(const Capture& capture, const Banding& banding, BandBytes& bytes,
             const std::stop_token& stop)
        : capture_(capture), transfers_(capture.catalog.sites.size()), bytes_(bytes), stop_(stop) {
        for (SiteIndex site = 1; site < transfers_.size(); ++site) {
            if (banding.filter.passesSite(site)) transfers_[site].to = banding.bySite[site];
            if (banding.leavesOutLentBytes)
                transfers_[site].from = transfers_[capture.catalog.sites[site].container].to;
        }
    }

    void exactly(const TimeRange& range) {
        showAt(range.begin - 1, justBefore(capture_, range));
        const auto take = [&](std::size_t stage, std::span<const MemoryEvent> events) {
            if (events.empty()) showSample(sampleBefore(capture_, stage + 1));
            for (const MemoryEvent& event : eventsUpTo(events, range.end))
                if (event.time >= range.begin)
                    bytes_.change(event.time, transfers_[event.site], event.size, !event.isFree);
        };
        visitStages(capture_, stagesIn(capture_, range), stop_, take);
    }

    void sampled(const TimeRange& range) {
        const StageRange stages = stagesIn(capture_, range);
        showAt(range.begin - 1, justBefore(capture_, range));
        const std::size_t last = sampleBefore(capture_, stages.last);
        for (std::size_t index = sampleBefore(capture_, stages.first) + 1; index <= last; ++index) {
            throwIfStopped(stop_);
            if (timeOfSample(index) > range.end) break;
            showSample(index);
            index = std::max(index, lastSampleInCell(timeOfSample(index), range) - 1);
        }
        const Time end = std::min(range.end, capture_.memory.stages.back().end);
        showAt(end, end);
    }

private:
    Time timeOfSample(std::size_t index) const {
        return capture_.memory.after(capture_.memory.holdings[index].stages).end;
    }

    // Only the first and last sample of a cell are shown, so the work does not grow with the run.
    // Cells stay put while the view pans or grows.
    std::size_t lastSampleInCell(Time time, const TimeRange& range) const {
        const auto width = static_cast<Time>(
            std::bit_ceil(static_cast<std::uint64_t>(range.length() / kCells + 1)));
        return sampleBefore(capture_, stagesUpTo(capture_, time - time % width + width - 1));
    }

    void showSample(std::size_t index) {
        bytes_.clear();
        capture_.memory.forEachHolding(capture_.memory.holdings[index],
                                       [this](const SiteHolding& one) {
                                           bytes_.add(transfers_[one.site], one.holding.bytes);
                                       });
        bytes_.show(timeOfSample(index));
    }

    void showAt(Time time, Time shownAs) {
        const std::vector<protocol::Holding> held = holdingsAt(capture_, time, stop_);
        bytes_.clear();
        for (SiteIndex site = 1; site < held.size(); ++site)
            bytes_.add(transfers_[site], held[site].bytes);
        bytes_.show(shownAs);
    }

    const Capture& capture_;
    std::vector<BandTransfer> transfers_;  // by site
    BandBytes& bytes_;
    const std::stop_token& stop_;
};

// For bands that split sites. A nested block's bytes come from the band of the block around it.
class BlockWalk {
public:
    BlockWalk(const Capture& capture, const Banding& banding, BandBytes& bytes)
        : capture_(capture),
          banding_(banding),
          bytes_(bytes),
          roles_(capture.catalog.sites.size()) {
        for (SiteIndex site = 1; site < roles_.size() && banding.leavesOutLentBytes; ++site) {
            const SiteIndex container = capture.catalog.sites[site].container;
            if (container == 0) continue;
            roles_[site].borrowsFrom = capture.catalog.sites[container].pool;
            roles_[container].lendsIn = roles_[site].borrowsFrom;
        }
    }

    void run(const TimeRange& range, const std::stop_token& stop) {
        unshown_ = justBefore(capture_, range);
        const auto takeAll = [&](std::span<const BlockEvent> events) {
            for (const BlockEvent& event : events) take(event, range);
        };
        scanBlocks(capture_, range, takeAll, stop);
        showWhatIsUnshown();
    }

private:
    struct Role {
        PoolId lendsIn = 0;
        PoolId borrowsFrom = 0;
    };

    // Blocks that come or go with no event of their own are shown together.
    void take(const BlockEvent& event, const TimeRange& range) {
        const BandTransfer transfer = transferOf(event);
        if (event.kind != BlockEvent::Kind::Present && event.kind != BlockEvent::Kind::Vanish) {
            showWhatIsUnshown();
            return bytes_.change(event.time, transfer, event.size, event.adds());
        }
        if (event.time > range.begin || event.kind == BlockEvent::Kind::Vanish) {
            if (!vanishing_ && unshown_ != event.time) showWhatIsUnshown();
            unshown_ = event.time;
            vanishing_ = !event.adds();
        }
        if (!unshown_) unshown_ = event.time;
        bytes_.add(transfer, event.adds() ? event.size : -event.size);
    }

    void showWhatIsUnshown() {
        if (!unshown_) return;
        bytes_.show(*std::exchange(unshown_, std::nullopt));
        vanishing_ = false;
    }

    BandIndex bandOf(const BlockEvent& event) const {
        if (!banding_.filter.passes(event)) return 0;
        return banding_.byThread.empty() ? banding_.bySite[event.site]
                                         : banding_.byThread[event.allocatingThread];
    }

    BandTransfer transferOf(const BlockEvent& event) {
        BandTransfer transfer{bandOf(event)};
        const auto [lendsIn, borrowsFrom] = roles_[event.site];
        if (borrowsFrom != 0) transfer.from = lenderOf(event, borrowsFrom);
        if (lendsIn != 0 && event.adds())
            lenders_.add(lendsIn, event.address, event.size, transfer.to);
        if (lendsIn != 0 && !event.adds()) lenders_.remove(lendsIn, event.address);
        return transfer;
    }

    // If the block around it was not sampled, it is taken to be like this one.
    BandIndex lenderOf(BlockEvent event, PoolId parent) {
        if (!event.adds()) {
            const auto borrowed = borrowed_.extract(event.block);
            return borrowed ? borrowed.mapped() : 0;
        }
        const BandIndex* lender = lenders_.find(parent, event.address);
        event.site = capture_.catalog.sites[event.site].container;
        return borrowed_[event.block] = lender != nullptr ? *lender : bandOf(event);
    }

    const Capture& capture_;
    const Banding& banding_;
    BandBytes& bytes_;
    std::vector<Role> roles_;  // by site
    BlocksByAddress<BandIndex> lenders_;
    std::unordered_map<BlockId, BandIndex> borrowed_;
    std::optional<Time> unshown_;
    bool vanishing_ = false;
};

}  // namespace

bool walkBands(const Capture& capture, const Banding& banding, const TimeRange& range,
               BandWatcher& watcher, const std::stop_token& stop) {
    BandBytes bytes(banding.bands, watcher);
    if (banding.filter.splitsSites() || !banding.byThread.empty()) {
        BlockWalk(capture, banding, bytes).run(range, stop);
        return false;
    }
    SiteWalk walk(capture, banding, bytes, stop);
    const StageRange stages = stagesIn(capture, range);
    const bool fewSamples =
        sampleBefore(capture, stages.last) - sampleBefore(capture, stages.first) < kFewSamples;
    const bool sampled =
        costOf(capture, stages) > (fewSamples ? kLongWalkBudget : kExactWalkBudget);
    if (sampled)
        walk.sampled(range);
    else
        walk.exactly(range);
    return sampled;
}

}  // namespace tidemark::server
