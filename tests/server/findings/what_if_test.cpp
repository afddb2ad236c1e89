// Findings that rest on accesses, and the peaks that they predict.
#include <gtest/gtest.h>

#include <random>
#include <set>

#include "finding_checks.hpp"
#include "server/analysis/findings/block_budget.hpp"
#include "server/analysis/findings/what_if_curve.hpp"
#include "server/query/overview.hpp"
#include "stream_writer.hpp"

namespace tidemark::server::test {
namespace {

using protocol::AccessKind;

constexpr std::uint64_t kMebibyte = 1 << 20;

class AccessingApp : public StreamWriter {
public:
    std::size_t make(std::size_t site, std::uint64_t size, std::uint64_t address = 0) {
        return allocate(site, size, address != 0 ? address : (model.blocks.size() + 1) << 32);
    }
    void use(std::size_t index, AccessKind kind = AccessKind::Use) {
        const ModelBlock& block = model.blocks[index];
        timeline.accesses.push_back({now, 1, model.sites[block.site].pool, block.address, block.id,
                                     kind, 0, model.events.size()});
    }
    void makeUseAndFree(std::size_t site, std::uint64_t size, std::uint64_t address = 0) {
        const std::size_t block = make(site, size, address);
        use(block);
        release(block);
    }
    CapturePtr finish() {
        end();
        return captureOf(chunks);
    }
};

// A program as a list, so that it can be written again with its faults mended.
struct Action {
    enum class Kind { Allocate, Use, Free };
    Kind kind = Kind::Allocate;
    std::size_t block = 0;
};

struct RandomProgram {
    static constexpr std::size_t kSites = 6;  // the even ones are on device 0

    explicit RandomProgram(unsigned seed) {
        std::mt19937 random(seed);
        std::vector<std::size_t> live;
        for (int round = 0; round < 150 || !live.empty(); ++round) {
            if (round < 150 && (live.empty() || random() % 5 < 2)) {
                live.push_back(sizes.size());
                actions.push_back({Action::Kind::Allocate, sizes.size()});
                sizes.push_back(kMebibyte + random() % kMebibyte);
                sites.push_back(random() % kSites + 1);
                continue;
            }
            // No two uses in a row, which would count as one operation.
            const auto block = live.begin() + random() % live.size();
            const bool uses = actions.back().kind != Action::Kind::Use && random() % 4 != 0;
            actions.push_back({uses ? Action::Kind::Use : Action::Kind::Free, *block});
            if (!uses) live.erase(block);
        }
    }

    CapturePtr record() const {
        AccessingApp app;
        app.pool({2, "gpu", protocol::PoolKind::Device, 0});
        for (std::size_t site = 1; site <= kSites; ++site)
            app.site(labelOf(site), site % 2 == 0 ? 2 : 1);
        for (const auto& [kind, block] : actions) {
            if (block % 3 == 0) app.now += 100;
            if (block % 17 == 0) app.flush();
            if (kind == Action::Kind::Allocate) app.make(sites[block], sizes[block]);
            if (kind == Action::Kind::Use) app.use(block);
            if (kind == Action::Kind::Free) app.release(block);
        }
        return app.finish();
    }

    static std::string labelOf(std::size_t site) { return {char('a' + site)}; }

    bool neighbourDoes(Action::Kind kind, std::size_t block, std::size_t first,
                       std::size_t last) const {
        return std::any_of(&actions[first], &actions[last], [&](const Action& other) {
            return other.kind == kind && sites[other.block] % 2 == sites[block] % 2;
        });
    }

    // The first and the last action at which a block is live, once `mended` have been acted on.
    std::pair<std::size_t, std::size_t> lifeOf(std::size_t block,
                                               std::span<const Finding> mended) const {
        std::vector<std::size_t> own;
        for (std::size_t at = 0; at < actions.size(); ++at)
            if (actions[at].block == block) own.push_back(at);
        const auto mends = [&](FindingKind kind) {
            return std::ranges::any_of(mended, [&](const Finding& finding) {
                return finding.kind == kind && finding.label == labelOf(sites[block]);
            });
        };
        std::pair life(own.front(), own.back() - 1);
        if (own.size() == 2) return mends(FindingKind::NeverUsed) ? decltype(life)(1, 0) : life;
        const std::size_t lastUse = own[own.size() - 2];
        if (mends(FindingKind::EarlyAllocation) &&
            neighbourDoes(Action::Kind::Free, block, own[0], own[1]))
            life.first = own[1];
        if (mends(FindingKind::LateFree) &&
            neighbourDoes(Action::Kind::Allocate, block, lastUse, own.back()))
            life.second = lastUse;
        return life;
    }

    std::uint64_t peakOf(const Scope& scope, std::span<const Finding> mended) const {
        std::vector<std::uint64_t> live(actions.size());
        const bool onDevice = scope.key == (scope.kind == Scope::Kind::Pool ? 2 : 0);
        for (std::size_t block = 0; block < sizes.size(); ++block) {
            if (scope.kind != Scope::Kind::Total && onDevice != (sites[block] % 2 == 0)) continue;
            const auto [first, last] = lifeOf(block, mended);
            for (std::size_t at = first; at <= last; ++at) live[at] += sizes[block];
        }
        return std::ranges::max(live);
    }

    std::vector<Action> actions;
    std::vector<std::uint64_t> sizes;  // by block
    std::vector<std::size_t> sites;
};

std::uint64_t highestOf(const WhatIfCurve& whatIf, const Capture& capture) {
    const Curve curve = whatIf.in({{0, overviewOf(capture).end}, 37});
    return static_cast<std::uint64_t>(std::ranges::max(curve, {}, &CurveColumn::max).max);
}

TEST(WhatIf, AgreesWithRewritingRandomPrograms) {
    std::set<FindingKind> saved;
    for (unsigned seed = 1; seed <= 15; ++seed) {
        SCOPED_TRACE(seed);
        const RandomProgram program(seed);
        const CapturePtr capture = program.record();
        const Findings findings = findFindings(*capture);
        EXPECT_TRUE(std::ranges::is_sorted(findings.list, std::greater(), &Finding::bytes));
        for (std::size_t index = 0; index < findings.list.size(); ++index) {
            const Finding& finding = findings.list[index];
            for (const Saving& saving : finding.savings) {
                EXPECT_EQ(saving.peakBefore, program.peakOf(saving.scope, {}));
                EXPECT_EQ(saving.peakAfter, program.peakOf(saving.scope, {&finding, 1}));
                if (saving.bytes() != 0) saved.insert(finding.kind);
            }
            EXPECT_EQ(highestOf({capture, findings, index, {}}, *capture),
                      finding.savings.at(0).peakAfter);
        }
        for (const Saving& saving : findings.together) {
            EXPECT_EQ(saving.peakAfter, program.peakOf(saving.scope, findings.list));
            EXPECT_EQ(highestOf({capture, findings, {}, saving.scope}, *capture), saving.peakAfter);
        }
    }
    EXPECT_EQ(saved.size(), 3U);
}

TEST(WhatIf, LeavesTheSegmentsOfACachingPoolWhereTheyAre) {
    AccessingApp app;
    app.pool({2, "cache", {}, protocol::kHost, 1});
    const std::size_t segments = app.site("segment", 1);
    const std::uint64_t start = 1 << 30;
    app.make(segments, 16 * kMebibyte, start);
    app.makeUseAndFree(app.site("other", 1), kMebibyte);
    const std::size_t late = app.make(app.site("late", 2, 0, segments), 4 * kMebibyte, start);
    app.use(late);
    app.makeUseAndFree(app.site("next", 2, 0, segments), 6 * kMebibyte, start + 4 * kMebibyte);
    app.release(late);

    const Findings findings = findFindings(*app.finish());
    ASSERT_EQ(kindsAndLabelsOf(findings), "late_free late");
    const Finding& finding = findings.list[0];
    EXPECT_EQ(finding.savings[0].bytes(), 0U);
    EXPECT_EQ(finding.savings[2].peakAfter, 6 * kMebibyte);
    EXPECT_NE(finding.message.find("the peak of pool cache from 10.0 MiB to 6.00 MiB"),
              std::string::npos);
}

TEST(WhatIf, FreesAParentBlockThatComesAndGoesWithItsTenant) {
    AccessingApp app;
    app.pool({2, "tagged", {}, protocol::kHost, 1});
    const std::size_t heap = app.site("heap", 1);
    const auto makeBoth = [&](const char* label, std::uint64_t size) {
        const std::uint64_t address = app.model.blocks[app.make(heap, size)].address;
        const std::size_t block = app.make(app.site(label, 2, 0, heap), size, address);
        app.use(block);
        return block;
    };
    const std::size_t late = makeBoth("late", 4 * kMebibyte);
    for (const std::size_t block : {makeBoth("next", 6 * kMebibyte), late}) {
        app.release(block);
        app.release(block - 1);
    }
    const Findings findings = findFindings(*app.finish());
    ASSERT_EQ(kindsAndLabelsOf(findings), "late_free late");
    EXPECT_EQ(findings.list[0].savings[0].peakAfter, 6 * kMebibyte);
}

TEST(WhatIf, KeepsTheBlocksOfOneOperationTogether) {
    AccessingApp app;
    const std::size_t target = app.make(app.site("target", 1), 4 * kMebibyte);
    app.makeUseAndFree(app.site("scratch", 1), kMebibyte);
    const std::size_t source = app.make(app.site("source", 1), 4 * kMebibyte);
    app.use(source);
    app.use(target);
    app.release(target);
    app.makeUseAndFree(app.site("next", 1), kMebibyte);
    app.release(source);
    const Findings findings = findFindings(*app.finish());
    EXPECT_EQ(kindsAndLabelsOf(findings), "early_allocation target\nlate_free source");
    EXPECT_EQ(findings.together.at(0).peakAfter, 8 * kMebibyte);
}

TEST(WhatIf, FollowsABlockThatIsCutShort) {
    AccessingApp app;
    const std::uint64_t address = 1 << 30;
    const std::size_t whole = app.make(app.site("late", 1), 8 * kMebibyte, address);
    app.use(whole);
    app.makeUseAndFree(app.site("next", 1), 9 * kMebibyte);
    app.release(whole);
    const std::size_t continuing = app.add({.label = "late", .pool = 1, .counting = {1, true}});
    const std::size_t rest = app.make(continuing, 2 * kMebibyte, address);
    app.makeUseAndFree(app.site("last", 1), 10 * kMebibyte);
    app.release(rest);
    const Findings findings = findFindings(*app.finish());
    ASSERT_EQ(kindsAndLabelsOf(findings), "late_free late");
    EXPECT_EQ(evidenceOf(findings.list[0], "cases"), 1);
    EXPECT_EQ(findings.list[0].bytes, 8 * kMebibyte);
    EXPECT_EQ(findings.together.at(0).peakAfter, 10 * kMebibyte);
}

TEST(Misuse, PassesOverWhatPyTorchDoesUnwatchedOrInsideAnOperator) {
    AccessingApp app;
    app.pool({2, "torch:cpu"});
    const std::size_t unwatched = app.site("unwatched", 2);
    const auto inOperator = [&](const char* label) {
        return app.make(app.add({.label = label, .pool = 2, .zone = "aten::mm"}), kMebibyte);
    };
    const std::size_t weights = app.make(unwatched, kMebibyte);
    app.release(app.make(unwatched, kMebibyte));
    const std::size_t result = inOperator("result");
    app.release(inOperator("scratch"));
    for (const std::size_t block : {weights, result}) app.use(block);
    app.release(app.make(unwatched, kMebibyte));
    for (const std::size_t block : {weights, result}) app.release(block);
    EXPECT_EQ(kindsAndLabelsOf(findFindings(*app.finish())), "");
}

TEST(Temporaries, AreEstimatedOnlyFromEnoughShortLivedSamples) {
    AccessingApp app;
    for (const auto& [label, samples, life] :
         {std::tuple("brief", 20, 100), {"rare", 3, 100}, {"lasting", 20, 100'000}}) {
        const std::size_t site = app.add({.label = label, .pool = 1, .counting = {1000}});
        for (int sample = 0; sample < samples; ++sample) {
            const std::size_t block = app.make(site, 64'000);
            app.now += life;
            app.release(block);
        }
    }
    const Findings findings = findFindings(*app.finish());
    ASSERT_EQ(kindsAndLabelsOf(findings), "temporary brief");
    EXPECT_EQ(findings.list[0].bytes, 64U);
    EXPECT_TRUE(findings.list[0].message.starts_with("About 20,000 blocks"));
}

TEST(Misuse, OnlyMayBeWhereAccessesArePossibleOnes) {
    AccessingApp app;
    const std::size_t late = app.make(app.site("late", 1), kMebibyte);
    app.use(late, AccessKind::Possible);
    app.makeUseAndFree(app.site("next", 1), kMebibyte);
    app.release(late);
    const Finding finding = findFindings(*app.finish()).list.at(0);
    EXPECT_FALSE(finding.certain);
    EXPECT_NE(finding.message.find("may be freed"), std::string::npos) << finding.message;
    EXPECT_NE(finding.message.find("may lower"), std::string::npos) << finding.message;
}

TEST(Misuse, IsNotClaimedAcrossAGapOrOfBlocksThatMayYetBeUsed) {
    AccessingApp app;
    const std::size_t site = app.site("site", 1);
    const std::size_t usedBefore = app.make(site, kMebibyte);
    app.use(usedBefore);
    const std::size_t usedInGap = app.make(site, kMebibyte);
    app.flush();
    const std::size_t gap = app.chunks.size();
    app.now += 1000;
    const std::size_t madeInGap = app.make(site, kMebibyte);
    for (const std::size_t block : {usedBefore, usedInGap, madeInGap}) app.use(block);
    app.checkpoint();
    app.now += 1000;
    app.makeUseAndFree(site, kMebibyte);
    for (const std::size_t block : {usedBefore, usedInGap, madeInGap}) app.release(block);
    app.make(site, kMebibyte);
    app.flush();
    const std::size_t checkpoint = placesOf(app.chunks, ChunkKind::CheckpointStart).at(0);
    EXPECT_EQ(kindsAndLabelsOf(findFindings(*captureOf(without(app.chunks, gap, checkpoint)))), "");
}

TEST(Misuse, ListsTheLargestAndCountsTheRest) {
    AccessingApp app;
    app.makeUseAndFree(app.site("used", 1), kMebibyte);
    for (char label = 'a'; label <= 'z'; ++label)
        app.release(app.make(app.site({label}, 1), label * kMebibyte));
    app.release(app.make(app.site("crumb", 1), 100));
    const Findings findings = findFindings(*app.finish());
    ASSERT_EQ(findings.list.size(), 4U);
    EXPECT_EQ(findings.list[0].label, "z");
    EXPECT_EQ(findings.caveats.back(), "22 lesser findings of the kind never_used are not listed.");
}

TEST(Misuse, FollowsTheLargestOfVeryManyBlocks) {
    AccessingApp app;
    const std::size_t small = app.site("small", 1);
    for (std::uint64_t block = 0; block < BlockBudget::kBlocks + 10; ++block)
        app.release(app.make(small, 100));
    const std::size_t late = app.make(app.site("late", 1), kMebibyte);
    app.use(late);
    app.makeUseAndFree(app.site("next", 1), kMebibyte);
    app.release(late);
    const Findings findings = findFindings(*app.finish());
    EXPECT_EQ(kindsAndLabelsOf(findings), "late_free late\ntemporary small");
    EXPECT_TRUE(findings.list.at(0).message.ends_with("it may save more."));
    EXPECT_TRUE(findings.caveats.back().ends_with("12 blocks under 128 B were not."));
}

TEST(Findings, TellProgressAndCanBeCancelled) {
    const CapturePtr capture = RandomProgram(1).record();
    std::vector<double> told;
    findFindings(*capture, {}, {}, [&](double share) { told.push_back(share); });
    EXPECT_TRUE(told.size() > 2 && std::ranges::is_sorted(told) && told.back() == 1);

    std::stop_source stopper;
    EXPECT_THROW(
        findFindings(*capture, {}, stopper.get_token(), [&](double) { stopper.request_stop(); }),
        Cancelled);
}

}  // namespace
}  // namespace tidemark::server::test
