// Finds the sites whose live bytes keep rising. This reads what each site holds;
// GrowthJudge then decides.
#pragma once

#include "server/analysis/findings/growth_judge.hpp"
#include "server/analysis/findings/site_groups.hpp"
#include "server/query/scan_changes.hpp"

namespace tidemark::server {

class GrowthFinder {
public:
    GrowthFinder(const SiteGroups& groups, Readings readings);

    // The times that no stretch may reach across. There are none if no site can grow.
    std::vector<Time> cuts() const;
    void add(const Stretch& stretch, std::span<const SiteChange> changes);
    // Every site that grows, in no order.
    std::vector<Finding> finish();

private:
    struct Held {
        std::int64_t bytes = 0;      // less what a child pool's blocks take up
        std::int64_t readBytes = 0;  // at its last sample, or at the start
        std::uint32_t record = 0;    // its place in `records_`, counted from 1
        bool changed = false;        // since the last reading
    };

    void change(GroupIndex group, std::int64_t bytes);
    // Takes the readings that are due before `next`, and sets when the next one is due.
    void readBefore(const Stretch& next);
    void read(Slot slot);
    Finding describe(GroupIndex index, const Growth& growth) const;

    const SiteGroups& groups_;
    Readings readings_;
    std::int64_t leastChange_;  // that starts a site's record
    Time due_;                  // the next reading follows the events up to this time
    std::size_t taken_ = 0;     // readings
    WorkTick tick_;             // the events since the last reading
    std::vector<bool> seen_;    // by group: whether it has had events
    std::size_t seenGroups_ = 0;
    Activity activity_;
    std::vector<std::uint32_t> places_;  // by group: its place in `held_`; 0 if it cannot grow
    std::vector<Held> held_;
    std::vector<std::uint32_t> changed_;  // places
    std::vector<GrowthRecord> records_;
};

}  // namespace tidemark::server
