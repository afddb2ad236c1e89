// Finds the pools whose free space is scattered over segments that a few blocks keep alive.
#pragma once

#include <map>

#include "server/analysis/findings/site_groups.hpp"
#include "server/query/scan.hpp"
#include "server/query/spans.hpp"

namespace tidemark::server {

// The pass only picks each pool's worst instant. Its address map then decides.
class FragmentationFinder {
public:
    FragmentationFinder(const SiteGroups& groups, const std::vector<StepRange>& steps,
                        const TimeRange& range);

    // If not, no pool lies in another. The events must have their addresses.
    bool needsEvents() const { return !nestedPools_.empty(); }
    void add(std::span<const BlockEvent> events);
    void finish(const Wanted& wanted, Findings& findings, const std::stop_token& stop);

private:
    // A parent's block.
    struct Host {
        std::int64_t size = 0;
        std::int64_t used = 0;
        std::int64_t extent = 0;  // how far blocks have reached since it was last empty
        PoolId tenant = 0;
    };
    struct PoolState {
        std::map<std::uint64_t, Host> hosts;  // its own blocks, by address
        bool isNested = false;
        // Of the parent's blocks that hold some of its own:
        std::int64_t freeBytes = 0;
        std::int64_t vacatedBytes = 0;  // the part of those within their extents
        std::int64_t largestHost = 0;
        std::int64_t worst = 0;
        Time worstTime = 0;
    };

    void changeHost(const BlockEvent& event, PoolState& pool);
    void changeTenant(const BlockEvent& event, const SiteFacts& site);
    void count(const Host& host, std::int64_t sign);
    void consider(PoolId pool, Time time);
    void considerAll(Time time);

    const SiteGroups& groups_;
    TimeRange range_;
    std::vector<PoolId> nestedPools_;
    std::vector<PoolState> pools_;      // by id
    std::span<const StepRange> steps_;  // yet to come
    Time lastTime_ = 0;
};

}  // namespace tidemark::server
