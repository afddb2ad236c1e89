#include "protocol/ledger.hpp"

#include <gtest/gtest.h>

#include <random>

#include "protocol/ledger_run.hpp"
#include "protocol/outline.hpp"
#include "protocol/tally.hpp"

namespace tidemark::protocol {
namespace {

constexpr Ledger::SiteIndex kSites = 6;

// Pools 1 and 2 are on the host and pool 3 on a device; each has two sites.
PoolId poolOf(Ledger::SiteIndex site) { return (site + 1) / 2; }

Ledger definedLedger() {
    Ledger ledger;
    for (PoolId pool = 1; pool <= 3; ++pool) ledger.definePool(pool, pool == 3 ? 0 : kHost);
    for (Ledger::SiteIndex site = 1; site <= kSites; ++site)
        ledger.defineSite(site, poolOf(site), 0);
    return ledger;
}

Ledger throughCheckpoint(const Ledger& ledger) {
    Ledger restored = definedLedger();
    restored.restoreTotals({ledger.total(), ledger.places(), ledger.pools()});
    for (Ledger::SiteIndex site = 1; site <= kSites; ++site)
        restored.restoreSite(site, ledger.siteState(site));
    return restored;
}

// Copies everything at each new peak of a run of sites.
struct NaivePeak {
    Ledger::SiteIndex first;
    Ledger::SiteIndex last;
    std::uint64_t bytes = 0;
    std::vector<Holding> holdings{kSites + 1};

    void look(const std::vector<Holding>& now) {
        std::uint64_t live = 0;
        for (auto site = first; site <= last; ++site) live += now[site].bytes;
        if (live > bytes) *this = {first, last, live, now};
    }
};

TEST(Ledger, PeakHoldersEqualANaiveModelsAlsoAcrossCheckpoints) {
    std::mt19937 random(1);
    Ledger ledger = definedLedger();
    std::vector<std::pair<Ledger::SiteIndex, std::uint64_t>> live;
    std::vector<Holding> now(kSites + 1);
    std::vector<NaivePeak> peaks = {{1, 6}, {1, 2}, {3, 4}, {5, 6}, {1, 4}};
    for (Time time = 0; time < 5000; ++time) {
        if (live.empty() || random() % 100 < 51) {
            const auto [site, size] = live.emplace_back(1 + random() % kSites, random() % 100);
            ledger.allocate(site, size, time);
            now[site] = {now[site].count + 1, now[site].bytes + size};
        } else {
            std::swap(live[random() % live.size()], live.back());
            const auto [site, size] = live.back();
            live.pop_back();
            ledger.release(site, size, 1);
            now[site] = {now[site].count - 1, now[site].bytes - size};
        }
        for (NaivePeak& peak : peaks) peak.look(now);
        if (random() % 50 == 0) ledger = throughCheckpoint(ledger);

        ASSERT_EQ(ledger.total().peakBytes, peaks[0].bytes);
        for (Ledger::SiteIndex site = 1; site <= kSites; ++site) {
            const SiteState state = ledger.siteState(site);
            ASSERT_EQ(state.live, now[site]);
            ASSERT_EQ(state.atTotalPeak, peaks[0].holdings[site]);
            ASSERT_EQ(state.atPoolPeak, peaks[poolOf(site)].holdings[site]);
            ASSERT_EQ(state.atPlacePeak, peaks[poolOf(site) == 3 ? 3 : 4].holdings[site]);
        }
    }
}

using Sizes = std::vector<std::pair<Ledger::SiteIndex, std::uint64_t>>;

void enterRun(Ledger& inRuns, Ledger& singly, PoolId pool, Sizes& live, std::mt19937& random) {
    Ledger::Run run(inRuns, pool);
    const std::uint64_t events = 1 + random() % 20;
    std::uint64_t frees = 0;
    for (std::uint64_t event = 0; event < events; ++event) {
        const auto time = static_cast<Time>(random()) << 24;  // so that sums are rounded
        if (live.empty() || random() % 100 < 51) {
            const auto [site, size] = live.emplace_back(2 * pool - random() % 2, random() % 9);
            run.allocate(site, size, time);
            singly.allocate(site, size, time);
        } else {
            ++frees;
            run.release(live.back().first, live.back().second, time);
            singly.release(live.back().first, live.back().second, time);
            live.pop_back();
        }
        ASSERT_EQ(run.totalBytes(), singly.total().liveBytes());
        ASSERT_EQ(run.poolBytes(), singly.pool(pool).liveBytes());
    }
    run.finish(events - frees, frees);
}

auto extremesOf(Ledger& ledger) {
    std::vector<std::array<std::uint64_t, 3>> extremes;
    for (const OutlineRun& run : ledger.takeExtremes())
        extremes.push_back({run.min, run.max, run.last});
    return extremes;
}

TEST(Ledger, RunsGiveWhatSingleEventsDo) {
    std::mt19937 random(3);
    Ledger inRuns = definedLedger();
    Ledger singly = definedLedger();
    std::array<Sizes, 4> live;
    for (int round = 0; round < 3000 && !HasFailure(); ++round) {
        const PoolId pool = 1 + random() % 3;
        enterRun(inRuns, singly, pool, live[pool], random);
        EXPECT_EQ(inRuns.total(), singly.total());
        EXPECT_EQ(inRuns.places(), singly.places());
        EXPECT_EQ(inRuns.pools(), singly.pools());
        for (Ledger::SiteIndex site = 1; site <= kSites; ++site)
            EXPECT_EQ(inRuns.siteState(site), singly.siteState(site));
        if (round % 5 != 0) continue;
        EXPECT_EQ(extremesOf(inRuns), extremesOf(singly));
    }
}

TEST(Ledger, AnArenasPeakIsWhenItWasFullest) {
    Ledger ledger = definedLedger();
    ledger.defineSite(3, 2, 1);
    ledger.allocate(1, 1000, 10);
    ledger.allocate(3, 600, 20);
    ledger.release(3, 600, 5);
    ledger.allocate(3, 100, 30);
    EXPECT_EQ(ledger.total().peakBytes, 1000U);
    EXPECT_EQ(ledger.total().peakTime, 20);
    EXPECT_EQ(ledger.pool(2).peakBytes, 600U);
    EXPECT_EQ(ledger.siteState(1).atTotalPeak, (Holding{1, 1000, 600}));
}

// Such states take each of the forms in which a site's holdings are kept.
TEST(Ledger, GivesBackAnyRestoredStateAndForgetsItWhenTheSiteIsDefinedAgain) {
    const std::array<Holding, 5> holdings{{{}, {1, 10}, {2, 10}, {1, 10, 4}, {1ULL << 40, 7}}};
    constexpr Ledger::SiteIndex kManySites = 3000;
    std::mt19937 random(4);
    const auto any = [&] { return holdings[random() % holdings.size()]; };
    Ledger ledger = definedLedger();
    std::vector<SiteState> expected(kManySites + 1);
    for (Ledger::SiteIndex site = 1; site <= kManySites; ++site) ledger.defineSite(site, 1, 0);
    for (int round = 1; round <= 30'000; ++round) {
        const Ledger::SiteIndex site = 1 + random() % kManySites;
        if (random() % 3 == 0) {
            ledger.defineSite(site, 1, 0);
            expected[site] = {};
        } else {
            expected[site] = {0, random(), random(), any(), any(), any(), any()};
            ledger.restoreSite(site, expected[site]);
        }
        if (round % 1000 != 0) continue;
        for (Ledger::SiteIndex each = 1; each <= kManySites; ++each)
            ASSERT_EQ(ledger.siteState(each), expected[each]) << round;
        if (round % 10'000 != 0) continue;
        ledger.restoreTotals({});
        expected.assign(expected.size(), {});
    }
}

using Levels = std::vector<std::pair<Time, std::uint64_t>>;

void expectRunsCover(const std::vector<OutlineRun>& runs, const Levels& levels) {
    auto next = levels.begin();
    std::uint64_t level = 0;
    for (const OutlineRun& run : runs) {
        std::uint64_t min = level;
        std::uint64_t max = level;
        ASSERT_LE(run.begin, next->first);
        for (; next != levels.end() && next->first <= run.end; ++next) {
            level = next->second;
            min = std::min(min, level);
            max = std::max(max, level);
        }
        ASSERT_EQ(std::tie(run.min, run.max, run.last), std::tie(min, max, level));
    }
    EXPECT_EQ(next, levels.end());
}

TEST(Outline, StaysSmallAndHasTheExtremesOfEachRun) {
    std::mt19937 random(2);
    Ledger ledger = definedLedger();
    Outline outline;
    std::vector<std::pair<Ledger::SiteIndex, std::uint64_t>> live;
    Levels total;
    Levels onDevice;
    for (Time time = 0; time < 50'000'000; time += static_cast<Time>(random() % 10) * 100) {
        outline.before(time, ledger);
        Ledger::SiteIndex site = 1 + random() % kSites;
        if (live.empty() || random() % 2 == 0) {
            ledger.allocate(site, live.emplace_back(site, 1 + random() % 100).second, time);
        } else {
            site = live.back().first;
            ledger.release(site, live.back().second, 1);
            live.pop_back();
        }
        total.emplace_back(time, ledger.total().liveBytes());
        if (poolOf(site) == 3) onDevice.emplace_back(time, ledger.pool(3).liveBytes());
        if (random() % 20'000 == 0) outline.runs(ledger);
    }
    std::map<std::pair<ScopeKind, std::int32_t>, std::vector<OutlineRun>> runs;
    for (const OutlineRun& run : outline.runs(ledger)) runs[{run.scope, run.key}].push_back(run);
    const std::vector<OutlineRun>& ofTotal = runs[{ScopeKind::Total, 0}];
    EXPECT_LE(ofTotal.size(), Outline::kMaxRunsPerScope);
    EXPECT_GE(ofTotal.size(), Outline::kMaxRunsPerScope / 2);
    expectRunsCover(ofTotal, total);
    expectRunsCover(runs[{ScopeKind::Place, 0}], onDevice);
    expectRunsCover(runs[{ScopeKind::Pool, 3}], onDevice);
}

TEST(Tally, PastItsLimitsItStillCountsEverything) {
    Timeline timeline;
    for (Id id = 1; id <= 20'000; ++id) {
        timeline.zones.push_back({.duration = 2, .name = id});
        timeline.anomalies.push_back({.stack = id, .count = 3});
    }
    Tally tally;
    tally.add(timeline);
    EXPECT_EQ(tally.zones().size(), Tally::kMaxZoneNames + 1);
    EXPECT_EQ(tally.zones().front().total, 2 * Time{20'000 - Tally::kMaxZoneNames});
    EXPECT_EQ(tally.anomalies().front().count, 3 * (20'000 - Tally::kMaxAnomalyGroups));
}

TEST(Tally, SaysThatNoticesAreLeftOut) {
    Tally tally;
    Timeline timeline;
    for (int number = 1; number <= 70; ++number)
        timeline.notices.push_back({0, std::to_string(number)});
    tally.add(timeline);
    ASSERT_EQ(tally.notices().size(), 64U);
    EXPECT_EQ(tally.notices()[61].text, "62");
    EXPECT_EQ(tally.notices()[62].text, "Notices past the limit of 64 are left out.");
    EXPECT_EQ(tally.notices()[63].text, "70");
}

}  // namespace
}  // namespace tidemark::protocol
