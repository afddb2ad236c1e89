#include "server/analysis/findings/savings.hpp"

#include "server/analysis/findings/slack.hpp"
#include "server/analysis/findings/wording.hpp"
#include "server/query/coverage.hpp"
#include "server/query/sites.hpp"

namespace tidemark::server {
namespace {

// Keeps a peak for each finding, and a last one for all together.
class PeakKeeper final : public SlackListener {
public:
    PeakKeeper(std::size_t scopes, std::size_t findings)
        : scopes_(scopes, {.cases = std::vector<Case>(findings + 1)}) {}

    void live(std::size_t scope, std::int64_t bytes) override { scopes_[scope].live += bytes; }

    void absent(std::size_t scope, std::uint32_t finding, std::int64_t bytes) override {
        ScopeState& state = scopes_[scope];
        carryOver(state);
        state.cases[finding].absent += bytes;
        state.cases.back().absent += bytes;
    }

    void settle(std::size_t scope, Time /*time*/) override {
        ScopeState& state = scopes_[scope];
        state.highest = std::max(state.highest, state.live);
        state.peak = std::max(state.peak, state.live);
    }

    // Never below a real peak that the replay did not meet, since that lies in a gap.
    std::uint64_t peakOf(std::size_t scope, std::size_t finding, std::uint64_t realPeak) {
        ScopeState& state = scopes_[scope];
        carryOver(state);
        if (static_cast<std::uint64_t>(state.peak) < realPeak) return realPeak;
        return std::min(static_cast<std::uint64_t>(state.cases[finding].peak), realPeak);
    }

private:
    struct Case {
        std::int64_t absent = 0;
        std::int64_t peak = 0;
    };
    struct ScopeState {
        std::int64_t live = 0;
        std::int64_t peak = 0;
        std::int64_t highest = 0;  // since what is absent last changed
        std::vector<Case> cases;
    };

    static void carryOver(ScopeState& state) {
        if (state.highest == 0) return;
        for (Case& each : state.cases) each.peak = std::max(each.peak, state.highest - each.absent);
        state.highest = 0;
    }

    std::vector<ScopeState> scopes_;
};

void nameScope(const Capture& capture, Saving& saving) {
    const Overview& overview = overviewOf(capture);
    const auto [kind, key] = saving.scope;
    if (kind == Scope::Kind::Total) {
        saving.scopeName = "total";
        saving.peakBefore = overview.total.peakBytes;
    } else if (kind == Scope::Kind::Place) {
        saving.scopeName = formatPlace(key);
        for (const protocol::Totals& place : overview.places)
            if (place.key == key) saving.peakBefore = place.peakBytes;
    } else {
        saving.scopeName = nameOfPool(capture, key);
        for (const PoolInfo& pool : overview.pools)
            if (pool.totals.key == key) saving.peakBefore = pool.totals.peakBytes;
    }
}

std::string_view remedyOf(FindingKind kind) {
    switch (kind) {
        case FindingKind::EarlyAllocation: return "Allocating just before the first use";
        case FindingKind::LateFree: return "Freeing after the last use";
        case FindingKind::Idle: return "Doing without it in between";
        default: return "Not allocating it";
    }
}

std::string peakName(const Saving& saving) {
    if (saving.scope.kind == Scope::Kind::Total) return "the peak";
    if (saving.scope.kind == Scope::Kind::Pool) return "the peak of pool " + saving.scopeName;
    return saving.scope.key == protocol::kHost ? "the host's peak"
                                               : "the peak of " + saving.scopeName;
}

std::string tellSaving(const Capture& capture, const Finding& finding) {
    const std::string_view remedy = remedyOf(finding.kind);
    // A device's peak is what runs out. Otherwise take the widest scope that gains noticeably.
    std::vector<Saving> savings = finding.savings;
    if (savings[1].scope.key != protocol::kHost && savings[1].peakBefore != savings[0].peakBefore)
        std::swap(savings[0], savings[1]);
    auto gain = std::ranges::find_if(
        savings, [](const Saving& s) { return s.bytes() > s.peakBefore / 100; });
    if (gain == savings.end()) gain = std::ranges::max_element(savings, {}, &Saving::bytes);
    if (gain->bytes() == 0) return "Mending this alone would not lower the peak.";

    std::string before = formatBytes(gain->peakBefore);
    std::string after = formatBytes(gain->peakAfter);
    if (before == after) {
        before = formatCount(gain->peakBefore) + " B";
        after = formatCount(gain->peakAfter) + " B";
    }
    std::string text =
        fmt::format("{} {} {} from {} to {}", remedy, finding.certain ? "lowers" : "may lower",
                    peakName(*gain), before, after);
    if (!blindSpotsOf(capture).empty()) text += ", unless a gap hides a higher one";
    const bool nested = siteOf(capture, finding.sites.front()).container != 0;
    if (nested && gain->scope.kind == Scope::Kind::Pool)
        text += "; the total falls only if the pool then takes less from its parent";
    return text + ".";
}

}  // namespace

void workOutSavings(const Capture& capture, Findings& findings, const std::stop_token& stop) {
    std::vector<Scope> scopes;
    for (const Finding& finding : findings.list)
        for (const Saving& saving : finding.savings)
            if (std::ranges::find(scopes, saving.scope) == scopes.end())
                scopes.push_back(saving.scope);
    std::ranges::sort(scopes, {}, [](const Scope& s) { return std::pair(s.kind, s.key); });

    PeakKeeper peaks(scopes.size(), findings.list.size());
    replaySlack(capture, *findings.slack, scopes, peaks, stop);
    const auto fill = [&](Saving& saving, std::size_t finding) {
        nameScope(capture, saving);
        const std::size_t scope = std::ranges::find(scopes, saving.scope) - scopes.begin();
        saving.peakAfter = peaks.peakOf(scope, finding, saving.peakBefore);
    };
    for (const Scope& scope : scopes)
        fill(findings.together.emplace_back(Saving{scope}), findings.list.size());
    for (std::size_t index = 0; index < findings.list.size(); ++index) {
        Finding& finding = findings.list[index];
        if (finding.savings.empty()) continue;
        for (Saving& saving : finding.savings) fill(saving, index);
        finding.message += " " + tellSaving(capture, finding);
        if (findings.slack->partial)
            finding.message += " Not every case was followed, so it may save more.";
    }
}

}  // namespace tidemark::server
