#include "server/index/change_summer.hpp"

namespace tidemark::server {

void ChangeSummer::start(Time tickEnd) {
    tickEnd_ = tickEnd;
    places_.resize(catalog_.sites.size(), kNeverSeen);
    stretches_.clear();
    changes_.clear();
}

void ChangeSummer::addSum(SiteIndex site) {
    areNew_.push_back(places_[site] == kNeverSeen);
    places_[site] = static_cast<std::uint32_t>(kFirstPlace + sums_.size());
    sums_.push_back({.site = site});
}

void ChangeSummer::enterTick(Time time) {
    if (time > tickEnd_) tickEnd_ = time + kTick - 1;
}

void ChangeSummer::add(std::span<const MemoryEvent> events) {
    while (!events.empty()) {
        const Time begin = events.front().time;
        enterTick(begin);
        while (!cuts_.empty() && cuts_.top() < begin) cuts_.pop();
        const Time end = cuts_.empty() ? tickEnd_ : std::min(tickEnd_, cuts_.top());
        std::size_t taken = 0;
        for (; taken < events.size() && events[taken].time <= end; ++taken) {
            const MemoryEvent& event = events[taken];
            Sum& sum = sumOf(event.site);
            sum.bytes += (1 - 2 * std::uint64_t{event.isFree}) * event.size;
            sum.added += std::uint32_t{!event.isFree};
        }
        endStretch({begin, events[taken - 1].time}, taken);
        events = events.subspan(taken);
    }
}

void ChangeSummer::endStretch(const TimeRange& range, std::size_t events) {
    if (sums_.empty()) return;
    enterTick(range.begin);
    Stretch stretch{.events = range, .tickEnd = tickEnd_};
    stretch.frees = static_cast<std::int32_t>(events);
    for (std::size_t place = 0; place < sums_.size(); ++place) {
        const Sum& sum = sums_[place];
        const auto added = static_cast<std::int32_t>(sum.added);
        const Site& site = catalog_.sites[sum.site];
        stretch.allocations += site.allocates() ? added : 0;
        stretch.frees -= site.continues != 0 ? 2 * added : added;
        if (sum.bytes != 0 || areNew_[place])
            changes_.push_back({static_cast<std::int64_t>(sum.bytes), sum.site});
        places_[sum.site] = kNotInStretch;
    }
    sums_.clear();
    areNew_.clear();
    stretch.changesEnd = changes_.size();
    stretches_.push_back(stretch);
}

}  // namespace tidemark::server
