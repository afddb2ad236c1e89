#include "server/query/scan_changes.hpp"

#include "server/index/change_summer.hpp"
#include "server/query/columns.hpp"
#include "server/query/stages.hpp"

namespace tidemark::server {
namespace {

class ChangeScanner {
public:
    // `cuts` are sorted, and there is one at least.
    ChangeScanner(const Capture& capture, const std::vector<Time>& cuts, const ChangeVisitor& visit)
        : memory_(capture.memory), cuts_(cuts), visit_(visit), summer_(capture.catalog) {
        for (const Time cut : cuts) summer_.cutAfter(cut);
    }

    bool needsEvents(std::size_t stage) const {
        const auto [first, last] = stretchesOf(stage);
        if (first == last) return !memory_.stages[stage].isLeap();
        for (std::size_t index = first; index < last; ++index) {
            const TimeRange& events = memory_.stretches[index].events;
            const auto cut = std::ranges::lower_bound(cuts_, events.begin);
            if (cut != cuts_.end() && *cut < events.end) return true;
        }
        return false;
    }

    void takeStored(std::size_t stage) {
        const auto [first, last] = stretchesOf(stage);
        std::size_t change = first == 0 ? 0 : memory_.stretches[first - 1].changesEnd;
        for (std::size_t index = first; index < last; ++index) {
            const Stretch& stretch = memory_.stretches[index];
            changes_.clear();
            for (; change < stretch.changesEnd; ++change)
                changes_.push_back(memory_.siteChanges[change]);
            pass(stretch, changes_);
        }
    }

    void takeEvents(std::size_t stage, std::span<const MemoryEvent> events) {
        summer_.start(memory_.after(stage).tickEnd);
        summer_.add(events);
        std::size_t change = 0;
        for (const Stretch& stretch : summer_.stretches()) {
            pass(stretch, summer_.changes().first(stretch.changesEnd).subspan(change));
            change = stretch.changesEnd;
        }
    }

private:
    std::pair<std::size_t, std::size_t> stretchesOf(std::size_t stage) const {
        return {memory_.after(stage).stretches, memory_.stages[stage].stretches};
    }
    void pass(const Stretch& stretch, std::span<const SiteChange> changes) const {
        if (stretch.events.end <= cuts_.back()) visit_(stretch, changes);
    }

    const MemoryIndex& memory_;
    const std::vector<Time>& cuts_;
    const ChangeVisitor& visit_;
    ChangeSummer summer_;
    std::vector<SiteChange> changes_;
};

}  // namespace

void scanChanges(const Capture& capture, std::vector<Time> cuts, const ChangeVisitor& visit,
                 const std::stop_token& stop) {
    if (cuts.empty()) return;
    std::ranges::sort(cuts);
    ChangeScanner scanner(capture, cuts, visit);
    const std::size_t stages = stagesIn(capture, {kAllTime.begin, cuts.back()}).last;
    for (std::size_t stage = 0; stage < stages;) {
        throwIfStopped(stop);
        StageRange unsummed{stage, stage};
        while (unsummed.last < stages && scanner.needsEvents(unsummed.last)) ++unsummed.last;
        scanStages(capture, unsummed, stop, std::bind_front(&ChangeScanner::takeEvents, &scanner));
        stage = unsummed.last;
        if (stage < stages) scanner.takeStored(stage++);
    }
}

}  // namespace tidemark::server
