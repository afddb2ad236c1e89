// Cuts events into stretches, and sums what each site gained or lost in each of those.
#pragma once

#include <queue>

#include "server/model/details.hpp"
#include "server/model/site_changes.hpp"

namespace tidemark::server {

class ChangeSummer {
public:
    explicit ChangeSummer(const Catalog& catalog) : catalog_(catalog) {}

    // No stretch will have events both up to `time` and after it.
    void cutAfter(Time time) { cuts_.push(time); }
    // Forgets the stretches so far, and goes on in the tick that lasts until `tickEnd`.
    void start(Time tickEnd);

    void add(std::span<const MemoryEvent> events);
    // For blocks that come or go with no event. They are one stretch, which endStretchAt() ends.
    void change(SiteIndex site, std::uint64_t bytes) { sumOf(site).bytes += bytes; }
    void endStretchAt(Time time) { endStretch({time, time}, 0); }

    Time tickEnd() const { return tickEnd_; }
    std::span<const Stretch> stretches() const { return stretches_; }
    std::span<const SiteChange> changes() const { return changes_; }

private:
    struct Sum {
        std::uint64_t bytes = 0;
        SiteIndex site = 0;
        std::uint32_t added = 0;  // blocks
    };
    // A site's place in `sums_`, counted from `kFirstPlace`.
    static constexpr std::uint32_t kNeverSeen = 0;
    static constexpr std::uint32_t kNotInStretch = 1;
    static constexpr std::uint32_t kFirstPlace = 2;

    Sum& sumOf(SiteIndex site) {
        if (places_[site] < kFirstPlace) [[unlikely]]
            addSum(site);
        return sums_[places_[site] - kFirstPlace];
    }
    void addSum(SiteIndex site);
    void enterTick(Time time);
    void endStretch(const TimeRange& range, std::size_t events);

    const Catalog& catalog_;
    std::priority_queue<Time, std::vector<Time>, std::greater<>> cuts_;
    Time tickEnd_ = 0;
    std::vector<std::uint32_t> places_;  // by site
    std::vector<Sum> sums_;
    std::vector<bool> areNew_;  // by sum
    std::vector<Stretch> stretches_;
    std::vector<SiteChange> changes_;
};

}  // namespace tidemark::server
