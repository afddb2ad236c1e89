// Follows each block of the pools that have accesses, from its allocation through its uses.
#pragma once

#include <map>

#include "server/analysis/findings/block_budget.hpp"
#include "server/analysis/findings/block_table.hpp"
#include "server/analysis/findings/misuse.hpp"
#include "server/query/overview.hpp"
#include "server/query/scan.hpp"

namespace tidemark::server {

class UseTracker {
public:
    explicit UseTracker(const SiteGroups& groups);

    void add(std::span<const BlockEvent> events);
    // An access or a zone.
    void add(const Event& event);
    Misuses finish();

private:
    // What has happened so far in a pool or a place.
    struct Traffic {
        std::uint64_t allocations = 0;
        std::uint64_t frees = 0;
        std::uint64_t allocatedBytes = 0;
        std::uint64_t freedBytes = 0;
        std::uint64_t live = 0;
        std::uint64_t peak = 0;
        PeakMoments peakMoments;

        void add(const BlockEvent& event, Moment moment, bool counts);
    };
    struct SiteTraffic {
        Traffic* pool = nullptr;
        Traffic* place = nullptr;
        bool followed = false;
        // PyTorch's accesses are recorded only while a model is watched, and as each operator ends.
        bool byOperators = false;
        bool watched = true;  // if so, it was allocated in an operator's zone
    };
    // Counts of allocations or of frees, and their bytes in the whole place.
    struct Others {
        std::uint64_t inPool = 0;
        std::uint64_t placeBytes = 0;
    };
    struct Use {
        Absence unneeded;  // since the last access; it has no end yet
        BlockId block = 0;
        GroupIndex group = 0;
        bool used = false;
        bool seenFromStart = true;
        std::uint64_t operations = 0;  // at the last access, or the allocation
        std::uint64_t accesses = 0;    // to any block, before its allocation
        Others others;                 // frees at the allocation; allocations at the last access
        std::uint64_t firstAllocations = 0;
        std::uint64_t firstFrees = 0;
        std::uint64_t earlyFrees = 0;  // in the pool, before its first use
        std::optional<std::uint32_t> early;
        std::vector<Absence> pieces;  // unneeded too, before it was cut
        // If it fills a parent block that was made for it: that block's absences, the last open.
        std::vector<Absence> parent;
    };

    void begin(const BlockEvent& event, Moment moment);
    void cut(const BlockEvent& event, Use& use, Moment moment);
    void end(Use& use, const Point& point, bool freed);
    void settleParent(const BlockEvent& event, Moment moment);
    void access(const protocol::Access& access);
    bool isEarly(const Use& use) const;
    bool isIdle(const Use& use, Time now) const;
    bool othersAllocated(const Use& use) const;
    // Returns the misuse, unless a gap hides part of the time.
    std::optional<std::uint32_t> record(FindingKind kind, Use& use, const Point& until);

    const SiteGroups& groups_;
    const Overview& overview_;
    Misuses misuses_;
    std::map<std::pair<GroupIndex, FindingKind>, std::uint32_t> misuseIndexes_;
    std::map<PoolId, Traffic> pools_;
    std::map<std::int32_t, Traffic> places_;
    std::vector<SiteTraffic> sites_;
    BlockBudget budget_;
    BlockTable<Use> uses_;
    bool idlenessCut_ = false;

    BlockEvent previous_;
    std::optional<Use> continuing_;
    std::vector<Absence> parentToFree_;
    std::uint64_t events_ = 0;
    std::uint64_t sinceEvent_ = 0;  // accesses and zones
    std::uint64_t operations_ = 0;
    std::uint64_t accesses_ = 0;
    std::uint64_t accessesAtFree_ = 0;
    std::uint64_t correlation_ = 0;
    bool accessedSinceZone_ = false;
};

}  // namespace tidemark::server
