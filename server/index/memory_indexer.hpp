// Builds a capture's MemoryIndex.
#pragma once

#include "protocol/ledger.hpp"
#include "server/index/block_tracker.hpp"
#include "server/index/change_summer.hpp"
#include "server/index/checkpoint.hpp"
#include "server/index/read_ahead.hpp"
#include "server/model/capture.hpp"
#include "server/model/sum_limit.hpp"

namespace tidemark::server {

class MemoryIndexer {
public:
    explicit MemoryIndexer(Capture& capture);

    // These two change nothing if they throw FormatError. add() takes the oldest batch of
    // `decoded`, and returns the number of its events. restore() returns the time from which the
    // checkpoint's outline fills the gap.
    std::size_t add(ReadAhead& decoded, ChunkRef chunk);
    Time restore(Checkpoint& checkpoint);
    // For a checkpoint that comes while nothing is missing.
    void noteCheckpoint(std::vector<ChunkRef> liveBlocks);
    // For a step that may fall among the events still to come. It only makes findings quicker.
    void expectStep(Time time) { summer_.cutAfter(time); }

    Time end() const { return index_.after(index_.stages.size()).end; }
    // Brings the capture up to date.
    void publish();

private:
    using ScopeIndex = std::uint32_t;
    // The same for all sites of one context; see SiteTable.
    struct SiteScopes {
        ScopeIndex pool = 0;
        ScopeIndex place = 0;
        bool nested = false;
        protocol::Counting counting;
        Spread* spread = nullptr;  // the pool's
    };
    struct KnownSite {
        std::uint32_t context = 0;
        // Its place in `temporaries_` and among the short lives, once it has had a temporary.
        std::uint32_t temporaries = 0;
    };
    struct OpenScope {
        SeriesWriter writer;
        protocol::Totals before;
        bool open = false;
        std::unique_ptr<Spread> spread;  // of a pool
        bool changed = false;            // since the last snapshot
    };

    void learnDefinitions();
    ScopeIndex scopeOf(const Scope& scope);
    protocol::Totals totalsOf(ScopeIndex scope) const;
    void markChanged(SiteIndex site);
    void open(ScopeIndex scope);
    const SiteScopes& scopesOf(SiteIndex site) const { return contexts_[sites_[site].context]; }
    // What needs the live blocks. Returns the oldest block that the chunk frees.
    BlockId followBlocks();
    // What does not: the ledger and the curves, and the stretches.
    void enterEvents(std::span<const Time> olderStarts);
    void sumChanges(const ChunkRef& chunk);
    void addTemporary(const BlockEvent& free);
    void takeBackLastFree();
    Time drawOutline(const Checkpoint& checkpoint);
    void sumChangesInGap(Checkpoint& checkpoint, Time time);
    void keepStretches();
    void finishStage(Stage stage);
    void sampleHoldings();

    Overview& overview_;
    const Catalog& catalog_;
    MemoryIndex& index_;
    // Another thread changes these three, so they have cache lines of their own.
    alignas(64) protocol::Ledger ledger_;
    BlockSums sums_;
    ChangeSummer summer_{catalog_};
    alignas(64) BlocksById live_;
    BlockTracker tracker_;
    bool originsChanged_ = true;
    MemoryDetail detail_;
    Time lastEventTime_ = 0;

    std::vector<SiteScopes> contexts_;
    protocol::PagedVector<KnownSite> sites_;
    protocol::PagedVector<Amount> temporaries_;
    ShortLives beforeLastTemporary_;
    std::vector<std::uint64_t> allocationsInGaps_;  // for the sites known at the last gap
    // Since the last snapshot: a bit for each site, by page of SiteRecords.
    std::vector<std::uint64_t> changedSites_;
    std::vector<std::size_t> changedPages_;
    std::map<std::pair<Scope::Kind, std::int32_t>, ScopeIndex> scopeIndexes_;
    std::vector<OpenScope> scopes_;
    std::vector<ScopeIndex> openScopes_;

    TopBlocks tile_{BlockTile::kBlocks};
    std::uint64_t nextTileCost_ = 0;
    std::uint64_t nextSampleCost_ = 0;
};

}  // namespace tidemark::server
