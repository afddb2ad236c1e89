#include "server/analysis/findings/slack.hpp"

#include "server/query/scan.hpp"
#include "server/query/sites.hpp"

namespace tidemark::server {
namespace {

// One end of an absence.
struct Edge {
    Moment moment;
    bool leaves = false;  // at one moment, blocks come back before others leave
    std::uint32_t absence = 0;

    auto operator<=>(const Edge&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
};

std::vector<Edge> edgesOf(const Slack& slack) {
    std::vector<Edge> edges;
    edges.reserve(2 * slack.absences.size());
    for (std::uint32_t index = 0; index < slack.absences.size(); ++index) {
        edges.push_back({slack.absences[index].from.moment, true, index});
        edges.push_back({slack.absences[index].to.moment, false, index});
    }
    std::ranges::sort(edges);
    return edges;
}

// A site adds at most to the total, a place and a pool.
struct SiteScopes {
    std::array<std::uint16_t, 3> indexes{};
    std::uint16_t count = 0;

    const std::uint16_t* begin() const { return indexes.data(); }
    const std::uint16_t* end() const { return indexes.data() + count; }
};

class SlackReplay {
public:
    SlackReplay(const Capture& capture, const Slack& slack, const std::vector<Scope>& scopes,
                SlackListener& listener)
        : slack_(slack),
          listener_(listener),
          edges_(edgesOf(slack)),
          scopesOf_(indexLimitsOf(capture).sites) {
        for (SiteIndex site = 1; site < scopesOf_.size(); ++site)
            for (std::size_t scope = 0; scope < scopes.size(); ++scope)
                if (siteOf(capture, site).addsTo(scopes[scope]))
                    scopesOf_[site].indexes.at(scopesOf_[site].count++) = scope;
    }

    void add(const BlockEvent& event) {
        const Moment now = Moment::ofEvent(events_++);
        passEdgesBefore(now);
        while (next_ < edges_.size() && edges_[next_].moment == now) apply(edges_[next_++]);
        const auto bytes = static_cast<std::int64_t>(event.adds() ? event.size : 0 - event.size);
        for (const std::size_t scope : scopesOf_[event.site]) {
            listener_.live(scope, bytes);
            if (event.kind != BlockEvent::Kind::Cut) listener_.settle(scope, event.time);
        }
    }

    void finish() { passEdgesBefore(Moment::ofEvent(events_)); }

private:
    void passEdgesBefore(Moment moment) {
        for (; next_ < edges_.size() && edges_[next_].moment < moment; ++next_) {
            const Edge& edge = edges_[next_];
            const Absence& absence = slack_.absences[edge.absence];
            apply(edge);
            for (const std::size_t scope : scopesOf_[absence.site])
                listener_.settle(scope, edge.leaves ? absence.from.time : absence.to.time);
        }
    }

    void apply(const Edge& edge) {
        const Absence& absence = slack_.absences[edge.absence];
        const auto size = static_cast<std::int64_t>(absence.size);
        for (const std::size_t scope : scopesOf_[absence.site])
            listener_.absent(scope, absence.finding, edge.leaves ? size : -size);
    }

    const Slack& slack_;
    SlackListener& listener_;
    std::vector<Edge> edges_;
    std::vector<SiteScopes> scopesOf_;  // by site
    std::size_t next_ = 0;
    std::uint64_t events_ = 0;
};

}  // namespace

std::vector<std::uint64_t> mostAbsentAtOnce(const Slack& slack, std::size_t findings) {
    std::vector<std::uint64_t> absent(findings);
    std::vector<std::uint64_t> most(findings);
    for (const Edge& edge : edgesOf(slack)) {
        const Absence& absence = slack.absences[edge.absence];
        absent[absence.finding] += edge.leaves ? absence.size : 0 - absence.size;
        most[absence.finding] = std::max(most[absence.finding], absent[absence.finding]);
    }
    return most;
}

void replaySlack(const Capture& capture, const Slack& slack, const std::vector<Scope>& scopes,
                 SlackListener& listener, const std::stop_token& stop) {
    SlackReplay replay(capture, slack, scopes, listener);
    const auto visit = [&](std::span<const BlockEvent> events) {
        for (const BlockEvent& event : events) replay.add(event);
    };
    scanBlocks(capture, kAllTime, visit, stop);
    replay.finish();
}

}  // namespace tidemark::server
